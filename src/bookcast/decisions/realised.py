"""What crossing and posting would have cost, in ticks a share against the mid at the decision."""

from typing import NamedTuple

import numpy as np

from bookcast.decisions.markouts import ticks_over_mid
from bookcast.decisions.policy import Fees, posting_cost
from bookcast.decisions.quotes import read_quotes
from bookcast.errors import BookcastError
from bookcast.labels.instants import Instants, rows_until_close, standing_moments
from bookcast.labels.moves import double_mid
from bookcast.labels.orders import Fills, Orders
from bookcast.labels.placement import directions
from bookcast.market.day import Day


class Realised(NamedTuple):
    """An entry per decision that the day resolves. Costs are before fees."""

    probe: np.ndarray  # its index in the `Fills`
    crossing: np.ndarray  # the cost of crossing at once
    filled: np.ndarray  # the fraction of the posted order that filled by the deadline
    taken: np.ndarray  # the fraction that arrived marketable: part of `filled`, but charged as a taker
    paid: np.ndarray  # the cost of the part filled; NaN if there is none
    cleanup: np.ndarray  # the cost of crossing the remainder at the deadline; NaN if there is none
    drift: np.ndarray  # how far the mid ran away from the order by the deadline
    beyond_view: np.ndarray  # bool: a crossing outran the levels shown, so its cost is a lower bound

    def cross_cost(self, fees: Fees) -> np.ndarray:
        return self.crossing + fees.taker

    def post_cost(self, fees: Fees) -> np.ndarray:
        cost = posting_cost(self.filled, np.nan_to_num(self.paid), np.nan_to_num(self.cleanup), fees)
        return cost + self.taken * (fees.taker - fees.maker)


def realised_costs(day: Day, orders: Orders, fills: Fills) -> Realised:
    """The costs of both actions for `fills`, the labels of `orders`, whose horizon is the deadline.

    Crossing at once meets the book one latency after the decision. The clean-up is sent one latency early,
    and so meets the book of the deadline. Either waits if the book is not quoted. A decision is left out,
    whether or not it filled, if the day has no such book for its deadline.
    """
    if orders.tracked or orders.horizon_ns is None:
        raise BookcastError("costs are for pegged or fixed probes with a horizon, which is their deadline")
    last_row = _first_tradable(day, fills.time + orders.horizon_ns)
    probe = np.flatnonzero(last_row >= 0)
    fills, last_row = fills.take(probe), last_row[probe]
    first_row = _first_tradable(day, fills.time + orders.latency_ns) if orders.latency_ns else fills.row
    crossing, outran_first = _walk(day, fills.side, fills.size, first_row)
    left = np.rint(fills.size * (1 - fills.filled)).astype(np.int64)
    cleanup, outran_last = _walk(day, fills.side, left, last_row)

    def cost(price: np.ndarray) -> np.ndarray:
        return ticks_over_mid(day, fills.side, price, fills.row)

    return Realised(
        probe=probe,
        crossing=cost(crossing),
        filled=fills.filled,
        taken=fills.taken,
        paid=cost(fills.fill_price),
        cleanup=cost(cleanup),
        drift=cost(double_mid(day, last_row) / 2),
        beyond_view=outran_first | outran_last,
    )


class Trips(NamedTuple):
    """An entry per trade, before fees."""

    closed: np.ndarray  # bool: whether the day has books for both orders; if not, the rest means nothing
    gross: np.ndarray  # the gain from the mid on entry to the mid on exit
    spread: np.ndarray  # what both orders paid over those mids
    beyond_view: np.ndarray


def round_trips(
    day: Day, entries: Instants, side: np.ndarray, size: int, exits: np.ndarray, latency: int
) -> Trips:
    """Cross on `side` at `entries`, and back at the times `exits`. Each order arrives one `latency` later."""
    first_row = _first_tradable(day, entries.time + latency) if latency else entries.row
    last_row, sizes = _first_tradable(day, exits + latency), np.full(len(side), size)
    there, back = read_quotes(day, first_row, side, sizes), read_quotes(day, last_row, 1 - side, sizes)
    return Trips(
        closed=last_row >= 0,
        gross=ticks_over_mid(day, side, double_mid(day, last_row) / 2, first_row),
        spread=there.half_spread + there.walk + back.half_spread + back.walk,
        beyond_view=there.outran + back.outran > 0,
    )


def _first_tradable(day: Day, times: np.ndarray) -> np.ndarray:
    """The moment that stands at each time if it is quoted, else the next that is; -1 past the close."""
    quoted = np.flatnonzero(day.quoted[: rows_until_close(day)])
    rows = np.append(quoted, -1)[np.searchsorted(quoted, standing_moments(day, times))]
    return np.where(times <= day.close, rows, -1)


def _walk(day: Day, side: np.ndarray, size: np.ndarray, row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean price of taking `size` from the book at `row` (NaN for none), and whether the book ran out."""
    quote = read_quotes(day, row, side, size)
    return day.book.price[1 - side, 0, row] + directions(side) * day.tick * quote.walk, quote.outran > 0
