"""Fill labels for any kind of order, as arrays or as a table."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Literal

import numpy as np
import polars as pl
from pydantic import Field

from bookcast.errors import BookcastError
from bookcast.labels.daily import batches, daily_tables
from bookcast.labels.instants import Instants, clock_times, generator, moments, need_clock
from bookcast.labels.orders import Fills, Orders, Outcome, Reason
from bookcast.labels.probes import label_probes
from bookcast.labels.tracked import label_tracked, tracked_adds
from bookcast.market.day import SIDES, Day
from bookcast.settings import Settings
from bookcast.units import SECOND

OUTCOMES = pl.Enum([outcome.name.lower() for outcome in Outcome])
REASONS = pl.Enum([reason.name.lower() for reason in Reason if reason])
AT = pl.Enum(["moment", "clock"])
At = Literal["moments", "clock", "both"]


class Sampling(Settings):
    """Which decision times of a day get labels."""

    at: At = "moments"
    per_day: int | None = Field(
        default=None, ge=1, le=50_000_000
    )  # of each kind; default: as many as moments
    seed: int = Field(default=0, ge=0)


def label_orders(
    day: Day, orders: Orders, instants: Instants | None = None, sides: np.ndarray | None = None
) -> Fills:
    """What became of probes at `instants` (default: every moment) on `sides` (one each; default: both).

    Probes that the book has no place for are left out. For tracked orders the default is every add within
    the day's hours, and `instants` selects the first add after each.
    """
    _check_day(day, orders)
    if instants is not None:
        _check_instants(day, instants, sides)
    elif sides is not None:
        raise BookcastError("sides go with instants, one for each")
    if orders.tracked:
        return label_tracked(day, orders, tracked_adds(day, orders, instants, sides))
    return label_probes(day, orders, moments(day) if instants is None else instants, sides)


def _check_day(day: Day, orders: Orders) -> None:
    if day.messages is None:
        raise BookcastError(
            f"{day.name} has books but no messages, which fill labels need; add the message file"
        )
    need_clock(day, "fill labels")
    if orders.level > day.levels:
        raise BookcastError(f"{day.name} has {day.levels} book levels, too few for level {orders.level}")


def _check_instants(day: Day, instants: Instants, sides: np.ndarray | None) -> None:
    """The compiled loops check no bounds, and rely on the order."""
    row, time = instants
    if sides is not None and (len(sides) != len(row) or not np.isin(sides, (0, 1)).all()):
        raise BookcastError("give one side for each instant: 0 to buy or 1 to sell")
    if len(row) != len(time) or np.any(row[1:] < row[:-1]) or np.any(time[1:] < time[:-1]):
        raise BookcastError("instants must be rows and times of equal length, in rising order")
    if len(row) and (
        row[0] < 0 or row[-1] >= len(day) or time[-1] > day.close or np.any(day.time[row] > time)
    ):
        raise BookcastError(f"an instant is outside {day.name}, or earlier than its row")


def fills_table(day: Day, fills: Fills) -> pl.DataFrame:
    """The labels in the currency, shares and seconds."""
    return day.keys(fills.row, fills.time).with_columns(
        side=named(SIDES, fills.side),
        price=fills.price / day.price_scale,
        size=fills.size / day.size_scale,
        duration=fills.duration / SECOND,
        outcome=named(OUTCOMES, fills.outcome),
        reason=named(REASONS, pl.Series(fills.reason - 1).replace(-1, None)),
        end_row=fills.end_row,
        fill_price=pl.Series(fills.fill_price / day.price_scale, nan_to_null=True),
        filled=fills.filled,
    )


def named(names: pl.Enum, codes: np.ndarray | pl.Series) -> pl.Series:
    return names.categories.cast(names).gather(codes)


def sample_orders(day: Day, orders: Orders, at: str, sampling: Sampling) -> Fills:
    """The labels of the orders that `sampling` draws from a day, `at` either "moments" or "clock"."""
    return _label(day, orders, _placements(day, orders, at, sampling))


def _placements(day: Day, orders: Orders, at: str, sampling: Sampling) -> Instants:
    """When probes are decided on, or tracked orders added."""
    _check_day(day, orders)
    count = sampling.per_day
    placed = clock_times(day, count or len(day.sample_rows), sampling.seed) if at == "clock" else None
    if orders.tracked:
        rows = tracked_adds(day, orders, placed)
        placed = Instants(rows, day.time[rows])
    elif placed is None:
        placed = moments(day)
    if count is None or count >= len(placed.row):
        return placed
    return placed.take(np.sort(generator(day, sampling.seed).choice(len(placed.row), count, replace=False)))


def _label(day: Day, orders: Orders, placed: Instants) -> Fills:
    return label_tracked(day, orders, placed.row) if orders.tracked else label_probes(day, orders, placed)


def fill_tables(data: Any, sampling: Sampling, orders: Orders) -> Iterator[pl.DataFrame]:
    """The table of `label_fills`, a part of a day at a time."""

    def tables(day: Day, at: str) -> Iterator[pl.DataFrame]:
        placed = _placements(day, orders, at, sampling)
        for batch in batches(day, placed.row):
            yield fills_table(day, _label(day, orders, placed.take(batch)))

    def merged(day: Day) -> Iterator[pl.DataFrame]:
        for parts in zip(tables(day, "moments"), tables(day, "clock"), strict=True):
            marked = [
                part.with_columns(at=pl.lit(at, AT)) for part, at in zip(parts, AT.categories, strict=True)
            ]
            yield pl.concat(marked).sort("row", "time", maintain_order=True)

    tables_of = merged if sampling.at == "both" else partial(tables, at=sampling.at)
    return daily_tables(
        data, tables_of, "has no such order within its hours; check the hours and the placement"
    )


def label_fills(
    data: Any, at: At = "moments", per_day: int | None = None, seed: int = 0, **orders: Any
) -> pl.DataFrame:
    """A row per order, with its `outcome` and the `duration` until then.

    By default the orders are one-share probes pegged to the touch, on both sides of every moment, and wait
    60 s. `at="clock"` places them at random times, and `per_day` draws that many times (or tracked orders)
    a day. The other keywords are those of `Orders`. Probes are assumed to have no market impact.
    """
    return pl.concat(fill_tables(data, Sampling(at=at, per_day=per_day, seed=seed), Orders(**orders)))
