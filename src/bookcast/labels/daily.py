"""Tables of labels, made a day at a time."""

from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

from bookcast.errors import BookcastError
from bookcast.market.day import Day
from bookcast.progress import say, track


def daily_tables(data: Any, table_of: Callable[[Day], pl.DataFrame], if_empty: str) -> Iterator[pl.DataFrame]:
    """Each day's table. A day without labels is named, and data without any is refused: it `if_empty`."""
    from bookcast.market.read import read

    days = read(data)
    labelled, empty, clock = False, [], None
    for source in track(days.sources, "Labelling", len(days)):
        table = table_of(source.load())
        if table.is_empty():
            empty.append(f"{source.symbol} {source.date}")
            continue
        # One column has one zone, so days from several venues take that of the first.
        labelled, clock = True, clock or table.schema["time"]
        yield table.cast({"time": clock})
    if not labelled:
        place = days.sources[0].origin if len(days) == 1 else f"each of the {len(days)} days"
        raise BookcastError(f"nothing to label: {place} {if_empty}")
    if empty:
        say(f"No labels for {', '.join(empty)}")
