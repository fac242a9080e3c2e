"""Nearly independent stretches of a period, and intervals from resampling them.

Neighbouring samples end on the same trades, so an interval that takes them as independent is far too narrow.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

ENOUGH_DAYS = 10  # from this many on, each day is one block
MOST_STRETCHES = 20
SPANS_PER_STRETCH = 5
FEWEST_BLOCKS = 5  # with fewer there is no interval
RESAMPLES = 1000

Statistics = Callable[..., dict[str, np.ndarray]]


@dataclass(frozen=True)
class Blocks:
    """Each day cut into `pieces` of equal length. A block holds every symbol, since symbols move together."""

    days: np.ndarray  # rising
    first: np.ndarray  # each day's first instant
    length: np.ndarray
    pieces: np.ndarray

    @classmethod
    def cut(cls, day: np.ndarray, time: np.ndarray, span: float) -> "Blocks":
        """Blocks for samples on `day` (dates or numbers) at `time` (integers), with labels of usual `span`.

        `span` has the unit of `time`. Only each day's first and last sample matter.
        """
        days, which = np.unique(day, return_inverse=True)
        first = np.full(len(days), np.iinfo(np.int64).max)
        last = np.full(len(days), np.iinfo(np.int64).min)
        np.minimum.at(first, which, time)
        np.maximum.at(last, which, time)
        length = last - first + 1
        spare = MOST_STRETCHES - len(days) if len(days) < ENOUGH_DAYS else 0
        share = np.diff(np.round(spare * length.cumsum() / max(length.sum(), 1)), prepend=0)
        room = length // max(SPANS_PER_STRETCH * span, 1)
        return cls(days, first, length, np.clip(room, 1, 1 + share).astype(np.int64))

    def __len__(self) -> int:
        return int(self.pieces.sum())

    def index(self, day: np.ndarray, time: np.ndarray) -> np.ndarray:
        """The block of each sample, counted from 0 in order of time."""
        which = np.searchsorted(self.days, day)
        pieces = self.pieces[which]
        piece = ((time - self.first[which]) * pieces // self.length[which]).clip(0, pieces - 1)
        return (self.pieces.cumsum() - self.pieces)[which] + piece


class Estimate(NamedTuple):
    """A value and its 95% interval, whose ends are NaN where there are too few blocks."""

    value: float
    low: float
    high: float


def bootstrap(statistics: Statistics, *sums: np.ndarray) -> dict[str, Estimate]:
    """Named statistics of the totals of `sums` over their first axis, the blocks, each with an interval.

    `statistics` maps stacks of totals, (n, ...), to (n,) numbers by name. Leave empty blocks out.
    Percentiles of the resamples are too narrow for 5 to 20 blocks, so the interval is Student's t
    on their standard deviation.
    """
    blocks = len(sums[0])
    weights = np.ones((1, blocks)) if blocks < FEWEST_BLOCKS else np.vstack([np.ones(blocks), _draws(blocks)])
    with np.errstate(divide="ignore", invalid="ignore"):
        results = statistics(*(np.tensordot(weights, each, axes=1) for each in sums))
    return {name: _estimate(float(values[0]), values[1:], blocks) for name, values in results.items()}


def _estimate(value: float, resampled: np.ndarray, blocks: int) -> Estimate:
    resampled = resampled[np.isfinite(resampled)]
    if not len(resampled) or not np.isfinite(value):
        return Estimate(value, np.nan, np.nan)
    reach = float(stdtrit(blocks - 1, 0.975) * resampled.std() * np.sqrt(blocks / (blocks - 1)))
    return Estimate(value, value - reach, value + reach)


def ratio_estimate(total: np.ndarray, count: np.ndarray) -> Estimate:
    """The mean of samples, from each block's `total` and `count`. Empty blocks are left out."""
    kept = count > 0
    return bootstrap(lambda above, below: {"mean": above / below}, total[kept], count[kept])["mean"]


@lru_cache(maxsize=32)
def _draws(blocks: int) -> np.ndarray:
    """How often each resample holds each block. The seed is fixed, so that all models get the same ones."""
    return np.random.default_rng(0).multinomial(blocks, np.full(blocks, 1 / blocks), RESAMPLES).astype(float)
