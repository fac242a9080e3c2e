"""The orders or moments of a day that get a prediction, whatever became of them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from bookcast.datasets.queries import Queries
from bookcast.datasets.targets import FillTarget, Target
from bookcast.errors import BookcastError
from bookcast.labels.daily import batches
from bookcast.labels.fills import named
from bookcast.labels.instants import Instants, clock_times, generator, moments
from bookcast.labels.probes import probe_prices
from bookcast.labels.tracked import label_tracked, tracked_adds
from bookcast.market.day import BUY, SELL, SIDES, Day


class Placed(NamedTuple):
    """Orders in order of time. Prices and sizes are in the day's units."""

    row: np.ndarray  # int64: the moment that stood, or a real order's add
    known_row: np.ndarray  # int64: the last moment that inputs may use
    time: np.ndarray  # int64
    side: np.ndarray  # int8
    price: np.ndarray  # int64
    size: np.ndarray  # int64

    def take(self, index: np.ndarray) -> "Placed":
        return Placed(*(column[index] for column in self))


class Questions(NamedTuple):
    keys: pl.DataFrame  # the columns that open a table of predictions, with a row for each query
    queries: Queries

    @classmethod
    def of_moments(cls, day: Day, instants: Instants) -> "Questions":
        return cls(day.keys(*instants), Queries.of_moments(instants))

    @classmethod
    def of_orders(cls, day: Day, levels: int, orders: Placed) -> "Questions":
        keys = day.keys(orders.row, orders.time).with_columns(
            side=named(SIDES, orders.side),
            price=orders.price / day.price_scale,
            size=orders.size / day.size_scale,
        )
        instants = Instants(orders.known_row, orders.time)
        return cls(keys, Queries.of_orders(day, levels, instants, orders.side, orders.price, orders.size))


def check_at(at: str) -> None:
    if at not in ("moments", "clock"):
        raise BookcastError(f"`at` is moments or clock, not {at!r}")


def usual_questions(
    day: Day, target: Target, levels: int, at: str, most: int | None = None, seed: int = 0
) -> Iterator[Questions]:
    """Those that `label` has for the same `target`, in parts; or those of a random `most` decision times.

    `levels` is the depth of the book that the model reads.
    """
    instants = _decision_times(day, target, at, seed)
    if most is not None and most < len(instants.row):
        instants = instants.take(np.sort(generator(day, seed).choice(len(instants.row), most, replace=False)))
    for part in map(instants.take, batches(day, instants.row)):
        if isinstance(target, FillTarget):
            orders = _real_orders(day, target, part) if target.tracked else _probes(day, target, part)
            questions = Questions.of_orders(day, min(target.depth, levels), orders)
        else:
            questions = Questions.of_moments(day, part)
        if len(questions.keys):
            yield questions


def _decision_times(day: Day, target: Target, at: str, seed: int) -> Instants:
    clock = clock_times(day, len(day.sample_rows), seed) if at == "clock" else None
    if not (isinstance(target, FillTarget) and target.tracked):
        return moments(day) if clock is None else clock
    if day.messages is None:
        raise BookcastError(f"{day.name} has books but no messages, so no real orders; give your own orders")
    adds = tracked_adds(day, target, clock)
    return Instants(adds, day.time[adds])


def _real_orders(day: Day, target: FillTarget, adds: Instants) -> Placed:
    fills = label_tracked(day, target, adds.row)
    return Placed(*(getattr(fills, name) for name in Placed._fields)).take(fills.known_row >= 0)


def _probes(day: Day, target: FillTarget, instants: Instants) -> Placed:
    row, time = (np.repeat(part, 2) for part in instants)
    side = np.tile(np.array([BUY, SELL], np.int8), len(instants.row))
    price, possible = probe_prices(day.book, row, side, target.level, target.inside, day.tick)
    return Placed(row, row, time, side, price, np.full(len(row), target.size * day.size_scale)).take(possible)
