"""Keeps the book of a full feed, and reads each message as `modifies.resolve` reads a day of them."""

from typing import NamedTuple

import numpy as np

from bookcast.compiled import step
from bookcast.market.day import Kind
from bookcast.market.engine import FREE_SLOT, Engine, apply, grown, new_engine
from bookcast.market.modifies import (
    NO_SIDE,
    SIZES,
    FeedKind,
    names_an_order,
    refers_to_an_order,
    shrink,
    without_its_order,
)
from bookcast.market.orders import NO_SLOT, find

Coded = tuple[int, int, int, int, int]  # the fields of `Messages`, for one of them


class Keeper(NamedTuple):
    resting: Engine
    filled: Engine  # what a `FILL` has executed of each order, until the feed takes it off its own book
    last_side: np.ndarray  # int64 (1,): of the previous message
    sizes: np.ndarray  # one `SIZES`, to work in

    @classmethod
    def empty(cls) -> "Keeper":
        return cls(new_engine(), new_engine(), np.full(1, NO_SIDE, np.int64), np.zeros(1, SIZES))

    def with_room(self) -> "Keeper":
        resting, filled = (grown(each) if is_full(each) else each for each in (self.resting, self.filled))
        return self._replace(resting=resting, filled=filled)


@step
def is_full(engine: Engine) -> bool:
    return engine.cursors[FREE_SLOT] == len(engine.orders)


@step
def keep(keeper: Keeper, message: Coded) -> tuple[Coded, Coded]:
    """Change the book, neither of whose engines may be full. Returns the message as two plain ones.

    The first is `Kind.NONE`, unless an order leaves its queue and the second adds it anew.
    """
    kind, side, order_id, price, size = message
    if kind == FeedKind.REPLACEMENT:
        side = keeper.last_side[0]
        kind = Kind.NONE.value if side == NO_SIDE else Kind.ADD.value
    first, second = _resolve(keeper, (kind, side, order_id, price, size))
    for plain in (first, second):
        apply(keeper.resting, *plain)
    if kind == Kind.CLEAR:
        apply(keeper.filled, *second)
    keeper.last_side[0] = second[1]
    return first, second


@step
def _resolve(keeper: Keeper, message: Coded) -> tuple[Coded, Coded]:
    kind, side, order_id, price, size = message
    first = Kind.NONE.value, side, order_id, price, 0
    old_side, old_price, filled = _look_up(keeper.filled, order_id, side, price)
    old_side, old_price, left = _look_up(keeper.resting, order_id, old_side, old_price)
    if names_an_order(kind, size) and left + filled:
        sizes, side = keeper.sizes[0], old_side if side == NO_SIDE else side
        sizes.left, sizes.shown = left, left + filled
        removal, removed, requeued = shrink(sizes, kind, size, side == old_side and price == old_price)
        apply(keeper.filled, Kind.DELETE.value, old_side, order_id, old_price, filled)
        apply(keeper.filled, Kind.ADD.value, old_side, order_id, old_price, sizes.shown - sizes.left)
        if requeued:
            first = removal, old_side, order_id, old_price, removed
        else:
            kind, side, price, size = removal, old_side, old_price, removed
    elif refers_to_an_order(kind):
        kind = without_its_order(kind, side, size)
    return first, (Kind.ADD.value if kind == FeedKind.MODIFY else kind, side, order_id, price, size)


@step
def _look_up(engine: Engine, order_id: int, side: int, price: int) -> tuple[int, int, int]:
    """An order's side, price and size; if there is none, the side and price given, and zero."""
    slot = find(engine.ids, order_id)
    if slot == NO_SLOT:
        return side, price, 0
    order = engine.orders[slot]
    return order.side, order.price, order.size
