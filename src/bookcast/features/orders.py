"""What a model is told about the order itself."""

import numpy as np

from bookcast.compiled import kernel
from bookcast.features.columns import squash
from bookcast.labels.placement import direction, queue_ahead
from bookcast.market.day import Day

ORDER_COLUMNS = ("order_size", "order_distance", "queue_ahead", "shares_better", "order_side")
SIZE, DISTANCE, QUEUE, BETTER, SIDE = range(len(ORDER_COLUMNS))


@kernel
def describe_order(
    prices: np.ndarray,
    sizes: np.ndarray,
    tick: int,
    size_scale: float,
    side: int,
    price: int,
    size: int,
    out: np.ndarray,
) -> None:
    """Write `ORDER_COLUMNS` for an order that joins the book `prices[side, level]`, `sizes[side, level]`."""
    sign, better = direction(side), 0
    for level in range(prices.shape[1]):
        if sign * prices[side, level] > sign * price:
            better += sizes[side, level]
    out[SIZE] = squash(size / size_scale)
    out[DISTANCE] = squash(sign * (prices[side, 0] - price) / tick)  # ticks behind the touch
    out[QUEUE] = squash(queue_ahead(prices, sizes, side, price) / size_scale)
    out[BETTER] = squash(better / size_scale)
    out[SIDE] = sign


def describe_orders(
    day: Day, levels: int, row: np.ndarray, side: np.ndarray, price: np.ndarray, size: np.ndarray
) -> np.ndarray:
    """`ORDER_COLUMNS` for orders that join the top `levels` of the books at `row`."""
    out = np.empty((len(row), len(ORDER_COLUMNS)), np.float32)
    _describe_all(*day.book, levels, day.tick, float(day.size_scale), row, side, price, size, out)
    return out


@kernel
def _describe_all(
    prices: np.ndarray,
    sizes: np.ndarray,
    levels: int,
    tick: int,
    size_scale: float,
    row: np.ndarray,
    side: np.ndarray,
    price: np.ndarray,
    size: np.ndarray,
    out: np.ndarray,
) -> None:
    for order in range(len(row)):
        book = prices[:, :levels, row[order]], sizes[:, :levels, row[order]]
        describe_order(*book, tick, size_scale, side[order], price[order], size[order], out[order])
