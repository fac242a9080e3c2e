"""What live scoring remembers, and its two compiled steps: take a message, and gather a model's arrays.

The features take in a moment only when a message with a later time arrives. Until then a question is
answered on a copy, so that asking changes nothing.
"""

from collections.abc import Callable
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple

import numba
import numpy as np

from bookcast.compiled import kernel
from bookcast.features import stream
from bookcast.features.inputs import Inputs, Layout
from bookcast.features.orders import ORDER_COLUMNS
from bookcast.features.windows import Batch, Rows, gather
from bookcast.labels.orders import LARGEST_SIZE
from bookcast.live.book import Coded, Keeper, is_full, keep
from bookcast.live.messages import SHARE
from bookcast.market.assemble import LARGEST, first_disorder
from bookcast.market.day import BUY, SELL, Book, Kind
from bookcast.market.engine import read_top

RUNNING, TRIAL = 0, 1  # in `Track.states`
LATEST = np.dtype(
    [
        ("time", np.int64),
        ("last", np.bool_),  # the message ended its event
        ("quoted", np.bool_),
    ],
    align=True,
)


class Status(IntEnum):
    """What a message left behind. The last two mean that it was not taken, and nothing changed."""

    QUOTED = 0
    HALTED = 1
    EMPTY_SIDE = 2
    CROSSED = 3
    BAD_BOOK = 4
    FULL = 5


class Track(NamedTuple):
    """The features of one model."""

    states: np.ndarray  # two of `stream.STATE`
    values: np.ndarray  # float32: the row that `stream.read` fills
    slots: np.ndarray  # int64: which of those values a step of the window keeps
    history: np.ndarray  # float32 (two windows, slots): when it fills up, the later half moves to the front
    steps: np.ndarray  # int64 (1,): the rows of `history` in use
    messages: bool  # whether the model reads them
    every_row: bool  # whether it counts each message as a moment

    @classmethod
    def empty(cls, inputs: Inputs, every_row: bool) -> "Track":
        states, slots = np.zeros(2, stream.STATE), inputs.layout.history
        history, steps = np.zeros((2 * inputs.window, len(slots)), np.float32), np.zeros(1, np.int64)
        return cls(states, inputs.new_values(), slots, history, steps, inputs.messages, every_row)

    def restart(self, state: np.ndarray) -> None:
        self.states[:], self.steps[:] = state, 0

    def rows(self, layout: Layout) -> Rows:
        """Room for one question."""
        current = np.zeros((1, len(layout.current)), np.float32)
        order = np.zeros((1, len(ORDER_COLUMNS)), np.float32)
        return Rows(current, self.history, self.steps, np.zeros(1, np.int64), order)


class Feed(NamedTuple):
    latest: np.ndarray  # one `LATEST`: of the latest message
    book: Book  # of one row: after that message
    spare: Book  # where a given book is checked before it counts

    @classmethod
    def empty(cls, levels: int) -> "Feed":
        book, spare = (Book(*np.zeros((2, 2, levels, 1), np.int64)) for _ in range(2))
        return cls(np.zeros(1, LATEST), book, spare)


def bound(function: Any, fixed: tuple, *examples: Any) -> Callable:
    """A kernel with its first arguments `fixed`, for further ones of the types of `examples`.

    It is compiled now, not at the first message, and a call skips numba's search for the arguments' types.
    """
    return partial(function.compile(tuple(map(numba.typeof, (*fixed, *examples)))), *fixed)


@kernel
def take(
    feed: Feed,
    keeper: Keeper,
    tracks: tuple[Track, ...],
    price_scale: float,
    time: int,
    message: Coded,
    row: np.ndarray,
    trading: bool,
    last: bool,
) -> int:
    """Take a message, and the book `row` after it; with an empty `row`, keep the book. Returns a `Status`."""
    if len(row) and not _read_row(row, price_scale, feed.spare):
        return Status.BAD_BOOK.value
    if not len(row) and (is_full(keeper.resting) or is_full(keeper.filled)):
        return Status.FULL.value
    latest, price, size = feed.latest[0], feed.book.price[:, :, 0], feed.book.size[:, :, 0]
    parts = ((Kind.NONE.value, BUY, 0, 0, 0), message) if len(row) else keep(keeper, message)
    for track in tracks:
        if latest.quoted and (track.every_row or (latest.last and time > latest.time)):
            _end_moment(track, latest.time, price, size)
        for kind, side, _, at, amount in parts:
            if track.messages and kind != Kind.NONE:
                stream.on_message(track.states[RUNNING], time, kind, side, at, amount)
    if len(row):
        _copy(feed.spare, price, size)
    else:
        read_top(keeper.resting, price, size)
    status = _status(price, size, trading)
    latest.time, latest.last, latest.quoted = time, last, status == Status.QUOTED
    return status


@kernel
def observe(
    feed: Feed, track: Track, rows: Rows, layout: Layout, batch: Batch, side: np.ndarray, now: int
) -> None:
    """Fill `batch` as an order of `side[0]` sees the market at `now`. The book must be quoted."""
    track.states[TRIAL] = track.states[RUNNING]
    state = track.states[TRIAL]
    stream.on_moment(state, feed.latest[0].time, feed.book.price[:, :, 0], feed.book.size[:, :, 0])
    _store(state, now, track.values, layout.current, rows.current[0])
    gather(rows, layout, rows.instant, side, rows.instant, batch.now, batch.past)


@kernel
def _end_moment(track: Track, time: int, price: np.ndarray, size: np.ndarray) -> None:
    state, history, steps = track.states[RUNNING], track.history, track.steps
    stream.on_moment(state, time, price, size)
    if not (state.stepped and len(track.slots)):
        return
    if steps[0] == len(history):
        steps[0] = window = len(history) // 2
        for step in range(window):
            for column in range(history.shape[1]):
                history[step, column] = history[window + step, column]
    _store(state, time, track.values, track.slots, history[steps[0]])
    steps[0] += 1


@kernel
def _store(state: np.void, now: int, values: np.ndarray, slots: np.ndarray, out: np.ndarray) -> None:
    stream.read(state, now, values)
    for column in range(len(slots)):
        out[column] = values[slots[column]]


@kernel
def _status(price: np.ndarray, size: np.ndarray, trading: bool) -> int:
    if not trading:
        return Status.HALTED.value
    if not (size[BUY, 0] and size[SELL, 0]):
        return Status.EMPTY_SIDE.value
    return Status.QUOTED.value if price[BUY, 0] < price[SELL, 0] else Status.CROSSED.value


@kernel
def _read_row(row: np.ndarray, price_scale: float, book: Book) -> bool:
    """Whether `row`, which is ask price, ask size, bid price and bid size for each level, is a sound book."""
    for level in range(book.price.shape[1]):
        for side, at in ((SELL, 4 * level), (BUY, 4 * level + 2)):
            shares = row[at + 1] if at < len(row) else 0.0
            price = row[at] * price_scale if shares else 0.0
            if not (0 <= shares <= LARGEST_SIZE and abs(price) <= LARGEST):
                return False
            book.price[side, level, 0], book.size[side, level, 0] = np.rint(price), np.rint(shares * SHARE)
    return first_disorder(book) > 0


@kernel
def _copy(book: Book, price: np.ndarray, size: np.ndarray) -> None:
    for side in (BUY, SELL):
        for level in range(price.shape[1]):
            price[side, level], size[side, level] = book.price[side, level, 0], book.size[side, level, 0]
