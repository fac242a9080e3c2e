"""Fill probabilities, move probabilities and the choice to post or cross, one message at a time."""

import datetime as dt
import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from bookcast.decisions.costs import Advice
from bookcast.decisions.quotes import Quote, read_quote
from bookcast.decisions.terms import Terms
from bookcast.errors import BookcastError
from bookcast.features.state import DEPTH
from bookcast.live.calendar import Calendar
from bookcast.live.exported import Exported
from bookcast.live.feed import Feed, Status, bound
from bookcast.live.market import Market
from bookcast.live.messages import TICK, number, order_units, price_units, side_code, size_units
from bookcast.live.questions import AT_THE_BACK, FillQuestions, MoveQuestions
from bookcast.units import SECOND, nanoseconds, seconds


class Live:
    """Scores one instrument as its messages arrive. It is not safe to share between threads.

    A question returns None while there is no book to act on, and `status` says why. Asking changes nothing.

    Args:
        models: the files of an exported fill model, an exported move model, or one of each.
        tick: the tick size in the currency.
        zone: the venue's time zone, in which a day ends at midnight. Default: UTC.
        date: the day to score. Default: that of the first message.
        within: the spans of `fills`. Default: 1s, 10s and 60s, or up to the model's horizon.
        deadline: when a posted order would give up and cross. Default: 10s, or the model's horizon.
        maker_fee: in the currency a share; a rebate is negative.
        taker_fee: the same, for crossing.
    """

    def __init__(
        self,
        *models: Path | str,
        tick: float,
        zone: str | None = None,
        date: dt.date | str | None = None,
        within: str | Sequence[str] | None = None,
        deadline: str | None = None,
        maker_fee: float = 0.0,
        taker_fee: float = 0.0,
    ) -> None:
        if not 0 < (tick_size := number(tick)) < math.inf:
            raise BookcastError(f"the tick is a positive amount of the currency, not {tick!r}")
        jobs = {model.job: model for model in map(Exported, models)}
        if not jobs or len(jobs) < len(models):
            raise BookcastError("give the files of one fill model, one move model, or one of each")
        for model in jobs.values():
            if model.ticks and not np.isclose(model.ticks, tick_size, atol=0).any():
                learnt = " or ".join(f"{each:g}" for each in model.ticks)
                raise BookcastError(
                    f"{model.path} was fitted on a tick of {learnt}, not {tick_size:g}; give that tick in "
                    "the currency, or fit a model on this instrument"
                )
        inputs = [model.inputs for model in jobs.values()]
        if zone is None and any("time_of_day" in each.now_names + each.past_names for each in inputs):
            raise BookcastError("the model reads the time of day; give the venue's zone")
        terms = Terms(deadline=deadline, size=None, maker_fee=maker_fee, taker_fee=taker_fee)
        self._fees = terms.fees(tick_size)
        self._price_scale = scale = TICK / tick_size
        self._feed = feed = Feed.empty(max(DEPTH, jobs["fills"].target.level if "fills" in jobs else 0))
        self._fills = FillQuestions(jobs["fills"], feed) if "fills" in jobs else None
        self._moves = MoveQuestions(jobs["moves"], feed) if "moves" in jobs else None
        calendar = Calendar(zone or "UTC", any(each.clock for each in inputs))
        self._market = Market(feed, list(filter(None, (self._fills, self._moves))), scale, calendar)
        if self._fills:
            self._prepare(self._fills, within, terms)
        self.new_day(date)

    def _prepare(self, fills: FillQuestions, within: str | Sequence[str] | None, terms: Terms) -> None:
        target, costs = fills.model.target, fills.model.costs
        spans = target.spans(within)
        self._names = [f"{output}_{span}" for output in fills.model.outputs for span in spans]
        self._run_within = fills.runner([seconds(span) for span in spans])
        self._deadline = nanoseconds(terms.deadline_for(target))
        self._run_deadline = fills.runner([self._deadline / SECOND])
        self._costs = costs.at(self._deadline) if costs else None
        self._ages = np.zeros(2)
        self._run_ages = fills.runner(self._ages)
        book = self._feed.book
        self._quote = bound(read_quote, (book.price[:, :, 0], book.size[:, :, 0], TICK), 0, 0)

    def new_day(self, date: dt.date | str | None = None, keep_book: bool = False) -> None:
        """Forget every message. With `keep_book`, the resting orders of a full feed stay."""
        self._market.new_day(date, keep_book)
        self._warm = False

    def update(
        self,
        time: int,
        kind: str | None = None,
        side: str | None = None,
        order_id: int | None = None,
        price: float | None = None,
        size: float | None = None,
        book: Any = None,
        trading: bool | None = None,
        last: bool = True,
    ) -> None:
        """Take the next message. One that is refused changes nothing.

        Args:
            time: nanoseconds since 1970 UTC.
            kind: "add", "cancel", "delete", "execute", "hidden", "modify", ...; None if there is only a book.
            side: "buy" or "sell", of the resting order.
            order_id: needed on a full feed.
            price: in the currency.
            size: in shares.
            book: on a depth-limited feed, the book after the message: ask price, ask size, bid price and
                bid size for each level from the touch outwards.
            trading: False when a halt or an auction's call phase begins, and True when it ends.
            last: False if the feed says that this event has more messages to come.
        """
        self._market.update(time, kind, side, order_id, price, size, book, trading, last)

    @property
    def status(self) -> str:
        """One of "ready", "warming", "mid-event", "halted", "empty side" and "crossed"."""
        market = self._market
        if not market.last:
            return "mid-event"
        if market.status != Status.QUOTED:
            return Status(market.status).name.lower().replace("_", " ")
        return "ready" if self.warm else "warming"

    @property
    def warm(self) -> bool:
        """Whether every window is full and the slowest input has had its time. Answers come sooner."""
        market = self._market
        if not self._warm and market.opened is not None:
            self._warm = all(model.warm(market.time - market.opened) for model in market.models)
        return self._warm

    def fills(
        self, side: str, now: int | None = None, *, price: float | None = None, size: float | None = None
    ) -> dict[str, float] | None:
        """The chances of an order placed `now` (default: at the latest message), under `predict`'s names.

        Only a model of tracked orders takes a `size`, which it needs, and a `price` (default: the touch).
        """
        if not self._place(side, now, price, size):
            return None
        return dict(zip(self._names, self._run_within(), strict=True))

    def resting(
        self,
        side: str,
        now: int | None = None,
        *,
        age: str,
        ahead: float,
        within: str,
        price: float | None = None,
        size: float | None = None,
    ) -> float | None:
        """The chance that an order which is already waiting fills `within` a further span.

        It is scored as an order that was placed in a market like the present one, with `ahead` shares before
        it, and that has been neither filled nor cancelled by its `age`.
        """
        fills, start = self._fill_model, nanoseconds(age)
        stop = start + nanoseconds(within)
        if stop > (fills.model.target.horizon_ns or stop):
            raise BookcastError(
                f"an age of {age} and {within} more are beyond the model's horizon of "
                f"{fills.model.target.horizon}; fit one with a longer horizon"
            )
        if not self._place(side, now, price, size, size_units(ahead)):
            return None
        self._ages[:] = start / SECOND, stop / SECOND
        chances = self._run_ages()  # each cause by the start, then by the stop
        waiting = 1 - sum(chances[::2])
        return min(max((chances[1] - chances[0]) / waiting, 0.0), 1.0) if waiting > 0 else None

    def moves(self, now: int | None = None) -> dict[str, float] | None:
        """`p_down`, `p_flat` and `p_up`. The forecast at the latest message stands until the next."""
        if self._moves is None:
            raise BookcastError("this scorer has no move model; give it the file of one")
        if self._market.asked_at(now) is None:
            return None
        return dict(zip(self._moves.model.outputs, self._moves.chances(self._market.time), strict=True))

    def decide(self, side: str, now: int | None = None, *, size: float | None = None) -> Advice | None:
        """Whether to post until the deadline or to cross now, heeding the move model if there is one.

        `size` (default: that of the model's probes) sets what crossing costs, and nothing else.
        """
        fills = self._fill_model
        if self._costs is None:
            raise BookcastError(
                f"{fills.model.path} has no cost models; fit a model of pegged or fixed orders"
            )
        code, now = side_code(side), self._market.asked_at(now)
        units = order_units(fills.model.target.size if size is None else size)
        if now is None or not fills.place(now, code, None, None):
            return None
        moves, quote = self._moves, Quote(*self._quote(code, units))
        move = moves.rise(self._market.time, self._deadline) if moves else 0.0
        return self._costs.advise(code, self._run_deadline()[0], quote, self._fees, move)

    @cached_property
    def _fill_model(self) -> FillQuestions:
        if self._fills is None:
            raise BookcastError("this scorer has no fill model; give it the file of one")
        return self._fills

    def _place(self, side: str, now: int | None, price: Any, size: Any, ahead: int = AT_THE_BACK) -> bool:
        fills, code, now = self._fill_model, side_code(side), self._market.asked_at(now)
        price = None if price is None else price_units(price, self._price_scale)
        size = None if size is None else order_units(size)
        return now is not None and fills.place(now, code, price, size, ahead)
