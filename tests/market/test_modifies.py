import numpy as np
import pytest

from bookcast.market.day import BUY, SELL, Kind
from bookcast.market.modifies import NO_SIDE, FeedKind, rebuild, resolve
from bookcast.market.orders import ODDITIES, Effect
from tests.market.test_engine import messages_of, obvious_books

ADD, CANCEL, DELETE, EXECUTE, NONE = Kind.ADD, Kind.CANCEL, Kind.DELETE, Kind.EXECUTE, Kind.NONE
MODIFY, FILL = FeedKind.MODIFY, FeedKind.FILL

# What follows a sell order of 10 at 100, as (kind, price, size), and what that must become.
CASES = {
    "a decrease keeps its place": ([(MODIFY, 100, 4)], [(CANCEL, 100, 6)]),
    "an increase goes to the back": ([(MODIFY, 100, 11)], [(DELETE, 100, 10), (ADD, 100, 11)]),
    "a new price goes to the back": ([(MODIFY, 101, 4)], [(DELETE, 100, 10), (ADD, 101, 4)]),
    "a modify to nothing": ([(MODIFY, 101, 0)], [(DELETE, 100, 10)]),
    "a modify that changes nothing": ([(MODIFY, 100, 10)], [(NONE, 100, 0)]),
    "cancels accumulate": ([(CANCEL, 0, 3), (CANCEL, 0, 7)], [(CANCEL, 100, 3), (DELETE, 100, 7)]),
    "a delete learns its size": ([(EXECUTE, 99, 3), (DELETE, 0, 0)], [(EXECUTE, 100, 3), (DELETE, 100, 7)]),
    "a fill is taken off once": (
        [(FILL, 100, 3), (CANCEL, 100, 3), (CANCEL, 100, 3)],
        [(EXECUTE, 100, 3), (NONE, 100, 0), (CANCEL, 100, 3)],
    ),
    "fills are summed": (
        [(FILL, 100, 3), (FILL, 100, 4), (MODIFY, 100, 3)],
        [(EXECUTE, 100, 3), (EXECUTE, 100, 4), (NONE, 100, 0)],
    ),
    "the rest is pulled": ([(FILL, 100, 3), (CANCEL, 100, 10)], [(EXECUTE, 100, 3), (DELETE, 100, 7)]),
    "an iceberg refills": ([(FILL, 100, 12), (MODIFY, 100, 8)], [(EXECUTE, 100, 12), (ADD, 100, 8)]),
    "an iceberg tops up": (
        [(FILL, 100, 3), (MODIFY, 100, 10)],
        [(EXECUTE, 100, 3), (DELETE, 100, 7), (ADD, 100, 10)],
    ),
}


@pytest.mark.parametrize(("feed", "expected"), CASES.values(), ids=CASES)
def test_hand_worked_cases(feed, expected):
    rows = [(ADD, SELL, 7, 100, 10)] + [(kind, NO_SIDE, 7, price, size) for kind, price, size in feed]
    (messages, source, counts), book = rebuild(messages_of(rows), 2)
    np.testing.assert_array_equal(
        np.stack(book), np.stack(list(obvious_books(zip(*messages, strict=True), 2)), -1)
    )
    assert list(zip(messages.kind, messages.price, messages.size, strict=True))[1:] == expected
    assert set(messages.side) == {SELL}
    assert sorted(set(source)) == list(range(len(rows)))
    assert counts == ({ODDITIES[Effect.WRONG_SIZE]: 1} if feed[0] == (FILL, 100, 12) else {})


def test_each_unknown_id_is_counted_once():
    rows = [
        (DELETE, NO_SIDE, 1, 0, 0),
        (FeedKind.REPLACEMENT, NO_SIDE, 2, 100, 5),
        (FILL, BUY, 3, 100, 5),
        (MODIFY, BUY, 4, 100, 5),
    ]
    messages, _, counts = resolve(messages_of(rows))
    assert messages.kind.tolist() == [NONE, NONE, EXECUTE, ADD]
    assert counts == {"unknown order ids": 3}


def test_many_resting_orders_and_a_clear():
    adds = [(ADD, SELL, order_id, order_id + 1, 2) for order_id in range(10_000)]
    cancels = [(CANCEL, NO_SIDE, order_id, 0, 1) for order_id in range(10_000)]
    messages, _, counts = resolve(messages_of([*adds, *cancels, (Kind.CLEAR, BUY, 0, 0, 0), *cancels]))
    assert messages.price[10_000:20_000].tolist() == list(range(1, 10_001))
    assert counts == {"unknown order ids": 10_000}
