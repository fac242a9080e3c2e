"""Whether each row of a book is the row before it plus its message, on the levels that both show."""

from typing import NamedTuple

import numpy as np

from bookcast.compiled import inlined
from bookcast.market.day import BUY, SELL, Book, Kind, Messages
from bookcast.market.orders import step

NO_LIMIT = np.iinfo(np.int64).max
CONTRADICTS, FITS, DEEPER = 0, 1, 2


class Verdict(NamedTuple):
    agreeing: int  # rows before the first contradiction
    deeper: int  # messages beyond the last level shown


class Expected(NamedTuple):
    """One side as it should be. A price's `reach` grows away from the touch on both sides."""

    reach: np.ndarray
    size: np.ndarray


def check_pair(time: np.ndarray, messages: Messages, book: Book) -> Verdict:
    room = book.price.shape[1] + 2
    expected = Expected(np.empty(room, np.int64), np.empty(room, np.int64))
    return Verdict(*_check(time, messages, book, expected))


@step
def _check(time: np.ndarray, messages: Messages, book: Book, expected: Expected) -> tuple[int, int]:
    row, deeper = int(np.int64(1)), 0  # a literal would compile the callees twice
    while row < len(time):
        fit = _follows(messages, book, expected, row, row, row)
        # Some converters show the state after a replace on both of its rows.
        may_be_early = fit == CONTRADICTS and _starts_replace(time, messages, row)
        if may_be_early and _follows(messages, book, expected, row, row + 1, row) != CONTRADICTS:
            row += 1
            fit = _follows(messages, book, expected, row - 1, row, row)
        if fit == CONTRADICTS:
            break
        deeper += fit == DEEPER
        row += 1
    return row, deeper


@inlined
def _starts_replace(time: np.ndarray, messages: Messages, row: int) -> bool:
    if row + 1 == len(time) or time[row] != time[row + 1] or messages.side[row] != messages.side[row + 1]:
        return False
    return messages.kind[row] == Kind.DELETE and messages.kind[row + 1] == Kind.ADD


@inlined
def _follows(messages: Messages, book: Book, expected: Expected, first: int, last: int, shown: int) -> int:
    """How the book at row `shown` fits that before row `first`, changed by the messages `first` to `last`."""
    fit, levels = FITS, book.price.shape[1]
    for side in (BUY, SELL):
        outwards = -1 if side == BUY else 1
        count = int(np.int64(0))
        while count < levels and book.size[side, count, first - 1]:
            expected.reach[count] = outwards * book.price[side, count, first - 1]
            expected.size[count] = book.size[side, count, first - 1]
            count += 1
        limit = expected.reach[count - 1] if count == levels else NO_LIMIT  # nothing is known beyond it
        for row in range(first, last + 1):
            if messages.side[row] == side and Kind.ADD <= messages.kind[row] <= Kind.EXECUTE:
                reach = outwards * messages.price[row]
                change = messages.size[row] if messages.kind[row] == Kind.ADD else -messages.size[row]
                if reach > limit:
                    fit = DEEPER
                else:
                    count = _change(expected, count, reach, change)
                if count < 0:
                    return CONTRADICTS
        for level in range(levels):
            reach, size = outwards * book.price[side, level, shown], book.size[side, level, shown]
            if level < count:
                if reach != expected.reach[level] or size != expected.size[level]:
                    return CONTRADICTS
            elif size and reach <= limit:
                return CONTRADICTS
    return fit


@inlined
def _change(expected: Expected, count: int, reach: int, change: int) -> int:
    """Returns how many levels there are now, or -1 if more is taken than there was."""
    level = 0
    while level < count and expected.reach[level] < reach:
        level += 1
    if level == count or expected.reach[level] != reach:
        for moved in range(count, level, -1):
            expected.reach[moved], expected.size[moved] = expected.reach[moved - 1], expected.size[moved - 1]
        expected.reach[level], expected.size[level] = reach, 0
        count += 1
    expected.size[level] += change
    if expected.size[level]:
        return count if expected.size[level] > 0 else -1
    for moved in range(level + 1, count):
        expected.reach[moved - 1], expected.size[moved - 1] = expected.reach[moved], expected.size[moved]
    return count - 1
