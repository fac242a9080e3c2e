"""`bookcast simulate`."""

from typing import Annotated

from typer import Option, echo

from bookcast.cli.options import Levels, OutFolder, given


def simulate(
    out: OutFolder,
    days: Annotated[int | None, Option(help="Consecutive weekdays. Default: 1.")] = None,
    events: Annotated[int | None, Option(help="Rows in each day. Default: 100000.")] = None,
    market: Annotated[
        str | None, Option(metavar="small-tick|large-tick", help="Default: small-tick.")
    ] = None,
    seed: Annotated[int | None, Option(help="The same seed gives the same days. Default: 0.")] = None,
    symbol: Annotated[str | None, Option(help="Starts with SIM. Default: SIMSMALL or SIMLARGE.")] = None,
    levels: Levels = None,
    format: Annotated[
        str, Option(metavar="lobster|store", help="Pairs of CSV files, or Parquet.")
    ] = "lobster",
    overwrite: Annotated[bool, Option("--overwrite", help="Replace days that hold different data.")] = False,
) -> None:
    """Write days of a simulated stock."""
    from bookcast.market.ingest import ingest
    from bookcast.market.simulator import simulate

    simulated = simulate(
        **given(days=days, events=events, market=market, seed=seed, symbol=symbol, levels=levels)
    )
    echo(ingest(simulated, out, format, overwrite=overwrite))
