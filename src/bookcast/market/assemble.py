"""The one place where a reader's arrays become a checked `Day`."""

import datetime as dt
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from bookcast.compiled import kernel
from bookcast.errors import BookcastError
from bookcast.market.day import BUY, SELL, Book, Day, Kind, Messages
from bookcast.market.hours import hours_and_close, us_equity_hours
from bookcast.market.modifies import replay
from bookcast.market.options import DEFAULT_LEVELS, MAX_BOOK_CELLS, MAX_LEVELS, MAX_ROWS, Options

Place = Callable[[int], str]  # names a row as an error should: "prices.csv, line 12"

LARGEST = 1 << 60  # of a price or a size, so that sums and differences fit in 64 bits
CROSSED = "moments with a crossed book"
MOST_CROSSED = 0.01


@dataclass(frozen=True, eq=False, kw_only=True)
class RawDay:
    """What a reader found, unchecked. Fields mean what they do in `Day`."""

    symbol: str
    date: dt.date
    zone: str | None
    place: Place
    book_place: Place | None = None  # if the book has a file of its own
    time: np.ndarray
    messages: Messages | None
    book: Book | None = None  # default: rebuilt from the messages
    rebuilt: bool = False  # whether the reader made `book` from the messages, so that it needs no check
    moment: np.ndarray | None = None  # default: the last row of each timestamp
    trading: np.ndarray | None = None  # default: always
    price_scale: int
    size_scale: int = 1
    whole_book: bool = False
    us_equity: bool = False  # brings regular hours, narrowed by `OPENING_CROSS` and `CLOSING_CROSS` messages
    counts: Mapping[str, int] = field(default_factory=dict)  # keys read well after a number: "broken trades"


def assemble(raw: RawDay, options: Options) -> Day:
    """Check a day of at least one row, rebuild its book if it has none, and settle its tick and hours."""
    check_size(f"{raw.symbol} {raw.date}", len(raw.time), 1)
    refuse(
        np.append(False, raw.time[1:] < raw.time[:-1]), raw.place, "time runs backwards; restore the order"
    )
    if raw.messages is not None:
        _check_messages(raw.messages, raw.place)
    moment = np.append(raw.time[1:] != raw.time[:-1], True) if raw.moment is None else raw.moment
    trading = np.ones(len(raw.time), bool) if raw.trading is None else raw.trading
    if raw.book is not None and not raw.rebuilt:
        _check_book(raw.book, raw.book_place or raw.place)
    book, counts = (raw.book, {}) if raw.book is not None else _rebuild(raw, options)
    day = Day(
        symbol=raw.symbol,
        date=raw.date,
        zone=raw.zone,
        time=raw.time,
        messages=raw.messages,
        book=book,
        moment=moment,
        trading=trading,
        hours=(0, 0),
        close=0,
        tick=_infer_tick(raw, book),
        price_scale=raw.price_scale,
        size_scale=raw.size_scale,
        whole_book=raw.whole_book,
        regular=us_equity_hours(raw.date, raw.time, raw.messages) if raw.us_equity else None,
    )
    counts = {**counts, **raw.counts, **_unquoted(day)}
    hours, close = hours_and_close(day, None)
    day = replace(day, hours=hours, close=close, counts={what: int(n) for what, n in counts.items() if n})
    return adjust(day, options)


def adjust(day: Day, options: Options) -> Day:
    """The day with the hours, tick and depth that `options` ask for."""
    if options.hours is not None:
        hours, close = hours_and_close(day, options.hours)
        day = replace(day, hours=hours, close=close)
    if options.tick is not None:
        day = replace(day, tick=_in_price_units(options.tick, day))
    if options.levels is not None and options.levels < day.levels:
        day = replace(day, book=Book(*(np.ascontiguousarray(part[:, : options.levels]) for part in day.book)))
    return day


def refuse(bad: np.ndarray, place: Place, cause: str) -> None:
    """Fail at the first row that `bad` marks."""
    if bad.any():
        raise BookcastError(f"{place(int(bad.argmax()))}: {cause}")


def refuse_crossed(day: Day, place: object, remedy: str) -> None:
    """Where messages are missing, orders that have gone stay in a rebuilt book, and soon cross it."""
    share = day.counts.get(CROSSED, 0) / max(1, int(np.count_nonzero(day.moment & day.trading)))
    if share > MOST_CROSSED:
        raise BookcastError(
            f"{place}: the book rebuilt from these messages is crossed at {share:.0%} of moments, {remedy}"
        )


