"""A CSV file of numbers whose columns are known by position, parsed a block at a time.

Titles, a header row, blank lines, quotes and other separators change nothing.
"""

import csv
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import IO

import numpy as np
import polars as pl

from bookcast.errors import BookcastError
from bookcast.market.assemble import Place
from bookcast.market.inputs import File
from bookcast.market.readers.numerals import reals, whole_numbers, with_decimal_points
from bookcast.market.readers.plain_lines import integers
from bookcast.threads import map_ahead

BLOCK = 1 << 20  # bytes, and the longest that a line may be
SEPARATORS = ";\t|,"  # the comma comes last, since it may be a decimal mark
NUMBER = re.compile(r"[-+]?\d[\d.,]*([eE][-+]?\d+)?")
DECIMALS = 9  # of seconds
Columns = list[np.ndarray]
Schema = dict[str, type[pl.DataType]]  # Int64 or Float64, or String for a column that is passed over


class NumericCsv:
    def __init__(self, file: File) -> None:
        self.file = file
        self.separator = ","
        self.first: list[str] = []  # the fields of the first row of numbers
        self._preamble = 0  # lines before that row
        self._lines: list[Sequence[int]] = []  # of each block, the line of each row
        for line in decode(file.head()).split("\n"):
            self.separator = next((one for one in SEPARATORS if one in line), ",")
            fields = self._fields(line, self._preamble + 1)
            if _is_data(fields):
                self.first = fields
                return
            self._preamble += 1

    def place(self, row: int) -> str:
        for lines in self._lines:
            if row < len(lines):
                return f"{self.file}, line {lines[row]}"
            row -= len(lines)
        return str(self.file)

    def blocks(self, schema: Schema) -> Iterator[Columns]:
        """The numeric columns of `schema`, with no value missing. Only the first may be Float64."""
        if not self.first:
            raise BookcastError(f"{self.file}: found no row of numbers; it should be a CSV file in UTF-8")
        numeric = [name for name, kind in schema.items() if kind != pl.String]
        line = self._preamble + 1
        for text, columns in map_ahead(partial(self._parse_plain, schema, numeric), self._texts()):
            if columns is None:
                yield _columns(self._parse_with_care(text, schema, numeric, line))
                line += text.count(b"\n")
            else:
                self._lines.append(range(line, line + len(columns[0])))
                line += len(columns[0])
                yield columns

    def _texts(self) -> Iterator[bytes]:
        """Runs of whole lines."""
        with self.file.open() as stream:
            for _ in range(self._preamble):
                stream.readline()
            while text := whole_lines(stream, self.file):
                yield text

    def _parse_plain(self, schema: Schema, numeric: list[str], text: bytes) -> tuple[bytes, Columns | None]:
        """The quick ways, for a block with nothing but rows of numbers."""
        used = dict(list(schema.items())[: max(len(self.first), list(schema).index(numeric[-1]) + 1)])
        decimals = DECIMALS * (schema[numeric[0]] == pl.Float64)
        bare = self.separator == "," and list(used) == numeric
        if bare and (whole := integers(text, len(used), decimals)) is not None:
            return text, [whole[0] / 10**decimals if decimals else whole[0], *whole[1:]]
        try:
            table = pl.read_csv(
                text, has_header=False, separator=self.separator, schema=used, quote_char=None
            ).select(numeric)
        except pl.exceptions.PolarsError:
            return text, None
        return text, None if any(table.null_count().row(0)) else _columns(table)

    def _parse_with_care(self, text: bytes, schema: Schema, numeric: list[str], start: int) -> pl.DataFrame:
        lines = enumerate(decode(text).split("\n"), start)
        rows = {number: fields for number, line in lines if (fields := self._fields(line, number))}
        needed = list(schema).index(numeric[-1]) + 1
        for number, fields in rows.items():
            if not needed <= len(fields) <= len(schema):
                raise BookcastError(
                    f"{self.file}, line {number}: {len(fields)} columns where {needed} belong"
                )
        numbers = list(rows)
        self._lines.append(numbers)

        def place(row: int) -> str:
            return f"{self.file}, line {numbers[row]}"

        texts = (
            pl.Series(name, [fields[position] for fields in rows.values()], pl.String)
            for position, name in enumerate(schema)
            if name in numeric
        )
        columns = with_decimal_points(texts, self.separator, place)
        return pl.DataFrame([_converted(column, schema[column.name], place) for column in columns])

    def _fields(self, line: str, number: int) -> list[str]:
        try:
            fields = [field.strip() for field in next(csv.reader([line], delimiter=self.separator), [])]
        except csv.Error:
            raise BookcastError(f"{self.file}, line {number}: not CSV with LF or CRLF line ends") from None
        while fields and not fields[-1]:
            fields.pop()
        return fields


def whole_lines(stream: IO[bytes], file: File) -> bytes:
    """The next block of text."""
    text, rest = stream.read(BLOCK), stream.readline(BLOCK)
    if len(rest) == BLOCK:
        raise BookcastError(f"{file}: a line is longer than {BLOCK:,} bytes; it is not CSV")
    return text + rest


def _columns(table: pl.DataFrame) -> Columns:
    return [column.to_numpy() for column in table]


def _converted(text: pl.Series, kind: type[pl.DataType], place: Place) -> pl.Series:
    return reals(text, place) if kind == pl.Float64 else whole_numbers(text, place, text.name.endswith("id"))


def decode(text: bytes) -> str:
    return text.decode("utf-8-sig", "replace")


def _is_data(fields: list[str]) -> bool:
    """Unlike a title or a header, even one in which pandas has numbered the columns."""
    numbers = [field for field in fields if NUMBER.fullmatch(field)]
    numbered = len(numbers) > 3 and numbers == [str(position) for position in range(len(numbers))]
    return len(numbers) > 1 and not numbered
