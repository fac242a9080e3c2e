"""What every feature set remembers: the data's units, and the book at the last quoted moment."""

from typing import Any

import numpy as np

from bookcast.compiled import inlined
from bookcast.labels.placement import direction
from bookcast.market.day import BUY, SELL

DEPTH = 10  # no feature looks deeper

Record = Any  # one element of a structured array, which numba reads and writes by field name

MARKET = np.dtype(
    [
        ("levels", np.int64),
        ("tick", np.int64),
        ("price_scale", np.float64),
        ("size_scale", np.float64),
        ("midnight", np.int64),  # the instant at which the venue's date began
        ("moments", np.int64),  # quoted moments so far
        ("price", np.int64, (2, DEPTH)),
        ("size", np.int64, (2, DEPTH)),
    ],
    align=True,
)


@inlined
def remember(market: Record, price: np.ndarray, size: np.ndarray) -> None:
    market.moments += 1
    for side in range(2):
        for level in range(market.levels):
            market.price[side, level] = price[side, level]
            market.size[side, level] = size[side, level]


@inlined
def mid(market: Record) -> float:
    return (market.price[BUY, 0] + market.price[SELL, 0]) / 2


@inlined
def imbalance(market: Record, levels: int) -> float:
    bids = asks = 0
    for level in range(min(levels, market.levels)):
        bids += market.size[BUY, level]
        asks += market.size[SELL, level]
    return (bids - asks) / (bids + asks)


@inlined
def level_price(market: Record, side: int, level: int) -> int:
    """An empty level takes the price of the last occupied one."""
    while market.size[side, level] == 0 and level > 0:
        level -= 1
    return market.price[side, level]


@inlined
def level_flow(market: Record, price: np.ndarray, size: np.ndarray, side: int, level: int) -> float:
    """Shares that joined a level since the remembered book: the order flow of Kolm, Turiel and Westray."""
    before, after = market.size[side, level], size[side, level]
    improvement = direction(side) * (price[side, level] - market.price[side, level])
    if before == 0 or after == 0 or improvement == 0:
        return (after - before) / market.size_scale
    return (after if improvement > 0 else -before) / market.size_scale
