"""What a day holds, remembered so that a study can be planned without reading the data again."""

import json
from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from bookcast.datasets.cache import Arrays, cached
from bookcast.features.inputs import Coverage
from bookcast.market.day import Day, Kind
from bookcast.market.days import Source
from bookcast.units import SECOND


class Survey(NamedTuple):
    rows: int
    samples: int  # quoted moments within the hours
    rows_in_hours: int
    adds: int  # within the hours
    levels: int
    messages: bool
    zone: str | None
    resolution: float  # of the clock, in seconds
    tick_size: float
    counts: dict[str, int]

    @classmethod
    def of(cls, day: Day) -> "Survey":
        first, stop = np.searchsorted(day.time, day.hours)
        step = int(np.gcd.reduce(day.time[:: 1 + len(day) // 10_000], initial=SECOND))
        return cls(
            rows=len(day),
            samples=len(day.sample_rows),
            rows_in_hours=max(int(stop - first), 0),
            adds=int(np.sum(day.messages.kind[first:stop] == Kind.ADD)) if day.messages else 0,
            levels=day.levels,
            messages=day.messages is not None,
            zone=day.zone,
            resolution=max(10**power for power in range(10) if step % 10**power == 0) / SECOND,
            tick_size=day.tick_size,
            counts={what: int(count) for what, count in day.counts.items()},
        )


def survey(source: Source) -> Survey:
    def build() -> Arrays:
        return {"json": np.frombuffer(json.dumps(Survey.of(source.load())).encode(), np.uint8)}

    return Survey(*json.loads(cached(("survey", source.digest(), source.span), build)["json"].tobytes()))


def coverage(surveys: Iterable[Survey]) -> Coverage:
    """What all of these days hold."""
    return reduce(Coverage.meet, (Coverage(day.levels, day.messages, bool(day.zone)) for day in surveys))
