"""LOBSTER's pairs of message and order book files."""

import datetime as dt
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from bookcast.market.assemble import RawDay, assemble
from bookcast.market.day import BUY, SELL, Book, Day, Messages
from bookcast.market.days import Source
from bookcast.market.hours import NEW_YORK, instant
from bookcast.market.inputs import File
from bookcast.market.options import Options

NAME = re.compile(r"(?P<symbol>.+)_(?P<date>\d{4}-\d\d-\d\d)_\d+_\d+_(?P<part>message|orderbook)_\d+\.csv")

PRICE_SCALE = 10_000
EMPTY_LEVEL = 9_999_999_999  # the price of an empty ask; an empty bid has its negative
HALTED, QUOTING, RESUMED = -1, 0, 1  # in the price column of a halt marker


def unfinished_mark(folder: Path, stem: str) -> Path:
    """A file that exists while `ingest` is putting this day's pair in place."""
    return folder / f".unfinished-{stem}"


def recognises(file: File) -> bool:
    return bool(NAME.fullmatch(file.name))


def sources(files: Sequence[File], options: Options) -> Iterator[Source]:
    pairs: dict = {}
    for file in files:
        pairs.setdefault((file.path.parent, file.name.replace("orderbook", "message")), []).append(file)
    for (folder, name), pair in pairs.items():
        if len(pair) == 1:
            pair = [File.at(folder / name), File.at(folder / name.replace("message", "orderbook"))]
        match = NAME.fullmatch(name)
        assert match
        symbol, date = match["symbol"], dt.date.fromisoformat(match["date"])
        read = partial(_read, symbol, date, *sorted(pair, key=lambda file: file.name), options)
        yield Source(symbol, date, str(pair[0]), read, partial(_digest, pair, options))


def _digest(pair: list[File], options: Options) -> str:
    return options.digest(*((file.name, file.fingerprint()) for file in pair))


def _read(symbol: str, date: dt.date, message_file: File, book_file: File, options: Options) -> Day:
    table = pl.read_csv(message_file.read(), has_header=False)
    seconds, kind, order_id, size, price, direction = (c.to_numpy(writable=True) for c in table[:, :6])
    side = np.where(direction == 1, BUY, SELL).astype(np.int8)
    levels = pl.read_csv(book_file.read(), has_header=False, infer_schema_length=1).to_numpy().T
    sizes = np.stack([levels[3::4], levels[1::4]])
    prices = np.where(sizes > 0, np.stack([levels[2::4], levels[0::4]]), 0)
    raw = RawDay(
        symbol=symbol,
        date=date,
        zone=NEW_YORK,
        place=lambda row: f"{message_file}, line {row + 1}",
        time=instant(date, NEW_YORK) + np.rint(seconds * 1e9).astype(np.int64),
        messages=Messages(kind.astype(np.int8), side, order_id, price, size),
        book=Book(np.ascontiguousarray(prices), np.ascontiguousarray(sizes)),
        price_scale=10_000,
        us_equity=True,
    )
    return assemble(raw, options)
