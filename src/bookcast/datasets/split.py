"""Splits in time, at the same instants for every symbol."""

import datetime as dt
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from bookcast.datasets.cache import Arrays, cached
from bookcast.errors import BookcastError
from bookcast.market.days import Days, Source
from bookcast.market.read import read
from bookcast.units import as_date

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
    """Training, validation and test parts: 60/20/20 in time, or from the dates that are named.

    With five dates or more the cuts fall between dates; else where 60% and 80% of all moments have
    passed. With `test_from` alone, validation is the last quarter of what comes before. No label in a
    part uses a row of a later one.
    """
    days = read(data)
    if test_from is None:
        if valid_from is not None:
            raise BookcastError("valid_from needs test_from; name both dates, or test_from alone")
        return walk_forward(days, 1)[0]
    test = Cut(as_date(test_from))
    if valid_from is not None:
        return _parts(days, Cut(as_date(valid_from)), test, LAST)
    earlier = between(days, FIRST, test)
    return _parts(days, _last_quarter(earlier) if earlier else test, test, LAST)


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
    cut = _last_quarter(days)
    return between(days, FIRST, cut), between(days, cut, LAST)


def between(days: Days, start: Cut, stop: Cut) -> Days:
    """What lies from `start` up to, not including, `stop`."""

    def kept() -> Iterator[Source]:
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


def _last_quarter(days: Days) -> Cut:
    share, dates = Fraction(TRAINING_SHARES, TRAINING_SHARES + 1), days.dates
    if len(dates) > TRAINING_SHARES:
        return Cut(dates[round(share * len(dates))])
    return _cuts_by_moments(days, [share])[0]


def _cuts_by_moments(days: Days, fractions: Sequence[Fraction]) -> list[Cut]:
    by_date = [list(map(_moments, own)) for _, own in groupby(days.sources, lambda source: source.date)]
    ends = np.cumsum([sum(map(len, symbols)) for symbols in by_date])
    if ends[-1] < 2 * (len(fractions) + TRAINING_SHARES):
        raise BookcastError(f"{days.sources[0].origin}: {ends[-1]} usable moments are too few to split")
    cuts = []
    for fraction in fractions:
        passed = int(fraction * int(ends[-1]))
        index = int(np.searchsorted(ends, passed, "right"))
        from_end = passed - ends[index]
        cuts.append(
            Cut(days.dates[index], int(np.partition(np.concatenate(by_date[index]), from_end)[from_end]))
        )
    return cuts


def _moments(source: Source) -> np.ndarray:
    def build() -> Arrays:
        day = source.load()
        return {"time": day.time[day.sample_rows]}

    return cached(("moments", source.digest(), source.span), build)["time"]
