"""Which days a plain table holds, and the rows of each."""

import datetime as dt
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

import polars as pl

from bookcast.errors import BookcastError
from bookcast.market.assemble import Place, check_size
from bookcast.market.inputs import decoded_once
from bookcast.market.readers import table_events, table_times
from bookcast.market.readers.numerals import reals, refuse_values, with_decimal_points
from bookcast.market.readers.table_blocks import Start, Table
from bookcast.progress import say
from bookcast.threads import map_ahead

DAY = ["symbol", "date"]  # the columns that name one
ABSENT = ["NA", "N/A", "#N/A", "NaN", "nan", "null", "NULL", "None", "<NA>", "-"]  # but a symbol may be NA
NAMED_DATE = r"(?<!\d)(19[7-9]\d|20\d\d)-?(0[1-9]|1[0-2])-?(0[1-9]|[12]\d|3[01])"


class Piece(NamedTuple):
    """The rows of one symbol on one date in one table."""

    table: Table
    symbol: str
    date: dt.date
    zone: str | None
    first: int  # instants
    last: int
    rows: int
    starts: tuple[Start, ...]  # of the blocks that hold them

    @property
    def origin(self) -> Table:
        return self.table

    @property
    def values(self) -> int:
        return self.rows * len(self.table.columns)


Pieces = tuple[Piece, ...]  # of one day


def pieces_of(table: Table) -> Iterable[Piece]:
    """Only a pass over a table tells which days it holds."""
    found: dict[tuple, Piece] = {}
    for pieces in map_ahead(lambda block: _block_pieces(table, *block), table.blocks(table.columns)):
        for piece in pieces:
            if known := found.get((piece.symbol, piece.date)):
                piece = known._replace(
                    last=piece.last, rows=known.rows + piece.rows, starts=known.starts + piece.starts
                )
            found[piece.symbol, piece.date] = piece
            check_size(f"{table.origin}, {piece.symbol} {piece.date}", piece.rows, 1)
    if not found:
        say(f"passed over {table.origin}, which has no rows")
    return found.values()


def _block_pieces(table: Table, start: Start, block: pl.DataFrame) -> list[Piece]:
    (block, zone), time = _keyed(block, table), pl.col("time")
    days = block.group_by(DAY).agg(first=time.min(), last=time.max(), rows=pl.len())
    return [Piece(table, zone=zone, starts=(start,), **day) for day in days.iter_rows(named=True)]


def _keyed(block: pl.DataFrame, table: Table) -> tuple[pl.DataFrame, str | None]:
    """The rows that are not blank, each with a symbol, a date and an instant; and their time zone."""
    block = block.filter(pl.any_horizontal(pl.exclude("line").is_not_null()))
    place = partial(_place, table, block["line"])
    symbol, date = _named(table.name)
    block = block.with_columns(
        symbol=pl.col("symbol").cast(pl.String) if "symbol" in block else pl.lit(symbol)
    )
    refuse_values(block["symbol"], block["symbol"].is_null(), place, "is missing")
    days = table_times.dates(block["date"], place) if "date" in block and len(block) else None
    if "time" not in block or not len(block):
        return block.with_columns(time=pl.lit(0), date=pl.lit(date) if days is None else days), None
    zone = table_times.zone_of(block, place)
    time = table_times.instants(block["time"], days, zone, place)
    return block.with_columns(time=time.to_physical(), date=time.dt.date() if days is None else days), zone


def _named(name: str) -> tuple[str, dt.date]:
    """The symbol and date of a table with no such columns, from a name such as BTCUSD_2024-01-02.csv."""
    stem = name.rsplit(".", 1)[0]
    if match := re.search(NAMED_DATE, stem):
        year, month, day = map(int, match.groups())
        return stem[: match.start()].strip("_-. ") or "DATA", dt.date(year, month, 1) + dt.timedelta(day - 1)
    return stem, dt.date(1970, 1, 1)


def _place(table: Table, lines: pl.Series, row: int) -> str:
    return f"{table.origin}, {table.unit} {lines[row]}"


def rows_of(pieces: Pieces, batch: tuple[Pieces, ...]) -> pl.DataFrame:
    """A day's rows, with numbers as floats and words as codes."""
    shared = _decode_shared(batch) if pieces in batch else {}
    found = shared or _decode(pieces)
    return pl.concat(
        found[piece].with_columns(piece=pl.lit(index, pl.Int32)) for index, piece in enumerate(pieces)
    )


@decoded_once
def _decode_shared(batch: tuple[Pieces, ...]) -> dict[Piece, pl.DataFrame]:
    """Nothing if a day is bad: each is then decoded alone, so that the others can still be read."""
    try:
        return _decode(chain.from_iterable(batch))
    except BookcastError:
        return {}


def _decode(pieces: Iterable[Piece]) -> dict[Piece, pl.DataFrame]:
    by_table: dict[Table, list[Piece]] = defaultdict(list)
    for piece in pieces:
        by_table[piece.table].append(piece)
    return {piece: rows for table, own in by_table.items() for piece, rows in _decode_table(table, own)}


def _decode_table(table: Table, pieces: list[Piece]) -> Iterator[tuple[Piece, pl.DataFrame]]:
    symbols, dates = {piece.symbol for piece in pieces}, {piece.date for piece in pieces}

    def by_day(block: pl.DataFrame) -> dict[tuple, pl.DataFrame]:
        block = _keyed(block, table)[0].filter(pl.col("symbol").is_in(symbols), pl.col("date").is_in(dates))
        typed = _typed(block.drop(*DAY, "zone", strict=False), table)
        return typed.hstack(block[DAY]).partition_by(DAY, include_key=False, as_dict=True)

    starts = sorted({start for piece in pieces for start in piece.starts})
    parts: dict[tuple, list[pl.DataFrame]] = defaultdict(list)
    for found in map_ahead(by_day, (block for _, block in table.blocks(table.columns, starts))):
        for day, rows in found.items():
            parts[day].append(rows)
    for piece in pieces:
        if sum(map(len, own := parts[piece.symbol, piece.date])) < piece.rows:
            raise BookcastError(f"{table.origin}: rows have gone since it was opened; read it again")
        yield piece, pl.concat(own)


def _typed(block: pl.DataFrame, table: Table) -> pl.DataFrame:
    place = partial(_place, table, block["line"])
    text = pl.col(pl.String)
    block = block.with_columns(pl.when(~text.is_in(ABSENT)).then(text))
    numeric = block.select(pl.col("^(ask_|bid_)?(price|size).*$"))
    texts = with_decimal_points(numeric.select(text), getattr(table, "separator", ","), place)
    block = block.with_columns(reals(column, place) for column in numeric.with_columns(texts))
    return table_events.typed(block, place) if "action" in block else block


def place_in(pieces: Pieces, rows: pl.DataFrame) -> Place:
    piece, lines = rows["piece"], rows["line"]
    return lambda row: _place(pieces[piece[row]].table, lines, row)
