"""Splits in time, at the same instants for every symbol."""

import datetime as dt
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from bookcast.errors import BookcastError
from bookcast.market.days import Days
from bookcast.market.read import read

DAWN, DUSK = -(2**62), 2**62  # before and after every instant of a date
TRAINING_SHARES = 3  # to one of validation and one of test


class Cut(NamedTuple):
    """The start of a part. Data with no clock counts its instants in rows, so the date comes first."""

    date: dt.date
    instant: int = DAWN


FIRST, LAST = Cut(dt.date.min), Cut(dt.date.max, DUSK)


class Split(NamedTuple):
    train: Days
    valid: Days
    test: Days


def split(
    data: Any, *, valid_from: dt.date | str | None = None, test_from: dt.date | str | None = None
) -> Split:
    """Training, validation and test parts, 60/20/20 in time unless both dates are named.

    With five dates or more the cuts fall between dates; else where 60% and 80% of all moments have
    passed. No label in a part uses a row of a later one.
    """
    days = read(data)
    if valid_from is None and test_from is None:
        return walk_forward(days, 1)[0]
    if valid_from is None or test_from is None:
        raise BookcastError("name both valid_from and test_from, or neither")
    return _parts(days, Cut(_date(valid_from)), Cut(_date(test_from)), LAST)


def walk_forward(data: Any, folds: int) -> list[Split]:
    """Cut time into `folds` + 4 equal shares; each fold tests on one, and validates on the one before."""
    days = read(data)
    shares = folds + TRAINING_SHARES + 1
    fractions = [Fraction(share, shares) for share in range(TRAINING_SHARES, shares)]
    dates = days.dates
    if len(dates) >= shares:
        cuts = [Cut(dates[round(fraction * len(dates))]) for fraction in fractions]
    else:
        cuts = _cuts_by_moments(days, fractions)
    cuts.append(LAST)
    return [_parts(days, *cuts[fold : fold + 3]) for fold in range(folds)]


def hold_out(days: Days) -> tuple[Days, Days]:
    """Training and validation parts in their usual proportion, where no test part is wanted."""
    share, dates = Fraction(TRAINING_SHARES, TRAINING_SHARES + 1), days.dates
    enough = len(dates) > TRAINING_SHARES
    cut = Cut(dates[round(share * len(dates))]) if enough else _cuts_by_moments(days, [share])[0]
    return between(days, FIRST, cut), between(days, cut, LAST)


def between(days: Days, start: Cut, stop: Cut) -> Days:
    """What lies from `start` up to, not including, `stop`."""

    def kept() -> Iterator:
        for source in days.sources:
            first = start.instant if source.date == start.date else DAWN
            last = stop.instant if source.date == stop.date else DUSK
            if start.date <= source.date <= stop.date and first < last:
                part = source if (first, last) == (DAWN, DUSK) else source.between(first, last)
                if part.span is None or part.span[0] < part.span[1]:
                    yield part

    return Days(kept())


def extent(days: Days) -> tuple[Cut, Cut]:
    """Where the days start and stop."""
    spans = [(source.date, *(source.span or (DAWN, DUSK))) for source in days.sources]
    return min(Cut(date, start) for date, start, _ in spans), max(Cut(date, stop) for date, _, stop in spans)


def _parts(days: Days, valid: Cut, test: Cut, stop: Cut) -> Split:
    parts = Split(between(days, FIRST, valid), between(days, valid, test), between(days, test, stop))
    for name, part in zip(("training", "validation", "test"), parts, strict=True):
        if not part:
            span = f"{days.dates[0]} to {days.dates[-1]}"
            raise BookcastError(f"the split leaves no {name} data in {span}; name other dates or add data")
    return parts


def _cuts_by_moments(days: Days, fractions: Sequence[Fraction]) -> list[Cut]:
    by_date = defaultdict(list)
    for day in days:
        by_date[day.date].append(day.time[day.sample_rows])
    times = [np.sort(np.concatenate(parts)) for parts in by_date.values()]
    ends = np.cumsum([len(moments) for moments in times])
    if ends[-1] < 2 * (len(fractions) + TRAINING_SHARES):
        raise BookcastError(f"{days.sources[0].origin}: {ends[-1]} usable moments are too few to split")
    cuts = []
    for fraction in fractions:
        passed = int(fraction * int(ends[-1]))
        index = int(np.searchsorted(ends, passed, "right"))
        cuts.append(Cut(days.dates[index], int(times[index][passed - ends[index]])))
    return cuts


def _date(date: dt.date | str) -> dt.date:
    try:
        return dt.date.fromisoformat(str(date))
    except ValueError:
        raise BookcastError(f"{date!r} is not a date; write it as 2024-03-15") from None
