import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bookcast as bc
from bookcast.market.day import BUY, SELL, Book, Kind, Messages
from bookcast.market.readers.pair_check import BLOCK, check_pair

ADD, CANCEL, DELETE = Kind.ADD, Kind.CANCEL, Kind.DELETE
FULL = [(100, 5), (98, 7)]


def verdict(*rows, times=None):
    """Each row is a buy's kind, price and size, and the two best bids after it. The first bids are `FULL`."""
    rows = [(Kind.NONE, 0, 0, FULL), *rows]
    kind, price, size = (np.array([row[field] for row in rows]) for field in range(3))
    messages = Messages(kind.astype(np.int8), np.full(len(rows), BUY, np.int8), 0 * size, price, size)
    book = Book(*np.zeros((2, 2, 2, len(rows)), np.int64))
    for row, (*_, bids) in enumerate(rows):
        for level, quote in enumerate(bids):
            book.price[BUY, level, row], book.size[BUY, level, row] = quote
    return check_pair(np.array(times or [0] * len(rows)), messages, book)


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ((ADD, 101, 2, [(101, 2), (100, 5)]), (2, 0)),
        ((ADD, 99, 2, [(100, 5), (99, 2)]), (2, 0)),
        ((ADD, 98, 2, [(100, 5), (98, 9)]), (2, 0)),
        ((ADD, 97, 2, FULL), (2, 1)),
        ((DELETE, 100, 5, [(98, 7), (90, 1)]), (2, 0)),  # anything may come into view
        ((DELETE, 100, 5, [(98, 7)]), (2, 0)),
        ((Kind.HIDDEN, 100, 5, FULL), (2, 0)),
        ((DELETE, 98, 7, [(100, 5), (99, 1)]), (1, 0)),  # that price was in view, and empty
        ((ADD, 99, 2, FULL), (1, 0)),
        ((CANCEL, 100, 1, [(100, 3), (98, 7)]), (1, 0)),
        ((CANCEL, 100, 6, [(98, 7)]), (1, 0)),
        ((CANCEL, 99, 1, FULL), (1, 0)),
    ],
)
def test_one_message_by_hand(row, expected):
    assert verdict(row) == expected


def test_a_replace_may_show_its_result_on_both_rows():
    after = [(101, 4), (98, 7)]
    replace = (DELETE, 100, 5, after), (ADD, 101, 4, after)
    assert verdict(*replace).agreeing == 3
    assert verdict(*replace, times=[0, 1, 2]).agreeing == 1
    assert verdict(replace[0], (ADD, 101, 4, [(101, 4), (98, 6)])).agreeing == 2
    assert verdict(replace[0]).agreeing == 1


@pytest.fixture(scope="module")
def day():
    return bc.simulate(events=4 * BLOCK, seed=2)[0]


@given(st.integers(1, 2 * BLOCK + 5), st.sampled_from([BUY, SELL]), st.integers(0, 2))
def test_a_changed_size_is_found_at_its_row(day, row, side, level):
    assert check_pair(day.time, day.messages, day.book).agreeing == len(day)
    book = Book(day.book.price, day.book.size.copy())
    book.size[side, level, row] += 1
    assert check_pair(day.time, day.messages, book).agreeing == row
