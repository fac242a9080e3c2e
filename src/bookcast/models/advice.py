"""Post or cross, for many orders at once."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from bookcast.datasets.queries import Queries
from bookcast.datasets.questions import Placed, Questions, check_at, usual_questions
from bookcast.decisions.costs import CostModels
from bookcast.decisions.quotes import read_quotes
from bookcast.decisions.terms import Terms
from bookcast.errors import BookcastError
from bookcast.labels.daily import PREDICTING, daily_tables
from bookcast.labels.fills import named
from bookcast.labels.instants import Instants
from bookcast.labels.orders import Fills, Orders
from bookcast.market.day import Day
from bookcast.models.moves import MoveModel
from bookcast.units import nanoseconds

if TYPE_CHECKING:
    from bookcast.models.fills import FillModel

ACTIONS = pl.Enum(["cross", "post"])


@dataclass(frozen=True)
class Adviser:
    model: "FillModel"
    costs: CostModels
    terms: Terms
    orders: Orders  # as they are sent: the deadline is their horizon
    moves: MoveModel | None

    @classmethod
    def of(cls, model: "FillModel", terms: Terms, moves: MoveModel | None = None) -> "Adviser":
        """What `terms` leave open is as the model was trained."""
        trained = model.recipe.target
        if trained.tracked:
            raise BookcastError(
                "a model of tracked orders cannot choose between posting and crossing: it learnt from orders "
                "that their owners cancel at will, not ones that rest to a deadline; fit one on pegged probes"
            )
        if model.costs is None:
            raise BookcastError(f"{model!r} is not fitted; call fit first")
        if moves is not None and not isinstance(moves, MoveModel):
            raise BookcastError(f"moves must be a move model, not {moves!r}")
        sent: dict[str, Any] = {
            "horizon": terms.deadline_for(trained),
            "size": terms.size or trained.size,
            "latency": terms.latency or trained.latency,
            "rule": "queue",
        }
        if nanoseconds(sent["horizon"]) <= nanoseconds(sent["latency"]):
            raise BookcastError(f"the deadline must be longer than the latency of {sent['latency']}")
        orders = Orders(**{name: getattr(trained, name) for name in Orders.names()} | sent)
        return cls(model, model.costs, terms, orders, moves)

    def tables(self, data: Any, at: str) -> Iterator[pl.DataFrame]:
        """The table of `FillModel.decide`, in parts."""
        check_at(at)
        target, inputs = self.model.recipe[:2]

        def tables(day: Day) -> Iterator[pl.DataFrame]:
            return self._advise(day, usual_questions(day, target, inputs.levels, at))

        return daily_tables(data, tables, "has no moment to place an order at within its hours", PREDICTING)

    def advise(self, day: Day, orders: Fills) -> pl.DataFrame:
        """That table for `orders`. Only where and when they are placed is read, never what became of them."""
        target, inputs = self.model.recipe[:2]
        # The model has seen one size only, so another would tell it nothing.
        size = np.full(len(orders.row), target.size * day.size_scale)
        placed = Placed(orders.row, orders.known_row, orders.time, orders.side, orders.price, size)
        return next(self._advise(day, [Questions.of_orders(day, min(target.depth, inputs.levels), placed)]))

    def _advise(self, day: Day, parts: Iterable[Questions]) -> Iterator[pl.DataFrame]:
        deadline, fees = nanoseconds(self.orders.horizon), self.terms.fees(day.tick_size)
        costs, fill = self.costs.at(deadline), self.model.forecast(self.orders.horizon)
        feed, moves = fill.feed(day), self.moves and StandingForecast(self.moves, day)
        for keys, queries in parts:
            row, side = keys["row"].to_numpy(writable=True), queries.side
            p_fill = self.model.answer(feed, queries, fill.ask)[:, 0].astype(float)
            quote = read_quotes(day, row, side, np.full(len(row), self.orders.size * day.size_scale))
            move = moves.model.fitted.outcomes.sizes.expected(*moves.at(row), deadline) if moves else 0.0
            numbers = costs.advise(side, p_fill, quote, fees, move)._asdict()
            action = named(ACTIONS, numbers.pop("post").astype(np.int8))
            yield keys.with_columns(size=float(self.orders.size), action=action, **numbers)


class StandingForecast:
    """A move model has learnt from moments only, so between two of them its last forecast stands."""

    def __init__(self, model: MoveModel, day: Day) -> None:
        self.model, self.feed = model, model.forecast().feed(day)

    def at(self, rows: np.ndarray) -> np.ndarray:
        """The chances of down, flat and up, as (3, rows). Rows must not fall, even from call to call."""
        distinct, asked = np.unique(rows, return_inverse=True)
        queries = Queries.of_moments(Instants(distinct, self.feed.day.time[distinct]))
        return self.model.answer(self.feed, queries, self.model.network.head)[asked].T.astype(float)
