"""The store: a Parquet file per day, which polars or DuckDB can query as it is."""

import datetime as dt
import io
import json
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import polars as pl
from isal.isal_zlib import crc32
from pydantic import Field, TypeAdapter

from bookcast import compiled, threads
from bookcast.errors import BookcastError
from bookcast.files import staged
from bookcast.market.assemble import adjust, check_size
from bookcast.market.day import SIDES, Book, Day, Kind, Messages
from bookcast.market.days import Source
from bookcast.market.inputs import PARQUET_MAGIC, File, file_stem
from bookcast.market.keyframes import Keyframes, keyframe_rows, unfold
from bookcast.market.options import Options
from bookcast.settings import Settings

VERSION = 1
KEY = "bookcast"  # of the facts, in the file's metadata
KEYFRAMES = "bookcast-keyframes"  # of `FlatBooks` there; with none, every level is decoded
SEAL = re.compile(rb"bookcast-crc32:([0-9a-f]{8})")  # in the metadata too; covers every other byte
ROW_GROUP = 1 << 16  # small enough to be decoded within the processor's cache
BLOCK = 8 * ROW_GROUP  # rows decoded at a time, so that a day is never in memory twice
ROWS_PER_KEYFRAME = 1000  # at the least, so that the metadata stays a small part of the file
KINDS = pl.Enum([kind.name.lower() for kind in Kind])

Positive = Annotated[int, Field(gt=0)]
FlatBooks = dict[int, list[Annotated[int, Field(ge=-(2**63), lt=2**63)]]]  # by row
FLAT_BOOKS = TypeAdapter(FlatBooks)


class Description(Settings):
    """The fields of a `Day` that are not arrays."""

    symbol: str
    date: dt.date
    zone: str | None
    hours: tuple[int, int]
    close: int
    regular: tuple[int, int] | None
    tick: Positive
    price_scale: Positive
    size_scale: Positive
    whole_book: bool
    counts: dict[str, int]


class Facts(Settings):
    version: int
    day: Description
    rows: Positive
    levels: Positive
    has_messages: bool
    digest: str  # `Day.digest`
    source: str  # identifies what the day was read from, so that repeating an ingest need not read it


def recognises(file: File) -> bool:
    return file.head().startswith(PARQUET_MAGIC) and KEY in _metadata(file)


def sources(files: Sequence[File], options: Options) -> Iterator[Source]:
    for file in files:
        facts = _facts(file, _metadata(file))
        read, digest = partial(_read, file, options), partial(_digest, file, options)
        yield Source(facts.day.symbol, facts.day.date, str(file), read, digest)


def write(source: Source, folder: Path, overwrite: bool) -> bool:
    """Store a day. Returns false if it was there already."""
    target = folder / f"{file_stem(source.symbol, source.date)}.parquet"
    provenance = f"{source.digest()} {source.span}"
    present = _whole_day_at(target, overwrite)
    if present and present.source == provenance:
        return False
    day = source.load()
    digest = day.digest()
    if present and present.digest == digest:
        return False
    content = _encode(day, digest, provenance)
    with staged(target) as scratch:
        scratch.write_bytes(content)
        if target.exists() and not overwrite:
            raise BookcastError(f"{target} holds different data for {day.name}; --overwrite replaces it")
    return True


def _whole_day_at(target: Path, overwrite: bool) -> Facts | None:
    if not target.exists():
        return None
    file = File.at(target)
    try:
        return _facts(file, _unseal(file)[0])
    except BookcastError:
        if overwrite:
            return None
        raise


def _encode(day: Day, digest: str, provenance: str) -> memoryview:
    facts = Facts(
        version=VERSION,
        day=Description(**{name: getattr(day, name) for name in Description.names()}),
        rows=len(day),
        levels=day.levels,
        has_messages=day.messages is not None,
        digest=digest,
        source=provenance,
    )
    buffer = io.BytesIO()
    metadata = {
        KEY: facts.model_dump_json(),
        KEYFRAMES: json.dumps(_flat_keyframes(day)),
        "seal": "bookcast-crc32:00000000",
    }
    _table(day).sink_parquet(buffer, compression="lz4", row_group_size=ROW_GROUP, metadata=metadata)
    content = buffer.getbuffer()
    digits, checksum = _checksum(content)
    content[digits] = checksum
    return content


def _flat_keyframes(day: Day) -> FlatBooks:
    rows = keyframe_rows(day.book, day.messages).tolist() if day.messages and day.levels > 1 else []
    if len(rows) > 1 + len(day) // ROWS_PER_KEYFRAME:
        return {}
    return {row: np.ravel([part[..., row] for part in day.book]).tolist() for row in rows}


