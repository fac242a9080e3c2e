"""Where an order goes in one book, given as `price[side, level]` and `size[side, level]`."""

import numpy as np

from bookcast.compiled import inlined, step
from bookcast.market.day import BUY


@step
def direction(side: int) -> int:
    """The sign that makes a higher price the better one on `side`."""
    return 1 if side == BUY else -1


def directions(sides: np.ndarray) -> np.ndarray:
    return np.where(sides == BUY, 1, -1)


@inlined
def probe_price(
    price: np.ndarray, size: np.ndarray, side: int, level: int, inside: int, tick: int
) -> tuple[int, bool]:
    """The price at `level` (0 and 1 are the touch) or `inside` ticks better, and whether it can be had.

    It cannot if the level is empty, or if a price inside the spread would reach the other side.
    """
    depth = max(level, 1) - 1
    if depth >= price.shape[1] or size[side, depth] == 0:
        return 0, False
    sign, other = direction(side), 1 - side
    wanted = price[side, depth] + sign * inside * tick
    return wanted, inside == 0 or (size[other, 0] > 0 and sign * wanted < sign * price[other, 0])


@step
def queue_ahead(price: np.ndarray, size: np.ndarray, side: int, order_price: int) -> int:
    """The size that rests at `order_price`; 0 if the book shows none."""
    for depth in range(price.shape[1]):
        if price[side, depth] == order_price:
            return size[side, depth]
    return 0
