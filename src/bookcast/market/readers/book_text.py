"""The lines of a book file, as the vendor writes them, turned into integers.

One message changes few levels, so a line mostly repeats the one before, and only the rest is parsed.
"""

import numpy as np

from bookcast.compiled import inlined
from bookcast.market.orders import step

COMMA, MINUS, NEWLINE, ZERO, NINE = b",-\n09"
MOST_DIGITS = 18  # always fit in 64 bits


def integers(text: bytes, width: int) -> np.ndarray | None:
    """(rows, width), or `None` unless every line is `width` whole numbers between commas."""
    values = np.empty((len(text) // (2 * width) + 2, width), np.int64)  # pages never written take no memory
    chars = np.frombuffer(text + b"\n" * (not text.endswith(b"\n")) + bytes(8), np.uint8)
    words = np.ndarray(len(chars) - 7, np.uint64, chars, strides=1)  # the eight bytes from each position
    rows = _parse(chars[:-8], words, values, np.zeros(width, np.int64))
    return values[:rows] if rows > 0 else None


@step
def _parse(chars: np.ndarray, words: np.ndarray, values: np.ndarray, lengths: np.ndarray) -> int:
    """Returns the number of lines, or -1. `lengths` are those of the last line's fields, with their ends."""
    at = row = above = 0  # `above` is the position of the same field in the line before
    width = len(lengths)
    while at < len(chars):
        line = at
        for column in range(width):
            length = lengths[column]
            differing = words[np.uint64(at)] ^ words[np.uint64(above)]
            above += length
            if 0 < length <= 8 and not differing << np.uint64(64 - 8 * length):
                values[row, column] = values[row - 1, column]
            else:
                values[row, column], length = _field(chars, at, COMMA if column < width - 1 else NEWLINE)
                if length < 0:
                    return -1
                lengths[column] = length
            at += length
        row, above = row + 1, line
    return row


@inlined
def _field(chars: np.ndarray, start: int, end: int) -> tuple[int, int]:
    """The number at `start`, and its length with the character `end` after it; or a length of -1."""
    negative = chars[np.uint64(start)] == MINUS
    first = at = start + negative
    value = 0
    while ZERO <= chars[np.uint64(at)] <= NINE:
        value = 10 * value + (chars[np.uint64(at)] - ZERO)
        at += 1
    whole = 0 < at - first <= MOST_DIGITS and chars[np.uint64(at)] == end
    return (-value if negative else value), (at + 1 - start if whole else -1)