def _keyframes(file: File, facts: Facts, metadata: dict[str, str]) -> Keyframes | None:
    try:
        books = FLAT_BOOKS.validate_json(metadata.get(KEYFRAMES, "{}"))
    except ValueError:
        raise _damaged(file) from None
    if not (rows := sorted(books)):
        return None
    if rows[0] != 0 or rows[-1] >= facts.rows or set(map(len, books.values())) != {4 * facts.levels}:
        raise _damaged(file)  # the compiled loop checks no bounds
    book = np.column_stack([books[row] for row in rows]).reshape(2, 2, facts.levels, -1)
    return Keyframes(np.array(rows), Book(*book))


def _table(day: Day) -> pl.LazyFrame:
    table = pl.LazyFrame(_arrays(day))
    if day.zone:
        table = table.with_columns(
            pl.col("time").cast(pl.Datetime("ns", "UTC")).dt.convert_time_zone(day.zone)
        )
    if day.messages:
        table = table.with_columns(
            kind=KINDS.categories.cast(KINDS).gather(day.messages.kind),
            side=SIDES.categories.cast(SIDES).gather(day.messages.side),
        )
    return table.select(
        pl.lit(day.symbol).alias("symbol"),
        pl.lit(day.date).alias("date"),
        pl.all(),
        price_scale=pl.lit(day.price_scale, pl.Int64),
        size_scale=pl.lit(day.size_scale, pl.Int64),
    )


def _arrays(day: Day, first_level: int = 0) -> dict[str, np.ndarray]:
    messages = day.messages._asdict() if day.messages else {}
    book = day.book.columns(first_level)
    return {"time": day.time, **messages, "moment": day.moment, "trading": day.trading, **book}


def _read(file: File, options: Options) -> Day:
    metadata, content = _unseal(file)
    facts = _facts(file, metadata)
    day = _unfilled(facts, min(facts.levels, options.levels or facts.levels))
    keyframes = _keyframes(file, facts, metadata)
    # Unfolding saves milliseconds, which would not repay starting numba.
    if keyframes and day.messages and day.levels > 1 and compiled.has_started():
        _decode(content, _arrays(day, first_level=day.levels - 1))
        unfold(day.book, day.messages, keyframes)
    else:
        _decode(content, _arrays(day))
    return adjust(day, options)


def _decode(content: bytes, arrays: dict[str, np.ndarray]) -> None:
    table = pl.scan_parquet(content).select(pl.col(list(arrays)).to_physical())
    for start in range(0, len(arrays["time"]), BLOCK):
        columns, shares = table.slice(start, BLOCK).collect().get_columns(), threads.allowed()
        threads.together(*(partial(_copy, columns[share::shares], arrays, start) for share in range(shares)))


def _copy(columns: list[pl.Series], arrays: dict[str, np.ndarray], start: int) -> None:
    for column in columns:
        parts = [part.to_numpy() for part in column.get_chunks()]
        np.concatenate(parts, out=arrays[column.name][start : start + BLOCK], casting="unsafe")


def _unfilled(facts: Facts, levels: int) -> Day:
    check_size(f"{facts.day.symbol} {facts.day.date}", facts.rows, levels)
    column = partial(np.empty, facts.rows)
    messages = Messages(
        column(np.int8), column(np.int8), column(np.int64), column(np.int64), column(np.int64)
    )
    return Day(
        **dict(facts.day),
        time=column(np.int64),
        messages=messages if facts.has_messages else None,
        book=Book.unfilled(levels, facts.rows),
        moment=column(bool),
        trading=column(bool),
    )


def _digest(file: File, options: Options) -> str:
    return options.digest(_facts(file, _metadata(file)).digest)


def _unseal(file: File) -> tuple[dict[str, str], bytes]:
    """A day was checked before it was stored, so all that is left to check is that no byte has changed."""
    content = file.read()
    digits, checksum = _checksum(memoryview(content))
    if content[digits] != checksum:
        raise _damaged(file)
    return pl.read_parquet_metadata(io.BytesIO(content)), content


def _checksum(content: memoryview) -> tuple[slice, bytes]:
    """Where the seal's digits are, and what they should be."""
    footer = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    seals = [seal.span(1) for seal in SEAL.finditer(content, max(footer, 0))]
    start, stop = seals[-1] if seals else (0, 0)
    return slice(start, stop), b"%08x" % crc32(content[stop:], crc32(content[:start]))


def _metadata(file: File) -> dict[str, str]:
    try:
        with file.open() as stream:
            return pl.read_parquet_metadata(stream if file.member is None else io.BytesIO(stream.read()))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise _damaged(file) from None


def _facts(file: File, metadata: dict[str, str]) -> Facts:
    try:
        facts = json.loads(metadata[KEY])
        if facts["version"] == VERSION:
            return Facts(**facts)
    except (ValueError, LookupError, TypeError):
        raise _damaged(file) from None
    raise BookcastError(
        f"{file}: its store format is {facts['version']}, and this bookcast reads {VERSION}; "
        "use the bookcast that wrote it, or ingest the day again with --overwrite"
    )


def _damaged(file: File) -> BookcastError:
    return BookcastError(
        f"{file}: truncated or corrupt; restore it, or ingest the day again with --overwrite"
    )
