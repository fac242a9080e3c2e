"""LOBSTER: a file of messages, and a file with the book after each. Either may come alone."""

import datetime as dt
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from bookcast.errors import BookcastError
from bookcast.market.assemble import Place, RawDay, assemble, check_size, refuse, refuse_crossed
from bookcast.market.day import BUY, SELL, Book, Day, Kind, Messages
from bookcast.market.days import Source
from bookcast.market.hours import NEW_YORK, instant
from bookcast.market.inputs import File, file_stem
from bookcast.market.modifies import resolve
from bookcast.market.options import DEFAULT_LEVELS, Options
from bookcast.market.readers.lobster_names import NAME, Pair, pairs, unfinished_mark
from bookcast.market.readers.numeric_csv import Columns, NumericCsv, Schema
from bookcast.market.readers.pair_check import check_pair
from bookcast.progress import say
from bookcast.threads import together
from bookcast.units import SECOND

PRICE_SCALE = 10_000
EMPTY_LEVEL = 9_999_999_999  # the price of an empty ask; an empty bid has its negative
HALTED, QUOTING, RESUMED = -1, 0, 1  # in the price column of a halt marker
LATEST = 2 * 86_400  # seconds after midnight
SPREADSHEET_STEP = 10_000  # ns: what is left of a time that was cut to ten digits

INDEX: Schema = {"index": pl.String}  # the row labels that pandas and R put first
WHOLE: Schema = dict.fromkeys(("type", "order id", "size", "price", "direction"), pl.Int64)
MESSAGE: Schema = {"time": pl.Float64, **WHOLE, "firm": pl.String}


def recognises(file: File) -> bool:
    return bool(NAME.fullmatch(file.name))


def hint(file: File) -> str | None:
    """Why a file that looks like LOBSTER's is not recognised."""
    if not re.match(rb"[\d.]+(,-?\d+){3}", file.head()):
        return None
    return "LOBSTER files must keep their names, such as AAPL_2012-06-21_34200000_57600000_message_10.csv"


def sources(files: Sequence[File], options: Options) -> Iterator[Source]:
    empty = []
    for pair in dict.fromkeys(pairs(files)):
        first = pair.files[0]
        if unfinished_mark(first.path.parent, file_stem(pair.symbol, pair.date)).exists():
            say(f"passed over {first}, which was not written to the end; repeat the command that wrote it")
        elif all(map(_is_empty, pair.files)):
            empty.append(first)
        else:
            read, digest = partial(_read, pair, options), partial(_digest, pair, options)
            yield Source(pair.symbol, pair.date, str(first), read, digest)
    if empty:
        say(f"passed over {len(empty)} empty day(s), such as {empty[0]}")


def clock_origin(date: dt.date, zone: str) -> int:
    """The instant from which times count. Working back from noon keeps them right when the clocks change."""
    return instant(date, zone, dt.timedelta(hours=12)) - 12 * 3600 * SECOND


def _is_empty(file: File) -> bool:
    return file.size == 0 or (file.size < 200 and not file.head().strip())


def _digest(pair: Pair, options: Options) -> str:
    return options.digest(*((file.name, file.fingerprint()) for file in pair.files))


def _read(pair: Pair, options: Options) -> Day:
    if pair.messages is None:
        assert pair.book
        return _read_book_alone(pair, NumericCsv(pair.book), options)
    raw = _read_messages(pair, NumericCsv(pair.messages))
    if pair.book is None or (pair.depth == 0 and _is_empty(pair.book)):
        return _rebuild(pair, raw, options)
    text = NumericCsv(pair.book)
    book = _read_book(text, len(raw.time), options, raw.place)
    messages = raw.messages
    assert messages
    (agreeing, deeper), day, counts = together(
        partial(check_pair, raw.time, messages, book),
        partial(assemble, replace(raw, book=book, book_place=text.place), options),
        lambda: resolve(messages).counts,
    )
    if agreeing < len(day):
        raise BookcastError(
            f"{text.place(agreeing)}: the pair contradicts itself, as this book is not the one before it "
            f"plus the message at {raw.place(agreeing)}; fetch both files again"
        )
    counts |= {"messages deeper than the book": deeper} if deeper else {}
    return replace(day, counts={**day.counts, **counts})


def _rebuild(pair: Pair, raw: RawDay, options: Options) -> Day:
    levels = options.levels or DEFAULT_LEVELS
    day = assemble(raw, options.replace(levels=min(levels, pair.depth or levels)))
    refuse_crossed(day, pair.messages, "so they are too shallow to use alone; the orderbook file is missing")
    return day


