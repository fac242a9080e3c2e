"""How good a passive order's price looks when it is placed, and how good it was once it has filled."""

from collections.abc import Sequence

import numpy as np

from bookcast.labels.instants import quoted_at
from bookcast.labels.moves import double_mid
from bookcast.labels.orders import Fills, Outcome
from bookcast.labels.placement import directions
from bookcast.market.day import Day
from bookcast.units import nanoseconds


def ticks_over_mid(day: Day, side: np.ndarray, price: np.ndarray, row: np.ndarray) -> np.ndarray:
    """By how much trading at `price` is worse for `side` than the mid at `row`; NaN where that is -1."""
    over = directions(side) * (2 * price - double_mid(day, row)) / (2 * day.tick)
    return np.where(row >= 0, over, np.nan)


def placement_edge(day: Day, fills: Fills) -> np.ndarray:
    """By how many ticks each order's first price beats the mid that it saw; NaN if it saw none."""
    return -ticks_over_mid(day, fills.side, fills.price, fills.known_row)


def markouts(day: Day, fills: Fills, after: Sequence[str]) -> np.ndarray:
    """By how many ticks the fill price beats the mid at each span `after` the fill, as (order, span).

    Negative means that the price went on against the order. NaN for an order that was not filled, and for a
    time after the close or at which the book was not quoted.
    """
    filled = np.flatnonzero(fills.outcome == Outcome.FILLED)
    side, price, time = fills.side[filled], fills.fill_price[filled], (fills.time + fills.duration)[filled]
    gains = np.full((len(fills.row), len(after)), np.nan)
    for column, span in enumerate(after):
        gains[filled, column] = -ticks_over_mid(day, side, price, quoted_at(day, time + nanoseconds(span)))
    return gains
