import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import bookcast as bc
from bookcast.market.day import BUY, SELL, Book, Kind, Messages
from bookcast.market.keyframes import Keyframes, keyframe_rows, unfold
from bookcast.market.ladder import BLOCK


def assert_unfolds(book, messages, rows, levels):
    expected = np.stack(book)[:, :, :levels]
    found = np.full(expected.shape, -7)
    found[:, :, -1] = expected[:, :, -1]
    unfold(Book(*found), messages, Keyframes(rows, Book(*(part.take(rows, 2) for part in book))))
    np.testing.assert_array_equal(found, expected)


def test_the_rule_that_stores_rely_on_by_hand():
    story = [
        (Kind.NONE, BUY, 0, 0, [(100, 5), (98, 7), (97, 1)]),
        (Kind.ADD, BUY, 99, 2, [(100, 5), (99, 2), (98, 7)]),
        (Kind.SEED, BUY, 99, 1, [(100, 5), (99, 3), (98, 7)]),
        (Kind.HIDDEN, BUY, 100, 5, [(100, 5), (99, 3), (98, 7)]),
        (Kind.CANCEL, BUY, 100, 1, [(100, 4), (99, 3), (98, 7)]),
        (Kind.EXECUTE, BUY, 100, 9, [(99, 3), (98, 7), (90, 6)]),  # an iceberg, and a price comes into view
        (Kind.DELETE, BUY, 101, 1, [(99, 3), (98, 7), (90, 6)]),  # of an order that the book never held
        (Kind.DELETE, BUY, 98, 7, [(99, 3), (90, 6), (0, 0)]),
        (Kind.CLEAR, BUY, 0, 0, [(0, 0), (0, 0), (0, 0)]),
        (Kind.ADD, BUY, -3, 4, [(-3, 4), (0, 0), (0, 0)]),
    ]
    kind, side, price, size, bids = map(np.array, zip(*story, strict=True))
    messages = Messages(kind.astype(np.int8), side.astype(np.int8), 0 * size, price, size)
    book = Book(*np.zeros((2, 2, 3, len(story)), np.int64))
    book.price[BUY], book.size[BUY] = bids.T
    book.price[SELL], book.size[SELL] = -bids.T[0], bids.T[1]
    assert keyframe_rows(book, messages).tolist() == [0, 1, 2, 4, 5, 7, 8, 9]  # no message moves the asks
    book.price[SELL] = book.size[SELL] = 0
    assert keyframe_rows(book, messages).tolist() == [0, 8]
    assert_unfolds(book, messages, np.array([0, 8]), 3)


@pytest.mark.parametrize("market", ["small-tick", "large-tick"])
def test_a_sound_day_needs_only_its_first_row(market):
    day = bc.simulate(events=4 * BLOCK, market=market)[0]
    rows = keyframe_rows(day.book, day.messages)
    assert rows.tolist() == [0]
    for levels in (1, 2, 7, 10):
        assert_unfolds(day.book, day.messages, rows, levels)


@given(st.data(), st.integers(1, 4), st.integers(1, 12))
def test_any_book_comes_back_at_any_depth_whatever_the_messages(data, levels, rows):
    def draw(shape, low, high, dtype=np.int64):
        return data.draw(arrays(dtype, shape, elements=st.integers(low, high)))

    kind, side = draw(rows, 0, max(Kind), np.int8), draw(rows, BUY, SELL, np.int8)
    messages = Messages(kind, side, *draw((3, rows), 0, 3))
    frames = Book(*draw((2, 2, levels, rows), 0, 3))
    chosen = np.flatnonzero(np.append(1, draw(rows - 1, 0, 1)))
    book = Book(*np.stack(frames))  # unfolded first, so that some of its rows follow from their messages
    unfold(book, messages, Keyframes(chosen, Book(*(part.take(chosen, 2) for part in frames))))
    assert_unfolds(book, messages, keyframe_rows(book, messages), data.draw(st.integers(1, levels)))
