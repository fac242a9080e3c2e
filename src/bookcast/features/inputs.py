"""What a model reads: a feature set, shrunk to the data, and a window."""

import datetime as dt
from functools import cache
from types import ModuleType
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from bookcast.errors import BookcastError
from bookcast.features import books, micro, order_flow, paper
from bookcast.features.columns import Column, columns
from bookcast.features.orders import ORDER_COLUMNS
from bookcast.features.stream import STATE, Code
from bookcast.market.day import Day
from bookcast.market.hours import instant
from bookcast.settings import Settings

LONGEST_WINDOW = 10_000


class FeatureSet(NamedTuple):
    code: Code
    module: ModuleType  # with GROUPS, VALUES and LEVELS
    mirrored: bool  # a sell order sees the market reflected, so that "own" is always its side
    whole_book: bool = False  # forty columns in LOBSTER's order, or none


FEATURE_SETS = {
    "micro": FeatureSet(Code.MICRO, micro, mirrored=True),
    "paper": FeatureSet(Code.PAPER, paper, mirrored=False),
    "order-flow": FeatureSet(Code.ORDER_FLOW, order_flow, mirrored=True),
    "book": FeatureSet(Code.BOOK, books, mirrored=True, whole_book=True),
    "raw-book": FeatureSet(Code.RAW_BOOK, books, mirrored=False, whole_book=True),
}
FeatureName = Literal["micro", "paper", "order-flow", "book", "raw-book"]


class Coverage(NamedTuple):
    """What some data holds."""

    levels: int
    messages: bool
    clock: bool

    @classmethod
    def of(cls, day: Day) -> "Coverage":
        return cls(day.levels, day.messages is not None, day.zone is not None)

    def meet(self, other: "Coverage") -> "Coverage":
        return Coverage(*map(min, self, other))  # type: ignore[arg-type]


class View(NamedTuple):
    """How a model's columns are read from a stored row."""

    sources: np.ndarray  # int64 (side, column): where an order of each side finds the column
    signs: np.ndarray  # float32 (side, column)
    centred: np.ndarray  # float32 (column,): 1 for prices that count from the last mid


class Layout(NamedTuple):
    """Which of a set's values are stored, and how they become a model's arrays."""

    current: np.ndarray  # int64: the slots stored for a decision time
    history: np.ndarray  # int64: the slots stored for each step of a window
    now: View  # of a `current` row
    last: View  # of a `current` row, as the window's last step
    past: View  # of a `history` row


