"""Days written as LOBSTER pairs, for tools that read nothing else."""

import filecmp
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from bookcast.errors import BookcastError
from bookcast.files import STAGING_PREFIX
from bookcast.market.day import BUY, Day, Kind, Messages
from bookcast.market.days import Source
from bookcast.market.inputs import file_stem
from bookcast.market.modifies import book_changes
from bookcast.market.readers.lobster import EMPTY_LEVEL, HALTED, PRICE_SCALE, RESUMED, clock_origin
from bookcast.market.readers.lobster_names import unfinished_mark
from bookcast.units import SECOND

BLOCK = 1 << 17  # rows turned into text at a time
USUAL_WINDOW = 34_200, 57_600  # seconds after midnight


def write(source: Source, folder: Path, overwrite: bool) -> bool:
    """Write a day's pair. Returns false if it was there already."""
    day = source.load()
    stem = file_stem(day.symbol, day.date)
    mark = unfinished_mark(folder, stem)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=STAGING_PREFIX, dir=folder) as scratch:
        new = {folder / path.name: path for path in _write_pair(day, Path(scratch, stem))}
        old = {*folder.glob(f"{stem}_*_message_*.csv"), *folder.glob(f"{stem}_*_orderbook_*.csv")}
        other = sorted(one for one in old if one not in new or not filecmp.cmp(one, new[one], shallow=False))
        if other and not overwrite:
            raise BookcastError(f"{other[0]} holds different data for {day.name}; --overwrite replaces it")
        if not other and old == set(new) and not mark.exists():
            return False
        mark.touch()  # two files cannot appear at one instant, and either alone would pass for a day
        for path in other:
            path.unlink()
        for target, path in new.items():
            path.replace(target)
        mark.unlink()
    return True


def _write_pair(day: Day, stem: Path) -> list[Path]:
    messages, clock = _exportable(day), _clock(day)
    first = min(USUAL_WINDOW[0], clock[0] // SECOND)
    last = max(USUAL_WINDOW[1], math.ceil(clock[-1] / SECOND))
    window = f"{first * 1000}_{last * 1000}"
    pair = [Path(f"{stem}_{window}_{part}_{day.levels}.csv") for part in ("message", "orderbook")]
    with pair[0].open("wb") as message_file, pair[1].open("wb") as book_file:
        for rows in _blocks(messages):
            message_file.write(_csv(_message_table(day, messages, clock, rows)))
            book_file.write(_csv(_book_table(day, rows)))
    return pair


def _exportable(day: Day) -> Messages:
    def refusal(cause: str) -> BookcastError:
        return BookcastError(f"{day.name} {cause}, which LOBSTER files cannot hold; use --format store")

    if day.messages is None:
        raise refusal("has books with no messages")
    if day.size_scale != 1:
        raise refusal("has fractional sizes")
    if max(day.book.price.max(), -day.book.price.min()) / day.price_scale * PRICE_SCALE >= EMPTY_LEVEL:
        raise refusal("has prices of a million or more")
    if day.tick * PRICE_SCALE % day.price_scale:
        raise refusal(f"has prices in steps of {day.tick_size:g}")
    cleared = np.flatnonzero(day.messages.kind[1:] == Kind.CLEAR)
    if day.book.size[:, 0, cleared].any():
        raise refusal("has a message that clears the book")
    return _as_the_book_shows(day.messages) if day.whole_book else day.messages


def _as_the_book_shows(messages: Messages) -> Messages:
    """In LOBSTER a removal's size is what leaves the book, though an iceberg may have traded more."""
    removal, removed = (
        np.isin(messages.kind, (Kind.CANCEL, Kind.DELETE, Kind.EXECUTE)),
        -book_changes(messages),
    )
    return messages._replace(
        kind=np.where(removal & (removed == 0), np.int8(Kind.NONE), messages.kind),
        size=np.where(removal, removed, messages.size),
    )


def _clock(day: Day) -> np.ndarray:
    """Nanoseconds since the venue's midnight or, for a date that starts before that, since UTC's."""
    for zone in (day.zone or "UTC", "UTC"):
        if day.time[0] >= (midnight := clock_origin(day.date, zone)):
            return day.time - midnight
    raise BookcastError(f"{day.name} starts before midnight, as no LOBSTER file can; use --format store")


def _blocks(messages: Messages) -> Iterator[np.ndarray]:
    """The rows that LOBSTER has a type for. The others change nothing."""
    rows = np.flatnonzero((messages.kind != Kind.NONE) & (messages.kind != Kind.CLEAR))
    return (rows[start : start + BLOCK] for start in range(0, len(rows), BLOCK))


def _message_table(day: Day, messages: Messages, clock: np.ndarray, rows: np.ndarray) -> pl.DataFrame:
    kind, side, order_id, price, size = (column[rows] for column in messages)
    status = np.where(day.trading[rows], RESUMED, HALTED)
    columns = {
        "time": clock[rows],
        "type": np.where(kind == Kind.SEED, Kind.ADD.value, kind),
        "order_id": order_id,
        "size": size,
        "price": np.where(kind == Kind.STATUS, status, _rescaled(price, day)),
        "direction": np.where((side == BUY) & (kind != Kind.STATUS), 1, -1),
    }
    time = pl.col("time")
    seconds = pl.format("{}.{}", time // SECOND, (time % SECOND).cast(pl.String).str.zfill(9))
    return pl.DataFrame(columns).with_columns(time=seconds)


def _book_table(day: Day, rows: np.ndarray) -> pl.DataFrame:
    columns = {name: values[rows] for name, values in day.book.columns().items()}
    for name in [name for name in columns if "price" in name]:
        occupied = columns[name.replace("price", "size")] > 0
        empty = EMPTY_LEVEL if name.startswith("ask") else -EMPTY_LEVEL
        columns[name] = np.where(occupied, _rescaled(columns[name], day), empty)
    return pl.DataFrame(columns)


def _rescaled(price: np.ndarray, day: Day) -> np.ndarray:
    """Exact for prices on the tick. A hidden trade at a finer step than LOBSTER's is rounded."""
    if day.price_scale == PRICE_SCALE:
        return price
    return np.rint(price * (PRICE_SCALE / day.price_scale)).astype(np.int64)


def _csv(table: pl.DataFrame) -> bytes:
    return table.write_csv(include_header=False).encode()
