"""What a model is asked about one day, and the inputs that go with it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bookcast.features.inputs import Inputs
from bookcast.features.orders import describe_orders
from bookcast.features.tape import Tape, history, steps_before
from bookcast.features.windows import Batch, Rows, batch_size, gather
from bookcast.labels.instants import Instants
from bookcast.market.day import Day


class Queries(NamedTuple):
    """Orders or moments in order of time. Those that share a decision time share its features."""

    known_row: np.ndarray  # int64 (decision times,): the last row that inputs may use
    known_time: np.ndarray  # int64 (decision times,)
    instant: np.ndarray  # int64 (queries,): which decision time
    side: np.ndarray  # int8 (queries,); a moment is seen as a buyer sees it
    order: np.ndarray  # float32 (queries, order columns)

    @classmethod
    def of_moments(cls, instants: Instants, asked: np.ndarray | None = None) -> "Queries":
        """Queries at the instants whose indices are `asked`. Default: all."""
        asked = np.arange(len(instants.row)) if asked is None else asked
        return cls(*instants, asked, np.zeros(len(asked), np.int8), np.zeros((len(asked), 0), np.float32))

    @classmethod
    def of_orders(
        cls, day: Day, levels: int, instants: Instants, side: np.ndarray, price: np.ndarray, size: np.ndarray
    ) -> "Queries":
        """Queries for orders with an instant each, as the top `levels` of the book show them."""
        row, time = instants
        new = (np.diff(row, prepend=-1) != 0) | (np.diff(time, prepend=-1) != 0)
        order = describe_orders(day, levels, row, side, price, size)
        return cls(row[new], time[new], np.cumsum(new) - 1, side, order)


class Feed:
    """A day's inputs, computed as it plays. Each call of `batches` must go on from the last in time."""

    def __init__(self, day: Day, inputs: Inputs) -> None:
        self.day, self.inputs = day, inputs
        self.tape, self.past = Tape(day, inputs), history(day, inputs)

    def batches(self, queries: Queries) -> Iterator[Batch]:
        """The inputs of all queries, a few thousand at a time."""
        layout, size = self.inputs.layout, batch_size(self.inputs)
        earlier = steps_before(self.day, self.inputs, queries.known_row)
        for start in range(0, len(queries.instant), size):
            part = slice(start, start + size)
            used, instant = np.unique(queries.instant[part], return_inverse=True)
            current = self.tape.read(queries.known_row[used], queries.known_time[used], layout.current)
            rows = Rows(current, self.past, earlier[used], instant, queries.order[part])
            batch, places = Batch.unfilled(self.inputs, len(instant)), np.arange(len(instant))
            gather(rows, layout, places, queries.side[part], places, *batch)
            yield batch
