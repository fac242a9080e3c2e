"""Whether each row of a book is the row before it plus its message, on the levels that both show.

The loops run along the rows, a level at a time, with no branches, so that the compiler vectorises them.
A price's *reach* grows away from the touch on both sides.
"""

from typing import NamedTuple

import numpy as np

from bookcast.compiled import inlined, step
from bookcast.market.day import BUY, SELL, Book, Kind, Messages

BLOCK = 256  # rows
EMPTY = np.iinfo(np.int64).max  # the reach of an empty level
FITS, DEEPER, CONTRADICTS = 0, 1, 2  # the worst stands
SPARE = 3  # levels: two that messages may add, and an empty one


class Verdict(NamedTuple):
    agreeing: int  # rows before the first contradiction
    deeper: int  # messages beyond the last level shown


class Side(NamedTuple):
    reach: np.ndarray  # (level, row of the block)
    size: np.ndarray


class Scratch(NamedTuple):
    """The last four have a value for each row of the block."""

    one: Side
    other: Side
    limit: np.ndarray  # nothing is known beyond this reach
    reach: np.ndarray  # of the message; `EMPTY` if it changes nothing that is known of this side
    before: np.ndarray  # the size there
    after: np.ndarray


def check_pair(time: np.ndarray, messages: Messages, book: Book) -> Verdict:
    fit = np.append(FITS, _fits(book, 1, Messages(*(column[1:] for column in messages))))
    # Some converters show the state after a replace on both of its rows.
    rows = _starting_replaces(time, messages, np.flatnonzero(fit[:-1] == CONTRADICTS))
    early = rows[_fits_replaces(book, messages, rows, rows) != CONTRADICTS]
    fit[early], fit[early + 1] = FITS, _fits_replaces(book, messages, early, early + 1)
    agreeing = int(np.argmax(np.append(fit == CONTRADICTS, True)))
    return Verdict(agreeing, int(np.count_nonzero(fit[:agreeing] == DEEPER)))


def _starting_replaces(time: np.ndarray, messages: Messages, rows: np.ndarray) -> np.ndarray:
    together = (time[rows] == time[rows + 1]) & (messages.side[rows] == messages.side[rows + 1])
    return rows[together & (messages.kind[rows] == Kind.DELETE) & (messages.kind[rows + 1] == Kind.ADD)]


def _fits_replaces(book: Book, messages: Messages, rows: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """How the books `shown` fit those before `rows`, changed by the two messages from there."""
    ends = Book(*(part.take(np.append(rows - 1, shown), 2) for part in book))
    return _fits(ends, len(rows), Messages(*(column[np.append(rows, rows + 1)] for column in messages)))


def _fits(book: Book, distance: int, messages: Messages) -> np.ndarray:
    """How each row fits the one `distance` before it. `messages` has one for each, and may have a second."""
    levels, rows = book.price.shape[1:]
    one, other = (Side(*np.empty((2, levels + SPARE, BLOCK), np.int64)) for _ in range(2))
    fit = np.full(rows - distance, FITS, np.int8)
    _check(book, distance, messages, Scratch(one, other, *np.empty((4, BLOCK), np.int64)), fit)
    return fit


@step
def _check(book: Book, distance: int, messages: Messages, scratch: Scratch, fit: np.ndarray) -> None:
    levels = book.price.shape[1]
    for start in range(0, len(fit), BLOCK):
        block = fit[start : start + BLOCK]
        for side in (BUY, SELL):
            expected, spare = scratch.one, scratch.other
            _load(book, side, start, len(block), expected)
            for row in range(len(block)):
                scratch.limit[row] = expected.reach[levels - 1, row]
            for first in range(start, len(messages.kind), len(fit)):
                _locate(messages, first, side, expected, scratch, block)
                _apply(expected, scratch, spare)
                expected, spare = spare, expected
            _load(book, side, start + distance, len(block), spare)
            _compare(expected, spare, scratch.limit, block)


@inlined
def _load(book: Book, side: int, start: int, rows: int, out: Side) -> None:
    for level in range(book.price.shape[1]):
        price, size = book.price[side, level, start:], book.size[side, level, start:]
        for row in range(rows):
            reach = -price[row] if side == BUY else price[row]
            out.reach[level, row], out.size[level, row] = reach if size[row] else EMPTY, size[row]
    for level in range(book.price.shape[1], len(out.size)):
        for row in range(rows):
            out.reach[level, row], out.size[level, row] = EMPTY, 0


@inlined
def _locate(
    messages: Messages, first: int, side: int, known: Side, scratch: Scratch, fit: np.ndarray
) -> None:
    """Fill in the scratch's `reach`, `before` and `after`, from the messages from `first` on."""
    _, _, limit, reach, before, after = scratch
    kinds, sides = messages.kind[first:], messages.side[first:]
    prices, sizes = messages.price[first:], messages.size[first:]
    for row in range(len(fit)):
        kind, price, size = kinds[row], prices[row], sizes[row]
        at, change = -price if side == BUY else price, size if kind == Kind.ADD else -size
        own = (sides[row] == side) & (kind >= Kind.ADD) & (kind <= Kind.EXECUTE)
        shown = own & (at <= limit[row])
        fit[row] = max(fit[row], DEEPER * (own != shown))
        reach[row], before[row], after[row] = at if shown else EMPTY, 0, change if shown else 0
    for level in range(len(known.size)):
        for row in range(len(fit)):
            before[row] += known.size[level, row] * (known.reach[level, row] == reach[row])
    for row in range(len(fit)):
        after[row] += before[row]
        fit[row] = max(fit[row], CONTRADICTS * (after[row] < 0))


@inlined
def _apply(old: Side, scratch: Scratch, new: Side) -> None:
    """A level that opens moves those beyond it outwards, and one that closes moves them inwards."""
    for level in range(len(old.size)):
        inner, outer = max(level - 1, 0), min(level + 1, len(old.size) - 1)
        for row in range(len(scratch.reach)):
            at, before, after = scratch.reach[row], scratch.before[row], scratch.after[row]
            here = old.reach[level, row], old.size[level, row]
            within = old.reach[inner, row], old.size[inner, row]
            beyond = old.reach[outer, row], old.size[outer, row]
            moved = (here if after == 0 else within) if before == 0 else (beyond if after == 0 else here)
            is_first = (level == 0) | (within[0] < at)
            changed = (at, after) if is_first & (after != 0) else moved
            new.reach[level, row], new.size[level, row] = here if here[0] < at else changed


@inlined
def _compare(expected: Side, shown: Side, limit: np.ndarray, fit: np.ndarray) -> None:
    for level in range(len(shown.size) - SPARE):
        for row in range(len(fit)):
            reach, size = expected.reach[level, row], expected.size[level, row]
            same = (shown.reach[level, row] == reach) & (shown.size[level, row] == size)
            came_into_view = (reach == EMPTY) & (shown.reach[level, row] > limit[row])
            fit[row] = max(fit[row], CONTRADICTS * (not same | came_into_view))
