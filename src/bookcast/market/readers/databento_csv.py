"""Databento's CSV encoding, raw or pretty, and what pandas, R or a spreadsheet make of it."""

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from bookcast.errors import BookcastError
from bookcast.market.assemble import Place
from bookcast.market.inputs import File
from bookcast.market.readers.databento_records import (
    MBO,
    MBP_10,
    NO_PRICE,
    PRICE_SCALE,
    SCHEMA_ADVICE,
    Chunk,
    head,
    opened,
)
from bookcast.market.readers.numerals import reals, refuse_values, whole_numbers, with_decimal_points

UNIT = "line"
BLOCK = 1 << 23  # bytes
MARKS = {"ts_event", "publisher_id", "instrument_id"}  # every schema has these columns
LIMITS = {"publisher_id": 1 << 16, "instrument_id": 1 << 32, "flags": 1 << 8}
UNDEFINED = 9.2e18  # a price this large is `NO_PRICE`, perhaps rounded
LEAST_RAW_PRICE = 1e6  # a typical price above this is in units of 1e-9: no market quotes millions
MISSING = ["", "NA", "NaN", "nan"]
LOST_DIGITS = "has lost its nanoseconds; use the vendor's file, or save times as text"


class Header(NamedTuple):
    line: int
    separator: str
    names: list[str]


def recognises(name: str, start: bytes) -> bool:
    return _header(start) is not None


def chunks(file: File) -> Iterator[Chunk]:
    header = _header(head(file))
    assert header is not None
    names = _schema(file, header)
    prices = [name for name in names if name == "price" or "_px_" in name]
    raw_prices = None
    for number, table in enumerate(_tables(file, header, names)):
        place = partial(_place, file, table["number"])
        if number == 0:
            _check_precision(table["ts_recv"], place)
        table = table.with_columns(with_decimal_points(table[prices], header.separator, place))
        if raw_prices is None:
            raw_prices = _are_raw(table, prices[0], place)
        records = {
            name: _prices(table[name], bool(raw_prices), place)
            if name in prices
            else _values(table[name], place)
            for name in names
        }
        yield Chunk(records | {"number": table["number"].to_numpy()}, partial(_symbol, table))


def _header(start: bytes) -> Header | None:
    text = start.decode("utf-8-sig", "replace").lower()
    if found := re.search(r"^.*([,;\t|])[ \"]*publisher_id.*$", text, re.MULTILINE):
        names = [name.strip(' "\r') for name in found[0].split(found[1])]
        if MARKS.issubset(names):
            return Header(text.count("\n", 0, found.start()) + 1, found[1], names)
    return None


def _schema(file: File, header: Header) -> list[str]:
    """The columns to read."""
    if MBP_10[-1] not in header.names and ("order_id" not in header.names or "bid_px_00" in header.names):
        raise BookcastError(f"{file}: the columns hold neither orders nor ten levels; {SCHEMA_ADVICE}")
    names = MBP_10 if MBP_10[-1] in header.names else MBO
    for name in names:
        if header.names.count(name) != 1:
            hint = " (pandas keeps it in the index)" if name == "ts_recv" else ""
            raise BookcastError(f"{file}, line {header.line}: one column must be {name}{hint}; save it too")
    return names


def _tables(file: File, header: Header, names: list[str]) -> Iterator[pl.DataFrame]:
    """Blocks of text columns with each row's line `number`, less blank rows and repeats of the header."""
    kept = {name: header.names.index(name) for name in (*names, "symbol") if name in header.names}
    titles = header.separator.join(map(str, range(len(header.names)))).encode() + b"\n"
    blank = pl.all_horizontal(pl.col(names).is_null())
    with opened(file) as stream:
        for _ in range(header.line):
            stream.readline()
        line = header.line + 1
        while text := stream.read(BLOCK) + stream.readline(BLOCK):
            try:
                table = pl.read_csv(
                    titles + text, separator=header.separator, infer_schema=False, encoding="utf8-lossy"
                )
            except pl.exceptions.PolarsError:
                raise _unparsed(file, header, text, line) from None
            table = table.select(
                pl.int_range(line, line + pl.len()).alias("number"),
                **{name: pl.nth(at).str.strip_chars() for name, at in kept.items()},
            )
            table = table.with_columns(pl.col(names).replace(MISSING, None))
            table = table.filter(~blank, pl.col("action").ne_missing("action"))
            line += text.count(b"\n")
            if len(table):
                yield table


def _unparsed(file: File, header: Header, text: bytes, first: int) -> BookcastError:
    separator, lines = header.separator.encode(), enumerate(text.split(b"\n"), first)
    odd = (at for at, line in lines if line.count(separator) >= len(header.names) or line.count(b'"') % 2)
    return BookcastError(
        f"{file}, line {next(odd, first)}: the fields do not match the header; save the file again"
    )


def _place(file: File, lines: pl.Series, row: int) -> str:
    return f"{file}, line {lines[row]}"


def _symbol(table: pl.DataFrame, row: int) -> str:
    return table.row(row, named=True).get("symbol") or table["instrument_id"][row]


def _check_precision(times: pl.Series, place: Place) -> None:
    """Rounded times would merge events, and so change the moments."""
    if not times.str.contains(r"^\d+$|:\d\d\.\d{7}").any():
        refuse_values(times, times.str.contains(r":\d\d|\d[eE]"), place, LOST_DIGITS)


def _are_raw(table: pl.DataFrame, name: str, place: Place) -> bool | None:
    """Whether prices are in units of 1e-9, or `None` if this block has none to tell by."""
    values = reals(table[name], place).abs()
    if (values > UNDEFINED).any():
        return True
    values = values.filter(values > 0)
    if values.is_empty():
        return None
    untouched = table["ts_recv"][0].isdigit() and not table[name].str.contains(".", literal=True).any()
    return (values == values.round()).all() and (untouched or (values >= LEAST_RAW_PRICE).mean() > 0.5)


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
    times = text.cast(pl.UInt64, strict=False).reinterpret(signed=True)
    for layout in ("%Y-%m-%dT%H:%M:%S%.fZ", "%Y-%m-%d %H:%M:%S%.f%#z", "%+", "%Y-%m-%d %H:%M:%S%.f"):
        if times.null_count() > text.null_count():
            times = times.fill_null(text.str.to_datetime(layout, time_unit="ns", strict=False).to_physical())
    cause = "is neither nanoseconds since 1970 nor a time like 2025-07-17T08:05:03.360677248Z"
    refuse_values(text, times.is_null() & text.is_not_null(), place, cause)
    return times.fill_null(0).to_numpy()
