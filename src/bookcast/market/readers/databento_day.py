"""From the Databento records of one instrument on one date to a `Day`."""

import datetime as dt
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from bookcast.errors import BookcastError
from bookcast.market.assemble import Place, RawDay, assemble, check_size, refuse
from bookcast.market.day import BUY, OTHER_CROSS, SELL, Book, Day, Kind, Messages
from bookcast.market.engine import ODDITIES, Effect, replay
from bookcast.market.hours import NEW_YORK
from bookcast.market.modifies import NO_SIDE, FeedKind, resolve
from bookcast.market.options import DEFAULT_LEVELS, Options
from bookcast.market.orders import step
from bookcast.market.readers import cme
from bookcast.market.readers.databento_records import LEVELS, NO_PRICE, NO_SIZE, PRICE_SCALE, Records
from bookcast.units import SECOND

CME = 1  # publisher ids
US_EQUITIES = frozenset(
    [*range(2, 20), *range(38, 57), 59, 60, *range(62, 84), *range(86, 97), 107, *range(111, 115)]
)
MOST_CLOCK_SKEW = 60 * SECOND  # by which the venue's clock may run ahead of the vendor's
MOST_UNKNOWN_IDS = 100  # in a day of futures that has no snapshot


class Flag(IntEnum):
    LAST = 128
    TOP_OF_BOOK = 64
    SNAPSHOT = 32
    BY_PRICE = 16
    BAD_RECEIVE_TIME = 8
    MAYBE_BAD_BOOK = 4


class Action(IntEnum):
    ADD = ord("A")
    CANCEL = ord("C")
    MODIFY = ord("M")
    CLEAR = ord("R")
    TRADE = ord("T")
    FILL = ord("F")
    NONE = ord("N")


BID, ASK, NEITHER = b"BAN"


class Heading(NamedTuple):
    symbol: str
    date: dt.date
    publisher: int
    place: Place  # of a record


def day_from(records: Records, heading: Heading, options: Options) -> Day:
    """Order-by-order records give messages and a rebuilt book; MBP-10 records give only the book."""
    flags, equity = records["flags"], heading.publisher in US_EQUITIES
    time, moved = _time(records, heading.place)
    moment = np.append(time[1:] != time[:-1], True)
    if not equity:  # on equity feeds the flag marks the end of a packet, which need not be that of an event
        moment &= flags & Flag.LAST.value != 0
    trades = np.flatnonzero(records["action"] == Action.TRADE.value)
    raw = RawDay(
        symbol=heading.symbol,
        date=heading.date,
        zone=NEW_YORK if equity else cme.CHICAGO if heading.publisher == CME else "UTC",
        place=heading.place,
        time=time,
        messages=None,
        moment=moment,
        price_scale=PRICE_SCALE,
        us_equity=equity,
        counts={
            "event times moved up to the previous one": moved,
            "records flagged as following a gap": int(np.count_nonzero(flags & Flag.MAYBE_BAD_BOOK.value)),
        },
    )
    if "order_id" in records:
        raw, source = _with_orders(raw, records, heading.publisher != CME, options)
        trades = np.searchsorted(source, trades)
    else:
        raw = replace(raw, book=_book(records, options))
    if heading.publisher != CME:
        return assemble(raw, options)
    day = assemble(_with_auctions(raw, trades), options)
    opening = int(day.time[np.argmax(day.trading & day.moment)])
    return day if options.hours else replace(day, hours=(opening, day.hours[1]))


def _time(records: Records, place: Place) -> tuple[np.ndarray, int]:
    time = np.empty(len(records["flags"]), np.int64)
    backwards, moved = _fill_time(records["ts_event"], records["ts_recv"], records["flags"], time)
    if backwards:
        raise BookcastError(f"{place(backwards)}: ts_recv runs backwards; restore the vendor's order")
    return time, moved


@step
def _fill_time(
    event: np.ndarray, received: np.ndarray, flags: np.ndarray, time: np.ndarray
) -> tuple[int, int]:
    """The venue's time where it can be used. Returns the first row out of order, or 0, and the times moved."""
    latest = last_received = moved = 0
    for row in range(len(time)):
        if not flags[row] & Flag.BAD_RECEIVE_TIME.value:
            if received[row] < last_received:
                return row, moved
            last_received = received[row]
        usable = not flags[row] & Flag.SNAPSHOT.value and 0 < event[row] <= received[row] + MOST_CLOCK_SKEW
        now = event[row] if usable else received[row]
        moved += now < latest
        time[row] = latest = max(latest, now)
    return 0, moved


