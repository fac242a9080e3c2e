"""What is asked of each kind of model. Buffers are bound once, so a question allocates no array."""

from collections.abc import Callable, Sequence

import numpy as np

from bookcast.compiled import kernel
from bookcast.errors import BookcastError
from bookcast.features import micro, paper
from bookcast.features.columns import squash
from bookcast.features.orders import QUEUE, describe_order
from bookcast.features.windows import Batch
from bookcast.labels.placement import direction, probe_price
from bookcast.live.exported import Exported
from bookcast.live.feed import RUNNING, Feed, Track, bound, observe
from bookcast.live.messages import SHARE, TICK
from bookcast.market.day import BUY
from bookcast.units import nanoseconds

AT_THE_BACK = -1  # in place of the size ahead of an order


class Questions:
    """One model's view of a feed."""

    def __init__(self, model: Exported, feed: Feed) -> None:
        inputs = model.inputs
        self.model, self.track = model, Track.empty(inputs, getattr(model.target, "every_row", False))
        self.rows, self.batch = self.track.rows(inputs.layout), Batch.unfilled(inputs, 1)
        self.side = np.full(1, BUY, np.int8)
        self.observe = bound(observe, (feed, self.track, self.rows, inputs.layout, self.batch, self.side), 0)
        self.names = names = inputs.now_names + inputs.past_names
        scales = [scale for scale in micro.SCALES if any(name.endswith(f"_{scale}") for name in names)]
        self.memory = max(map(nanoseconds, scales), default=0)

    def warm(self, elapsed: int) -> bool:
        """`elapsed` is the time since the first quoted moment."""
        if elapsed < self.memory or self.track.steps[0] + 1 < self.model.inputs.window:
            return False
        return "volatility" not in self.names or self.track.states[RUNNING]["paper"]["trades"] >= paper.TRADES


class MoveQuestions(Questions):
    def __init__(self, model: Exported, feed: Feed) -> None:
        super().__init__(model, feed)
        assert model.sizes is not None
        self.run, self.sizes = model.runner(self.batch), model.sizes

    def chances(self, moment: int) -> list[float]:
        """A move model has learnt from moments only, so it is asked at the time of one."""
        self.observe(moment)
        return self.run()

    def rise(self, moment: int, deadline: int) -> float:
        """Of the mid, expected by the deadline, in ticks."""
        down, flat, up = self.chances(moment)
        return self.sizes.expected(down, flat, up, deadline)


class FillQuestions(Questions):
    def __init__(self, model: Exported, feed: Feed) -> None:
        super().__init__(model, feed)
        target = model.target
        book = feed.book.price[:, :, 0], feed.book.size[:, :, 0]
        shown = min(target.depth, model.inputs.levels)
        self.own_price = bound(_own_price, (*book, target.level, target.inside), 0)
        self.describe = bound(_describe, (*book, shown, self.rows.order[0]), 0, 0, 0, 0)

    def runner(self, times: Sequence[float] | np.ndarray) -> Callable[[], list[float]]:
        return self.model.runner(self.batch, np.asarray(times, float))

    def place(
        self, now: int, side: int, price: int | None, size: int | None, ahead: int = AT_THE_BACK
    ) -> bool:
        """Make the inputs those of this order. Returns whether the book has a place for it."""
        target = self.model.target
        if target.tracked and size is None:
            raise BookcastError(f"{self.model.path} is a model of tracked orders; give the order's size")
        if size is not None and not target.tracked:
            raise BookcastError(f"{self.model.path} knows one size; leave it out, or fit on tracked orders")
        if price is not None and (target.level or target.inside or not target.tracked):
            raise BookcastError(
                f"{self.model.path} sets its own price; leave it out, or fit on tracked orders of any level"
            )
        price, possible = self.own_price(side) if price is None else (price, True)
        if not (
            possible and self.describe(side, price, target.size * SHARE if size is None else size, ahead)
        ):
            return False
        self.side[0] = side
        self.observe(now)
        return True


@kernel
def _own_price(prices: np.ndarray, sizes: np.ndarray, level: int, inside: int, side: int) -> tuple[int, bool]:
    return probe_price(prices, sizes, side, level, inside, TICK)


@kernel
def _describe(
    prices: np.ndarray,
    sizes: np.ndarray,
    shown: int,
    out: np.ndarray,
    side: int,
    price: int,
    size: int,
    ahead: int,
) -> bool:
    """Returns whether the order would rest, and not trade at once."""
    describe_order(prices[:, :shown], sizes[:, :shown], TICK, float(SHARE), side, price, size, out)
    if ahead != AT_THE_BACK:
        out[QUEUE] = squash(ahead / SHARE)
    return direction(side) * (prices[1 - side, 0] - price) > 0
