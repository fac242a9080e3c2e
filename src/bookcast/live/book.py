"""Keeps the book of a full feed, and reads each message as `modifies.resolve` reads a day of them."""

from typing import NamedTuple

import numpy as np

from bookcast.market import engine as engines
from bookcast.market.day import Kind
from bookcast.market.engine import FREE_SLOT, Engine, apply
from bookcast.market.modifies import (
    NO_SIDE,
    SIZES,
    FeedKind,
    names_an_order,
    refers_to_an_order,
    shrink,
    without_its_order,
)
from bookcast.market.orders import NO_SLOT, capacity_of, find, grown_table, new_table, pop, put, step

Coded = tuple[int, int, int, int, int]  # the fields of `Messages`, for one of them

NOTES = np.dtype([("owing", np.int64), ("last_side", np.int64), ("sizes", SIZES)], align=True)


class Keeper(NamedTuple):
    engine: Engine
    owed: np.ndarray  # order id -> the size that has been filled, and that the feed is yet to take off
    notes: np.ndarray  # one `NOTES`: the ids in `owed`, the previous message's side, and room to work

    @classmethod
    def empty(cls) -> "Keeper":
        engine, notes = engines.new_engine(), np.zeros(1, NOTES)
        notes["last_side"] = NO_SIDE
        return cls(engine, new_table(len(engine.orders)), notes)

    def grown(self) -> "Keeper":
        engine = engines.grown(self.engine)
        return Keeper(engine, grown_table(self.owed, len(engine.orders)), self.notes)


@step
def is_full(keeper: Keeper) -> bool:
    engine, owed, notes = keeper
    return engine.cursors[FREE_SLOT] == len(engine.orders) or notes[0].owing == capacity_of(owed)


@step
def keep(keeper: Keeper, message: Coded) -> tuple[Coded, Coded]:
    """Change the book, which must not be full. Returns the message as two plain ones.

    The first is `Kind.NONE`, unless an order leaves its queue and the second adds it anew.
    """
    kind, side, order_id, price, size = message
    notes = keeper.notes[0]
    if kind == FeedKind.REPLACEMENT:
        kind, side = (Kind.NONE.value if notes.last_side == NO_SIDE else Kind.ADD.value), notes.last_side
    first, second = _resolve(keeper, (kind, side, order_id, price, size))
    notes.last_side = second[1]
    for plain in (first, second):
        apply(keeper.engine, *plain)
    if kind == Kind.CLEAR:
        notes.owing = 0
        for position in range(len(keeper.owed)):
            keeper.owed[position].slot = NO_SLOT
    return first, second


@step
def _resolve(keeper: Keeper, message: Coded) -> tuple[Coded, Coded]:
    kind, side, order_id, price, size = message
    engine, owed, notes = keeper
    first, sizes = (Kind.NONE.value, side, order_id, price, 0), notes[0].sizes
    sizes.left = sizes.shown = 0
    old_side, old_price = side, price
    if names_an_order(kind, size):
        slot, owing = find(engine.ids, order_id), max(pop(owed, order_id), 0)
        if slot != NO_SLOT:
            order = engine.orders[slot]
            old_side, old_price, sizes.left = order.side, order.price, order.size
        sizes.shown = sizes.left + owing
        notes[0].owing -= owing > 0
    if sizes.shown:
        side = old_side if side == NO_SIDE else side
        removal, removed, requeued = shrink(sizes, kind, size, side == old_side and price == old_price)
        if sizes.shown > sizes.left:
            notes[0].owing += put(owed, order_id, sizes.shown - sizes.left) == NO_SLOT
        if requeued:
            first = removal, old_side, order_id, old_price, removed
        else:
            kind, side, price, size = removal, old_side, old_price, removed
    elif refers_to_an_order(kind):
        kind = without_its_order(kind, side, size)
    return first, (Kind.ADD.value if kind == FeedKind.MODIFY else kind, side, order_id, price, size)
