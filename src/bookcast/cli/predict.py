"""`bookcast predict`."""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

from bookcast.cli.options import Data, Hours, Levels, Model, OutTable, Symbols, Tick, listed, open_data

At = Annotated[str, Option(metavar="moments|clock", help="Decide at every moment, or at random times.")]


def predict(
    model: Model,
    data: Data,
    out: OutTable,
    orders: Annotated[
        Path | None,
        Option(
            "--for",
            metavar="ORDERS.csv",
            help="Your own times and orders: time, and optionally date, symbol, side, price and size.",
        ),
    ] = None,
    within: Annotated[
        str | None, Option(metavar="1s,10s", help="Of a fill model. Default: 1s, 10s and 60s.")
    ] = None,
    at: At = "moments",
    symbols: Symbols = None,
    hours: Hours = None,
    tick: Tick = None,
    levels: Levels = None,
) -> None:
    """Score new data with a fitted model: every moment, or your own times and orders."""
    from bookcast.models.selection import Selection
    from bookcast.tables import write_table

    selection = Selection(model)
    days = open_data(data, symbols, hours, tick, levels)
    tables = selection.predictions(days, listed(within), at=at, orders=orders)
    rows = write_table(tables, out, [model, *data, *([orders] if orders else [])])
    echo(f"Wrote {rows:,} predictions to {out}")
