"""`bookcast ingest`."""

from typing import Annotated

from typer import Option, echo

from bookcast.cli.options import Data, Hours, Levels, OutFolder, Symbols, Tick, open_data


def ingest(
    data: Data,
    out: OutFolder,
    format: Annotated[str, Option(metavar="store|lobster", help="Parquet, or pairs of CSV files.")] = "store",
    levels: Levels = None,
    symbols: Symbols = None,
    hours: Hours = None,
    tick: Tick = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace days that hold different data.")] = False,
    workers: Annotated[int | None, Option(help="Days converted at once. Default: one per core.")] = None,
) -> None:
    """Check market data and convert it once, to a store that opens quickly or to LOBSTER pairs."""
    from bookcast.market.ingest import ingest

    days = open_data(data, symbols, hours, tick, levels)
    echo(ingest(days, out, format, overwrite=overwrite, workers=workers))
