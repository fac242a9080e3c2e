"""Databento's MBO and MBP-10 files. A file may hold many instruments and days, and a day span files."""

import datetime as dt
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from bookcast.market.assemble import check_size, refuse
from bookcast.market.day import Day
from bookcast.market.days import Source
from bookcast.market.inputs import File, decoded_once
from bookcast.market.options import Options
from bookcast.market.readers import databento_dbn, databento_table
from bookcast.market.readers.batches import batches
from bookcast.market.readers.databento_day import US_EQUITIES, Flag, Heading, day_from
from bookcast.market.readers.databento_records import MBO, MBP_10, Chunk, Records, unpacked
from bookcast.progress import say
from bookcast.units import SECOND

EPOCH = dt.date(1970, 1, 1)
HOUR = 3600 * SECOND
DAY = 24 * HOUR
DATE_STARTS = np.zeros(1 << 16, np.int64)  # by publisher, after midnight UTC
DATE_STARTS[list(US_EQUITIES)] = 5 * HOUR  # all year, this falls between one session and the next
ENCODINGS = databento_dbn, databento_table  # modules with `recognises`, `chunks` and `unit`
BATCH = 100_000_000  # values; large, as each batch decodes its files from their start


class Piece(NamedTuple):
    """The records of one instrument on one date in one file."""

    file: File
    key: int  # see `_groups`
    publisher: int
    symbol: str
    date: dt.date
    by_order: bool
    first: int  # ts_recv
    last: int
    rows: int
    events: int  # rows that are not part of a snapshot
    chunks: int  # of the file, up to the last that has any of these records

    @property
    def origin(self) -> File:
        return self.file

    @property
    def values(self) -> int:
        return self.rows * len(MBO if self.by_order else MBP_10)


Pieces = tuple[Piece, ...]


def recognises(file: File) -> bool:
    return _encoding(unpacked(file)) is not None


def _encoding(file: File) -> Any:
    return next((encoding for encoding in ENCODINGS if encoding.recognises(file)), None)


def _chunks(file: File) -> Iterator[Chunk]:
    encoding = _encoding(file)
    for chunk in encoding.chunks(file):
        received = chunk.records["ts_recv"]
        bad = (received < DAY) | (received >= (1 << 16) * DAY)
        refuse(bad, partial(_place, file, chunk.records), "ts_recv is not a time in nanoseconds since 1970")
        yield chunk


def _place(file: File, records: Records, row: int) -> str:
    return f"{file}, {_encoding(file).unit(file)} {records['number'][row]}"


def sources(files: Sequence[File], options: Options) -> Iterator[Source]:
    days = sorted(_days([piece for file in files for piece in _pieces(unpacked(file))], options))
    asked = [pieces for _, symbol, _, pieces in days if options.symbols is None or symbol in options.symbols]
    batch_of = batches(asked, BATCH)
    for date, symbol, _, pieces in days:
        read = partial(_read, symbol, pieces, batch_of.get(pieces, (pieces,)), options)
        yield Source(symbol, date, str(pieces[0].file), read, partial(_digest, symbol, pieces, options))


def _digest(symbol: str, pieces: Pieces, options: Options) -> str:
    return options.digest(symbol, *((piece.key, piece.file.fingerprint()) for piece in pieces))