def _with_orders(raw: RawDay, records: Records, hidden: bool, options: Options) -> tuple[RawDay, np.ndarray]:
    """Add messages and their book. Also returns the record behind each row."""
    flags, place, rows = records["flags"], raw.place, len(raw.time)
    by_price = flags & (Flag.TOP_OF_BOOK | Flag.BY_PRICE) != 0
    refuse(by_price, place, "this feed has price levels and no orders; request MBP-10 or a full-depth feed")
    feed = Messages(
        *np.empty((2, rows), np.int8), records["order_id"], records["price"].copy(), records["size"].copy()
    )
    unread, unpriced = _translate(records["action"], records["side"], flags, hidden, feed)
    if unread < rows:
        raise BookcastError(f"{place(unread)}: the action is not one of ACMRTFN, or the side not one of BAN")
    messages, source, counts = resolve(feed)

    levels = options.levels or DEFAULT_LEVELS
    check_size(f"{raw.symbol} {raw.date}", len(source), levels)
    book, oddities = replay(messages, levels)
    unknown_ids = ODDITIES[Effect.UNKNOWN_ID]
    unknown = counts.get(unknown_ids, 0) + oddities.get(unknown_ids, 0)
    late_start = unknown > 0 and feed.kind[0] not in (Kind.CLEAR, Kind.SEED)
    if late_start and not raw.us_equity and unknown > MOST_UNKNOWN_IDS:
        raise BookcastError(
            f"{place(0)}: {raw.symbol} {raw.date} starts with no snapshot, so its book lacks the older orders; "
            "request the data from 00:00 UTC"
        )
    assert raw.moment is not None
    return replace(
        raw,
        place=lambda row: place(source[row]),
        time=raw.time[source],
        messages=messages,
        book=book,
        moment=raw.moment[source] & np.append(source[1:] != source[:-1], True),
        whole_book=True,
        counts={
            **raw.counts,
            **oddities,
            unknown_ids: unknown,
            "orders with no side or price": unpriced,
            "late starts, whose books lack older orders": int(late_start),
        },
    ), source


@step
def _translate(
    actions: np.ndarray, sides: np.ndarray, flags: np.ndarray, hidden: bool, feed: Messages
) -> tuple[int, int]:
    """Fill in kinds and sides. Returns the first unreadable row, or the length, and the orders left out."""
    aggressor = unpriced = 0
    for row in range(len(actions)):
        action, side, order_id = actions[row], sides[row], feed.order_id[row]
        if side != BID and side != ASK and side != NEITHER:
            return row, unpriced
        priced, sized = feed.price[row] != NO_PRICE, feed.size[row] != NO_SIZE
        kind = Kind.NONE.value
        if action == Action.ADD:
            if priced and sized and side != NEITHER:
                kind = Kind.SEED.value if flags[row] & Flag.SNAPSHOT.value else Kind.ADD.value
            unpriced += kind == Kind.NONE
        elif action == Action.CANCEL:
            kind = Kind.CANCEL.value if sized and feed.size[row] else Kind.DELETE.value
        elif action == Action.MODIFY:
            kind = FeedKind.MODIFY.value if priced and sized else Kind.DELETE.value
            unpriced += kind == Kind.DELETE
        elif action == Action.TRADE:
            aggressor = order_id
            if hidden and priced and not (row + 1 < len(actions) and actions[row + 1] == Action.FILL):
                kind = Kind.HIDDEN.value
        elif action == Action.FILL:
            if order_id != aggressor or not aggressor:
                kind = FeedKind.FILL.value
        elif action == Action.CLEAR:
            kind = Kind.CLEAR.value
        elif action != Action.NONE:
            return row, unpriced
        if action != Action.TRADE and action != Action.FILL:
            aggressor = 0
        feed.kind[row], feed.side[row] = kind, BUY if side == BID else SELL if side == ASK else NO_SIDE
        if not priced:
            feed.price[row] = 0
        if not sized:
            feed.size[row] = 0
    return len(actions), unpriced


def _book(records: Records, options: Options) -> Book:
    levels = LEVELS[: options.levels]
    price, size = (
        np.array([[records[f"{side}_{field}_{level}"] for level in levels] for side in ("bid", "ask")])
        for field in ("px", "sz")
    )
    empty = (price == NO_PRICE) | (size == NO_SIZE) | (size == 0)
    price[empty] = size[empty] = 0
    return Book(price, size)


def _with_auctions(raw: RawDay, trades: np.ndarray) -> RawDay:
    assert raw.book is not None and raw.moment is not None
    trading = cme.trading(raw.date, raw.time, raw.moment, trades, raw.book)
    if raw.messages is not None:
        crosses = trades[~trading[trades]]
        raw.messages.kind[crosses], raw.messages.order_id[crosses] = Kind.AUCTION, OTHER_CROSS
    return replace(raw, trading=trading)
