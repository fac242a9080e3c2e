"""`bookcast label`: what happened next, as a table."""

from typing import Annotated

from typer import Option, Typer, echo

from bookcast.cli import order_flags as flags
from bookcast.cli.options import Data, Hours, Levels, OutTable, Symbols, Tick, given, open_data

app = Typer(help="Label orders with their fills, or moments with the next price move.", no_args_is_help=True)


@app.command()
def fills(
    data: Data,
    out: OutTable,
    orders: flags.Orders = None,
    horizon: flags.Horizon = None,
    at: Annotated[
        str | None, Option(metavar="moments|clock|both", help="When orders are placed. Default: moments.")
    ] = None,
    per_day: flags.PerDay = None,
    seed: Annotated[int | None, Option(help="Of the clock times and of --per-day. Default: 0.")] = None,
    hidden: flags.Hidden = None,
    cross: flags.Cross = None,
    rule: flags.Rule = None,
    level: flags.Level = None,
    inside: flags.Inside = None,
    size: flags.Size = None,
    latency: flags.Latency = None,
    event: flags.Event = None,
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
