"""A plain table of order events or of book snapshots. It may hold many symbols and days, or part of one."""

import datetime as dt
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, pairwise
from typing import Any

import numpy as np
import polars as pl

from bookcast.errors import BookcastError
from bookcast.market.assemble import RawDay, assemble, check_size, refuse_crossed
from bookcast.market.day import Book, Day
from bookcast.market.days import Source
from bookcast.market.inputs import File
from bookcast.market.options import Options
from bookcast.market.readers import table_events
from bookcast.market.readers.batches import batches
from bookcast.market.readers.numerals import refuse_values, scale_of, scaled
from bookcast.market.readers.table_blocks import FrameTable, Table, from_pandas, table_in
from bookcast.market.readers.table_columns import lacking
from bookcast.market.readers.table_pieces import Piece, Pieces, pieces_of, place_in, rows_of

DATABENTO_ONLY = {"ts_recv", "rtype", "publisher_id", "instrument_id"}  # its actions mean other things
BATCH = 30_000_000  # values that are decoded together


def recognises(file: File) -> bool:
    return not lacking(table_in(file).header)


def hint(file: File) -> str | None:
    """Why a file that has most of a table's columns is not recognised."""
    absent = lacking(table_in(file).header)
    return f"as a table, {file.name} lacks the column {' and '.join(absent)}" if len(absent) <= 3 else None


def sources(files: Sequence[File], options: Options) -> Iterator[Source]:
    return _sources(map(table_in, files), options)


def is_frame(item: Any) -> bool:
    return isinstance(item, pl.DataFrame | pl.LazyFrame) or (hasattr(item, "iloc") and item.ndim == 2)


def frame_sources(frames: Iterable[Any], options: Options) -> Iterator[Source]:
    """The days in polars or pandas frames."""
    tables = [
        FrameTable(from_pandas(one) if hasattr(one, "iloc") else one.lazy().collect()) for one in frames
    ]
    for table in tables:
        if "ts_event" in table.header and not DATABENTO_ONLY.isdisjoint(table.header):
            raise BookcastError(
                "the frame holds Databento records, which are read from files; "
                "give the vendor's file, or save the frame as Parquet with all its columns"
            )
        if absent := lacking(table.header):
            raise BookcastError(
                f"the frame lacks the columns {', '.join(absent)}; docs/data.md describes them"
            )
    return _sources(tables, options)


def _sources(tables: Iterable[Table], options: Options) -> Iterator[Source]:
    by_day: dict[tuple[dt.date, str], list[Piece]] = defaultdict(list)
    for piece in (piece for table in tables for piece in pieces_of(table)):
        by_day[piece.date, piece.symbol].append(piece)
    _refuse_lookalikes([parts[0] for parts in by_day.values()], options)
    copies = {day: _joined(parts) for day, parts in sorted(by_day.items())}
    asked = (
        own for (_, symbol), own in copies.items() if options.symbols is None or symbol in options.symbols
    )
    batch_of = batches(list(chain.from_iterable(asked)), BATCH)
    history: dict[str, tuple[Pieces, ...]] = defaultdict(tuple)
    for (date, symbol), own in copies.items():
        for pieces in own:
            by_order = "action" in pieces[0].table.columns
            earlier = history[symbol] if by_order else ()
            read = partial(_read, pieces, earlier, batch_of.get(pieces, ()), options)
            yield Source(
                symbol, date, pieces[0].table.origin, read, partial(_digest, pieces, earlier, options)
            )
        history[symbol] = (*earlier, pieces) if by_order else ()


def _refuse_lookalikes(pieces: list[Piece], options: Options) -> None:
    """One symbol spelt two ways would be read as two markets, each with rows missing."""
    seen: dict[str, str] = {}
    for piece in pieces if options.symbols is None else ():
        other = seen.setdefault(
            unicodedata.normalize("NFKC", piece.symbol).casefold().strip("."), piece.symbol
        )
        if other != piece.symbol:
            raise BookcastError(
                f"{piece.table.origin}: the symbols {other!r} and {piece.symbol!r} look like one; "
                "spell them alike or, if they are two, name them with --symbols"
            )


def _joined(parts: list[Piece]) -> list[Pieces]:
    """Parts that follow one another are one day. Otherwise each is the same day given again."""
    parts = sorted(parts, key=lambda piece: piece.first)
    follow = all(
        one.first < other.first
        and one.last <= other.first
        and one.table.columns.keys() == other.table.columns.keys()
        for one, other in pairwise(parts)
    )
    return [tuple(parts)] if follow else [(piece,) for piece in parts]


