"""The backtest of a move model: cross the spread the way that it points, and cross back at its horizon."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from bookcast.analysis.ledger import Ledger
from bookcast.analysis.replay import LATENCIES, Backtest, Conditions, Replay
from bookcast.decisions.realised import round_trips
from bookcast.errors import BookcastError
from bookcast.labels.fills import named
from bookcast.labels.instants import Instants, need_clock
from bookcast.labels.moves import Horizon, price_moves
from bookcast.market.day import BUY, SELL, SIDES, Day
from bookcast.market.days import Days
from bookcast.models.advice import StandingForecast
from bookcast.models.moves import MoveModel
from bookcast.units import SECOND, nanoseconds

CONFIDENCES = 0.0, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7  # fixed, so that no threshold is chosen on the test period


class RoundTrips(Replay):
    def __init__(self, days: Days, models: dict[str, list[MoveModel]], conditions: Conditions) -> None:
        super().__init__(days, models, conditions)
        self.models, self.returns = models, Ledger(self.days)
        self.latency, self.size = nanoseconds(conditions.latency or "0"), conditions.size or 1
        if conditions.deadline or conditions.maker_fee:
            self.note(
                "A move model's trades cross twice and end at its horizon: no deadline or maker fee applies."
            )

    def play(self, day: Day, instants: Instants) -> Iterator[pl.DataFrame]:
        if self.latency:
            need_clock(day, "latencies")
        for model in self.models[day.symbol]:
            if day.zone and not self.conditions.include_training:
                _check_unseen(model, day)
            yield from self._trade(model, day, *_exits(model, day, instants))

    def result(self) -> Backtest:
        by_latency = self.returns.means("trades")
        summary = by_latency.filter(latency=self.latency / SECOND)
        facts = {
            "Move model": ", ".join(sorted({model.name for own in self.models.values() for model in own})),
            **self.facts(summary.filter(confidence=0)),
            "Size": f"{self.size:,}",
            "Latency": self.conditions.latency or "0s",
            "Taker fee": self.spell_fee(self.conditions.taker_fee),
        }
        return Backtest("moves", summary, by_latency, facts, list(self.notes))

    def _trade(
        self, model: MoveModel, day: Day, instants: Instants, exits: np.ndarray
    ) -> Iterator[pl.DataFrame]:
        if not len(exits):
            return
        side, confidence = _signals(model, day, instants)
        horizon, span = model.recipe.target.horizon, float(np.median(exits - instants.time))
        fees = np.full(len(side), 2 * self.conditions.fees(day.tick_size).taker)
        for latency in sorted({self.latency, *(LATENCIES if day.zone else ())}):
            trips = round_trips(day, instants, side, self.size * day.size_scale, exits, latency)
            returns = {
                "gross": trips.gross,
                "spread": trips.spread,
                "fees": fees,
                "net": trips.gross - trips.spread - fees,
            }
            for least in CONFIDENCES:
                own = trips.closed & (confidence >= least)
                keys = {"horizon": horizon, "latency": latency / SECOND, "confidence": least}
                values = {
                    name: each[own] for name, each in (returns | {"beyond_view": trips.beyond_view}).items()
                }
                self.returns.add(day, keys, span, instants.time[own], values, ends=exits[own])
            if latency == self.latency:
                table = day.keys(*instants).with_columns(
                    horizon=pl.lit(horizon), side=named(SIDES, side), confidence=confidence, **returns
                )
                yield table.filter(trips.closed)


def _check_unseen(model: MoveModel, day: Day) -> None:
    """Where the training data had no clock, its end is a row of that file, and no time of this one."""
    if model.fitted.outcomes.sizes.span is None and day.date == model.fitted.seen_until.date:
        raise BookcastError(
            f"{day.name} has times, but the model learnt from part of it with no clock, so the rest cannot "
            "be told apart; give the data as it was then, or later days"
        )


def _signals(model: MoveModel, day: Day, instants: Instants) -> tuple[np.ndarray, np.ndarray]:
    """The side of the expected move, and its size as a share of a usual move up or down.

    For classes that mirror each other that is the gap between `p_up` and `p_down`. In general the gap is no
    signal: it also holds the training period's trend, and any difference between the two class edges.
    """
    sizes = model.fitted.outcomes.sizes
    rise = sizes.expected(*StandingForecast(model, day).at(instants.row))
    usual = np.ptp(sizes.ticks) / 2 or 1.0
    return np.where(rise > 0, BUY, SELL).astype(np.int8), np.abs(rise) / usual


def _exits(model: MoveModel, day: Day, instants: Instants) -> tuple[Instants, np.ndarray]:
    """The decisions whose horizon ends within the day, and the times at which it does."""
    horizon = Horizon.parse(model.recipe.target.horizon)
    if horizon.unit == "time":
        need_clock(day, "horizons in time")
        return instants, instants.time + horizon.count
    moves = price_moves(model.recipe.target.view(day), horizon, instants.row)
    return instants.take(np.isin(instants.row, moves.row)), day.time[moves.end_row]
