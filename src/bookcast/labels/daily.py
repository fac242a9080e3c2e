"""Tables of labels or predictions, made a day at a time."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bookcast.errors import BookcastError
from bookcast.market.day import Day
from bookcast.progress import say, track

BATCH_ROWS = 500_000
MOST_BATCHES = 32  # a day: each may read on to the close


class Work(NamedTuple):
    """How messages name what is being done."""

    verb: str
    title: str
    rows: str


LABELLING = Work("label", "Labelling", "labels")
PREDICTING = Work("predict", "Predicting", "predictions")


def batches(day: Day, rows: np.ndarray) -> list[slice]:
    """Cuts rising `rows` at places that depend only on the day, so that a long day's table is never whole."""
    length = max(BATCH_ROWS, len(day) // MOST_BATCHES + 1)
    cuts = np.searchsorted(rows, range(0, len(day) + length, length))
    return [slice(*ends) for ends in pairwise(cuts)]


def daily_tables(
    data: Any, tables_of: Callable[[Day], Iterable[pl.DataFrame]], if_empty: str, work: Work = LABELLING
) -> Iterator[pl.DataFrame]:
    """Each day's tables. A day without rows is named, and data without any is refused: it `if_empty`."""
    from bookcast.market.read import read

    days = read(data)
    empty, clock = [], None
    for source in track(days.sources, work.title, len(days)):
        rows = 0
        for table in filter(len, tables_of(source.load())):
            # One column has one zone, so days from several venues take that of the first.
            rows, clock = rows + len(table), clock or table.schema["time"]
            yield table.cast({"time": clock})
        if not rows:
            empty.append(f"{source.symbol} {source.date}")
    if len(empty) == len(days):
        place = days.sources[0].origin if len(days) == 1 else f"each of the {len(days)} days"
        raise BookcastError(f"nothing to {work.verb}: {place} {if_empty}")
    if empty:
        say(f"No {work.rows} for {', '.join(empty)}")