def _digest(pieces: Pieces, earlier: tuple[Pieces, ...], options: Options) -> str:
    return options.digest(*_identities((*earlier, pieces)))


def _identities(days: tuple[Pieces, ...]) -> list[tuple]:
    tables = {piece.table for pieces in days for piece in pieces}
    fingerprints = {table: table.fingerprint() for table in tables}
    return [(own[0].symbol, own[0].date, *(fingerprints[piece.table] for piece in own)) for own in days]


def _read(pieces: Pieces, earlier: tuple[Pieces, ...], batch: tuple[Pieces, ...], options: Options) -> Day:
    rows = rows_of(pieces, batch)
    if "action" not in rows:
        return assemble(_books(pieces, rows, options), options)
    if earlier and len(table_events.older_orders(rows)):
        rows = _continued(rows, _left_by(earlier, batch))
    day = assemble(_events(pieces, rows), options)
    remedy = "so orders are missing or misdescribed; docs/data.md says what each action means"
    refuse_crossed(day, f"{pieces[0].table.origin}, {day.name}", remedy)
    return day


def _events(pieces: Pieces, rows: pl.DataFrame) -> RawDay:
    place = place_in(pieces, rows)
    events = table_events.events_of(rows, place)
    return RawDay(
        symbol=pieces[0].symbol,
        date=pieces[0].date,
        zone=pieces[0].zone,
        place=lambda row: place(int(events.source[row])),
        time=rows["time"].to_numpy()[events.source],
        messages=events.messages,
        trading=events.trading,
        price_scale=events.price_scale,
        size_scale=events.size_scale,
        whole_book=True,
        counts=events.counts,
    )


def _books(pieces: Pieces, rows: pl.DataFrame, options: Options) -> RawDay:
    place, first = place_in(pieces, rows), pieces[0]
    levels = sum(name.startswith("ask_price") for name in rows.columns)
    levels = min(levels, options.levels or levels)
    check_size(first.table.origin, len(rows), levels)
    book = Book.unfilled(levels, len(rows))
    columns = book.columns()
    prices, sizes = ([name for name in columns if part in name] for part in Book._fields)
    for price, size in zip(prices, sizes, strict=True):
        occupied = rows[size].fill_null(0) != 0
        refuse_values(rows[price], occupied & rows[price].is_null(), place, "is missing")
        refuse_values(rows[size], (rows[price].fill_null(0) != 0) & rows[size].is_null(), place, "is missing")
        rows = rows.with_columns(pl.when(occupied).then(price))
    price_scale, size_scale = scale_of(rows[prices], place), scale_of(rows[sizes], place)
    for name, column in columns.items():
        column[:] = scaled(rows[name], price_scale if name in prices else size_scale)
    return RawDay(
        symbol=first.symbol,
        date=first.date,
        zone=first.zone,
        place=place,
        time=rows["time"].to_numpy(writable=True) if first.zone else np.arange(len(rows)),
        messages=None,
        book=book,
        price_scale=price_scale,
        size_scale=size_scale,
        counts={} if first.zone else {"rows with no time column, and so no clock": len(rows)},
    )


def _continued(rows: pl.DataFrame, resting: pl.DataFrame | None) -> pl.DataFrame:
    """A day that refers to an order left by the day before starts with that day's book."""
    if resting is None or not table_events.older_orders(rows).is_in(resting["order_id"].implode()).any():
        return rows
    opening = {name: pl.lit(rows[name][0], rows[name].dtype) for name in ("time", "line", "piece")}
    return pl.concat([resting.with_columns(**opening), rows])


_carried: dict[str, tuple[list[tuple], pl.DataFrame | None]] = {}  # by symbol: days read, and what they left


def _left_by(days: tuple[Pieces, ...], batch: tuple[Pieces, ...]) -> pl.DataFrame | None:
    """The orders resting after the last day. Reading days in order takes one step for each."""
    identities, symbol = _identities(days), days[0][0].symbol
    done, resting = _carried.get(symbol, ([], None))
    if identities[: len(done)] != done:
        done, resting = [], None
    for pieces in days[len(done) :]:
        rows = _continued(rows_of(pieces, batch), resting)
        resting = table_events.left_resting(rows, table_events.events_of(rows, place_in(pieces, rows)))
    _carried[symbol] = identities, resting
    return resting