def _days(pieces: list[Piece], options: Options) -> Iterator[tuple[dt.date, str, int, Pieces]]:
    """Join the pieces that follow one another. Any that overlap stay apart, as one day given twice."""
    by_day: dict[tuple, list[Piece]] = defaultdict(list)
    for piece in sorted(pieces, key=lambda piece: piece.first):
        by_day[piece.date, piece.symbol, piece.publisher, piece.by_order].append(piece)
    venues = Counter(symbol for symbol, _ in {(piece.symbol, piece.publisher) for piece in pieces})
    idle = []
    for index, ((date, symbol, publisher, by_order), own) in enumerate(by_day.items()):
        name = symbol if venues[symbol] == 1 else f"{symbol}.{publisher}"
        evening_only = not options.hours and EPOCH + dt.timedelta(own[0].first // DAY) > date
        if evening_only or not any(piece.events for piece in own):
            idle.append(f"{name} {date}")
        elif not by_order and (date, symbol, publisher, True) in by_day:
            say(f"{own[0].file}: passed over {name} {date}, which is also given order by order")
        else:
            for copy, run in enumerate(_runs(own)):
                yield date, name, index * len(pieces) + copy, run
    if idle:
        say(f"passed over {len(idle):,} day(s) with only a snapshot or a late evening, such as {idle[0]}")


def _runs(pieces: list[Piece]) -> list[Pieces]:
    runs: list[list[Piece]] = []
    for piece in pieces:
        run = next((run for run in runs if run[-1].last < piece.first), None)
        if run is None:
            runs.append([piece])
        else:
            run.append(piece)
    return [tuple(run) for run in runs]


@lru_cache(maxsize=4096)
def _pieces(file: File) -> list[Piece]:
    """Only a pass over a file tells which days it holds."""
    found: dict[int, Piece] = {}
    for number, chunk in enumerate(_chunks(file), 1):
        received, flags = chunk.records["ts_recv"], chunk.records["flags"]
        for key, rows in _groups(chunk):
            piece = found.get(key) or _new_piece(file, key, chunk, int(rows[0]))
            found[key] = piece._replace(
                last=max(piece.last, int(received[rows[-1]])),
                rows=piece.rows + len(rows),
                events=piece.events + int(np.count_nonzero(flags[rows] & Flag.SNAPSHOT.value == 0)),
                chunks=number,
            )
    return list(found.values())


def _new_piece(file: File, key: int, chunk: Chunk, row: int) -> Piece:
    publisher, first = int(chunk.records["publisher_id"][row]), int(chunk.records["ts_recv"][row])
    date = EPOCH + dt.timedelta((first - int(DATE_STARTS[publisher])) // DAY)
    return Piece(
        file, key, publisher, chunk.symbol(row), date, "order_id" in chunk.records, first, 0, 0, 0, 0
    )


def _groups(chunk: Chunk) -> Iterator[tuple[int, np.ndarray]]:
    """The rows of each publisher, instrument and date, under a key that packs the three."""
    publisher, instrument = chunk.records["publisher_id"], chunk.records["instrument_id"]
    days = (chunk.records["ts_recv"] - DATE_STARTS[publisher]) // DAY
    keys = publisher << 48 | instrument << 16 | days
    rows = np.argsort(keys, kind="stable")
    keys = keys[rows]
    for start, stop in pairwise([0, *(np.flatnonzero(keys[1:] != keys[:-1]) + 1).tolist(), len(rows)]):
        yield int(keys[start]), rows[start:stop]


@decoded_once
def _decode(batch: tuple[Pieces, ...]) -> dict[Pieces, Records]:
    by_file: dict[File, dict[int, Piece]] = defaultdict(dict)
    for piece in (piece for pieces in batch for piece in pieces):
        by_file[piece.file][piece.key] = piece
    parts: dict[Piece, list[Records]] = defaultdict(list)
    for file, wanted in by_file.items():
        for chunk in islice(_chunks(file), max(piece.chunks for piece in wanted.values())):
            kept = [name for name in chunk.records if name not in ("publisher_id", "instrument_id")]
            for key, rows in _groups(chunk):
                if key in wanted:
                    parts[wanted[key]].append({name: chunk.records[name][rows] for name in kept})
    return {pieces: _joined([part for piece in pieces for part in parts.pop(piece)]) for pieces in batch}


def _joined(parts: list[Records]) -> Records:
    return {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}


def _read(symbol: str, pieces: Pieces, batch: tuple[Pieces, ...], options: Options) -> Day:
    ends = np.cumsum([piece.rows for piece in pieces])
    check_size(f"{symbol} {pieces[0].date}", ends[-1], 1)
    records = _decode(batch)[pieces]

    def place(row: int) -> str:
        return _place(pieces[np.searchsorted(ends, row, "right")].file, records, row)

    return day_from(records, Heading(symbol, pieces[0].date, pieces[0].publisher, place), options)
