import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bookcast.market import engine as book_engine
from bookcast.market import orders
from bookcast.market.day import BUY, SELL, Kind, Messages
from bookcast.market.engine import Effect, apply, grown, new_engine, read_top
from bookcast.market.modifies import replay


def messages_of(rows):
    columns = np.array(rows, np.int64).reshape(-1, 5).T.copy()
    return Messages(columns[0].astype(np.int8), columns[1].astype(np.int8), *columns[2:])


def obvious_books(rows, levels):
    resting = {}
    for kind, side, order_id, price, size in rows:
        if kind in (Kind.ADD, Kind.SEED) and size > 0:
            resting[order_id] = [side, price, size]
        elif kind == Kind.CLEAR:
            resting.clear()
        elif kind in (Kind.CANCEL, Kind.DELETE, Kind.EXECUTE) and order_id in resting:
            resting[order_id][2] -= size
            if kind == Kind.DELETE or resting[order_id][2] <= 0:
                del resting[order_id]
        book = np.zeros((2, 2, levels), np.int64)
        for own in (BUY, SELL):
            prices = sorted({p for s, p, _ in resting.values() if s == own}, reverse=own == BUY)
            for depth, at in enumerate(prices[:levels]):
                book[:, own, depth] = at, sum(q for s, p, q in resting.values() if (s, p) == (own, at))
        yield book


@given(st.integers(0, 2**32), st.sampled_from([1, 3, 40]))
def test_replay_and_the_engine_equal_an_obvious_book(seed, levels):
    random = np.random.default_rng(seed)
    weights = np.array([1, 50, 10, 15, 10, 1, 1, 1, 5, 0.3])
    kinds = random.choice(len(Kind), 200, p=weights / weights.sum())
    rows = np.column_stack([kinds, *random.integers([0, -5, -15, 0], [2, 70, 15, 9], (200, 4)).T]).tolist()
    book, _ = replay(messages_of(rows), levels)
    expected = np.stack(list(obvious_books(rows, levels)), axis=-1)
    np.testing.assert_array_equal(np.stack(book), expected)
    engine, top = new_engine(len(rows)), np.empty((2, 2, levels), np.int64)
    for row, message in enumerate(rows):
        apply(engine, *message)
        read_top(engine, *top)
        np.testing.assert_array_equal(top, expected[..., row])


def test_messages_that_fit_badly_are_counted():
    rows = [
        (Kind.ADD, BUY, 1, 100, 5),
        (Kind.ADD, BUY, 1, 101, 6),
        (Kind.ADD, BUY, 2, 102, 0),
        (Kind.DELETE, BUY, 3, 101, 1),
        (Kind.EXECUTE, BUY, 1, 101, 7),
    ]
    book, counts = replay(messages_of(rows), 1)
    assert book.size[BUY, 0].tolist() == [5, 6, 6, 6, 0]
    assert counts == dict.fromkeys(orders.ODDITIES.values(), 1)
    engine = new_engine()
    effects = [apply(engine, *map(int, row)) for row in rows]
    assert effects == [
        Effect.APPLIED,
        Effect.REUSED_ID,
        Effect.EMPTY_ORDER,
        Effect.UNKNOWN_ID,
        Effect.WRONG_SIZE,
    ]


def test_replay_outgrows_its_first_id_table():
    adds = [(Kind.ADD, SELL, order_id, 100 + order_id % 7, 1) for order_id in range(21_000)]
    book, counts = replay(messages_of(adds + [(Kind.DELETE, *add[1:]) for add in adds]), 7)
    assert book.size[SELL].sum(axis=0).tolist() == [*range(1, 21_001), *range(20_999, -1, -1)]
    assert not counts


def test_a_queue_keeps_arrival_order_through_cancels_and_growth():
    engine = new_engine(2)
    for order_id in range(1, 6):
        while apply(engine, Kind.ADD.value, BUY, order_id, 100, 10 * order_id) == Effect.FULL:
            engine = grown(engine)
    apply(engine, Kind.CANCEL.value, BUY, 1, 100, 4)
    apply(engine, Kind.DELETE.value, BUY, 3, 100, 30)
    slots = [book_engine.slot_in_queue(engine, BUY, 0, place) for place in range(4)]
    assert engine.orders["id"][slots].tolist() == [1, 2, 4, 5]
    assert [book_engine.size_ahead(engine, slot) for slot in slots] == [0, 6, 26, 66]
    assert [book_engine.size_at(engine, BUY, price) for price in (99, 100, 101)] == [0, 116, 0]


def test_memory_depends_on_resting_orders_not_on_messages():
    engine = new_engine(2)
    for order_id in range(500):
        assert apply(engine, Kind.ADD.value, BUY, order_id, order_id, 1) == Effect.APPLIED
        assert apply(engine, Kind.EXECUTE.value, BUY, order_id, order_id, 1) == Effect.APPLIED


@given(st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1, max_size=15), st.randoms())
def test_the_id_table_equals_a_dict(ids, random):
    table, expected = orders.new_table(len(ids)), {}
    for slot in range(100):
        order_id = random.choice(ids)
        if random.random() < 0.6:
            assert orders.put(table, order_id, slot) == expected.get(order_id, orders.NO_SLOT)
            expected[order_id] = slot
        else:
            assert orders.pop(table, order_id) == expected.pop(order_id, orders.NO_SLOT)
    for each in (table, orders.grown_table(table, 100)):
        assert [orders.find(each, key) for key in ids] == [expected.get(key, orders.NO_SLOT) for key in ids]
