"""Numbers as text, spelt the ways that pandas, R and spreadsheets save them."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from bookcast.errors import BookcastError
from bookcast.market.assemble import Place

EXACT = 1 << 53  # floats hold every whole number up to here
DECIMALS = 12  # the most that a price or a size may have
SCIENTIFIC = r"^[-+]?(\d+\.?\d*)[eE]\+?\d+$"
ROUNDED = "has lost digits to scientific notation; save the file again with numbers in full"


def refuse_values(column: pl.Series, bad: pl.Series, place: Place, cause: str) -> None:
    """Fail at the first value that `bad` marks, and quote it."""
    if bad.any():
        row = bad.arg_true()[0]
        fault = "is missing" if column[row] in (None, "") else f"{str(column[row])[:40]!r} {cause}"
        raise BookcastError(f"{place(row)}: {column.name} {fault}")


def with_decimal_points(columns: Iterable[pl.Series], separator: str, place: Place) -> list[pl.Series]:
    """Commas count as decimal marks only where they cannot be grouping thousands."""
    columns = list(columns)
    if separator != "," and not any(column.str.contains(".", literal=True).any() for column in columns):
        return [column.str.replace(",", ".", literal=True) for column in columns]
    for column in columns:
        cause = "has a comma that may group thousands; save numbers without separators"
        refuse_values(column, column.str.contains(",", literal=True), place, cause)
    return columns


def reals(column: pl.Series, place: Place) -> pl.Series:
    """Float64, with missing values left as they are."""
    if column.dtype == pl.Float32 or not column.dtype.is_numeric():
        column = column.cast(pl.String)  # 100.01 in 32 bits would widen to 100.01000213
    values = column.cast(pl.Float64, strict=False)
    refuse_values(
        column, column.is_not_null() & ~values.is_finite().fill_null(False), place, "is not a number"
    )
    return values


def whole_numbers(text: pl.Series, place: Place, identifiers: bool = False) -> pl.Series:
    """Int64, also from `100.0` and `1e+05`, unless the spelling suggests that digits were lost."""
    plain = text.cast(pl.Int64, strict=False)
    if not plain.has_nulls():
        return plain
    values = reals(text, place)
    refuse_values(text, (values != values.round()).fill_null(True), place, "is not a whole number")
    refuse_values(text, plain.is_null() & (values.abs() > EXACT), place, "is too large")
    grouped = text.str.contains(r"^-?[1-9]\d{0,2}\.000$")
    refuse_values(text, grouped, place, "may have its thousands grouped; save numbers without separators")
    numbers = plain.fill_null(values.cast(pl.Int64, strict=False))
    refuse_values(text, _rounded(text, numbers, identifiers), place, ROUNDED)
    return numbers


def scale_of(columns: Iterable[pl.Series], place: Place) -> int:
    """The least power of ten that makes every float whole, but for the noise of binary fractions."""
    columns, scale = list(columns), 1
    for column in columns:
        while (fractional := _fractional(column, scale)).any():
            if scale == 10**DECIMALS:
                refuse_values(column, fractional, place, f"has more than {DECIMALS} decimals; round it")
            scale *= 10
    for column in columns:
        cause = f"has over 15 digits in steps of {1 / scale:g}, which other values need; round them"
        refuse_values(column, column.abs() * scale > EXACT, place, cause)
    return scale


def scaled(column: pl.Series, scale: int) -> np.ndarray:
    """Int64, with 0 for a missing value."""
    return np.rint(column.fill_null(0).to_numpy() * scale).astype(np.int64)


def _fractional(column: pl.Series, scale: int) -> pl.Series:
    units = column * scale
    return (units - units.round()).abs() > units.abs() * 5e-16 + scale * 1e-13


def _rounded(text: pl.Series, numbers: pl.Series, identifiers: bool) -> pl.Series:
    """Spreadsheets round to six digits. R is exact, and uses this notation only where it is shorter."""
    digits = numbers.abs().cast(pl.String).str.len_bytes()
    shown = text.str.extract(SCIENTIFIC).str.replace(".", "", literal=True).str.len_bytes()
    return (shown < digits) & ((shown > 5) | ((text.str.len_bytes() >= digits) & identifiers))
