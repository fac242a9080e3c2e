"""`bookcast label`: what happened next, as a table."""

from typing import Annotated

from typer import Option, Typer, echo

from bookcast.cli.options import Data, Hours, Levels, OutTable, Symbols, Tick, given, open_data

app = Typer(help="Label orders with their fills, or moments with the next price move.", no_args_is_help=True)


@app.command()
def fills(
    data: Data,
    out: OutTable,
    orders: Annotated[
        str | None,
        Option(metavar="pegged|fixed|tracked", help="Probes, or the real orders. Default: pegged."),
    ] = None,
    horizon: Annotated[
        str | None, Option(metavar="SPAN|none", help="How long an order waits. Default: 60s.")
    ] = None,
    at: Annotated[
        str | None, Option(metavar="moments|clock|both", help="When orders are placed. Default: moments.")
    ] = None,
    per_day: Annotated[
        int | None, Option(metavar="N", help="Draw N decision times, or N tracked orders, a day.")
    ] = None,
    seed: Annotated[int | None, Option(help="Of the clock times and of --per-day. Default: 0.")] = None,
    hidden: Annotated[bool, Option(help="Whether hidden trades fill a probe.")] = True,
    cross: Annotated[bool, Option(help="Whether an opposite order added at its price fills a probe.")] = True,
    rule: Annotated[
        str | None,
        Option(metavar="queue|paper", help="paper: executions ahead of a probe fill it too. Default: queue."),
    ] = None,
    level: Annotated[
        int | None, Option(help="Book level; 1 is the touch. Default: the touch, or any if tracked.")
    ] = None,
    inside: Annotated[int | None, Option(metavar="TICKS", help="Place orders inside the spread.")] = None,
    size: Annotated[int | None, Option(metavar="SHARES", help="Of a probe. Default: 1.")] = None,
    latency: Annotated[
        str | None,
        Option(metavar="SPAN", help="Delay of each placement and re-peg, such as 1ms. Default: 0."),
    ] = None,
    event: Annotated[
        str | None, Option(metavar="first|complete", help="Which fill ends the wait. Default: first.")
    ] = None,
    symbols: Symbols = None,
    hours: Hours = None,
    tick: Tick = None,
    levels: Levels = None,
) -> None:
    """Write a row per order: whether, when and why it was filled.

    Probes are hypothetical orders, and are assumed to have no impact on the market.
    """
    from bookcast.labels.fills import Sampling, fill_tables
    from bookcast.labels.orders import Orders
    from bookcast.tables import write_table

    sampling = Sampling(**given(at=at, per_day=per_day, seed=seed))
    rules = given(hidden=hidden, cross=cross, rule=rule, horizon=horizon, event=event)
    chosen = Orders(**given(orders=orders, level=level, inside=inside, size=size, latency=latency), **rules)
    days = open_data(data, symbols, hours, tick, levels)
    echo(f"Wrote {write_table(fill_tables(days, sampling, chosen), out, data):,} orders to {out}")


@app.command()
def moves(
    data: Data,
    out: OutTable,
    horizon: Annotated[
        str | None,
        Option(metavar="10|50moments|2s", help="Changes of the mid, moments or time. Default: 10."),
    ] = None,
    symbols: Symbols = None,
    hours: Hours = None,
    tick: Tick = None,
    levels: Levels = None,
) -> None:
    """Write a row per moment: how far the mid price moved by the horizon, in ticks."""
    from bookcast.labels.moves import move_tables
    from bookcast.tables import write_table

    tables = move_tables(open_data(data, symbols, hours, tick, levels), **given(horizon=horizon))
    echo(f"Wrote {write_table(tables, out, data):,} moments to {out}")
