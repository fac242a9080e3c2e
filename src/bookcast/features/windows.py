"""Gathers a model's arrays from one day's stored rows. Windows exist only inside a batch."""

from typing import NamedTuple

import numpy as np

from bookcast.compiled import inlined, kernel
from bookcast.features.inputs import Inputs, Layout, View

ASK_PRICE, BID_PRICE = 0, 2  # the touch, among a book's forty columns
BATCH_VALUES = 2_000_000  # 8 MB: enough to hide the cost of a call, and little enough to stay in cache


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
    now_view, last_view, past_view = layout.now, layout.last, layout.past
    centred = now_view.centred.any() or last_view.centred.any()
    for index in range(len(samples)):
        sample, side, place = samples[index], sides[index], places[index]
        instant = instants[sample]
        mid = (current[instant, ASK_PRICE] + current[instant, BID_PRICE]) / 2 if centred else 0
        _copy(current, instant, now_view, side, np.float32(mid), now, place)
        for column in range(market_width, now.shape[1]):
            now[place, column] = order[sample, column - market_width]
        if past.shape[2]:
            out, earlier = past[place], steps[instant]
            for step in range(window):
                if earlier and step < window - 1:
                    source = max(earlier - window + 1 + step, 0)
                    _copy(history, source, past_view, side, np.float32(mid), out, step)
                else:
                    _copy(current, instant, last_view, side, np.float32(mid), out, step)


@inlined
def _copy(
    stored: np.ndarray, row: int, view: View, side: int, mid: np.float32, out: np.ndarray, to: int
) -> None:
    sources, signs, centred = view
    for column in range(len(centred)):
        value = stored[row, np.uint64(sources[side, column])]  # unsigned: no test for a negative index
        out[to, column] = signs[side, column] * (value - mid * centred[column])
