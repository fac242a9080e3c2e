"""Databento records as CSV or Parquet, from the vendor or saved again by pandas, R or a spreadsheet."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from bookcast.errors import BookcastError
from bookcast.market.assemble import Place
from bookcast.market.inputs import PARQUET_MAGIC, File
from bookcast.market.readers.databento_records import (
    MBO,
    MBP_10,
    NO_PRICE,
    PRICE_SCALE,
    SCHEMA_ADVICE,
    Chunk,
)
from bookcast.market.readers.numerals import reals, refuse_values, whole_numbers, with_decimal_points
from bookcast.market.readers.numeric_csv import SEPARATORS, decode
from bookcast.market.readers.table_blocks import TITLE_LINES, Table, table_in
from bookcast.market.readers.table_times import iso_times, storable

MARKS = {"ts_event", "publisher_id", "instrument_id"}  # every schema has these columns
LIMITS = {"publisher_id": 1 << 16, "instrument_id": 1 << 32, "flags": 1 << 8}
UNDEFINED = 9.2e18  # a price this large is `NO_PRICE`, perhaps rounded
LEAST_RAW_PRICE = 1e6  # a typical price above this is in units of 1e-9: no market quotes millions
MISSING = ["NA", "NaN", "nan"]
NO_TIME = "2554-07-21"  # the date of the vendor's undefined time
LOST_DIGITS = "has lost its nanoseconds; use the vendor's file, or save times as text"


def recognises(file: File) -> bool:
    if file.head().startswith(PARQUET_MAGIC):
        return MARKS.issubset(table_in(file).header)
    lines = decode(file.head()).splitlines()[:TITLE_LINES]
    rows = (re.split(f"[{SEPARATORS}]", line) for line in lines if "publisher" in line.lower())
    return any(MARKS.issubset(map(_plain, row)) for row in rows)


def unit(file: File) -> str:
    return table_in(file).unit


def chunks(file: File) -> Iterator[Chunk]:
    table = table_in(file)
    header = list(map(_plain, table.header))
    names = _schema(file, header)
    prices = [name for name in names if name == "price" or "_px_" in name]
    raw_prices = None
    for number, block in enumerate(_blocks(table, header, names)):
        place = partial(_place, table, block["line"])
        if number == 0:
            _check_precision(block["ts_recv"], place)
        block = block.with_columns(
            with_decimal_points(block[prices], getattr(table, "separator", ","), place)
        )
        if raw_prices is None:
            raw_prices = _are_raw(block, prices[0], place)
        records = {name: _values(block[name], place) for name in names if name not in prices}
        records |= {name: _prices(block[name], bool(raw_prices), place) for name in prices}
        yield Chunk(records | {"number": block["line"].to_numpy()}, partial(_symbol, block))


def _plain(name: str) -> str:
    return name.strip(' "').lower().replace(" ", "_")


def _schema(file: File, header: list[str]) -> list[str]:
    """The columns to read."""
    if not header and b"\n" not in file.head():
        raise BookcastError(f"{file}: lines end in CR alone; save the file with LF or CRLF line ends")
    if MBP_10[-1] not in header and ("order_id" not in header or "bid_px_00" in header):
        raise BookcastError(f"{file}: the columns hold neither orders nor ten levels; {SCHEMA_ADVICE}")
    names = MBP_10 if MBP_10[-1] in header else MBO
    for name in names:
        if header.count(name) != 1:
            hint = ", which pandas keeps in the index" if name == "ts_recv" else ""
            raise BookcastError(f"{file}: exactly one column must be {name}{hint}; save the file with it")
    return names


def _blocks(table: Table, header: list[str], names: list[str]) -> Iterator[pl.DataFrame]:
    """Text columns, less blank rows and the headers of files that were joined."""
    positions = {name: header.index(name) for name in (*names, "symbol") if name in header}
    blank = pl.all_horizontal(pl.col(names).is_null())
    for _, block in table.blocks(positions):
        block = block.with_columns(pl.col(names).cast(pl.String).replace(MISSING, None))
        if len(block := block.filter(~blank, pl.col("action").ne_missing("action"))):
            yield block


def _place(table: Table, lines: pl.Series, row: int) -> str:
    return f"{table.origin}, {table.unit} {lines[row]}"


def _symbol(block: pl.DataFrame, row: int) -> str:
    return str(block.row(row, named=True).get("symbol") or block["instrument_id"][row])


def _check_precision(times: pl.Series, place: Place) -> None:
    """Rounded times would merge events, and so change the moments."""
    if not times.str.contains(r"^\d+$|:\d\d\.\d{7}").any():
        refuse_values(times, times.str.contains(r":\d\d|\d[eE]"), place, LOST_DIGITS)


def _are_raw(block: pl.DataFrame, name: str, place: Place) -> bool | None:
    """Whether prices are in units of 1e-9, or `None` if this block has none to tell by."""
    values = reals(block[name], place).abs()
    if (values > UNDEFINED).any():
        return True
    values = values.filter(values > 0)
    if values.is_empty():
        return None
    untouched = str(block["ts_recv"][0]).isdigit() and not block[name].str.contains(".", literal=True).any()
    large = bool(np.median(values.to_numpy()) >= LEAST_RAW_PRICE)
    return (values == values.round()).all() and (untouched or large)


def _prices(text: pl.Series, raw: bool, place: Place) -> np.ndarray:
    values = reals(text, place)
    undefined = (values.abs() > UNDEFINED).fill_null(True)
    if raw:
        units = whole_numbers(text.set(undefined, "0"), place)
    else:
        refuse_values(text, values.abs() > UNDEFINED / PRICE_SCALE, place, "is too large for a price")
        units = (values * PRICE_SCALE).round().cast(pl.Int64)
    return units.set(undefined, NO_PRICE).to_numpy()


def _values(text: pl.Series, place: Place) -> np.ndarray:
    if text.name.startswith("ts_"):
        return _times(text, place)
    if text.name in ("action", "side"):
        letters = text.str.to_uppercase()
        refuse_values(text, letters.str.len_bytes().ne_missing(1), place, "is not one letter")
        return np.frombuffer(letters.str.join().item().encode(), np.uint8)
    if text.name == "order_id" and not (ids := text.cast(pl.UInt64, strict=False)).has_nulls():
        return ids.to_numpy().view(np.int64)
    numbers = whole_numbers(text, place, text.name.endswith("_id"))
    if text.name in LIMITS:
        refuse_values(text, ~numbers.is_between(0, LIMITS[text.name] - 1), place, "is out of range")
    return numbers.to_numpy().astype(np.uint8 if text.name == "flags" else np.int64)


def _times(text: pl.Series, place: Place) -> np.ndarray:
    """Nanoseconds since 1970, or 0 where the vendor gives none. A time with no zone is in UTC."""
    text = text.set(text.str.starts_with(NO_TIME), None)
    times = text.cast(pl.UInt64, strict=False).reinterpret(signed=True)
    times = times.fill_null(iso_times(text).to_physical())
    for layout in ("%Y-%m-%d %H:%M:%S%.f%#z", "%+", "%Y-%m-%d %H:%M:%S%.f"):
        if times.null_count() > text.null_count():
            spelt = storable(text).str.to_datetime(layout, time_unit="ns", strict=False)
            times = times.fill_null(spelt.to_physical())
    cause = "is neither nanoseconds since 1970 nor a time like 2025-07-17T08:05:03.360677248Z"
    refuse_values(text, times.is_null() & text.is_not_null(), place, cause)
    return times.fill_null(0).to_numpy()