def _read_messages(pair: Pair, text: NumericCsv) -> RawDay:
    first = text.first
    indexed = len(first) > 6 and first[0].isdigit() and first[1] not in list("1234567")
    blocks, rows = [], 0
    for block in text.blocks(INDEX | MESSAGE if indexed else MESSAGE):
        check_size(text.file, rows := rows + len(block[0]), 1)
        blocks.append(block)
    seconds, kind, order_id, size, price, direction = map(np.concatenate, zip(*blocks, strict=True))
    place, visible = text.place, kind <= Kind.EXECUTE
    refuse((kind < Kind.ADD) | (kind > Kind.STATUS), place, "the type is not one of 1 to 7")
    refuse(visible & (direction != 1) & (direction != -1), place, "the direction is neither 1 nor -1")
    refuse((kind <= Kind.HIDDEN) & (price <= 0), place, "the price is not positive")
    zone = NEW_YORK if pair.us_equity else "UTC"
    time = clock_origin(pair.date, zone) + _nanoseconds(seconds, place)
    side = np.where(direction == 1, np.int8(BUY), np.int8(SELL))
    messages = Messages(kind.astype(np.int8), side, order_id, price, size)
    return RawDay(
        symbol=pair.symbol,
        date=pair.date,
        zone=zone,
        place=place,
        time=time,
        messages=messages,
        trading=_trading(time, messages, place),
        price_scale=PRICE_SCALE,
        whole_book=pair.depth == 0,
        us_equity=pair.us_equity,
    )


def _nanoseconds(seconds: np.ndarray, place: Place) -> np.ndarray:
    refuse(~((seconds >= 0) & (seconds < LATEST)), place, "the time is not in seconds after midnight")
    clock = np.rint(seconds * SECOND).astype(np.int64)  # exact, where truncating is not
    if np.gcd.reduce(clock[:1000]) == SPREADSHEET_STEP and len(np.unique(np.diff(clock[:1000]))) > 10:
        raise BookcastError(
            f"{place(0)}: times have five decimals, as when a spreadsheet has rounded them; use the original"
        )
    return clock


def _trading(time: np.ndarray, messages: Messages, place: Place) -> np.ndarray:
    is_marker = messages.kind == Kind.STATUS.value
    known = (messages.price >= HALTED) & (messages.price <= RESUMED)
    refuse(is_marker & ~known, place, "the price of a halt marker is not -1, 0 or 1")
    markers = np.flatnonzero(is_marker)
    at_first = True
    if len(markers) and messages.price[markers[0]] != HALTED:
        # The halt began before the file did, unless there were trades well before the cross that ends it.
        earlier = np.searchsorted(time, time[markers[0]] - SECOND)
        at_first = bool((messages.kind[:earlier] == Kind.EXECUTE).any())
    states = np.append(at_first, messages.price[markers] == RESUMED)
    return np.repeat(states, np.diff(markers, prepend=0, append=len(time)))


def _read_book(text: NumericCsv, rows: int, options: Options, message_place: Place) -> Book:
    levels = _levels_kept(text, options)
    check_size(text.file, rows, levels)
    book, done = Book.unfilled(levels, rows), 0
    columns = list(book.columns().values())
    for block in _book_blocks(text):
        part = slice(done, done + len(block[0]))
        if part.stop > rows:
            raise _unequal(text.place(rows), message_place(rows), rows)
        for column, values in zip(columns, block, strict=False):
            column[part] = values
        price, size = book.price[:, :, part], book.size[:, :, part]
        if not size[:, -1].all():  # an empty level before a full one is refused later
            price[size == 0] = 0
        done = part.stop
    if done < rows:
        raise _unequal(message_place(done), text.file, done)
    return book


def _unequal(place: str, shorter: object, rows: int) -> BookcastError:
    return BookcastError(
        f"{place}: the pair is of unequal length, as {shorter} ends after {rows:,} rows; fetch both again"
    )


def _levels_kept(text: NumericCsv, options: Options) -> int:
    levels = max(1, (len(text.first) + 2) // 4)
    check_size(text.file, 1, levels)
    return min(levels, options.levels or levels)


def _book_blocks(text: NumericCsv) -> Iterator[Columns]:
    schema: Schema = dict.fromkeys(Book.unfilled(_levels_kept(text, Options()), 0).columns(), pl.Int64)
    return text.blocks(INDEX | schema if len(text.first) > len(schema) else schema)


def _read_book_alone(pair: Pair, text: NumericCsv, options: Options) -> Day:
    rows = 0
    for block in _book_blocks(text):  # a first pass, so that the book is never in memory twice
        check_size(text.file, rows := rows + len(block[0]), _levels_kept(text, options))
    raw = RawDay(
        symbol=pair.symbol,
        date=pair.date,
        zone=None,
        place=text.place,
        time=np.arange(rows),
        messages=None,
        book=_read_book(NumericCsv(text.file), rows, options, text.place),
        price_scale=PRICE_SCALE,
        counts={"rows with no message file, and so no clock": rows},
    )
    return assemble(raw, options)
