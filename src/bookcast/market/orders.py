"""A hash table from order ids to slots, and how a message fits its order. Any int64 is an id."""

from enum import IntEnum
from typing import Any

import numpy as np

from bookcast.compiled import inlined, kernel, step, wide

Record = Any  # one element of a structured array, whose fields a kernel reads as attributes

NO_SLOT = -1
ENTRY = np.dtype([("id", np.int64), ("slot", np.int64)], align=True)
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # in 64-bit fixed point: scatters ids that count upwards


class Effect(IntEnum):
    """How a message fitted the book."""

    APPLIED = 0
    UNKNOWN_ID = 1  # ignored
    REUSED_ID = 2  # the new order replaced the one that was resting
    EMPTY_ORDER = 3  # ignored
    WRONG_SIZE = 4  # more than the order had left, or a delete of less; the order is gone
    FULL = 5  # nothing changed: apply the message again to `grown(engine)`


ODDITIES = {
    Effect.UNKNOWN_ID: "unknown order ids",
    Effect.REUSED_ID: "adds with the id of a resting order",
    Effect.EMPTY_ORDER: "adds of no size",
    Effect.WRONG_SIZE: "removals that differ from the size left",
}


@kernel
def new_table(capacity: int) -> np.ndarray:
    """An empty table. It must never hold more than `capacity` ids at once."""
    length = 2
    while length < 2 * capacity:
        length *= 2
    table = np.empty(length, ENTRY)
    for position in range(length):
        table[position].slot = NO_SLOT
    return table


@kernel
def grown_table(table: np.ndarray, capacity: int) -> np.ndarray:
    """A copy with room for `capacity` ids."""
    larger = new_table(capacity)
    _copy_entries(table, larger)
    return larger


@step
def capacity_of(table: np.ndarray) -> int:
    return len(table) // 2


@step
def find(table: np.ndarray, order_id: int) -> int:
    """The id's slot, or `NO_SLOT`."""
    return table[_position(table, order_id)].slot


@step
def put(table: np.ndarray, order_id: int, slot: int) -> int:
    """Set the id's slot. Returns the slot that it had, or `NO_SLOT`."""
    entry = table[_position(table, order_id)]
    previous = entry.slot
    entry.id, entry.slot = order_id, slot
    return previous


@step
def pop(table: np.ndarray, order_id: int) -> int:
    """Forget the id. Returns the slot that it had, or `NO_SLOT`."""
    hole = _position(table, order_id)
    slot = table[hole].slot
    if slot == NO_SLOT:
        return slot
    # Later entries of the run move back into the hole, so that no tombstones build up over a day.
    mask = len(table) - 1
    position = (hole + 1) & mask
    while table[position].slot != NO_SLOT:
        if (position - _home(table, table[position].id)) & mask >= (position - hole) & mask:
            table[hole] = table[position]
            hole = position
        position = (position + 1) & mask
    table[hole].slot = NO_SLOT
    return slot


@inlined
def _home(table: np.ndarray, order_id: int) -> int:
    bits = np.uint64(order_id)
    return wide((bits ^ (bits >> np.uint64(32))) * GOLDEN_RATIO >> np.uint64(32)) & (len(table) - 1)


@inlined
def _position(table: np.ndarray, order_id: int) -> int:
    """Where the id is, or the empty entry where it would go."""
    position = _home(table, order_id)
    while table[position].slot != NO_SLOT and table[position].id != order_id:
        position = (position + 1) & (len(table) - 1)
    return position


@inlined
def _copy_entries(source: np.ndarray, target: np.ndarray) -> None:
    for position in range(len(source)):
        if source[position].slot != NO_SLOT:
            put(target, source[position].id, source[position].slot)