class Inputs(Settings):
    """A model takes two arrays: `now`, (orders, columns), and `past`, (orders, window, columns).

    With a window of one, everything is in `now`. With a longer one, everything is in `past`, unless
    `snapshot` is set: then `now` has every column and `past` only those that describe a single step,
    which in most sets is all of them.
    An order's own columns always close `now`.
    """

    features: FeatureName = "micro"
    window: int = Field(1, ge=1, le=LONGEST_WINDOW)
    window_in: Literal["moments", "trades"] = "moments"
    snapshot: bool = False
    for_orders: bool = False
    only: tuple[str, ...] | None = None  # the names to keep, for a baseline that sees little
    levels: int = Field(10, ge=1)
    messages: bool = True
    clock: bool = True

    @property
    def feature_set(self) -> FeatureSet:
        return FEATURE_SETS[self.features]

    @property
    def now_names(self) -> list[str]:
        return [column.name for column in _columns(self).now] + list(ORDER_COLUMNS[: self.order_width])

    @property
    def past_names(self) -> list[str]:
        return [column.name for column in _columns(self).past]

    @property
    def column_names(self) -> dict[str, list[str]]:
        """As a saved model records them, so that it is never fed other columns than it learnt from."""
        return {"now": self.now_names, "past": self.past_names}

    @property
    def order_width(self) -> int:
        """The mirror makes the side redundant."""
        return (len(ORDER_COLUMNS) - self.feature_set.mirrored) * self.for_orders

    @property
    def layout(self) -> Layout:
        return _layout(self)

    def shrunk_to(self, data: Coverage, depth: int = 1) -> "Inputs":
        """These inputs without what the data lacks, and needing no more than they read.

        `depth` is the deepest level in which an order's queue is looked up.
        """
        in_trades = self.window_in == "trades" and self.window > 1
        if self.feature_set.whole_book and self.only is None and data.levels < books.LEVELS:
            raise BookcastError(f"it reads {books.LEVELS} book levels and the data has {data.levels}")
        if in_trades and not data.messages:
            raise BookcastError("its window is in trades and the data has no messages")
        kept = _columns(
            self.replace(**Coverage(self.levels, self.messages, self.clock).meet(data)._asdict())
        ).all
        return self.replace(
            levels=max([min(depth, data.levels), *(column.levels for column in kept)]),
            messages=in_trades or any(column.group.messages for column in kept),
            clock=any(column.group.clock for column in kept),
        )

    def check(self, data: Coverage, name: str) -> None:
        """Refuse data that lacks something that a fitted model reads."""
        if data.levels < self.levels:
            raise BookcastError(f"{name}: the model reads {self.levels} book levels; this has {data.levels}")
        if self.messages > data.messages or self.clock > data.clock:
            lacking = "messages" if self.messages > data.messages else "clock"
            raise BookcastError(f"{name}: this has no {lacking}; fit a model on data of this kind")

    def new_state(self, tick: int, price_scale: float, size_scale: int, midnight: int) -> np.ndarray:
        """The memory of `stream`, before a day's first message: an array of one record."""
        state = np.zeros(1, STATE)
        state["code"], state["in_trades"] = self.feature_set.code, self.window_in == "trades"
        market = state["market"]
        market["levels"] = min(self.levels, self.feature_set.module.LEVELS)
        market["tick"], market["midnight"] = tick, midnight
        market["price_scale"], market["size_scale"] = price_scale, size_scale
        return state

    def new_values(self) -> np.ndarray:
        """The row that `stream.read` fills."""
        return np.zeros(1, self.feature_set.module.VALUES).view(np.float32)


def midnight(date: dt.date, zone: str | None) -> int:
    return instant(date, zone) if zone else 0


class _Columns(NamedTuple):
    all: list[Column]
    now: list[Column]
    past: list[Column]


@cache
def _columns(inputs: Inputs) -> _Columns:
    chosen = inputs.feature_set
    sides = ("own", "other") if chosen.mirrored and inputs.for_orders else ("bid", "ask")
    kept = [
        column
        for column in columns(chosen.module.GROUPS, sides)
        if column.levels <= inputs.levels
        and column.group.messages <= inputs.messages
        and column.group.clock <= inputs.clock
        and (inputs.only is None or column.name in inputs.only)
    ]
    if chosen.whole_book:  # ask price, ask size, bid price, bid size, from the touch outwards
        kept.sort(key=lambda column: (column.levels, column.slot < column.twin))
    if inputs.window == 1:
        return _Columns(kept, kept, [])
    if inputs.snapshot:
        return _Columns(kept, kept, [column for column in kept if column.past] or kept)
    return _Columns(kept, [], kept)


@cache
def _layout(inputs: Inputs) -> Layout:
    mirrored, centred = inputs.feature_set.mirrored, inputs.features == "book"
    kept = _columns(inputs)
    current, history = [column.slot for column in kept.all], [column.slot for column in kept.past]

    def view(wanted: list[Column], stored: list[int]) -> View:
        buy = [stored.index(column.slot) for column in wanted]
        sell = [stored.index(column.twin) for column in wanted] if mirrored else buy
        signed = np.array([column.group.signed for column in wanted], bool)
        signs = np.where([np.zeros_like(signed), signed & mirrored], -1, 1).astype(np.float32)
        return View(np.array([buy, sell], np.int64), signs, (signed & centred).astype(np.float32))

    return Layout(
        np.array(current, np.int64),
        np.array(history, np.int64),
        now=view(kept.now, current),
        last=view(kept.past, current),
        past=view(kept.past, history),
    )
