"""A day of messages, each read beside the order it refers to: self-contained `Kind`s, and their books."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from bookcast.compiled import inlined, step, wide
from bookcast.market.day import BUY, Book, Kind, Messages
from bookcast.market.ladder import books
from bookcast.market.orders import (
    NO_SLOT,
    ODDITIES,
    Effect,
    Record,
    capacity_of,
    find,
    grown_table,
    new_table,
    pop,
    put,
)

NO_SIDE = -1  # in messages that leave their side and price to be looked up
SIZES = np.dtype(
    [
        ("left", np.int64),  # not yet executed or cancelled
        ("shown", np.int64),  # on the feed's own book, which lags after a `FILL`
    ]
)


class FeedKind(IntEnum):
    """What `resolve` takes besides `Kind`."""

    MODIFY = 10  # `price` and `size` are the order's new price and new total
    FILL = 11  # an execution that the feed takes off its book only later, with a cancel or a modify
    REPLACEMENT = 12  # an add on the side of the order that the previous message deleted


class Resolved(NamedTuple):
    messages: Messages
    source: np.ndarray  # the input row behind each message; a modify can give two
    counts: dict[str, int]  # of `ODDITIES`


class Output(NamedTuple):
    """An entry per resolved message."""

    messages: Messages
    source: np.ndarray
    change: np.ndarray  # the size that it adds to the book
    sizes: np.ndarray  # `SIZES` of the order, if it is an add


def resolve(feed: Messages) -> Resolved:
    """Rewrite `FeedKind`s, and give every removal its order's side and price and every delete its size.

    A cancel of all that is left becomes a delete, a modify of an unknown order an add, and an add with the id
    of a resting order a delete and an add. A removal of an unknown order stays as it is if it has a side,
    and is `Kind.NONE` if not.
    """
    return _resolve(feed)[0]


def rebuild(feed: Messages, levels: int) -> tuple[Resolved, Book]:
    """`resolve`, and the best `levels` after each of its messages."""
    resolved, change = _resolve(feed)
    return resolved, books(resolved.messages, change, np.ones(len(change), bool), levels)


def replay(messages: Messages, levels: int) -> tuple[Book, dict[str, int]]:
    """The best `levels` after each message, from an empty book, and counts of `ODDITIES`."""
    (resolved, source, counts), change = _resolve(messages)
    return books(resolved, change, last_of_source(source), levels), counts


def book_changes(messages: Messages) -> tuple[Messages, np.ndarray]:
    """Each message resolved, and what it adds to the book. An iceberg can execute more than it takes off."""
    resolved, change = _resolve(messages)
    last = last_of_source(resolved.source)
    return Messages(*(column[last] for column in resolved.messages)), change[last]


def last_of_source(source: np.ndarray) -> np.ndarray:
    """Marks the last message that each input row gave."""
    return np.append(source[1:] != source[:-1], True)[: len(source)]


@inlined
def split_modify(in_place: bool, left: int, size: int) -> tuple[int, int, bool]:
    """What it means to set the total of an order with `left` resting to `size`.

    `in_place` says that its side and price stay. Returns the kind and size of a removal at the old price
    (`Kind.NONE` if there is nothing to remove), and whether an add of `size` follows, at the back of a queue.
    """
    if in_place and 0 < size <= left:
        return (Kind.CANCEL.value if size < left else Kind.NONE.value), left - size, False
    return (Kind.DELETE.value if left else Kind.NONE.value), left, size > 0


def _resolve(feed: Messages) -> tuple[Resolved, np.ndarray]:
    room = 2 * len(feed.kind)  # pages that are never written take no memory
    messages = Messages(*(np.empty(room, column.dtype) for column in feed))
    out = Output(messages, np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, SIZES))
    adds, effects = new_table(4096), np.zeros(len(Effect), np.int64)
    progress = _resolve_from((0, 0, 0, 0), feed, adds, out, effects)
    while progress[0] < len(feed.kind):
        adds = grown_table(adds, 4 * capacity_of(adds))
        progress = _resolve_from(progress, feed, adds, out, effects)
    rows = slice(progress[1])
    counts = {name: int(effects[effect]) for effect, name in ODDITIES.items() if effects[effect]}
    resolved = Resolved(Messages(*(column[rows] for column in messages)), out.source[rows], counts)
    return resolved, out.change[rows]


@step
def _resolve_from(
    progress: tuple[int, ...], feed: Messages, adds: np.ndarray, out: Output, effects: np.ndarray
) -> tuple[int, ...]:
    """Go on until the feed ends or `adds`, which maps an id to the output row of its add, is full.

    `progress` is the rows read, the rows written, the ids held, and the output row of the last clear.
    """
    row, rows, held, cleared = progress
    last_side = wide(NO_SIDE)
    while row < len(feed.kind) and held < capacity_of(adds):
        kind, side, order_id, price, size = _read(feed, row, last_side)
        add = find(adds, order_id) if names_an_order(kind, size) else NO_SLOT
        change = 0
        if add >= cleared:
            order = out.sizes[add]
            old_side, old_price = wide(out.messages.side[add]), out.messages.price[add]
            effects[_fit(order, kind, size)] += 1
            side, left = (old_side if side == NO_SIDE else side), order.left
            removal, removed, requeued = shrink(order, kind, size, side == old_side and price == old_price)
            change = order.left - left
            if not requeued:
                kind, side, price, size = removal, old_side, old_price, removed
                if not order.shown:
                    held -= pop(adds, order_id) != NO_SLOT
            elif left:
                rows = _write(out, rows, row, (removal, old_side, order_id, old_price, removed), change)
        elif refers_to_an_order(kind):
            effects[Effect.UNKNOWN_ID.value] += 1
            kind = without_its_order(kind, side, size)
        if kind == Kind.ADD or kind == Kind.SEED or kind == FeedKind.MODIFY:
            kind = Kind.ADD.value if kind == FeedKind.MODIFY else kind
            if size > 0:
                held += put(adds, order_id, rows) == NO_SLOT
                out.sizes[rows].left = out.sizes[rows].shown = change = size
            else:
                effects[Effect.EMPTY_ORDER.value] += 1
        elif kind == Kind.CLEAR:
            cleared = rows
        rows = _write(out, rows, row, (kind, BUY if side == NO_SIDE else side, order_id, price, size), change)
        row, last_side = row + 1, side
    return row, rows, held, cleared


@inlined
def _read(feed: Messages, row: int, last_side: int) -> tuple[int, int, int, int, int]:
    at = np.uint64(row)  # unsigned: no test for a negative index
    kind, side = wide(feed.kind[at]), wide(feed.side[at])
    if kind == FeedKind.REPLACEMENT:
        kind, side = (Kind.NONE.value if last_side == NO_SIDE else Kind.ADD.value), last_side
    return kind, side, feed.order_id[at], feed.price[at], feed.size[at]


@inlined
def refers_to_an_order(kind: int) -> bool:
    return Kind.CANCEL <= kind <= Kind.EXECUTE or kind == FeedKind.MODIFY or kind == FeedKind.FILL


@inlined
def names_an_order(kind: int, size: int) -> bool:
    return refers_to_an_order(kind) or ((kind == Kind.ADD or kind == Kind.SEED) and size > 0)


@inlined
def without_its_order(kind: int, side: int, size: int) -> int:
    if side == NO_SIDE or (kind == FeedKind.MODIFY and not size):
        return Kind.NONE.value
    return Kind.EXECUTE.value if kind == FeedKind.FILL else kind


@inlined
def _fit(order: Record, kind: int, size: int) -> int:
    """The `Effect` of a message with the id of a resting order. A delete need not give a size."""
    if kind == Kind.ADD or kind == Kind.SEED:
        return Effect.REUSED_ID.value
    executes = kind == Kind.EXECUTE or kind == FeedKind.FILL
    too_much = kind != FeedKind.MODIFY and size > (order.left if executes else order.shown)
    too_little = kind == Kind.DELETE and 0 < size < order.left
    return Effect.WRONG_SIZE.value if too_much or too_little else Effect.APPLIED.value


@inlined
def shrink(order: Record, kind: int, size: int, in_place: bool) -> tuple[int, int, bool]:
    """Update an order's sizes. Returns the kind and size of the removal, and whether it is added anew."""
    if kind == Kind.EXECUTE or kind == FeedKind.FILL:
        order.left = max(order.left - size, 0)
        if kind == Kind.EXECUTE:
            order.shown = order.left
        return Kind.EXECUTE.value, size, False
    if kind == Kind.CANCEL:
        total, in_place = min(max(order.shown - size, 0), order.left), True
    else:
        total, in_place = (0 if kind == Kind.DELETE else size), in_place and kind == FeedKind.MODIFY
    removal, removed, requeued = split_modify(in_place, order.left, total)
    order.left = order.shown = order.left - removed
    return removal, removed, requeued


@inlined
def _write(out: Output, row: int, source: int, message: tuple[int, ...], change: int) -> int:
    """Returns the next row."""
    at = np.uint64(row)
    kind, side, order_id, price, size = out.messages
    kind[at], side[at], order_id[at], price[at], size[at] = message
    out.source[at], out.change[at] = source, change
    return row + 1
