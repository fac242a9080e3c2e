"""The occupied prices of one side, and books made from changes of the size at a price.

A *ladder* is an array of records with a `price`, of which the first `count` are in use. The best comes last,
so that changes near the touch move little. *Depth* counts occupied prices, 0 at the touch.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from bookcast.compiled import inlined, step, store_past_cache, wide
from bookcast.market.day import BUY, SELL, Book, Kind, Messages
from bookcast.threads import together

QUOTE = np.dtype([("price", np.int64), ("size", np.int64)], align=True)
NEAR = 8  # most messages concern this many levels, where a scan beats bisection
BLOCK = 256  # rows that are gathered in the cache, then written a column at a time


class Block(NamedTuple):
    """One side of up to `BLOCK` rows. Its messages are listed first, to spare a branch on each row's side."""

    tops: np.ndarray  # QUOTE (top, level): the best levels before the block, then after each of `own_rows`
    top_of: np.ndarray  # by row of the book
    own_rows: np.ndarray  # the messages that concern the side

    @classmethod
    def of(cls, levels: int) -> "Block":
        return cls(np.zeros((BLOCK + 1, levels), QUOTE), *np.empty((2, BLOCK), np.uint64))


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

    def fill(side: int) -> None:
        ladder = np.empty(levels + len(change), QUOTE)  # pages that are never written take no memory
        ladder[:levels] = 0  # empty levels lie below the worst price, so the top is copied with no test
        _fill(book, side, messages, change, shown, ladder, Block.of(levels))

    together(partial(fill, BUY), partial(fill, SELL), rows=len(change))
    return book


@step
def _fill(
    book: Book,
    side: int,
    messages: Messages,
    change: np.ndarray,
    shown: np.ndarray,
    ladder: np.ndarray,
    block: Block,
) -> None:
    tops, top_of, own_rows = block
    levels = tops.shape[1]
    written = count = 0
    for start in range(0, len(change), BLOCK):
        owned = held = 0
        for row in range(start, min(start + BLOCK, len(change))):
            at = own_rows[owned] = np.uint64(row)
            changes = (change[at] != 0) & ((messages.side[at] == SELL) == (side == SELL))
            owned += changes | (messages.kind[at] == Kind.CLEAR)
            top_of[held] = owned
            held += shown[at]
        _copy_top(ladder[count:], tops[0])
        for top in range(owned):
            at = own_rows[top]  # one with no change clears the book
            count = _change(ladder[levels:], count, side, messages.price[at], change[at]) if change[at] else 0
            _copy_top(ladder[count:], tops[top + 1])
        write_tops(book, side, written, tops, top_of[:held])
        written += held


@inlined
def _copy_top(ladder: np.ndarray, top: np.ndarray) -> None:
    for level in range(len(top)):
        top[level] = ladder[np.uint64(len(top) - 1 - level)]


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
def write_tops(book: Book, side: int, first: int, tops: np.ndarray, top_of: np.ndarray) -> None:
    """Give each row from `first` on one of `tops`, which are `QUOTE`s (top, level)."""
    for level in range(tops.shape[1]):
        _write_column(book.price[side, level, first:], tops[:, level]["price"], top_of)
        _write_column(book.size[side, level, first:], tops[:, level]["size"], top_of)


@inlined
def _write_column(column: np.ndarray, values: np.ndarray, top_of: np.ndarray) -> None:
    for row in range(len(top_of)):
        store_past_cache(wide(column.ctypes.data) + row * column.itemsize, values[top_of[row]])
