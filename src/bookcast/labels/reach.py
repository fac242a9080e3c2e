"""The fill rule, and a search for the first row that meets it.

A trade reaches into one side of the book as far as some place in price-time priority, and fills any
probe that stands before that place. Prices here are signed, so that higher is better on both sides.
"""

import numpy as np

from bookcast.compiled import inlined, kernel

ANY_AGE = np.iinfo(np.int64).max  # as `added`: the back of the queue, so all orders at the price are reached
REACH = np.dtype(
    [
        ("row", np.int64),
        ("price", np.int64),
        ("added", np.int64),  # the row at which the order at that place joined its queue; -1 if unknown
        ("further", np.int32),  # the next entry that reaches further than this one
        ("leap", np.int32),  # an entry some way along that chain
    ]
)


@inlined
def reaches(entry: np.record, price: int, joined: int) -> bool:
    """Whether the entry fills an order that joined the back of the queue at `price` after row `joined`."""
    return entry.price < price or (entry.price == price and entry.added > joined)


def index_reaches(row: np.ndarray, price: np.ndarray, added: np.ndarray | int) -> np.ndarray:
    """Entries ready for `first_reaching`, closed by one that reaches everything and never comes."""
    entries = np.empty(len(row) + 1, REACH)
    entries["row"][:-1], entries["price"][:-1], entries["added"][:-1] = row, price, added
    entries[-1] = ANY_AGE, -ANY_AGE, ANY_AGE, len(row), len(row)
    _link(entries)
    return entries


@inlined
def first_reaching(entries: np.ndarray, start: int, price: int, joined: int, last_row: int) -> int:
    """The first entry from `start` on that fills the order; if none does by `last_row`, some later entry.

    An entry that falls short rules out all up to the next that reaches further, and leaps along that
    chain bound the steps by the logarithm of its length, however distant `last_row` is.
    """
    while _falls_short(entries[start], price, joined, last_row):
        entry = entries[start]
        start = entry.leap if _falls_short(entries[entry.leap], price, joined, last_row) else entry.further
    return start


@inlined
def _falls_short(entry: np.record, price: int, joined: int, last_row: int) -> bool:
    return entry.row <= last_row and not reaches(entry, price, joined)


@kernel
def _link(entries: np.ndarray) -> None:
    """Leaps have skew-binary lengths (Myers, 1983): two equal ones in a row merge into the next size."""
    remaining = np.zeros(len(entries), np.int32)  # links from each entry to the last
    for index in range(len(entries) - 2, -1, -1):
        entry, further = entries[index], index + 1
        while not reaches(entries[further], entry.price, entry.added):
            further = entries[further].further
        once = entries[further].leap
        twice = entries[once].leap
        equal = remaining[further] - remaining[once] == remaining[once] - remaining[twice]
        entry.further, entry.leap = further, twice if equal else further
        remaining[index] = remaining[further] + 1
