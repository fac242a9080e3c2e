"""A market in which the right choice between posting and crossing is known, and changes all the time."""

import datetime as dt
from dataclasses import replace

import numpy as np

from bookcast.market.day import BUY, SELL, Kind
from tests.support.toy_markets import toy_day

ROUND = 4_000  # milliseconds
LONG, SHORT = 900, 100  # the two queues at the touch
JUMP = 4  # ticks


def scripted_day(number, rounds=400):
    """The spread is always 2 ticks. Each round, one queue is long and the other short, at random.

    When the round ends, trades take the short queue and whatever has joined it, and both quotes jump its way.
    An order with a deadline of one round should cross if its side has the long queue, at a cost of 1
    where posting costs 1 + JUMP. On the other side it should post, which costs -1.
    """
    rows, bid, resting = [], 100_000, []
    for index, strong in enumerate(np.random.default_rng(number).integers(2, size=rounds)):
        time, price, weak = index * ROUND, (bid, bid + 2), 1 - strong
        quotes = [(strong, 2 * index + 1, price[strong], LONG), (weak, 2 * index + 2, price[weak], SHORT)]
        if resting:
            withdrawn, taken = resting
            rows += [(time, Kind.EXECUTE, *taken), (time, Kind.HIDDEN, taken[0], 0, taken[2], 1)]
            rows += [(time, Kind.DELETE, *withdrawn)]
        rows += [(time, Kind.ADD, *quote) for quote in quotes]
        bid, resting = bid + (JUMP if strong == BUY else -JUMP), quotes
    day = toy_day(rows, levels=1)
    return replace(day, date=day.date + dt.timedelta(number))


def right_action(day, row, side):
    """For sides spelt "buy" and "sell"."""
    own = day.book.size[np.where(side == "buy", BUY, SELL), 0, row]
    return np.where(own == LONG, "cross", "post")
