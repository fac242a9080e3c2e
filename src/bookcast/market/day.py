"""One symbol on one date: a message per row, and the book after it."""

import datetime as dt
import hashlib
import math
import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

BUY, SELL = 0, 1  # also the first axis of a book
SIDES = pl.Enum(["buy", "sell"])
OPENING_CROSS, CLOSING_CROSS, OTHER_CROSS = -1, -2, -3  # the order ids of `AUCTION` messages
LARGEST_IN_MEMORY = 1 << 29  # bytes of a book


class Kind(IntEnum):
    """What a message did. A modify that loses priority is a `DELETE` and an `ADD` with the same id."""

    NONE = 0  # nothing that concerns the book or trades
    ADD = 1
    CANCEL = 2  # `size` is the amount removed; the order keeps its place
    DELETE = 3
    EXECUTE = 4  # of a visible resting order, whose side this is; shrinks the book
    HIDDEN = 5  # a trade against hidden liquidity; its side means nothing
    AUCTION = 6  # the summary print of a cross
    STATUS = 7  # a halt or a resumption; `Day.trading` has its effect
    SEED = 8  # a resting order of unknown age, from a snapshot
    CLEAR = 9  # every resting order is gone


class Messages(NamedTuple):
    kind: np.ndarray  # int8
    side: np.ndarray  # int8, BUY or SELL
    order_id: np.ndarray  # int64
    price: np.ndarray  # int64
    size: np.ndarray  # int64


class Book(NamedTuple):
    """Occupied prices from the touch outwards. An empty level has size 0 and price 0."""

    price: np.ndarray  # int64 (side, level, row), C order
    size: np.ndarray  # the same

    @classmethod
    def unfilled(cls, levels: int, rows: int) -> "Book":
        return cls(*_allocate((2, 2, levels, rows)))  # in one piece, more of it gets the system's large pages

    def columns(self, first_level: int = 0) -> dict[str, np.ndarray]:
        """Views named `ask_price_1`, `ask_size_1`, `bid_price_1`, `bid_size_1`, `ask_price_2` and so on."""
        return {
            f"{quote}_{part}_{level + 1}": values[side, level]
            for level in range(first_level, self.price.shape[1])
            for quote, side in (("ask", SELL), ("bid", BUY))
            for part, values in zip(self._fields, self, strict=True)
        }


def _allocate(shape: tuple[int, ...]) -> np.ndarray:
    """A large array is mapped from a temporary file with no name, so that the system can page it out."""
    size = 8 * math.prod(shape)
    if size <= LARGEST_IN_MEMORY:
        return np.empty(shape, np.int64)
    with tempfile.TemporaryFile() as file:
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, size)  # a full disk is an error now, not a crash later
        return np.asarray(np.memmap(file, np.int64, "w+", shape=shape))


@dataclass(frozen=True, eq=False)
class Day:
    """Checked market data. Instants are nanoseconds since 1970 UTC, and never run backwards."""

    symbol: str
    date: dt.date
    zone: str | None  # the venue's; None if the data has no clock, and `time` is then the row number
    time: np.ndarray  # int64
    messages: Messages | None  # None for data that holds only books
    book: Book
    moment: np.ndarray  # bool: the last row of a timestamp or event, the only books that anyone could act on
    trading: np.ndarray  # bool: false in a halt or an auction's call phase
    hours: tuple[int, int]  # samples are taken from the first instant up to, not including, the second
    close: int  # the last instant that a label may use
    tick: int  # in price units
    price_scale: int  # price units in one unit of the currency
    size_scale: int = 1  # size units in one share or contract
    whole_book: bool = False  # whether messages cover every depth, so that no order can leave the view
    counts: Mapping[str, int] = field(default_factory=dict)  # what the reader skipped or found odd
    regular: tuple[int, int] | None = None  # the venue's regular hours on this date, if it has any

    def __len__(self) -> int:
        return len(self.time)

    def __repr__(self) -> str:
        return f"Day({self.name}, {len(self):,} rows, {self.levels} levels, tick {self.tick_size:g})"

    @property
    def name(self) -> str:
        return f"{self.symbol} {self.date}"

    @property
    def levels(self) -> int:
        return self.book.price.shape[1]

    @property
    def tick_size(self) -> float:
        """The tick in the currency."""
        return self.tick / self.price_scale

    @cached_property
    def quoted(self) -> np.ndarray:
        """Marks the moments of open trading with both sides present and the bid below the ask."""
        price, size = self.book.price[:, 0], self.book.size[:, 0]
        return self.moment & self.trading & (size[BUY] > 0) & (size[SELL] > 0) & (price[BUY] < price[SELL])

    @cached_property
    def sample_rows(self) -> np.ndarray:
        """The quoted moments within `hours`."""
        first, stop = np.searchsorted(self.time, self.hours)
        return first + np.flatnonzero(self.quoted[first:stop])

    def between(self, start: int, stop: int) -> "Day":
        """The same day with samples from `start` on, and neither samples nor labels from `stop` on."""
        hours = max(self.hours[0], start), min(self.hours[1], stop)
        return replace(self, hours=hours, close=min(self.close, stop - 1))

    def keys(self, row: np.ndarray, time: np.ndarray) -> pl.DataFrame:
        return key_columns(self.symbol, self.date, self.zone, row, time)

    def digest(self) -> str:
        """A hash of everything that labels and features depend on."""
        scales = self.tick, self.price_scale, self.size_scale
        facts = self.name, self.zone, self.hours, self.close, scales, self.whole_book
        digest = hashlib.sha256(repr(facts).encode())
        for array in (self.time, *(self.messages or ()), *self.book, self.moment, self.trading):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


def key_columns(
    symbol: str, date: dt.date, zone: str | None, row: np.ndarray, time: np.ndarray
) -> pl.DataFrame:
    """The columns that open every table of orders or moments: `symbol`, `date`, `time` and `row`."""
    instants = pl.col("time").cast(pl.Datetime("ns", "UTC"))
    return pl.DataFrame({"time": time, "row": row}).select(
        symbol=pl.lit(symbol),
        date=pl.lit(date),
        time=instants.dt.convert_time_zone(zone) if zone else pl.lit(None, pl.Datetime("ns")),
        row=pl.col("row"),
    )
