"""The inner levels of a book, made from its messages and its deepest level sooner than they can be read.

A row is the row before it plus its message, and the deepest level shows what comes into view. A *keyframe*
is a row that does not follow in this way, such as the first, and so is given whole. Stores rely on this rule.
A *top* is one side of one row: a `QUOTE` for each level.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from bookcast.compiled import inlined, step
from bookcast.market.day import BUY, SELL, Book, Kind, Messages
from bookcast.market.ladder import BLOCK, QUOTE, Block, write_tops
from bookcast.threads import together


class Keyframes(NamedTuple):
    rows: np.ndarray  # rising, from 0
    book: Book  # at those rows


def keyframe_rows(book: Book, messages: Messages) -> np.ndarray:
    marked = np.zeros(len(messages.kind), bool)
    marked[0] = True
    for side in (BUY, SELL):
        _mark(book, side, messages, np.empty((2, book.price.shape[1]), QUOTE), marked)
    return np.flatnonzero(marked)


def unfold(book: Book, messages: Messages, keyframes: Keyframes) -> None:
    """Fill in a book that has only its deepest level. The keyframes may be of a deeper book."""
    sides = (
        partial(_unfold, book, side, messages, keyframes, Block.of(len(book.price[side])))
        for side in (BUY, SELL)
    )
    together(*sides, rows=len(messages.kind))


@step
def _mark(book: Book, side: int, messages: Messages, tops: np.ndarray, marked: np.ndarray) -> None:
    for row in range(1, len(marked)):
        expected = tops[0]
        _load(book, side, row - 1, expected)
        if _concerns(messages, row, side):
            expected = tops[1]
            _advance(book, side, messages, row, tops[0], expected)
        for level in range(len(expected)):
            marked[row] |= expected[level].price != book.price[side, level, row]
            marked[row] |= expected[level].size != book.size[side, level, row]


@step
def _unfold(book: Book, side: int, messages: Messages, keyframes: Keyframes, block: Block) -> None:
    tops, top_of, own_rows = block
    rows, inner = len(messages.kind), tops.shape[1] - 1
    for frame in range(len(keyframes.rows)):
        first = keyframes.rows[frame]
        end = keyframes.rows[frame + 1] if frame + 1 < len(keyframes.rows) else rows
        _load(keyframes.book, side, frame, tops[0])
        for start in range(first, end, BLOCK):
            count, length = 0, min(BLOCK, end - start)
            for row in range(start, start + length):
                own_rows[count] = row
                count += _concerns(messages, row, side) & (row > first)
                top_of[row - start] = count
            for top in range(count):
                _advance(book, side, messages, own_rows[top], tops[top], tops[top + 1])
            write_tops(book, side, start, tops[:, :inner], top_of[:length])
            for level in range(tops.shape[1]):
                tops[0, level] = tops[count, level]


@inlined
def _load(book: Book, side: int, row: int, top: np.ndarray) -> None:
    for level in range(len(top)):
        top[level].price, top[level].size = book.price[side, level, row], book.size[side, level, row]


@inlined
def _concerns(messages: Messages, row: int, side: int) -> bool:
    kind, is_own = messages.kind[np.uint64(row)], messages.side[np.uint64(row)] == side
    return is_own & ((kind >= Kind.ADD) & (kind <= Kind.EXECUTE) | (kind == Kind.SEED))


@inlined
def _advance(book: Book, side: int, messages: Messages, row: int, old: np.ndarray, new: np.ndarray) -> None:
    """Make the top after a message from the one before it."""
    kind, price, size = messages.kind[row], messages.price[row], messages.size[row]
    flip, depth, deepest = -np.int64(side == SELL), 0, len(old) - 1  # flipping its bits reverses an order
    while depth < deepest and old[depth].size and old[depth].price ^ flip > price ^ flip:
        new[depth].price, new[depth].size = old[depth].price, old[depth].size
        depth += 1
    was_there = old[depth].price == price
    left = old[depth].size * was_there + (size if (kind == Kind.ADD) | (kind == Kind.SEED) else -size)
    new[depth].price, new[depth].size = price, left
    shift = was_there - np.int64(left > 0)  # 1 if the level closes, and -1 if it opens
    for level in range(depth + (left > 0), deepest):
        new[np.uint64(level)] = old[np.uint64(level + shift)]
    new[deepest].price, new[deepest].size = book.price[side, deepest, row], book.size[side, deepest, row]
