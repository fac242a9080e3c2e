"""Messages as users give them, in the currency and in shares, and the checks on them."""

import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from bookcast.errors import BookcastError
from bookcast.labels.orders import LARGEST_SIZE
from bookcast.live.book import Coded
from bookcast.market.assemble import LARGEST
from bookcast.market.day import BUY, SELL, Day, Kind
from bookcast.market.modifies import NO_SIDE, FeedKind

TICK = 10**6  # price units in a tick: hidden trades print between ticks
SHARE = 10**8  # size units in a share, for markets that trade fractions
KINDS = {kind.name.lower(): kind.value for kind in (*Kind, *FeedKind)}
SIDES = {"buy": BUY, "sell": SELL}
CHUNK = 4096  # rows of a day that are Python objects at once

# What each kind must give on a full feed. There, a removal finds its side and price by its order's id.
NEEDS = {
    "add": ("side", "order_id", "price", "size"),
    "seed": ("side", "order_id", "price", "size"),
    "replacement": ("order_id", "price", "size"),
    "modify": ("order_id", "price", "size"),
    "fill": ("order_id", "size"),
    "execute": ("order_id", "size"),
    "cancel": ("order_id", "size"),
    "delete": ("order_id",),
    "hidden": ("price", "size"),
}
NEEDS_WITH_BOOK = {
    **dict.fromkeys(("add", "cancel", "delete", "execute"), ("side", "price", "size")),
    "hidden": ("price", "size"),
}
OPENERS = Kind.ADD.value, Kind.SEED.value, FeedKind.REPLACEMENT.value


class Message(NamedTuple):
    """The arguments of `Live.update`."""

    time: int
    kind: str | None = None
    side: str | None = None
    order_id: int | None = None
    price: float | None = None
    size: float | None = None
    book: Any = None
    trading: bool | None = None
    last: bool = True


def messages(day: Day) -> Iterator[Message]:
    """A `Message` for each row of a day. It carries the book, unless the messages cover every depth."""
    kinds, sides = np.array([kind.name.lower() for kind in Kind]), np.array(list(SIDES))
    for start in range(0, len(day), CHUNK):
        rows = slice(start, start + CHUNK)
        times = day.time[rows].tolist()
        nothing = [None] * len(times)
        fields = [nothing] * 5
        if day.messages is not None:
            kind, side, order_id, price, size = (column[rows] for column in day.messages)
            columns = kinds[kind], sides[side], order_id, price / day.price_scale, size / day.size_scale
            fields = [column.tolist() for column in columns]
        books = nothing if day.whole_book and day.messages is not None else _book_rows(day, rows)
        yield from map(Message, times, *fields, books, day.trading[rows].tolist(), day.moment[rows].tolist())


def _book_rows(day: Day, rows: slice) -> np.ndarray:
    scales = np.tile([day.price_scale, day.size_scale], 2 * day.levels)
    return np.column_stack([column[rows] for column in day.book.columns().values()]) / scales


def encode(
    kind: Any, side: Any, order_id: Any, price: Any, size: Any, price_scale: float, with_book: bool
) -> Coded:
    """Check a message, and put it in integer units."""
    code = KINDS.get(kind) if isinstance(kind, str) else None
    if code is None:
        raise BookcastError(f"there is no kind of message {kind!r}; choose from {', '.join(KINDS)}")
    if with_book and code >= FeedKind.MODIFY:
        raise BookcastError(
            f"a {kind} needs a full feed; with a book, send it as adds, removals and executes"
        )
    if side is None or order_id is None or price is None or size is None:
        given = {"side": side, "order_id": order_id, "price": price, "size": size}
        for name in (NEEDS_WITH_BOOK if with_book else NEEDS).get(kind, ()):
            if given[name] is None:
                raise BookcastError(f"this {kind} message has no {name}")
    return (
        code,
        NO_SIDE if side is None else side_code(side),
        0 if order_id is None else _id(order_id),
        0 if price is None else price_units(price, price_scale),
        order_units(size) if code in OPENERS else 0 if size is None else size_units(size),
    )


def side_code(side: Any) -> int:
    try:
        return SIDES[side]
    except (KeyError, TypeError):
        raise BookcastError(f"a side is 'buy' or 'sell', not {side!r}") from None


def price_units(price: Any, price_scale: float) -> int:
    units = number(price) * price_scale
    if not -LARGEST <= units <= LARGEST:
        raise BookcastError(f"a price is a number within {LARGEST / price_scale:.0e} of zero, not {price!r}")
    return round(units)


def size_units(size: Any) -> int:
    shares = number(size)
    if not 0 <= shares <= LARGEST_SIZE:
        raise BookcastError(f"a size is a number from 0 to {LARGEST_SIZE:,}, not {size!r}")
    return round(shares * SHARE)


def order_units(size: Any) -> int:
    if units := size_units(size):
        return units
    raise BookcastError("a new order has size 0")


def book_row(book: Any) -> np.ndarray:
    try:
        row = np.array(book, float).ravel()
    except (TypeError, ValueError, OverflowError):
        row = np.zeros(0)
    if not len(row) or len(row) % 4:
        raise BookcastError(
            "a book has four numbers for each level: ask price, ask size, bid price, bid size"
        )
    return row


def instant(time: Any) -> int:
    try:
        return operator.index(time)
    except TypeError:
        raise BookcastError(f"a time is an integer of nanoseconds since 1970 UTC, not {time!r}") from None


def number(value: Any) -> float:
    """NaN, which is in no range, stands for anything that is not a number."""
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return np.nan


def _id(order_id: Any) -> int:
    """Unsigned ids wrap around."""
    if not isinstance(order_id, int | np.integer) or not -(2**63) <= int(order_id) < 2**64:
        raise BookcastError(f"an order id is an integer of 64 bits, not {order_id!r}")
    return (int(order_id) + 2**63) % 2**64 - 2**63
