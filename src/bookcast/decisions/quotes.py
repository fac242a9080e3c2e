"""What the book offers an order, in ticks a share against its mid."""

from typing import NamedTuple

import numpy as np

from bookcast.compiled import kernel
from bookcast.decisions.policy import Numbers
from bookcast.labels.placement import direction
from bookcast.market.day import BUY, SELL, Book, Day


class Quote(NamedTuple):
    half_spread: Numbers
    imbalance: Numbers  # of the sizes at the touch, from -1 to 1; positive if the order's side is the larger
    walk: Numbers  # what taking the whole order now would cost beyond the touch
    outran: Numbers  # the size that the levels shown cannot supply


@kernel
def read_quote(
    prices: np.ndarray, sizes: np.ndarray, tick: int, side: int, size: int
) -> tuple[float, float, float, float]:
    """The fields of `Quote` for one quoted book, `prices[side, level]` and `sizes[side, level]`.

    What the book does not show is priced one tick beyond its last level: the best that it could be.
    """
    other, left, slip, slipped = 1 - side, float(size), 0.0, 0.0
    for level in range(prices.shape[1]):
        amount = min(left, sizes[other, level])
        if amount == 0:
            break
        slip = direction(side) * (prices[other, level] - prices[other, 0]) / tick
        slipped += amount * slip
        left -= amount
    half_spread = (prices[SELL, 0] - prices[BUY, 0]) / (2 * tick)
    imbalance = (sizes[side, 0] - sizes[other, 0]) / (sizes[side, 0] + sizes[other, 0])
    return half_spread, imbalance, (slipped + left * (slip + 1)) / size, left


def read_quotes(day: Day, row: np.ndarray, side: np.ndarray, size: np.ndarray) -> Quote:
    """A `Quote` of arrays, for the books at `row`. The walk of a size of zero is NaN."""
    out = np.empty((len(Quote._fields), len(row)))
    _read_all(day.book, day.tick, row, side, size, out)
    return Quote(*out)


@kernel
def _read_all(
    book: Book, tick: int, row: np.ndarray, side: np.ndarray, size: np.ndarray, out: np.ndarray
) -> None:
    for order in range(len(row)):
        prices, sizes = book.price[:, :, row[order]], book.size[:, :, row[order]]
        for field, value in enumerate(read_quote(prices, sizes, tick, side[order], size[order])):
            out[field, order] = value
