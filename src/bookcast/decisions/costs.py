"""The cost models: what a posted order pays if it fills, and what is left to pay if it does not.

They are linear in a few inputs that any book and any fill model supply. Costs are in ticks a share against
the mid at the decision.
"""

from operator import mul
from typing import Any, NamedTuple

import numpy as np

from bookcast.decisions.policy import Fees, Numbers, decide
from bookcast.decisions.quotes import Quote
from bookcast.errors import BookcastError
from bookcast.units import SECOND

INPUTS = (
    "one",
    "p_fill",
    "imbalance",
    "half_spread",
    "p_fill * half_spread",
    "imbalance * half_spread",
    "walk",
)


def cost_inputs(p_fill: Numbers, quote: Quote) -> tuple[Numbers, ...]:
    """The values of `INPUTS`."""
    half_spread, imbalance, walk, _ = quote
    return 1.0, p_fill, imbalance, half_spread, p_fill * half_spread, imbalance * half_spread, walk


class Advice(NamedTuple):
    """The action and the numbers behind it."""

    post: Numbers  # true to post until the deadline, false to cross now
    post_cost: Numbers  # expected, with fees
    cross_cost: Numbers  # with fees
    p_fill: Numbers  # by the deadline
    filled: Numbers  # the fraction expected to fill; for one share it is `p_fill`
    paid: Numbers  # the expected cost of what fills, before fees
    cleanup: Numbers  # the expected cost of crossing the rest at the deadline, before fees and `shift`
    shift: Numbers  # what a price forecast adds to `cleanup`


class DeadlineCosts(NamedTuple):
    """The cost models for one deadline: each field holds a weight for each of `INPUTS`."""

    filled: tuple[float, ...]
    paid: tuple[float, ...]
    cleanup: tuple[float, ...]
    drift: tuple[float, ...]  # how far the mid runs away from the order by the deadline, filled or not

    def advise(self, side: Numbers, p_fill: Numbers, quote: Quote, fees: Fees, move: Numbers = 0.0) -> Advice:
        """`move` is a forecast of the mid's rise by the deadline, in ticks: see `MoveSizes`.

        The cost models foresee some drift themselves, so only what the forecast adds to that is counted.
        """
        inputs, sign = cost_inputs(p_fill, quote), 1 - 2 * side
        filled, paid, cleanup, drift = [sum(map(mul, weights, inputs)) for weights in self]
        shift = _beyond(sign * move, drift)
        decision = decide(side, filled, paid, cleanup, quote.half_spread + quote.walk, fees, sign * shift)
        return Advice(*decision, p_fill, filled, paid, cleanup, shift)


class CostModels(NamedTuple):
    """Cost models at a grid of deadlines. Choose the deadline once, then evaluate as often as needed:

        costs, fees = CostModels.from_json(plain).at(deadline_ns), Fees(maker, taker)

    One order, on plain numbers, in a few microseconds. `size` is in the book's size units, and `p_fill` is
    the fill model's chance of a fill by the deadline:

        advice = costs.advise(side, p_fill, Quote(*read_quote(prices, sizes, tick, side, size)), fees, move)

    A batch, on arrays:

        advice = costs.advise(sides, p_fills, read_quotes(day, rows, sides, sizes), fees, moves)
    """

    deadlines: tuple[int, ...]  # nanoseconds, rising
    models: tuple[DeadlineCosts, ...]

    def at(self, deadline: int) -> DeadlineCosts:
        """Weights are interpolated in the root of time, as prices diffuse, and held beyond the grid."""
        roots, weights = np.sqrt(self.deadlines), np.array(self.models)  # (deadline, output, input)
        between = np.apply_along_axis(lambda column: np.interp(deadline**0.5, roots, column), 0, weights)
        return DeadlineCosts(*map(tuple, between.tolist()))

    def to_json(self) -> dict[str, Any]:
        models = [{name: list(weights) for name, weights in each._asdict().items()} for each in self.models]
        return {"inputs": list(INPUTS), "deadlines": list(self.deadlines), "models": models}

    @classmethod
    def from_json(cls, plain: dict[str, Any]) -> "CostModels":
        weights = np.array(
            [[each[name] for name in DeadlineCosts._fields] for each in plain["models"]], float
        )
        shape = len(plain["deadlines"]), len(DeadlineCosts._fields), len(INPUTS)
        if tuple(plain["inputs"]) != INPUTS or weights.shape != shape or not np.isfinite(weights).all():
            raise ValueError("its cost models have other inputs, or weights that are not numbers")
        models = tuple(DeadlineCosts(*map(tuple, each)) for each in weights.tolist())
        return cls(tuple(map(int, plain["deadlines"])), models)


class MoveSizes(NamedTuple):
    """Turns a move model's probabilities into ticks. In JSON it is the list `[ticks, span]`."""

    ticks: tuple[float, ...]  # the mean change of down, flat and up in training, less that period's trend
    span: float | None  # the seconds that the horizon usually took; None if the data had no clock

    @classmethod
    def fit(cls, change: np.ndarray, classes: np.ndarray, span: np.ndarray | None) -> "MoveSizes":
        counts = np.bincount(classes, minlength=3)
        ticks = np.bincount(classes, change - change.mean(), minlength=3) / np.maximum(counts, 1)
        return cls(tuple(ticks.tolist()), None if span is None else float(np.median(span)))

    def expected(self, down: Numbers, flat: Numbers, up: Numbers, deadline: int | None = None) -> Numbers:
        """The expected rise of the mid at the horizon, or its share by a `deadline` in nanoseconds."""
        rise = down * self.ticks[0] + flat * self.ticks[1] + up * self.ticks[2]
        return rise if deadline is None else rise * min(deadline / self.span_ns, 1.0)

    @property
    def span_ns(self) -> float:
        if self.span is None:
            raise BookcastError(
                "the move model learnt from data with no clock, so it cannot say what happens by a deadline; "
                "fit it on data with times"
            )
        return max(self.span * SECOND, 1.0)


def _beyond(forecast: Numbers, known: Numbers) -> Numbers:
    """How far `forecast` lies outside the interval from zero to `known`."""
    low, high = (known - abs(known)) / 2, (known + abs(known)) / 2
    above, below = forecast - high, low - forecast
    return (above + abs(above) - (below + abs(below))) / 2
