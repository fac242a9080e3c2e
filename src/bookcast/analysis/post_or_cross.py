"""The backtest of a fill model: its policy beside always crossing and always posting."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import polars as pl

from bookcast.analysis.ledger import Ledger
from bookcast.analysis.replay import LATENCIES, Backtest, Conditions, Replay
from bookcast.decisions.markouts import markouts, placement_edge
from bookcast.decisions.realised import Realised, realised_costs
from bookcast.labels.fills import label_orders
from bookcast.labels.instants import Instants
from bookcast.labels.orders import Fills, Orders, Outcome, Reason
from bookcast.market.day import Day
from bookcast.market.days import Days
from bookcast.models.advice import Adviser
from bookcast.models.fills import FillModel
from bookcast.models.moves import MoveModel
from bookcast.units import SECOND, nanoseconds, spell

BANDS = 0, 10, 25, 50, 75, 100  # of the predicted probability, in per cent


class PostOrCross(Replay):
    def __init__(
        self,
        days: Days,
        models: dict[str, list[FillModel]],
        moves: dict[str, list[MoveModel]],
        conditions: Conditions,
    ) -> None:
        """Each symbol has one fill model, and in `moves` any number of forecasts to choose from."""
        self.advisers = {
            symbol: _adviser(model, moves.get(symbol, []), conditions) for symbol, (model,) in models.items()
        }
        used = {symbol: [*filter(None, [each.model, each.moves])] for symbol, each in self.advisers.items()}
        super().__init__(days, used, conditions)
        self.costs, self.actions, self.markouts = (Ledger(self.days) for _ in range(3))
        self.adviser = next(iter(self.advisers.values()))  # the models of one run share their settings
        self.deadline = nanoseconds(self.adviser.orders.horizon)

    def play(self, day: Day, instants: Instants) -> Iterator[pl.DataFrame]:
        adviser, fees = self.advisers[day.symbol], self.conditions.fees(day.tick_size)
        fills, realised = _outcomes(day, adviser.orders, instants)
        if not len(fills.row):
            return
        advice = adviser.advise(day, fills)
        self._add_costs(day, adviser.orders.latency_ns, fills.time, advice, realised)
        for latency in LATENCIES:
            if latency != adviser.orders.latency_ns and latency < self.deadline:
                _, delayed = _outcomes(day, adviser.orders.replace(latency=spell(latency)), instants)
                self._add_costs(day, latency, fills.time, advice, delayed)
        decisions = advice.with_columns(
            realised_filled=realised.filled,
            realised_post_cost=realised.post_cost(fees),
            realised_cross_cost=realised.cross_cost(fees),
        )
        self._add_actions(day, fills.time, decisions)
        self._add_markouts(day, fills, advice["p_fill"].to_numpy())
        yield decisions

    def result(self) -> Backtest:
        orders, by_latency = self.adviser.orders, self.costs.means("decisions").sort("symbol", "latency")
        summary = by_latency.filter(latency=orders.latency_ns / SECOND)
        self._note_differences()
        forecasts = {
            f"{each.moves.name}, horizon {each.moves.recipe.target.horizon}"
            for each in self.advisers.values()
            if each.moves
        }
        facts = {
            "Fill model": ", ".join(sorted({each.model.name for each in self.advisers.values()})),
            "Price forecast": "; ".join(sorted(forecasts)) or "none",
            **self.facts(summary),
            "Orders": f"{orders.orders}, of size {orders.size:,}, to buy and to sell",
            "Deadline": orders.horizon,
            "Latency": orders.latency,
            "Maker fee": self.spell_fee(self.conditions.maker_fee),
            "Taker fee": self.spell_fee(self.conditions.taker_fee),
        }
        tables = self.actions.means("decisions"), self.markouts.means("fills")
        return Backtest("fills", summary, by_latency, facts, list(self.notes), *tables)

    def _add_costs(
        self, day: Day, latency: int, time: np.ndarray, advice: pl.DataFrame, realised: Realised
    ) -> None:
        fees, posted = self.conditions.fees(day.tick_size), (advice["action"] == "post").to_numpy()
        cross, post = realised.cross_cost(fees), realised.post_cost(fees)
        policy = np.where(posted, post, cross)
        values = {
            "cross": cross,
            "post": post,
            "policy": policy,
            "saving_over_cross": cross - policy,
            "saving_over_post": post - policy,
            "posted": posted,
            "filled": realised.filled,
            "beyond_view": realised.beyond_view,
        }
        self.costs.add(day, {"latency": latency / SECOND}, self.deadline, time, values)

    def _add_actions(self, day: Day, time: np.ndarray, decisions: pl.DataFrame) -> None:
        values = decisions.select(
            expected_filled="filled",
            filled="realised_filled",
            expected_saving=pl.col("cross_cost") - pl.col("post_cost"),
            saving=pl.col("realised_cross_cost") - pl.col("realised_post_cost"),
        )
        for action in "post", "cross":
            own = (decisions["action"] == action).to_numpy()
            columns = {column.name: column.to_numpy()[own] for column in values}
            self.actions.add(day, {"action": action}, self.deadline, time[own], columns)

    def _add_markouts(self, day: Day, fills: Fills, p_fill: np.ndarray) -> None:
        filled, after = fills.outcome == Outcome.FILLED, sorted({*self.conditions.markouts}, key=nanoseconds)
        fills, names = fills.take(filled), ["placed", *(f"after_{span}" for span in after)]
        gains = np.vstack([placement_edge(day, fills), markouts(day, fills, after).T])
        span = self.deadline + nanoseconds(after[-1])
        for by, group, own in _groups(fills, p_fill[filled]):
            keys, values = {"by": by, "group": group}, dict(zip(names, gains[:, own], strict=True))
            self.markouts.add(day, keys, span, fills.time[own], values, ends=fills.end_row[own])

    def _note_differences(self) -> None:
        trained, sent = self.adviser.model.recipe.target, self.adviser.orders
        for name in ("size", "latency", "rule"):
            if (before := getattr(trained, name)) != (now := getattr(sent, name)):
                self.note(
                    f"The model was trained with {name} {before}, and these orders have {name} {now}. The "
                    f"realised costs allow for that, but the model does not: train it with --{name} {now}."
                )


def _outcomes(day: Day, orders: Orders, instants: Instants) -> tuple[Fills, Realised]:
    """The probes whose deadline falls within the day, which are the same at every latency."""
    fills = label_orders(day, orders, instants)
    realised = realised_costs(day, orders, fills)
    return fills.take(realised.probe), realised


def _groups(fills: Fills, p_fill: np.ndarray) -> Iterator[tuple[str, str, np.ndarray]]:
    """What each group of markouts goes by, its name, and a mask of its fills."""
    yield "all", "all", np.ones(len(p_fill), bool)
    for reason in Reason:
        yield "reason", reason.name.lower(), fills.reason == reason
    band = np.digitize(100 * p_fill, BANDS[1:-1])
    for index, (low, high) in enumerate(pairwise(BANDS)):
        yield "p_fill", f"{low}-{high}%", band == index


def _adviser(model: FillModel, moves: list[MoveModel], conditions: Conditions) -> Adviser:
    """Of the forecasts that read the market, it takes the one that usually ends nearest to the deadline."""
    deadline = nanoseconds(Adviser.of(model, conditions).orders.horizon)

    def distance(forecast: MoveModel) -> float:
        return abs(math.log(forecast.fitted.outcomes.sizes.span_ns / deadline))

    informed = [forecast for forecast in moves if forecast.recipe.training.method != "none"]
    return Adviser.of(model, conditions, min(informed or moves, key=distance, default=None))
