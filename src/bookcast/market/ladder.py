"""The occupied prices of one side, and books made from changes of the size at a price.

A *ladder* is an array of records with a `price`, of which the first `count` are in use. The best comes last,
so that changes near the touch move little. *Depth* counts occupied prices, 0 at the touch.
"""

import numpy as np

from bookcast.compiled import inlined
from bookcast.market.day import BUY, SELL, Book, Kind, Messages
from bookcast.market.orders import step, wide

QUOTE = np.dtype([("price", np.int64), ("size", np.int64)], align=True)
NEAR = 8  # most messages concern this many levels, where a scan beats bisection
BLOCK = 512  # rows that are gathered in the cache, then written a column at a time


@inlined
def depth_in(ladder: np.ndarray, count: int, side: int, price: int) -> int:
    """How many occupied prices are better than this one."""
    flip = -np.int64(side == SELL)  # flipping every bit reverses the order, with no branch and no overflow
    low, high = 0, min(NEAR, count)
    while low < high and ladder[np.uint64(count - 1 - low)].price ^ flip > price ^ flip:
        low += 1
    if low == NEAR:
        high = count
        while low < high:
            middle = (low + high) >> 1
            better = ladder[np.uint64(count - 1 - middle)].price ^ flip > price ^ flip
            low, high = (middle + 1 if better else low), (high if better else middle)
    return low


@inlined
def occupied(ladder: np.ndarray, count: int, depth: int, price: int) -> bool:
    return depth < count and ladder[count - 1 - depth].price == price


@inlined
def make_room(ladder: np.ndarray, count: int, depth: int) -> None:
    """Move the levels better than `depth` up by one."""
    for rank in range(count, count - depth, -1):
        ladder[np.uint64(rank)] = ladder[np.uint64(rank - 1)]


@inlined
def close_gap(ladder: np.ndarray, count: int, depth: int) -> None:
    """Move the levels better than `depth` down over it."""
    for rank in range(count - depth, count):
        ladder[np.uint64(rank - 1)] = ladder[np.uint64(rank)]


def books(messages: Messages, change: np.ndarray, shown: np.ndarray, levels: int) -> Book:
    """The best `levels` after each `shown` message, where `change` is what it adds at its side and price."""
    book = Book.unfilled(levels, int(np.count_nonzero(shown)))
    ladders = np.empty((2, levels + np.count_nonzero(change > 0)), QUOTE)
    ladders[:, :levels] = 0  # empty levels lie below the worst price, so the top is copied with no test
    _fill(book, messages, change, shown, ladders, np.zeros(2, np.int64), np.empty((BLOCK, 2, levels), QUOTE))
    return book


@step
def _fill(
    book: Book,
    messages: Messages,
    change: np.ndarray,
    shown: np.ndarray,
    ladders: np.ndarray,
    counts: np.ndarray,
    tops: np.ndarray,
) -> None:
    levels = tops.shape[2]
    written = held = 0
    for row in range(len(change)):
        if change[row]:
            side = wide(messages.side[row] == SELL)
            counts[side] = _change(
                ladders[side, levels:], counts[side], side, messages.price[row], change[row]
            )
        elif messages.kind[row] == Kind.CLEAR:
            counts[BUY] = counts[SELL] = 0
        for side in range(2):
            top, ladder = tops[held, side], ladders[side, counts[side] :]
            for rank in range(levels):
                top[rank] = ladder[rank]
        held += shown[row]
        if held == BLOCK or row == len(change) - 1:
            _write(book, written, tops[:held])
            written, held = written + held, 0


@inlined
def _change(ladder: np.ndarray, count: int, side: int, price: int, change: int) -> int:
    """Returns the new count."""
    depth = depth_in(ladder, count, side, price)
    if occupied(ladder, count, depth, price):
        ladder[count - 1 - depth].size += change
        if ladder[count - 1 - depth].size:
            return count
        close_gap(ladder, count, depth)
        return count - 1
    if change < 0:  # only after sizes so large that their sum has wrapped around
        return count
    make_room(ladder, count, depth)
    ladder[count - depth].price, ladder[count - depth].size = price, change
    return count + 1


@inlined
def _write(book: Book, first: int, tops: np.ndarray) -> None:
    for side in range(2):
        for level in range(tops.shape[2]):
            price, size = book.price[side, level, first:], book.size[side, level, first:]
            quotes = tops[:, side, tops.shape[2] - 1 - level]
            for row in range(len(tops)):
                price[row], size[row] = quotes[row].price, quotes[row].size
