"""How far the mid price moves after each moment."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from bookcast.errors import BookcastError
from bookcast.labels.daily import batches, daily_tables
from bookcast.labels.instants import moments, need_clock, quoted_at, rows_until_close
from bookcast.market.day import BUY, SELL, Day
from bookcast.units import UNITS, nanoseconds, spell


class Horizon(NamedTuple):
    count: int  # type: ignore[assignment]  # nanoseconds if the unit is time
    unit: Literal["changes", "moments", "time"] = "changes"

    @classmethod
    def parse(cls, horizon: "Horizon | str | int") -> "Horizon":
        """Read `10` (changes of the mid), `50moments` or a span such as `2s`."""
        text = str(horizon).strip().lower()
        if counted := re.fullmatch(r"(\d{1,12}) ?(?:changes?|(moments?))?", text):
            parsed = cls(int(counted[1]), "moments" if counted[2] else "changes")
        elif re.fullmatch(rf"[\d.]+ ?({'|'.join(UNITS)}|µs)", text):
            parsed = cls(nanoseconds(text), "time")
        else:
            raise BookcastError(f"{horizon!r} is not a horizon; give 10 (price changes), 50moments or 2s")
        if parsed.count == 0:
            raise BookcastError(f"the horizon must be above zero, not {horizon!r}")
        return parsed

    def __str__(self) -> str:
        if self.unit == "time":
            return spell(self.count)
        return f"{self.count}moments" if self.unit == "moments" else str(self.count)


class Moves(NamedTuple):
    row: np.ndarray  # int64
    change: np.ndarray  # float64, in ticks
    log_return: np.ndarray  # float64; NaN unless both mids are positive
    end_row: np.ndarray  # int64


def price_moves(day: Day, horizon: Horizon | str | int, rows: np.ndarray | None = None) -> Moves:
    """The move after each of `rows` (default: every sample) that the day resolves by its close."""
    rows = moments(day).row if rows is None else rows[np.all(day.book.size[:, 0, rows] > 0, axis=0)]
    return _moves(day, *_ends(day, Horizon.parse(horizon), rows))


def double_mid(day: Day, rows: np.ndarray) -> np.ndarray:
    """Bid plus ask, which unlike the mid is a whole number."""
    return day.book.price[BUY, 0].take(rows) + day.book.price[SELL, 0].take(rows)


def _moves(day: Day, rows: np.ndarray, ends: np.ndarray) -> Moves:
    before, after = double_mid(day, rows), double_mid(day, ends)
    growth = np.divide(after - before, before, np.full(len(rows), np.nan), where=(before > 0) & (after > 0))
    return Moves(rows, (after - before) / (2 * day.tick), np.log1p(growth), ends)


def _ends(day: Day, horizon: Horizon, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those of `rows` whose horizon ends at a quoted moment by the close, and those moments."""
    if horizon.unit == "time":
        need_clock(day, "horizons in time")
        ends = quoted_at(day, day.time[rows] + horizon.count)
        resolved = ends >= rows
        return rows[resolved], ends[resolved]
    steps = np.flatnonzero(day.quoted[: rows_until_close(day)])
    if horizon.unit == "changes":
        steps = steps[1:][np.diff(double_mid(day, steps)) != 0]
    passed = np.repeat(np.arange(len(steps) + 1), np.diff(steps, prepend=0, append=len(day)))  # by each row
    last_step = passed[rows] + horizon.count - 1
    resolved = last_step < len(steps)
    return rows[resolved], steps[last_step[resolved]]


def move_tables(data: Any, horizon: Horizon | str | int = 10) -> Iterator[pl.DataFrame]:
    """The table of `label_moves`, a part of a day at a time."""
    horizon = Horizon.parse(horizon)

    def tables(day: Day) -> Iterator[pl.DataFrame]:
        rows, ends = _ends(day, horizon, moments(day).row)
        for batch in batches(day, rows):
            moves = _moves(day, rows[batch], ends[batch])
            keys = day.keys(moves.row, day.time[moves.row])
            yield keys.with_columns(change=moves.change, end_row=moves.end_row)

    return daily_tables(data, tables, f"is too short for a horizon of {horizon}; choose a shorter one")


def label_moves(data: Any, horizon: Horizon | str | int = 10) -> pl.DataFrame:
    """A row per moment, with the `change` of the mid in ticks and the `end_row` at which it is read.

    `horizon` counts changes of the mid (`10`), moments (`"50moments"`) or time (`"2s"`). Moments whose
    horizon ends after the close are left out.
    """
    return pl.concat(move_tables(data, horizon))
