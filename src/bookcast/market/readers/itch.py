"""Nasdaq TotalView-ITCH 5.0: one file holds every symbol of a day."""

import datetime as dt
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from bookcast.errors import BookcastError
from bookcast.market.assemble import RawDay, assemble, check_size, refuse
from bookcast.market.day import Day, Kind, Messages
from bookcast.market.days import Source
from bookcast.market.hours import NEW_YORK, instant
from bookcast.market.inputs import File, decoded_once
from bookcast.market.modifies import rebuild
from bookcast.market.options import DEFAULT_LEVELS, Options
from bookcast.market.readers.itch_stream import (
    BAD_SIDE,
    EVENT,
    LAST_MESSAGE,
    LENGTHS,
    PREFIX,
    RESUMED,
    Progress,
    Type,
    joined,
    scan,
)
from bookcast.progress import say
from bookcast.units import SECOND

NAME = re.compile(r".*(itch_?50|-v50\.txt|\.itch)", re.IGNORECASE)
DATES = {
    r"20\d\d-\d\d-\d\d": "%Y-%m-%d",
    r"(?<!\d)20\d{6}(?!\d)": "%Y%m%d",
    r"(?<!\d)[01]\d{7}(?!\d)": "%m%d%Y",
    r"S\d{6}(?!\d)": "S%m%d%y",
}
MARKETS = {"BX_ITCH": "B", "PSX_ITCH": "X"}  # by the file's name; any other is Nasdaq's own, Q
MANY_SYMBOLS, MANY_BYTES = 100, 256 << 20  # a file beyond both is read only for symbols that are named
WHOLE_DAY = 24 * 3600 * SECOND


class Decoded(NamedTuple):
    events: dict[str, np.ndarray]  # of the kept symbols that have orders
    progress: Progress


def recognises(file: File) -> bool:
    head = file.head()
    known = len(head) > PREFIX and head[PREFIX] in (Type.SYSTEM, Type.DIRECTORY, Type.ADD)
    fits = known and int.from_bytes(head[:PREFIX]) in (0, LENGTHS[head[PREFIX]])
    return fits or bool(NAME.fullmatch(file.name))


def sources(files: Sequence[File], options: Options) -> Iterator[Source]:
    for file in files:
        date, origin = _date(file), str(file)
        for symbol in _symbols(file, options.symbols):
            read = partial(_read, file, symbol, date, options)
            yield Source(symbol, date, origin, read, partial(_digest, file, symbol, date, options))


def _digest(file: File, symbol: str, date: dt.date, options: Options) -> str:
    return options.digest(symbol, date, _market(file), file.fingerprint())


def _date(file: File) -> dt.date:
    for pattern, layout in DATES.items():
        if match := re.search(pattern, file.name):
            with suppress(ValueError):
                return dt.datetime.strptime(match[0], layout).date()
    raise BookcastError(f"{file}: ITCH has its date only in the name; rename it like 20191230.NASDAQ_ITCH50")


def _market(file: File) -> str:
    return next((letter for mark, letter in MARKETS.items() if mark in file.name.upper()), "Q")


def _symbols(file: File, asked: tuple[str, ...] | None) -> set[str]:
    """The morning's directory where it has all that was asked for; else it takes the whole file to know."""
    progress = Progress.at_start()
    for _ in scan(file, (), _market(file), progress):
        if progress.types[Type.ADD]:
            break
    listed = set(progress.directory().values())
    if asked is not None and listed.issuperset(asked):
        return listed
    if asked is None and len(listed) > MANY_SYMBOLS and file.size > MANY_BYTES:
        raise BookcastError(f"{file}: {len(listed):,} symbols are too many to hold; name some with --symbols")
    decoded = _decode(file, asked)
    listed = set(decoded.progress.directory().values())
    idle = listed.intersection(asked or listed).difference(decoded.events)
    if idle:
        say(f"{file}: passed over {len(idle):,} symbol(s) with no orders, such as {min(idle)!r}")
    return listed - idle


@decoded_once
def _decode(file: File, symbols: tuple[str, ...] | None) -> Decoded:
    progress, chunks, rows = Progress.at_start(), [np.empty(0, EVENT)], 0
    place = f"{file}, for the symbols asked"
    for chunk in scan(file, symbols, _market(file), progress):
        rows += len(chunk)
        check_size(place, rows, 1)
        chunks.append(chunk)
    events = joined(chunks)
    del chunks

    directory = progress.directory()
    first_locate = {directory[locate]: locate for locate in np.flatnonzero(progress.kept)[::-1].tolist()}
    group_of = np.zeros(len(progress.kept), np.uint16)  # a symbol may be listed again under a new locate
    for locate, symbol in directory.items():
        group_of[locate] = first_locate.get(symbol, 0)
    groups = group_of[events["locate"]]
    rows_of = np.argsort(groups, kind="stable")
    bounds = np.append(0, np.cumsum(np.bincount(groups, minlength=max(directory, default=0) + 1)))
    split = {name: events.take(rows_of[bounds[at] : bounds[at + 1]]) for name, at in first_locate.items()}
    return Decoded(
        {name: own for name, own in split.items() if (own["kind"] == Kind.ADD.value).any()}, progress
    )


def _read(file: File, symbol: str, date: dt.date, options: Options) -> Day:
    by_symbol, progress = _decode(file, options.symbols)
    if symbol not in by_symbol:
        raise BookcastError(f"{file}: {symbol} is listed but has no orders; leave the symbol or the file out")
    events = by_symbol[symbol]
    trading = _trading(events, starts_halted=bool(progress.types[Type.TRADING_ACTION]))
    broken, status = events["kind"] == Kind.NONE.value, events["kind"] == Kind.STATUS.value
    morning = np.logical_and.accumulate(status | broken)  # these only set the state in which the day starts
    rows = np.flatnonzero(~broken & ~morning)
    events = events.take(rows)

    def place(row: int) -> str:
        return f"{file}, message {events['number'][row]:,}"

    refuse(events["side"] == BAD_SIDE, place, "the side is neither B nor S; fetch the file again")
    refuse(events["time"] >= WHOLE_DAY, place, "the time is past midnight; fetch the file again")
    levels = options.levels or DEFAULT_LEVELS
    check_size(f"{symbol} {date}", len(events), levels)
    feed = Messages(*(events[field].copy() for field in Messages._fields))
    (messages, source, counts), book = rebuild(feed, levels)
    raw = RawDay(
        symbol=symbol,
        date=date,
        zone=NEW_YORK,
        place=lambda row: place(source[row]),
        time=instant(date, NEW_YORK) + events["time"][source],
        messages=messages,
        book=book,
        rebuilt=True,
        trading=trading[rows[source]],
        price_scale=10_000,
        whole_book=True,
        us_equity=True,
        counts={
            **counts,
            "broken trades": int(np.count_nonzero(broken)),
            "messages of unknown type in the file": progress.types[LENGTHS == 0].sum(),
            "missing end-of-messages events": int(not progress.system_codes[LAST_MESSAGE]),
        },
    )
    return assemble(raw, options)


def _trading(events: np.ndarray, starts_halted: bool) -> np.ndarray:
    """Open where neither a trading action nor a halt of the venue is in force."""
    trading = np.ones(len(events), bool)
    for type_, at_first in ((Type.TRADING_ACTION, not starts_halted), (Type.VENUE_HALT, True)):
        changes = np.flatnonzero(events["type"] == type_.value)
        states = np.append(at_first, events["price"][changes] == RESUMED)
        trading &= np.repeat(states, np.diff(changes, prepend=0, append=len(events)))
    return trading