def check_size(place: object, rows: int, levels: int) -> None:
    """Readers call this before they set aside memory for a book."""
    if levels > MAX_LEVELS:
        raise BookcastError(f"{place}: {levels:,} levels is over the limit of {MAX_LEVELS:,}")
    if rows > MAX_ROWS:
        raise BookcastError(f"{place}: more rows than the limit of {MAX_ROWS:,} a day")
    if rows * levels > MAX_BOOK_CELLS:
        raise BookcastError(
            f"{place}: {rows:,} rows of {levels} levels is over the limit of {MAX_BOOK_CELLS:,} in all; "
            f"use --levels {MAX_BOOK_CELLS // rows} or fewer"
        )


def _check_messages(messages: Messages, place: Place) -> None:
    kind, _, _, price, size = messages
    refuse(size < 0, place, "the size is negative")
    refuse(
        (size == 0) & ((kind == Kind.ADD.value) | (kind == Kind.SEED.value)), place, "a new order has size 0"
    )
    refuse((size > LARGEST) | (price > LARGEST) | (price < -LARGEST), place, "the price or size is too large")


def _check_book(book: Book, place: Place) -> None:
    row = first_disorder(book)
    if row < book.price.shape[2]:
        raise BookcastError(
            f"{place(row)}: the levels do not run from the best price outwards, each with a positive size"
        )


@kernel
def first_disorder(book: Book) -> int:
    """The first row with a bad level, or the number of rows."""
    first = book.price.shape[2]
    for side in (BUY, SELL):
        outwards = -1 if side == BUY else 1
        for level in range(book.price.shape[1]):
            price, size = book.price[side, level], book.size[side, level]
            inner_price, inner_size = book.price[side, level - 1], book.size[side, level - 1]
            for row in range(len(price)):  # with no early exit, so that the compiler vectorises it
                in_range = (max(size[row], price[row]) <= LARGEST) & (price[row] >= -LARGEST)
                in_order = (inner_size[row] > 0) & (outwards * (price[row] - inner_price[row]) > 0)
                good = (size[row] == 0) | ((size[row] > 0) & in_range & (in_order | (level == 0)))
                first = min(first, len(price) if good else row)
    return first


def _rebuild(raw: RawDay, options: Options) -> tuple[Book, Mapping[str, int]]:
    assert raw.messages is not None
    levels = options.levels or DEFAULT_LEVELS
    check_size(f"{raw.symbol} {raw.date}", len(raw.time), levels)
    return replay(raw.messages, levels)


def _unquoted(day: Day) -> dict[str, int]:
    """How many moments are no samples, by cause."""
    price, size = day.book.price[:, 0], day.book.size[:, 0]
    open_moment = day.moment & day.trading
    two_sided = open_moment & (size[BUY] > 0) & (size[SELL] > 0)
    return {
        "moments in a halt or auction": int(np.count_nonzero(day.moment & ~day.trading)),
        "moments with an empty side": int(np.count_nonzero(open_moment & ~two_sided)),
        CROSSED: int(np.count_nonzero(two_sided & (price[BUY] >= price[SELL]))),
    }


def _infer_tick(raw: RawDay, book: Book) -> int:
    """The largest step that divides the price of every visible order."""
    touch = book.price[:, 0]
    quotes = touch.compress(np.append(True, (touch[:, 1:] != touch[:, :-1]).any(axis=0)), 1).ravel()
    if raw.messages is None:
        prices = np.append(quotes, book.price[:, :, :: len(raw.time) // 1000 + 1])
    else:
        prices = np.append(quotes, raw.messages.price.compress(raw.messages.kind == Kind.ADD.value))
    if raw.us_equity and prices.min() < raw.price_scale <= np.median(quotes):
        prices = prices[prices >= raw.price_scale]  # bids under a dollar may use a finer step than the stock
    if guess := np.gcd.reduce(prices[:100]):  # spares Euclid's algorithm for nearly all the rest
        prices = prices[prices // guess * guess != prices]
    return int(np.gcd.reduce(prices, initial=guess)) or 1


def _in_price_units(tick: float, day: Day) -> int:
    units = tick * day.price_scale
    if not 1 <= round(min(units, LARGEST)) < LARGEST or abs(units - round(units)) > 1e-9 * units:
        raise BookcastError(
            f"{day.name}: a tick of {tick:g} does not fit prices in steps of {1 / day.price_scale:g}"
        )
    return round(units)
