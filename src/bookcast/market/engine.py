"""A limit order book with price-time priority, changed one message at a time.

    engine = new_engine()
    while apply(engine, kind, side, order_id, price, size) == Effect.FULL:
        engine = grown(engine)

An order keeps one *slot* of `engine.orders` while it rests. *Depth* counts occupied prices, 0 at the touch.
What is marked `step` can be called from Python and from other kernels, and what is `inlined` from kernels
alone. For a whole day at once, `modifies.replay` is quicker, as it keeps no queues.
"""

from typing import NamedTuple

import numpy as np

from bookcast.compiled import inlined, step
from bookcast.market.day import BUY, SELL, Kind
from bookcast.market.ladder import close_gap, depth_in, make_room, occupied
from bookcast.market.orders import NO_SLOT, Effect, Record, find, grown_table, new_table, pop, put


def _record(*fields: str) -> np.dtype:
    return np.dtype([(field, np.int64) for field in fields], align=True)


ORDER = _record("id", "side", "price", "size", "ahead", "behind")  # the last two: its neighbours' slots
LEVEL = _record("price", "size", "count", "front", "back")  # the last two: slots
LEVELS_USED, FREE_SLOT = 0, 2  # in `Engine.cursors`; the first is followed by the sell side's


class Engine(NamedTuple):
    ids: np.ndarray  # order id -> slot
    orders: np.ndarray  # ORDER (slot); free slots are chained through `behind`
    levels: np.ndarray  # LEVEL (side, rank): a ladder for each side
    cursors: np.ndarray  # int64


def new_engine(capacity: int = 4096) -> Engine:
    """An empty book with room for `capacity` resting orders."""
    orders = np.zeros(capacity, ORDER)
    orders["behind"] = np.arange(1, capacity + 1)
    return Engine(new_table(capacity), orders, np.zeros((2, capacity), LEVEL), np.zeros(3, np.int64))


def grown(engine: Engine) -> Engine:
    """The same book, with every order in the same slot and four times the room."""
    capacity = len(engine.orders)
    larger = new_engine(4 * capacity)
    larger.orders[:capacity] = engine.orders
    larger.levels[:, :capacity] = engine.levels
    return larger._replace(ids=grown_table(engine.ids, 4 * capacity), cursors=engine.cursors.copy())


@step
def apply(engine: Engine, kind: int, side: int, order_id: int, price: int, size: int) -> Effect:
    """Change the book. Only an add uses `side` and `price`: any other message finds its order by id."""
    if kind == Kind.ADD or kind == Kind.SEED:
        return _add(engine, side, order_id, price, size)
    if kind == Kind.CANCEL or kind == Kind.DELETE or kind == Kind.EXECUTE:
        slot = find(engine.ids, order_id)
        if slot == NO_SLOT:
            return Effect.UNKNOWN_ID
        left = engine.orders[slot].size
        removed = left if kind == Kind.DELETE else min(size, left)
        _shrink(engine, slot, removed)
        return Effect.APPLIED if removed == size else Effect.WRONG_SIZE
    if kind == Kind.CLEAR:
        _clear(engine)
    return Effect.APPLIED


@step
def level_count(engine: Engine, side: int) -> int:
    return engine.cursors[LEVELS_USED + side]


@inlined
def level_at(engine: Engine, side: int, depth: int) -> Record:
    """The `LEVEL` at a depth below `level_count`. Good until the next message."""
    return engine.levels[side, level_count(engine, side) - 1 - depth]


@step
def depth_of(engine: Engine, side: int, price: int) -> int:
    """How many occupied prices are better than this one."""
    return depth_in(engine.levels[side], level_count(engine, side), side, price)


@step
def size_at(engine: Engine, side: int, price: int) -> int:
    """The size resting at a price, which need not be occupied."""
    depth = depth_of(engine, side, price)
    return level_at(engine, side, depth).size if _occupied(engine, side, depth, price) else 0


