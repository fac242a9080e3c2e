"""Days as plain tables, with the columns that docs/data.md describes."""

import numpy as np
import polars as pl

from bookcast.market.day import Kind

ACTIONS = {kind.value: kind.name.lower() for kind in Kind} | {Kind.SEED.value: "snapshot"}


def event_table(day):
    """A row per message. The order ids are text."""
    kind, side, order_id, price, size = day.messages
    status = pl.when(pl.Series(day.trading)).then(pl.lit("resume")).otherwise(pl.lit("halt"))
    return _keys(day).with_columns(
        action=pl.when(pl.Series(kind == Kind.STATUS))
        .then(status)
        .otherwise(pl.Series(kind).replace_strict(ACTIONS)),
        order_id="o" + pl.Series(order_id).cast(pl.String),
        side=pl.Series(side).replace_strict({0: "buy", 1: "sell"}),
        price=price / day.price_scale,
        size=size / day.size_scale,
    )


def book_table(day):
    """A row per book, with nothing in the cells of an empty level."""
    columns = day.book.columns()
    return _keys(day).with_columns(
        pl.Series(name, values / (day.price_scale if "price" in name else day.size_scale)).set(
            pl.Series(columns[name.replace("price", "size")] == 0), None
        )
        for name, values in columns.items()
    )


def write_table(day, path):
    """The events as CSV or Parquet, by the suffix. Returns the path."""
    table = event_table(day)
    (table.write_parquet if path.suffix == ".parquet" else table.write_csv)(path)
    return path


def _keys(day):
    return day.keys(np.arange(len(day)), day.time).select("symbol", "time", zone=pl.lit(day.zone))
