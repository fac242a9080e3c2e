"""Runs the feature stream over a recorded day."""

from functools import partial

import numpy as np

from bookcast import threads
from bookcast.compiled import step
from bookcast.features import stream
from bookcast.features.inputs import Coverage, Inputs, midnight
from bookcast.market.day import Book, Day, Kind, Messages

LARGE = 1_000_000  # values, from which a read is worth two threads
FIRST_SHARE = 0.65
NO_MESSAGES = Messages(*(np.zeros(0, dtype) for dtype in (np.int8, np.int8, np.int64, np.int64, np.int64)))


class Tape:
    """Plays a day forwards. Each `read` goes on from where the last one stopped."""

    def __init__(self, day: Day, inputs: Inputs) -> None:
        inputs.check(Coverage.of(day), day.name)
        self.day, self.inputs = day, inputs
        self.messages = day.messages if inputs.messages and day.messages else NO_MESSAGES
        self.state = inputs.new_state(day.tick, day.price_scale, day.size_scale, midnight(day.date, day.zone))
        self.played = 0

    def read(self, rows: np.ndarray, times: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """The values in `slots` at each time, given the messages up to its row. Rows must not fall."""
        out = np.empty((len(rows), len(slots)), np.float32)
        if not out.size:
            return out
        day = self.day
        recording = day.time, self.messages, day.book, day.quoted, self.played

        def play(part: slice) -> np.ndarray:
            state = self.state.copy()
            _play(state, *recording, rows[part], times[part], slots, self.inputs.new_values(), out[part])
            return state

        # A second thread must first play what the other reads, so it gets the smaller share.
        cut = int(FIRST_SHARE * len(rows)) if out.size > LARGE and threads.allowed() > 1 else 0
        parts = [slice(cut), slice(cut, None)] if cut else [slice(None)]
        self.state = threads.together(*(partial(play, part) for part in parts))[-1]
        self.played = rows[-1] + 1
        return out


def history(day: Day, inputs: Inputs) -> np.ndarray:
    """What a window holds of each of the day's steps: (steps, columns)."""
    rows = _window_steps(day, inputs)
    return Tape(day, inputs).read(rows, day.time[rows], inputs.layout.history)


def steps_before(day: Day, inputs: Inputs, rows: np.ndarray) -> np.ndarray:
    """How many rows of `history` came before each of `rows`."""
    return np.searchsorted(_window_steps(day, inputs), rows)


def _window_steps(day: Day, inputs: Inputs) -> np.ndarray:
    """The rows at which a window takes a step: quoted moments, or those that follow a trade."""
    rows = np.flatnonzero(day.quoted) if inputs.window > 1 else np.zeros(0, np.int64)
    if inputs.window_in == "moments" or day.messages is None:
        return rows
    trades = np.flatnonzero((day.messages.kind == Kind.EXECUTE) | (day.messages.kind == Kind.HIDDEN))
    following = np.unique(np.searchsorted(rows, trades))
    return rows[following[following < len(rows)]]


@step
def _play(
    states: np.ndarray,
    time: np.ndarray,
    messages: Messages,
    book: Book,
    quoted: np.ndarray,
    row: int,
    rows: np.ndarray,
    times: np.ndarray,
    slots: np.ndarray,
    values: np.ndarray,
    out: np.ndarray,
) -> None:
    state = states[0]
    kind, side, _, price, size = messages
    every_slot = len(slots) == len(values)
    for column in range(len(slots)):
        every_slot &= slots[column] == column
    for index in range(len(rows)):
        while row <= rows[index]:
            if len(kind):
                stream.on_message(state, time[row], kind[row], side[row], price[row], size[row])
            if quoted[row]:
                stream.on_moment(state, time[row], book.price[:, :, row], book.size[:, :, row])
            row += 1
        stream.read(state, times[index], values)
        if every_slot:  # a plain copy, which the compiler vectorises
            for column in range(len(slots)):
                out[index, column] = values[column]
        else:
            for column in range(len(slots)):
                out[index, column] = values[np.uint64(slots[column])]  # unsigned: never negative
