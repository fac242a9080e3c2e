"""Gathers a model's arrays from one day's stored rows. Windows exist only inside a batch."""

from typing import NamedTuple

import numpy as np

from bookcast.compiled import inlined, kernel, prefetch
from bookcast.features.inputs import Inputs, Layout, View

ASK_PRICE, BID_PRICE = 0, 2  # the touch, among a book's forty columns
BATCH_VALUES = 2_000_000  # 8 MB: enough to hide the cost of a call, and little enough to stay in cache
AHEAD = 8  # samples, whose rows are on their way from memory
MOST_FETCHED = 4096  # bytes; the processor sees for itself that a longer read goes on
CACHE_LINE = 64  # bytes


class Batch(NamedTuple):
    now: np.ndarray  # float32 (samples, columns)
    past: np.ndarray  # float32 (samples, window, columns), the oldest step first

    @classmethod
    def unfilled(cls, inputs: Inputs, samples: int) -> "Batch":
        return cls(
            np.empty((samples, len(inputs.now_names)), np.float32),
            np.empty((samples, inputs.window, len(inputs.past_names)), np.float32),
        )


def batch_size(inputs: Inputs) -> int:
    """How many samples to gather at once."""
    values = len(inputs.now_names) + inputs.window * len(inputs.past_names)
    return int(np.clip(BATCH_VALUES // max(values, 1), 64, 16_384))


class Rows(NamedTuple):
    current: np.ndarray  # float32 (decision times, columns)
    history: np.ndarray  # float32 (steps, columns)
    steps: np.ndarray  # int64 (decision times,): the rows of `history` that came before its moment
    instant: np.ndarray  # int64 (samples,): each sample's row of `current`
    order: np.ndarray  # float32 (samples, order columns)


@kernel
def gather(
    rows: Rows,
    layout: Layout,
    samples: np.ndarray,
    sides: np.ndarray,
    places: np.ndarray,
    now: np.ndarray,
    past: np.ndarray,
) -> None:
    """Write `samples`, each as an order of its side sees it, into `now[places]` and `past[places]`.

    A window that would reach back beyond the day's first step repeats that step.
    """
    current, history, steps, instants, order = rows
    window, market_width = past.shape[1], len(layout.now.centred)
    centred = layout.now.centred.any() or layout.last.centred.any()
    for index in range(len(samples)):
        if index + 2 < len(samples):
            _look_ahead(rows, samples, index, window)
            _fetch(now, places[index + 2], 1)
            _fetch(past, places[index + 2], 1)
        sample, side, place = samples[index], sides[index], places[index]
        instant = instants[sample]
        mid = np.float32((current[instant, ASK_PRICE] + current[instant, BID_PRICE]) / 2 if centred else 0)
        _copy(current[instant:], 1, layout.now, side, mid, now[place:])
        for column in range(market_width, now.shape[1]):
            now[place, column] = order[sample, column - market_width]
        if past.shape[2]:
            out, earlier = past[place], steps[instant]
            known = min(earlier, window - 1)
            _copy(history[earlier - known :], known, layout.past, side, mid, out[window - 1 - known :])
            _copy(current[instant:], 1, layout.last, side, mid, out[window - 1 :])
            for step in range(window - 2 - known, -1, -1):
                for column in range(out.shape[1]):
                    out[step, column] = out[step + 1, column]


@inlined
def _look_ahead(rows: Rows, samples: np.ndarray, index: int, window: int) -> None:
    """Random samples are bound by the wait for memory. Each of these reads needs the one before it."""
    last = len(samples) - 1
    near, middle = samples[min(index + AHEAD, last)], samples[min(index + 2 * AHEAD, last)]
    _fetch(rows.instant, samples[min(index + 3 * AHEAD, last)], 1)
    _fetch(rows.order, near, 1)
    _fetch(rows.current, rows.instant[near], 1)
    if window > 1:
        _fetch(rows.steps, rows.instant[middle], 1)
        _fetch(rows.history, rows.steps[rows.instant[near]] - window, window)


@inlined
def _fetch(array: np.ndarray, row: int, rows: int) -> None:
    start = np.int64(array.ctypes.data) + row * array.strides[0]
    for address in range(start & -CACHE_LINE, start + min(rows * array.strides[0], MOST_FETCHED), CACHE_LINE):
        prefetch(address)


@inlined
def _copy(stored: np.ndarray, rows: int, view: View, side: int, mid: np.float32, out: np.ndarray) -> None:
    """The first `rows` of `stored`, to those of `out`. Given a plain 1, the compiler drops the inner loop."""
    for column in range(len(view.centred)):
        source = np.uint64(view.sources[side, column])  # unsigned: no test for a negative index
        sign, centre = view.signs[side, column], mid * view.centred[column]
        for row in range(rows):
            out[row, column] = sign * (stored[row, source] - centre)
