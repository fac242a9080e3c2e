"""When decisions are made: at moments, or at any time on the clock."""

import zlib
from typing import NamedTuple

import numpy as np

from bookcast.errors import BookcastError
from bookcast.market.day import Day


class Instants(NamedTuple):
    """Decision times in rising order, each with the book that stood then."""

    row: np.ndarray  # int64: the last moment at or before `time`; it is quoted
    time: np.ndarray  # int64

    def take(self, index: np.ndarray | slice) -> "Instants":
        return Instants(self.row[index], self.time[index])


def moments(day: Day) -> Instants:
    """Every quoted moment within the day's hours."""
    rows = day.sample_rows[: np.searchsorted(day.sample_rows, rows_until_close(day))]
    return Instants(rows, day.time[rows])


def clock_times(day: Day, count: int, seed: int = 0) -> Instants:
    """`count` uniform times within the day's hours, less those at which the book was not quoted."""
    need_clock(day, "clock times")
    start = max(day.hours[0], int(day.time[0]))
    stop = min(day.hours[1], day.close + 1)
    times = generator(day, seed).integers(start, stop, count) if start < stop else np.empty(0, np.int64)
    return at_times(day, np.sort(times))[0]


def at_times(day: Day, times: np.ndarray) -> tuple[Instants, np.ndarray]:
    """The instants of the usable `times`, which must be sorted, and a mask of those.

    A time is usable if it is within the day's hours and the last moment up to it is quoted.
    """
    times = np.asarray(times, np.int64)
    if np.any(times[1:] < times[:-1]):
        raise BookcastError("decision times must be in rising order")
    rows = quoted_at(day, times)
    usable = (rows >= 0) & (times >= day.hours[0]) & (times < day.hours[1])
    return Instants(rows[usable], times[usable]), usable


def quoted_at(day: Day, times: np.ndarray) -> np.ndarray:
    """The row of the moment that stood at each time; -1 if it was not quoted, or after the close."""
    rows = standing_moments(day, times)
    rows[~day.quoted[rows] | (times > day.close)] = -1
    return rows


def standing_moments(day: Day, times: np.ndarray) -> np.ndarray:
    """The row of the last moment at or before each time; -1 before the first."""
    rows = np.flatnonzero(day.moment)
    return np.concatenate(([-1], rows))[np.searchsorted(day.time[rows], times, "right")]


def generator(day: Day, seed: int) -> np.random.Generator:
    """Random numbers that depend on the symbol and date, but not on which other days are read."""
    return np.random.default_rng([seed, zlib.crc32(day.name.encode())])


def rows_until_close(day: Day) -> int:
    """How many of the day's rows a label may use."""
    return int(np.searchsorted(day.time, day.close, "right"))


def need_clock(day: Day, purpose: str) -> None:
    if day.zone is None:
        raise BookcastError(f"{day.name} has no clock, which {purpose} need; use data with message times")
