"""Which orders to label, and what a label holds."""

from enum import IntEnum
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from bookcast.settings import Settings, Span, SpanOrNone
from bookcast.units import nanoseconds

LARGEST_SIZE = 10**9  # shares


class Orders(Settings):
    """Probes (`pegged` or `fixed`) are hypothetical and have no impact; `tracked` orders are real."""

    orders: Literal["pegged", "fixed", "tracked"] = "pegged"
    horizon: SpanOrNone = "60s"
    hidden: bool = True  # whether hidden trades fill a probe
    cross: bool = True  # whether an opposite order added at or through its price fills a probe
    rule: Literal["queue", "paper"] = "queue"  # `paper`: so does the execution of an order ahead of it
    level: int = Field(default=0, ge=0)  # 1 is the touch; so is 0, but for tracked orders it is any
    inside: int = Field(default=0, ge=0, le=10**6)  # ticks better than the touch
    size: int = Field(default=1, ge=1, le=LARGEST_SIZE)  # of a probe, in shares
    latency: Span = "0s"  # from a decision, or a re-peg, until the venue has it
    event: Literal["first", "complete"] = "first"  # which fill ends the wait

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.inside and self.level > 1:
            raise ValueError("an order is inside the spread or at a deeper level; set only one of them")
        if self.tracked and (self.size != 1 or self.latency_ns):
            raise ValueError("size and latency are for probes; tracked orders have their own")
        if self.horizon_ns is not None and self.horizon_ns <= self.latency_ns:
            raise ValueError("the horizon must be longer than zero and than the latency")
        return self

    @property
    def tracked(self) -> bool:
        return self.orders == "tracked"

    @property
    def horizon_ns(self) -> int | None:
        return None if self.horizon == "none" else nanoseconds(self.horizon)

    @property
    def latency_ns(self) -> int:
        return nanoseconds(self.latency)


class Outcome(IntEnum):
    OPEN = 0  # still waiting at the horizon, a halt, an auction or the close
    FILLED = 1
    CANCELLED = 2
    LOST = 3  # left the levels that the data shows, and was never seen again


class Reason(IntEnum):
    """What filled an order."""

    NONE = 0
    BEHIND = 1  # an order that joined its queue later was executed
    THROUGH = 2  # an order at a worse price was executed
    CROSS = 3  # an opposite order was added at or through its price
    HIDDEN = 4  # a hidden trade printed at or through its price
    AHEAD = 5  # an order ahead of it was executed: the paper's rule only
    MARKETABLE = 6  # it arrived late, at or through the opposite best price, and took liquidity
    EXECUTED = 7  # a tracked order's own execution


class Fills(NamedTuple):
    """An entry per order, sorted by `known_row` and `time`. Prices and sizes are in the day's units."""

    row: np.ndarray  # int64: a probe's moment, or a tracked order's add
    time: np.ndarray  # int64: of the decision or the add
    side: np.ndarray  # int8
    price: np.ndarray  # int64: the first price
    size: np.ndarray  # int64
    known_row: np.ndarray  # int64: the last moment that inputs may use; -1 if no quoted one came before
    duration: np.ndarray  # int64: nanoseconds from `time` to the outcome
    outcome: np.ndarray  # int8
    reason: np.ndarray  # int8: NONE unless the outcome is FILLED
    end_row: np.ndarray  # int64: the row of the outcome, or the last one before time ran out
    fill_price: np.ndarray  # float64: the mean price of the part `filled`; NaN if there is none
    filled: np.ndarray  # float64: the fraction of `size` that was filled within the horizon
    taken: np.ndarray  # float64: the fraction of `size` that took liquidity on arrival; part of `filled`

    @classmethod
    def pending(cls, **placed: np.ndarray) -> "Fills":
        """Orders given by the fields up to `known_row`, with room for what became of them."""
        count = len(placed["row"])
        return cls(
            **placed,
            duration=np.empty(count, np.int64),
            outcome=np.zeros(count, np.int8),
            reason=np.zeros(count, np.int8),
            end_row=np.empty(count, np.int64),
            fill_price=np.empty(count),
            filled=np.empty(count),
            taken=np.zeros(count),
        )

    def take(self, index: np.ndarray | slice) -> "Fills":
        return Fills(*(column[index] for column in self))
