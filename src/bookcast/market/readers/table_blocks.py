"""CSV files, Parquet files and data frames, as blocks of rows that can be read again one by one."""

import csv
import hashlib
import io
import uuid
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import IO, Any, NamedTuple

import numpy as np
import polars as pl

from bookcast.errors import BookcastError
from bookcast.market.inputs import PARQUET_MAGIC, File
from bookcast.market.readers.numeric_csv import SEPARATORS, decode, whole_lines
from bookcast.market.readers.table_columns import Columns, columns_of, lacking
from bookcast.threads import map_ahead

CELLS = 1 << 20  # in a block of a CSV file, with its last lines
BYTES = 1 << 24  # the same, where cells are long
ROWS = 1 << 18  # in a block of a Parquet file or a frame
CELL_LINES = 50  # the most that a quoted cell may have
TITLE_LINES = 50  # the most that may come before the header


class Start(NamedTuple):
    offset: int  # bytes of a CSV file, else rows
    line: int


class Text(NamedTuple):
    """A block of a CSV file."""

    start: Start
    content: bytes
    lines: int


Lacking = Callable[[Sequence[str]], list[str]]  # from a header, the wanted columns that it has not
Blocks = Iterator[tuple[Start, pl.DataFrame]]  # the columns asked for, and `line`


class BaseTable:
    """A table equals its copy in another process, so that days sent there can share a pass over it."""

    origin: str
    header: list[str]
    identity: Hashable

    @cached_property
    def columns(self) -> Columns:
        """Those of order events or of books."""
        return columns_of(self.header, self.origin)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BaseTable) and self.identity == other.identity

    def __hash__(self) -> int:
        return hash(self.identity)


class CsvTable(BaseTable):
    """Every value is text. The header is the line of which the fewest columns are `lacking`."""

    unit = "line"

    def __init__(self, file: File, lacking: Lacking = lacking) -> None:
        self.name, self.origin, self.fingerprint = file.name, str(file), file.fingerprint
        self.file = self.identity = file
        self.header = []
        self.separator, self.first = ",", Start(0, 1)
        offset, fewest = 0, len(lacking([]))
        for number, line in enumerate(file.head().split(b"\n")[:TITLE_LINES], 1):
            offset += len(line) + 1
            for separator in [one for one in SEPARATORS if one.encode() in line] or SEPARATORS[:1]:
                with suppress(csv.Error):
                    header = next(csv.reader([decode(line)], delimiter=separator, skipinitialspace=True), [])
                    if (absent := len(lacking(header))) < fewest:
                        fewest = absent
                        self.header, self.separator, self.first = header, separator, Start(offset, number + 1)

    def blocks(self, columns: Columns, starts: Sequence[Start] | None = None) -> Blocks:
        return map_ahead(partial(self._parse, columns), self._texts(starts))

    def _texts(self, starts: Sequence[Start] | None) -> Iterator[Text]:
        with self.file.open() as stream:
            for start in starts or ():
                stream.seek(start.offset)
                yield self._text(stream, start)
            if starts is None:
                start = self.first
                stream.seek(start.offset)
                while (text := self._text(stream, start)).content:
                    yield text
                    start = Start(start.offset + len(text.content), start.line + text.lines)

    def _text(self, stream: IO[bytes], start: Start) -> Text:
        parts: list[bytes] = []
        size = lines = quotes = 0
        most_lines = CELLS / (len(self.header) + 1)
        while size < BYTES and lines < most_lines and (part := whole_lines(stream, self.file)):
            parts.append(part)
            size, lines, quotes = size + len(part), lines + _count(part, b"\n"), quotes + _count(part, b'"')
        last_line = lines + CELL_LINES
        while quotes % 2 and lines < last_line:  # the block ends inside a cell of several lines
            parts.append(stream.readline(1 << 16))
            lines, quotes = lines + 1, quotes + parts[-1].count(b'"')
        content = b"".join(parts)
        return Text(start, content, _count(content, b"\n"))

    def _parse(self, columns: Columns, text: Text) -> tuple[Start, pl.DataFrame]:
        content, line = text.content, text.start.line
        names = [str(position) for position in range(len(self.header) + 1)]  # the last catches long rows
        try:
            cells = pl.read_csv(
                f"{self.separator.join(names)}\n".encode() + content,
                separator=self.separator,
                infer_schema=False,
                truncate_ragged_lines=True,
                encoding="utf8-lossy",
            )
        except pl.exceptions.PolarsError:
            odd = (number for number, one in enumerate(content.split(b"\n"), line) if one.count(b'"') % 2)
            raise self._stray_quote(next(odd, line)) from None
        lines = pl.int_range(line, line + len(cells), dtype=pl.Int64, eager=True)
        if b'"' in content:
            lines = self._past_quoted_breaks(lines, cells)
        values = {name: _cell(position) for name, position in columns.items()}
        block = cells.select(**values, line=lines, surplus=_cell(len(self.header)))
        if len(long := block.filter(pl.col("surplus").is_not_null())):
            raise BookcastError(f"{self.file}, line {long['line'][0]}: more columns than the header has")
        return text.start, block.drop("surplus")

    def _past_quoted_breaks(self, lines: pl.Series, cells: pl.DataFrame) -> pl.Series:
        """The line on which each row starts. Two stray quotes would make a cell of the rows between them."""

        def count(mark: str) -> pl.Series:
            return cells.select(pl.sum_horizontal(pl.all().str.count_matches(mark, literal=True))).to_series()

        breaks = count("\n")
        lines += breaks.cum_sum() - breaks
        if breaks.sum():
            holds_rows = (breaks > 0) & (count(self.separator) == breaks * max(len(self.header) - 1, 1))
            if len(strays := lines.filter(holds_rows | (breaks > CELL_LINES))):
                raise self._stray_quote(strays[0])
        return lines

    def _stray_quote(self, line: int) -> BookcastError:
        return BookcastError(f"{self.file}, line {line}: a quote is out of place")


