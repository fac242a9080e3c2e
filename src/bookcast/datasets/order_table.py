"""A table of the user's own times and orders, checked and typed."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from bookcast.errors import BookcastError
from bookcast.labels.orders import LARGEST_SIZE
from bookcast.market.assemble import Place
from bookcast.market.days import Days
from bookcast.market.inputs import File
from bookcast.market.readers import table_times
from bookcast.market.readers.numerals import reals, refuse_values, with_decimal_points
from bookcast.market.readers.table import is_frame
from bookcast.market.readers.table_blocks import CsvTable, FrameTable, Table, from_pandas, table_in
from bookcast.market.readers.table_columns import KEYS, positions
from bookcast.market.readers.table_events import SIDES, word_codes
from bookcast.market.readers.table_pieces import ABSENT

MOST_ROWS = 3_000_000  # the table is held whole, to give the answers in its order
TERMS = "side", "price", "size"
WHOLE, REAL = r"^-?(0|[1-9]\d*)$", r"^-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]\d+)?$"  # 007 stays text


class OrderTable:
    """`rows` has `symbol` and the columns that are read; `extras` has the others, under their own names.

    With `terms`, the side, price and size are read too. A price or a size may be null.
    """

    def __init__(self, orders: Any, days: Days, terms: bool) -> None:
        table = _open(orders)
        self.origin = table.origin
        columns = {name: at for name, at in positions(table.header).items() if name in KEYS + TERMS * terms}
        cells = _cells(table, columns)
        self.place: Place = partial(_place, table, cells["line"])
        self.extras = _extras(table, cells, set(columns.values()))
        rows = cells.select(**{name: _key(at) for name, at in columns.items()})
        self.rows = rows.with_columns(_symbols(rows, days, table.origin, self.place))
        if terms:
            self.rows = self.rows.with_columns(_terms(rows, getattr(table, "separator", ","), self.place))
        self._dates = table_times.dates(rows["date"], self.place) if "date" in rows else None
        if self._dates is None and len(days.dates) == 1:
            self._dates = pl.repeat(days.dates[0], len(rows), eager=True)
        self._instants: dict[str, pl.Series] = {}

    def instants(self, zone: str) -> pl.Series:
        """The times in the venue's `zone`, which is also that of those that name none."""
        if zone not in self._instants:
            written = table_times.zone_of(self.rows, self.place) if "zone" in self.rows else zone
            times = table_times.instants(self.rows["time"], self._dates, written, self.place)
            self._instants[zone] = times.dt.convert_time_zone(zone)
        return self._instants[zone]


def _open(orders: Any) -> Table:
    if is_frame(orders):
        return FrameTable(from_pandas(orders) if hasattr(orders, "iloc") else orders.lazy().collect())
    if not isinstance(orders, str | os.PathLike):
        raise BookcastError(f"cannot read orders from a {type(orders).__name__}; give a path or a frame")
    path = Path(orders).expanduser()
    if not path.is_file():
        raise BookcastError(f"{path}: no such file; orders are a CSV or Parquet file")
    return table_in(File.at(path), _lacking)


def _lacking(header: Sequence[str]) -> list[str]:
    found = positions(header)
    return [name for name in KEYS + TERMS if name not in found or "time" not in found]


def _cells(table: Table, columns: dict[str, int]) -> pl.DataFrame:
    """The rows that are not blank, with columns named by position."""
    if "time" not in columns:
        raise BookcastError(
            f"{table.origin}: found no column called time; orders need a header with one, "
            "and a CSV file is UTF-8 with LF or CRLF line ends"
        )
    blocks, rows = [], 0
    for _, block in table.blocks({_key(at): at for at in range(len(table.header))}):
        blocks.append(block.filter(pl.any_horizontal(pl.exclude("line").is_not_null())))
        if (rows := rows + len(blocks[-1])) > MOST_ROWS:
            raise BookcastError(f"{table.origin} has over {MOST_ROWS:,} orders; split it")
    if not rows:
        raise BookcastError(f"{table.origin} has a header and no orders")
    names = pl.Series(table.header).str.strip_chars().str.to_lowercase()
    if len(twice := names.filter(names.is_duplicated() & (names != ""))):
        raise BookcastError(f"{table.origin}: two columns are called {twice[0]!r}; rename one")
    return pl.concat(blocks)


def _key(at: int) -> str:
    return f"column {at + 1}"


def _place(table: Table, lines: pl.Series, row: int) -> str:
    return f"{table.origin}, {table.unit} {lines[int(row)]}"


def _extras(table: Table, cells: pl.DataFrame, read: set[int]) -> list[pl.Series]:
    extras = []
    for at, name in enumerate(name.strip() for name in table.header):
        column = cells[_key(at)].alias(name or _key(at))
        if at not in read and (name or column.count()):
            extras.append(_as_numbers(column) if isinstance(table, CsvTable) else column)
    return extras


def _as_numbers(text: pl.Series) -> pl.Series:
    for pattern, kind in (WHOLE, pl.Int64), (REAL, pl.Float64):
        numbers = text.cast(kind, strict=False)
        if text.count() == numbers.count() > 0 and text.str.contains(pattern).all():
            return numbers
    return text


def _symbols(rows: pl.DataFrame, days: Days, origin: str, place: Place) -> pl.Series:
    known = days.symbols
    if "symbol" not in rows:
        if len(known) > 1:
            raise BookcastError(f"{origin}: the data has {len(known)} symbols, so add a symbol column")
        return pl.repeat(known[0], len(rows), eager=True).alias("symbol")
    given = rows["symbol"].cast(pl.String)
    capitals = given.str.to_uppercase()
    symbols = given.zip_with(given.is_in(known), capitals)
    cause = f"is not in the data, which has {', '.join(known[:8])}; add its data or leave its orders out"
    refuse_values(given, ~symbols.is_in(known).fill_null(False), place, cause)
    return symbols


def _terms(rows: pl.DataFrame, separator: str, place: Place) -> pl.DataFrame:
    rows = rows.with_columns(pl.lit(None, pl.String).alias(name) for name in TERMS if name not in rows)
    text = pl.col(pl.String)
    terms = rows.select(TERMS).with_columns(pl.when(~text.is_in(ABSENT)).then(text))
    numeric = terms.drop("side")
    numeric = numeric.with_columns(with_decimal_points(numeric.select(text), separator, place))
    price, size = (reals(column, place) for column in numeric)
    refuse_values(
        size, (size <= 0) | (size > LARGEST_SIZE), place, f"is not above 0 and up to {LARGEST_SIZE:,}"
    )
    return pl.DataFrame([word_codes(terms["side"], SIDES, terms["side"].is_not_null(), place), price, size])
