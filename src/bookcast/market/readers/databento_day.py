"""From the Databento records of one instrument on one date to a `Day`."""

import datetime as dt
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from bookcast.compiled import step
from bookcast.errors import BookcastError
from bookcast.market.assemble import Place, RawDay, assemble, check_size, refuse
from bookcast.market.day import BUY, OTHER_CROSS, SELL, Book, Day, Kind, Messages
from bookcast.market.hours import NEW_YORK
from bookcast.market.modifies import NO_SIDE, FeedKind, last_of_source, rebuild
from bookcast.market.options import DEFAULT_LEVELS, Options
from bookcast.market.orders import ODDITIES, Effect
from bookcast.market.readers import cme
from bookcast.market.readers.databento_records import LEVELS, NO_PRICE, NO_SIZE, PRICE_SCALE, Records
from bookcast.units import SECOND

CME = 1  # publisher ids
US_EQUITIES = frozenset([*range(2, 20), *range(38, 57), 59, 60, *range(62, 84), *range(86, 97)])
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
    trades = np.flatnonzero(records["action"] == Action.TRADE.value)
    raw = RawDay(
        symbol=heading.symbol,
        date=heading.date,
        zone=NEW_YORK if equity else cme.CHICAGO if heading.publisher == CME else "UTC",
        place=heading.place,
        time=time,
        messages=None,
        moment=_moments(time, flags, equity),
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


def _moments(time: np.ndarray, flags: np.ndarray, equity: bool) -> np.ndarray:
    """The last row of each timestamp at which an event ends."""
    last, flagged = np.append(time[1:] != time[:-1], True), flags & Flag.LAST.value != 0
    if not flagged.any():
        return last
    if equity:  # a trade can carry the flag, though the cancel that takes it off the book is yet to come
        flagged[np.flatnonzero(last)[np.cumsum(last)[flagged] - last[flagged]]] = True
    return last & flagged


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
    """The venue's time where it can be used. Returns the first row out of order, or 0, and how many moved."""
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
    levels = options.levels or DEFAULT_LEVELS
    check_size(f"{raw.symbol} {raw.date}", len(raw.time), levels)
    feed, unusable = _feed(records, raw.time, hidden, raw.place)
    (messages, source, counts), book = rebuild(feed, levels)
    unknown = counts.get(ODDITIES[Effect.UNKNOWN_ID], 0)
    late_start = unknown > 0 and feed.kind[0] not in (Kind.CLEAR, Kind.SEED)
    if late_start and not raw.us_equity and unknown > MOST_UNKNOWN_IDS:
        raise BookcastError(
            f"{raw.place(0)}: {raw.symbol} {raw.date} starts with no snapshot, so its book lacks the older "
            "orders; request the data from 00:00 UTC"
        )
    assert raw.moment is not None
    counts |= {
        "orders with no side, price or size": unusable,
        "late starts, whose books lack older orders": int(late_start),
    }
    return replace(
        raw,
        place=lambda row: raw.place(source[row]),
        time=raw.time.take(source),
        messages=messages,
        book=book,
        rebuilt=True,
        moment=raw.moment.take(source) & last_of_source(source),
        whole_book=True,
        counts={**raw.counts, **counts},
    ), source


def _feed(records: Records, time: np.ndarray, hidden: bool, place: Place) -> tuple[Messages, int]:
    """The messages that `rebuild` takes, and how many orders were left out."""
    flags, rows = records["flags"], len(time)
    by_price = flags & (Flag.TOP_OF_BOOK | Flag.BY_PRICE) != 0
    refuse(by_price, place, "this feed has price levels and no orders; request MBP-10 or a full-depth feed")
    kind, side = np.empty((2, rows), np.int8)
    feed = Messages(kind, side, records["order_id"], records["price"].copy(), records["size"].copy())
    unread, unusable = _translate(records["action"], records["side"], flags, time, hidden, feed)
    if unread < rows:
        raise BookcastError(f"{place(unread)}: the action is not one of ACMRTFN, or the side not one of BAN")
    return feed, unusable


@step
def _translate(
    actions: np.ndarray, sides: np.ndarray, flags: np.ndarray, time: np.ndarray, hidden: bool, feed: Messages
) -> tuple[int, int]:
    """Fill in kinds and sides. Returns the first unreadable row, or the length, and the orders left out."""
    aggressor = unusable = 0
    for row in range(len(actions)):
        action, side, order_id = actions[row], sides[row], feed.order_id[row]
        if side != BID and side != ASK and side != NEITHER:
            return row, unusable
        priced, sized = feed.price[row] != NO_PRICE, feed.size[row] != NO_SIZE
        kind = Kind.NONE.value
        if action == Action.ADD:
            if priced and sized and feed.size[row] and side != NEITHER:
                kind = Kind.SEED.value if flags[row] & Flag.SNAPSHOT.value else Kind.ADD.value
            unusable += kind == Kind.NONE
        elif action == Action.CANCEL:
            kind = Kind.CANCEL.value if sized and feed.size[row] else Kind.DELETE.value
        elif action == Action.MODIFY:
            kind = FeedKind.MODIFY.value if priced and sized else Kind.DELETE.value
            unusable += kind == Kind.DELETE
        elif action == Action.TRADE:
            aggressor = order_id
            after = min(row + 1, len(actions) - 1)
            if hidden and priced and not (actions[after] == Action.FILL and time[after] == time[row]):
                kind = Kind.HIDDEN.value
        elif action == Action.FILL:
            if order_id != aggressor or not aggressor:
                kind = FeedKind.FILL.value
        elif action == Action.CLEAR:
            kind = Kind.CLEAR.value
        elif action != Action.NONE:
            return row, unusable
        if action != Action.TRADE and action != Action.FILL:
            aggressor = 0
        feed.kind[row], feed.side[row] = kind, BUY if side == BID else SELL if side == ASK else NO_SIDE
        if not priced:
            feed.price[row] = 0
        if not sized:
            feed.size[row] = 0
    return len(actions), unusable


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
