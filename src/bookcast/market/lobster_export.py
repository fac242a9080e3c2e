"""Days written as LOBSTER pairs, for tools that read nothing else."""

import filecmp
import math
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from bookcast.errors import BookcastError
from bookcast.files import STAGING_PREFIX
from bookcast.market.day import BUY, SELL, Day, Kind, Messages
from bookcast.market.days import Source
from bookcast.market.hours import NEW_YORK
from bookcast.market.inputs import file_stem
from bookcast.market.modifies import book_changes
from bookcast.market.readers.lobster import EMPTY_LEVEL, HALTED, PRICE_SCALE, RESUMED, clock_origin
from bookcast.market.readers.lobster_names import ANY_HOUR, unfinished_mark
from bookcast.market.readers.pair_check import check_pair
from bookcast.units import SECOND

BLOCK = 1 << 17  # rows turned into text at a time
USUAL_WINDOW = 34_200, 57_600  # seconds after midnight


class Lines(NamedTuple):
    """An entry per line of the two files."""

    row: np.ndarray  # of the day
    book_row: np.ndarray  # -1 for an empty book
    marker: np.ndarray  # of a halt or a resumption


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
    messages, (midnight, window) = _exportable(day), _clock(day)
    pair = [Path(f"{stem}_{window}_{part}_{day.levels}.csv") for part in ("message", "orderbook")]
    lines = _lines(day, messages)
    with pair[0].open("wb") as message_file, pair[1].open("wb") as book_file:
        for start in range(0, len(lines.row), BLOCK):
            block = Lines(*(column[start : start + BLOCK] for column in lines))
            message_file.write(_csv(_message_table(day, messages, midnight, block)))
            book_file.write(_csv(_book_table(day, block.book_row)))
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
    kind = day.messages.kind
    messages = day.messages._replace(kind=np.where(kind == Kind.SEED, np.int8(Kind.ADD), kind))
    if not day.whole_book and _agree(day, messages):
        return messages
    if not _agree(day, shown := _as_the_book_shows(messages)):
        raise refusal("has a message that changes the book at two prices")
    return shown


def _agree(day: Day, messages: Messages) -> bool:
    return check_pair(day.time, messages, day.book).agreeing == len(day)


def _as_the_book_shows(messages: Messages) -> Messages:
    """In LOBSTER a removal is what leaves the book, though an iceberg may have traded more.

    Nothing leaves for an order that a rebuilt book never held, so its execution is a hidden trade.
    """
    effects, change = book_changes(messages)
    removal = np.isin(messages.kind, (Kind.CANCEL, Kind.DELETE, Kind.EXECUTE))
    unseen = np.where(messages.kind == Kind.EXECUTE, np.int8(Kind.HIDDEN), np.int8(Kind.NONE))
    return effects._replace(
        kind=np.where(removal & (change == 0), unseen, messages.kind),
        size=np.where(removal & (change != 0), -change, messages.size),
    )


def _clock(day: Day) -> tuple[int, str]:
    """The instant from which times count, and the window in the files' names, which tells the reader so."""
    midnight = clock_origin(day.date, NEW_YORK)
    if day.zone == NEW_YORK and day.time[0] >= midnight:
        first = min(USUAL_WINDOW[0], (day.time[0] - midnight) // SECOND)
        last = max(USUAL_WINDOW[1], math.ceil((day.time[-1] - midnight) / SECOND))
        return midnight, f"{first * 1000}_{last * 1000}"
    for zone in ("UTC", day.zone or "UTC"):
        if day.time[0] >= (midnight := clock_origin(day.date, zone)):
            return midnight, ANY_HOUR
    raise BookcastError(f"{day.name} starts before midnight, as no LOBSTER file can; use --format store")


def _lines(day: Day, messages: Messages) -> Lines:
    """The rows that LOBSTER has a type for, and a marker wherever trading stops or starts unannounced."""
    rows = np.flatnonzero((messages.kind != Kind.NONE) & (messages.kind != Kind.CLEAR))
    if not len(rows):
        raise BookcastError(f"{day.name} has no message that LOBSTER files can hold; use --format store")
    announced = messages.kind == Kind.STATUS
    changes = np.flatnonzero(np.diff(day.trading, prepend=True) & ~announced).clip(rows[0])
    # A marker repeats the book above it, which before the first line is known only if it is empty.
    before = np.searchsorted(rows, changes).clip(0 if day.whole_book else 1)
    return Lines(
        row=np.insert(rows, before, changes),
        book_row=np.insert(rows, before, np.append(-1, rows)[before]),
        marker=np.insert(announced[rows], before, True),
    )


def _message_table(day: Day, messages: Messages, midnight: int, lines: Lines) -> pl.DataFrame:
    kind, side, order_id, price, size = (column[lines.row] for column in messages)
    kind[lines.marker], side[lines.marker] = Kind.STATUS, SELL
    order_id[lines.marker] = size[lines.marker] = 0
    status = np.where(day.trading[lines.row], RESUMED, HALTED)
    columns = {
        "time": day.time[lines.row] - midnight,
        "type": kind,
        "order_id": order_id,
        "size": size,
        "price": np.where(lines.marker, status, _rescaled(price, day)),
        "direction": np.where(side == BUY, 1, -1),
    }
    time = pl.col("time")
    seconds = pl.format("{}.{}", time // SECOND, (time % SECOND).cast(pl.String).str.zfill(9))
    return pl.DataFrame(columns).with_columns(time=seconds)


def _book_table(day: Day, rows: np.ndarray) -> pl.DataFrame:
    columns = {name: values[rows] * (rows >= 0) for name, values in day.book.columns().items()}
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
