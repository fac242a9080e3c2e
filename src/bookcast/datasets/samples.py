"""The labelled orders or moments of many days, kept in the cache and gathered a batch at a time."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from bookcast.datasets.cache import Arrays, cached
from bookcast.datasets.survey import Survey, survey
from bookcast.datasets.targets import Target
from bookcast.features.inputs import Inputs
from bookcast.features.tape import Tape, history, steps_before
from bookcast.features.windows import Batch, Rows, batch_size, gather
from bookcast.market.day import key_columns
from bookcast.market.days import Days, Source


class DaySamples(NamedTuple):
    source: Source
    labels: Arrays
    rows: Rows


def prepare(source: Source, target: Target, inputs: Inputs, thinning: int) -> DaySamples:
    """A day's labels and features. The day is read only if the cache lacks some."""
    day = cache(lambda: target.view(source.load()))
    data = source.digest(), getattr(target, "every_row", False)
    stream = inputs.features, inputs.levels, inputs.messages, inputs.window_in
    layout, depth = inputs.layout, min(target.depth, inputs.levels)

    labels = cached(
        ("labels", data, source.span, target, thinning, depth),
        lambda: target.label(day(), thinning, depth),
    )
    row, time = labels["known_row"], labels["known_time"]
    instants = hashlib.sha256(row.data).hexdigest(), hashlib.sha256(time.data).hexdigest()
    current = cached(
        ("current", data, stream, layout.current.tolist(), instants),
        lambda: {"values": Tape(day(), inputs).read(row, time, layout.current)},
    )["values"]
    if inputs.window == 1:
        past, steps = np.zeros((0, 0), np.float32), np.zeros(0, np.int64)
    else:
        key = data, stream, layout.history.tolist()
        past = cached(("history", key), lambda: {"values": history(day(), inputs)})["values"]
        steps = cached(("steps", key, instants), lambda: {"steps": steps_before(day(), inputs, row)})["steps"]
    return DaySamples(source, labels, Rows(current, past, steps, labels["instant"], labels["order"]))


def thinning_for(surveys: Sequence[Survey], target: Target, most: int) -> int:
    """One sample in how many to keep, to have at most `most`; 0 is no limit.

    It is a power of two, so that adding a few days seldom outdates the cache.
    """
    total = sum(map(target.count, surveys))
    return 2 ** math.ceil(math.log2(total / most)) if 0 < most < total else 1


class Samples:
    """Samples are numbered through all the days, in order of date, symbol and time."""

    def __init__(self, days: Days, target: Target, inputs: Inputs, most: int = 0) -> None:
        self.inputs = inputs
        self.surveys = [survey(source) for source in days.sources]
        self.thinning = thinning_for(self.surveys, target, most)
        self.days = [prepare(source, target, inputs, self.thinning) for source in days.sources]
        self.starts = np.cumsum([0, *(len(day.labels["row"]) for day in self.days)])

    def __len__(self) -> int:
        return int(self.starts[-1])

    def choose(self, count: int) -> np.ndarray:
        """The rising numbers of at most `count` samples, always the same ones."""
        if count >= len(self):
            return np.arange(len(self))
        return np.sort(np.random.default_rng(0).choice(len(self), count, replace=False, shuffle=False))

    def in_batches(self, numbers: np.ndarray) -> list[np.ndarray]:
        size = batch_size(self.inputs)
        return np.split(numbers, range(size, len(numbers), size))

    def inputs_of(self, numbers: np.ndarray, mirrored: np.ndarray | None = None) -> Batch:
        """Where `mirrored` is set, a sample is seen from the other side."""
        batch, layout = Batch.unfilled(self.inputs, len(numbers)), self.inputs.layout
        for day, within, places in self._by_day(numbers):
            sides = day.labels["side"][within] ^ (False if mirrored is None else mirrored[places])
            gather(day.rows, layout, within, sides, places, *batch)
        return batch

    def column(self, name: str, numbers: np.ndarray) -> np.ndarray:
        like = self.days[0].labels[name]
        if len(self.days) == 1:
            return like.take(numbers, 0)
        values = np.empty((len(numbers), *like.shape[1:]), like.dtype)
        for day, within, places in self._by_day(numbers):
            values[places] = day.labels[name].take(within, 0)
        return values

    def keys(self, numbers: np.ndarray) -> pl.DataFrame:
        """`symbol`, `date`, `time` and `row` of rising `numbers`, all in the first day's zone."""
        zones = [day.zone for day in self.surveys]
        zone = zones[0] if all(zones) else None
        return pl.concat(
            key_columns(source.symbol, source.date, zone, labels["row"][within], labels["time"][within])
            for (source, labels, _), within, _ in self._by_day(numbers)
        )

    def _by_day(self, numbers: np.ndarray) -> Iterator[tuple[DaySamples, np.ndarray, np.ndarray]]:
        """Each day that `numbers` touch, the samples within it, and their places among `numbers`."""
        if len(self.days) == 1:
            yield self.days[0], numbers, np.arange(len(numbers))
            return
        day = np.searchsorted(self.starts[1:], numbers, "right").astype(np.min_scalar_type(len(self.days)))
        order = np.argsort(day, kind="stable")  # a radix sort, as the type is small
        bounds = np.searchsorted(day[order], range(len(self.starts)))
        for index in np.flatnonzero(np.diff(bounds)):
            places = order[bounds[index] : bounds[index + 1]]
            yield self.days[index], numbers[places] - self.starts[index], places
