"""Messages that make sense only beside the order they refer to, rewritten as self-contained `Kind`s."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from bookcast.compiled import kernel
from bookcast.market.day import BUY, Kind, Messages
from bookcast.market.engine import ODDITIES, Effect
from bookcast.market.orders import NO_SLOT, capacity_of, find, grown_table, new_table, pop, put, step

NO_SIDE = -1  # in messages that leave their side and price to be looked up


class FeedKind(IntEnum):
    """What `resolve` takes besides `Kind`."""

    MODIFY = 10  # `price` and `size` are the order's new price and new total
    FILL = 11  # an execution that the feed takes off its book only later, with a cancel or a modify
    REPLACEMENT = 12  # an add on the side of the order that the previous message deleted


class Resolved(NamedTuple):
    messages: Messages
    source: np.ndarray  # the input row behind each message; a modify can give two
    counts: dict[str, int]


@step
def split_modify(in_place: bool, left: int, size: int) -> tuple[int, int, bool]:
    """What it means to set the total of an order with `left` resting to `size`.

    `in_place` says that its side and price stay. Returns the kind and size of a removal at the old price
    (`Kind.NONE` if there is nothing to remove), and whether an add of `size` follows, at the back of a queue.
    """
    if in_place and 0 < size <= left:
        return (Kind.CANCEL.value if size < left else Kind.NONE.value), left - size, False
    return (Kind.DELETE.value if left else Kind.NONE.value), left, size > 0


def resolve(feed: Messages) -> Resolved:
    """Rewrite `FeedKind`s, and give every removal its order's side and price and every delete its size.

    A cancel of all that is left becomes a delete, and a modify of an unknown order an add. A removal of an
    unknown order stays as it is if it has a side, and is `Kind.NONE` if not.
    """
    room = len(feed.kind) + np.count_nonzero(feed.kind == FeedKind.MODIFY)
    out = Messages(*(np.empty(room, column.dtype) for column in feed))
    source = np.empty(room, np.int64)
    rows, unknown = _resolve(feed, out, source)
    counts = {ODDITIES[Effect.UNKNOWN_ID]: unknown} if unknown else {}
    return Resolved(Messages(*(column[:rows] for column in out)), source[:rows], counts)


@kernel
def _resolve(feed: Messages, out: Messages, source: np.ndarray) -> tuple[int, int]:
    adds = new_table(4096)  # id -> the output row of its add
    left = np.empty(len(source), np.int64)  # by that row: the size not yet executed or cancelled
    shown = np.empty(len(source), np.int64)  # and the size on the feed's own book, which lags after a fill
    rows = resting = unknown = 0
    last_side = NO_SIDE
    for row in range(len(feed.kind)):
        kind, side = np.int64(feed.kind[row]), np.int64(feed.side[row])
        order_id, price, size = feed.order_id[row], feed.price[row], feed.size[row]
        if kind == FeedKind.REPLACEMENT:
            kind, side = (Kind.NONE.value if last_side == NO_SIDE else Kind.ADD.value), last_side
        elif kind == Kind.CLEAR:
            adds, resting = new_table(4096), 0
        elif _refers_to_an_order(kind):
            add = find(adds, order_id)
            if add == NO_SLOT:
                unknown += side == NO_SIDE or kind == FeedKind.MODIFY  # the replay counts the others
                kind = _without_its_order(kind, side)
            else:
                old_side, old_price = np.int64(out.side[add]), out.price[add]
                if kind != FeedKind.MODIFY:
                    side, price = old_side, old_price
                elif side == NO_SIDE:
                    side = old_side
                in_place = side == old_side and price == old_price
                kind, size, added = _change(left, shown, add, kind, size, in_place)
                if added or not shown[add]:
                    pop(adds, order_id)
                    resting -= 1
                if not added:
                    side, price = old_side, old_price
                else:
                    if kind != Kind.NONE:
                        _write(out, rows, kind, old_side, order_id, old_price, size)
                        source[rows] = row
                        rows += 1
                    kind, size = Kind.ADD.value, added
        if (kind == Kind.ADD or kind == Kind.SEED) and size > 0:
            if resting == capacity_of(adds):
                adds = grown_table(adds, 4 * resting)
            resting += put(adds, order_id, rows) == NO_SLOT
            left[rows] = shown[rows] = size
        _write(out, rows, kind, BUY if side == NO_SIDE else side, order_id, price, size)
        source[rows], last_side = row, side
        rows += 1
    return rows, unknown


@step
def _refers_to_an_order(kind: int) -> bool:
    return Kind.CANCEL <= kind <= Kind.EXECUTE or kind == FeedKind.MODIFY or kind == FeedKind.FILL


@step
def _without_its_order(kind: int, side: int) -> int:
    if side == NO_SIDE:
        return Kind.NONE.value
    if kind == FeedKind.MODIFY:
        return Kind.ADD.value
    return Kind.EXECUTE.value if kind == FeedKind.FILL else kind


@step
def _change(
    left: np.ndarray, shown: np.ndarray, add: int, kind: int, size: int, in_place: bool
) -> tuple[int, int, int]:
    """Update one order's sizes. Returns the kind and size of its removal, and the size added anew, if any."""
    if kind == Kind.EXECUTE or kind == FeedKind.FILL:
        left[add] = max(left[add] - size, 0)
        if kind == Kind.EXECUTE:
            shown[add] = left[add]
        return Kind.EXECUTE.value, size, 0
    if kind == FeedKind.MODIFY:
        total = size
    elif kind == Kind.CANCEL:
        total = min(max(shown[add] - size, 0), left[add])
    else:
        total = 0
    removal, removed, requeued = split_modify(in_place, left[add], total)
    left[add] = shown[add] = total
    return removal, removed, total if requeued else 0


@step
def _write(out: Messages, row: int, kind: int, side: int, order_id: int, price: int, size: int) -> None:
    out.kind[row], out.side[row], out.order_id[row] = kind, side, order_id
    out.price[row], out.size[row] = price, size
