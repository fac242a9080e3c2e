"""Post or cross, for a day's orders at once."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from bookcast.datasets.queries import Queries
from bookcast.datasets.targets import order_queries
from bookcast.decisions.costs import Advice, CostModels
from bookcast.decisions.quotes import read_quotes
from bookcast.decisions.terms import Terms
from bookcast.errors import BookcastError
from bookcast.labels.daily import daily_tables
from bookcast.labels.fills import named
from bookcast.labels.instants import Instants
from bookcast.labels.orders import Fills, Orders
from bookcast.market.day import SIDES, Day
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
        sent = {
            "horizon": terms.deadline_for(trained),
            "size": terms.size or trained.size,
            "latency": terms.latency or trained.latency,
            "rule": "queue",
        }
        if nanoseconds(sent["horizon"]) <= nanoseconds(sent["latency"]):
            raise BookcastError(f"the deadline must be longer than the latency of {sent['latency']}")
        orders = Orders(**{name: getattr(trained, name) for name in Orders.names()} | sent)
        return cls(model, model.costs, terms, orders, moves)

    def advise(self, day: Day, orders: Fills) -> Advice:
        """Only where and when `orders` are placed is read, never what became of them."""
        model, trained, deadline = self.model, self.model.recipe.target, nanoseconds(self.orders.horizon)
        # The model has seen one size only, so another would tell it nothing.
        asked = orders._replace(size=np.full_like(orders.size, trained.size * day.size_scale))
        queries = order_queries(day, min(trained.depth, model.recipe.inputs.levels), asked)
        p_fill = model.answer(day, queries, lambda latent: model.chances(latent, [self.orders.horizon]))
        move = 0.0
        if self.moves:
            move = self.moves.fitted.outcomes.sizes.expected(*forecast(self.moves, day, orders.row), deadline)
        quote = read_quotes(day, orders.row, orders.side, orders.size)
        fees = self.terms.fees(day.tick_size)
        return self.costs.at(deadline).advise(orders.side, p_fill[:, 0].astype(float), quote, fees, move)

    def tables(self, data: Any, at: str) -> Iterator[pl.DataFrame]:
        """The table of `FillModel.decide`, a day at a time."""
        target = self.model.recipe.target.replace(**dict(self.orders), at=at, per_day=0)

        def tables(day: Day) -> Iterator[pl.DataFrame]:
            orders, _ = target.place(day)
            if len(orders.row):
                yield advice_table(day, orders, self.advise(day, orders))

        return daily_tables(data, tables, "has no moment to place an order at within its hours")


def advice_table(day: Day, orders: Fills, advice: Advice) -> pl.DataFrame:
    numbers = advice._asdict()
    action = named(ACTIONS, numbers.pop("post").astype(np.int8))
    return day.keys(orders.row, orders.time).with_columns(
        side=named(SIDES, orders.side), action=action, **numbers
    )


def forecast(model: MoveModel, day: Day, rows: np.ndarray) -> np.ndarray:
    """The chances of down, flat and up as `predict` gives them at rising `rows`: (3, rows).

    A move model has learnt from moments only, so between two of them its last forecast stands.
    """
    distinct, asked = np.unique(rows, return_inverse=True)
    queries = Queries.of_moments(Instants(distinct, day.time[distinct]))
    return model.answer(model.recipe.target.view(day), queries, model.network.head)[asked].T.astype(float)