class FrameTable(BaseTable):
    """Values keep their types."""

    unit = "row"

    def __init__(self, frame: pl.DataFrame) -> None:
        self.name, self.origin, self.header = "DATA", "the frame", frame.columns
        self.frame, self.identity = frame, uuid.uuid4()

    def fingerprint(self) -> str:
        return f"{self._content_hash}{self.frame.schema}"

    @cached_property
    def _content_hash(self) -> str:
        return hashlib.sha256(self.frame.hash_rows().to_numpy().tobytes()).hexdigest()

    def blocks(self, columns: Columns, starts: Sequence[Start] | None = None) -> Blocks:
        return _slices(self.frame.lazy(), self.origin, columns, starts)


class ParquetTable(BaseTable):
    unit = "row"

    def __init__(self, file: File) -> None:
        self.name, self.origin, self.fingerprint = file.name, str(file), file.fingerprint
        self.file = self.identity = file
        self.header = self._scan().collect_schema().names()

    def blocks(self, columns: Columns, starts: Sequence[Start] | None = None) -> Blocks:
        try:
            yield from _slices(self._scan(), self.origin, columns, starts)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            raise BookcastError(f"{self.file}: truncated or corrupt; fetch the file again") from None

    def _scan(self) -> pl.LazyFrame:
        packed = self.file.member is not None or self.file.name != self.file.path.name
        return pl.scan_parquet(io.BytesIO(self.file.read()) if packed else self.file.path, glob=False)


Table = CsvTable | FrameTable | ParquetTable


def table_in(file: File, lacking: Lacking = lacking) -> Table:
    return ParquetTable(file) if file.head().startswith(PARQUET_MAGIC) else CsvTable(file, lacking)


def from_pandas(frame: Any) -> pl.DataFrame:
    """Column by column, since polars needs pyarrow to convert a frame that holds text."""
    if frame.index.dtype.kind == "M" or frame.index.nlevels > 1 or frame.index.name:
        frame = frame.reset_index(names=frame.index.names if any(frame.index.names) else "event time")
    if frame.columns.has_duplicates:
        raise BookcastError("the frame has two columns of one name; rename one")
    return pl.DataFrame([_series(column).alias(str(name)) for name, column in frame.items()])


def _series(column: Any) -> pl.Series:
    if zone := getattr(column.dtype, "tz", None):
        named = getattr(zone, "key", None) or getattr(zone, "zone", None) or "UTC"
        return _series(column.dt.tz_convert(None)).dt.replace_time_zone("UTC").dt.convert_time_zone(named)
    if column.dtype.kind == "M":
        return pl.Series(column.to_numpy("datetime64[ns]"))
    if column.dtype.kind in "iuf" and not hasattr(column.dtype, "na_value"):
        return pl.Series(column.to_numpy())
    return pl.Series(column.astype("string").to_numpy(object, na_value=None).tolist(), dtype=pl.String)


def _slices(table: pl.LazyFrame, origin: str, columns: Columns, starts: Sequence[Start] | None) -> Blocks:
    if starts is None:
        starts = [Start(row, row) for row in range(0, table.select(pl.len()).collect().item(), ROWS)]
    kinds = table.collect_schema().dtypes()
    for name, position in columns.items():
        if kinds[position].is_nested() or kinds[position] in (pl.Binary, pl.Object):
            raise BookcastError(
                f"{origin}: {name} is of type {kinds[position]}; it should be numbers or text"
            )
    values = {
        name: _cell(position) if kinds[position] == pl.String else pl.nth(position)
        for name, position in columns.items()
    }
    for start in starts:
        block = table.slice(start.offset, ROWS).select(**values).collect()
        block = block.with_columns(pl.col(pl.Float32, pl.Float64).fill_nan(None))
        yield start, block.with_columns(line=start.line + pl.int_range(pl.len(), dtype=pl.Int64))


def _count(text: bytes, byte: bytes) -> int:
    """Several times quicker than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(byte)))


def _cell(position: int) -> pl.Expr:
    return pl.nth(position).str.strip_chars().replace("", None)
