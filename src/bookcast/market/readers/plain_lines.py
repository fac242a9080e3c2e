"""Lines of numbers between commas, as LOBSTER writes them, turned into integers.

One message changes few levels, so a book's line mostly repeats the one before, and only the rest is parsed.
"""

import numpy as np

from bookcast.compiled import inlined, step

COMMA, MINUS, NEWLINE, POINT, ZERO, NINE = b",-\n.09"
MOST_DIGITS = 18  # always fit in 64 bits


def integers(text: bytes, width: int, decimals: int = 0) -> np.ndarray | None:
    """(width, rows), or `None` unless every line is `width` whole numbers between commas.

    The first of a line may have up to `decimals` decimals, and is given in units of the last of them.
    """
    chars = np.frombuffer(text if text.endswith(b"\n") else text + b"\n", np.uint8)
    rows = int(np.count_nonzero(chars == NEWLINE))
    if len(chars) < 2 * width * rows:
        return None
    words = np.ndarray(max(len(chars) - 7, 0), np.uint64, chars, strides=1)  # eight bytes from each position
    values = np.empty((width, rows), np.int64)
    return values if _parse(chars, words, decimals, values, np.zeros(width, np.int64)) else None


@step
def _parse(
    chars: np.ndarray, words: np.ndarray, decimals: int, values: np.ndarray, lengths: np.ndarray
) -> bool:
    """`lengths` are those of the last line's fields, with their ends."""
    at = above = 0  # `above` is the position of the same field in the line before
    width, rows = values.shape
    for row in range(rows):
        line = at
        for column in range(width):
            length = lengths[column]
            if 0 < length <= 8 and at < len(words) and _same(words, at, above, length):
                values[column, row] = values[column, np.uint64(row - 1)]
            else:
                end = COMMA if column < width - 1 else NEWLINE
                values[column, row], lengths[column] = _field(chars, at, end, 0 if column else decimals)
                if lengths[column] < 0:
                    return False
            at, above = at + lengths[column], above + length
        above = line
    return True


@inlined
def _same(words: np.ndarray, one: int, other: int, length: int) -> bool:
    return not (words[np.uint64(one)] ^ words[np.uint64(other)]) << np.uint64(64 - 8 * length)


@inlined
def _field(chars: np.ndarray, start: int, end: int, decimals: int) -> tuple[int, int]:
    """The number at `start`, and its length with the character `end` after it; or a length of -1."""
    negative = chars[np.uint64(start)] == MINUS
    first = start + negative
    value, at = _digits(chars, first, 0)
    fits = 0 < at - first <= MOST_DIGITS - decimals
    if decimals:
        point = at + (chars[np.uint64(at)] == POINT)
        value, at = _digits(chars, point, value)
        fits &= at - point <= decimals
        for _ in range(at - point, decimals):
            value *= 10
    return (-value if negative else value), (at + 1 - start if fits and chars[np.uint64(at)] == end else -1)


@inlined
def _digits(chars: np.ndarray, at: int, value: int) -> tuple[int, int]:
    """`value` with the digits from `at` appended, and where they end."""
    while ZERO <= chars[np.uint64(at)] <= NINE:
        value = 10 * value + (chars[np.uint64(at)] - ZERO)
        at += 1
    return value, at