@step
def slot_in_queue(engine: Engine, side: int, depth: int, place: int) -> int:
    """The order with `place` others ahead of it; `place` is below the level's `count`."""
    level = level_at(engine, side, depth)
    if 2 * place < level.count:
        slot = level.front
        for _ in range(place):
            slot = engine.orders[slot].behind
    else:
        slot = level.back
        for _ in range(level.count - 1 - place):
            slot = engine.orders[slot].ahead
    return slot


@step
def size_ahead(engine: Engine, slot: int) -> int:
    """The size that has priority over an order at its own price."""
    total = 0
    while engine.orders[slot].ahead != NO_SLOT:
        slot = engine.orders[slot].ahead
        total += engine.orders[slot].size
    return total


@step
def read_top(engine: Engine, price: np.ndarray, size: np.ndarray) -> None:
    """Fill one book row: two (side, level) arrays, such as `book.price[:, :, row]`."""
    for side in (BUY, SELL):
        shown = min(level_count(engine, side), price.shape[1])
        for depth in range(shown):
            level = level_at(engine, side, depth)
            price[side, depth], size[side, depth] = level.price, level.size
        for depth in range(shown, price.shape[1]):
            price[side, depth] = size[side, depth] = 0


@inlined
def _occupied(engine: Engine, side: int, depth: int, price: int) -> bool:
    return occupied(engine.levels[side], level_count(engine, side), depth, price)


@inlined
def _add(engine: Engine, side: int, order_id: int, price: int, size: int) -> Effect:
    if size <= 0:
        return Effect.EMPTY_ORDER
    slot = engine.cursors[FREE_SLOT]
    if slot == len(engine.orders):
        return Effect.FULL
    order = engine.orders[slot]
    engine.cursors[FREE_SLOT] = order.behind
    replaced = put(engine.ids, order_id, slot)
    if replaced != NO_SLOT:
        _shrink(engine, replaced, engine.orders[replaced].size)
        put(engine.ids, order_id, slot)

    depth = depth_of(engine, side, price)
    if not _occupied(engine, side, depth, price):
        _open_level(engine, side, depth, price)
    level = level_at(engine, side, depth)
    order.id, order.side, order.price, order.size = order_id, side, price, size
    order.ahead, order.behind = level.back, NO_SLOT
    if level.count:
        engine.orders[level.back].behind = slot
    else:
        level.front = slot
    level.back = slot
    level.size += size
    level.count += 1
    return Effect.APPLIED if replaced == NO_SLOT else Effect.REUSED_ID


@inlined
def _shrink(engine: Engine, slot: int, removed: int) -> None:
    order = engine.orders[slot]
    depth = depth_of(engine, order.side, order.price)
    level = level_at(engine, order.side, depth)
    level.size -= removed
    order.size -= removed
    if order.size:
        return
    if order.ahead == NO_SLOT:
        level.front = order.behind
    else:
        engine.orders[order.ahead].behind = order.behind
    if order.behind == NO_SLOT:
        level.back = order.ahead
    else:
        engine.orders[order.behind].ahead = order.ahead
    level.count -= 1
    if not level.count:
        _close_level(engine, order.side, depth)
    pop(engine.ids, order.id)
    order.behind = engine.cursors[FREE_SLOT]
    engine.cursors[FREE_SLOT] = slot


@inlined
def _open_level(engine: Engine, side: int, depth: int, price: int) -> None:
    make_room(engine.levels[side], level_count(engine, side), depth)
    engine.cursors[LEVELS_USED + side] += 1
    level = level_at(engine, side, depth)
    level.price, level.size, level.count, level.front, level.back = price, 0, 0, NO_SLOT, NO_SLOT


@inlined
def _close_level(engine: Engine, side: int, depth: int) -> None:
    close_gap(engine.levels[side], level_count(engine, side), depth)
    engine.cursors[LEVELS_USED + side] -= 1


@inlined
def _clear(engine: Engine) -> None:
    for side in (BUY, SELL):
        while level_count(engine, side):
            slot = level_at(engine, side, 0).front
            _shrink(engine, slot, engine.orders[slot].size)
