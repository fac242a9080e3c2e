"""Markouts and realised costs, worked by hand on a market whose tick is 2."""

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose

from bookcast.decisions.markouts import markouts, placement_edge
from bookcast.decisions.policy import Fees
from bookcast.decisions.realised import realised_costs
from bookcast.errors import BookcastError
from bookcast.labels.fills import label_orders
from bookcast.labels.instants import at_times
from bookcast.labels.orders import Orders
from bookcast.market.day import BUY, SELL, Kind
from tests.support.toy_markets import HALT, MILLISECOND, RESUME, toy_day

ADD, DELETE, HIDDEN, STATUS = Kind.ADD, Kind.DELETE, Kind.HIDDEN, Kind.STATUS
FEES = Fees(maker=-0.2, taker=0.3)


def market(*rows):
    """Ten each at 96 and 100, and at 104 and 110, so the mid is 102; then `rows`; the close is at 100 ms."""
    quotes = enumerate([(BUY, 100), (BUY, 96), (SELL, 104), (SELL, 110)], 1)
    opening = [(0, ADD, side, order_id, price, 10) for order_id, (side, price) in quotes]
    return toy_day([*opening, *rows, (100, Kind.NONE, BUY, 0, 0, 0)], tick=2)


def probes(day, orders, milliseconds=(0,)):
    """A buy and a sell at each time."""
    return label_orders(day, orders, at_times(day, np.array(milliseconds) * MILLISECOND)[0])


def costs(*rows, milliseconds=(0,), **orders):
    day, orders = market(*rows), Orders(horizon="50ms", **orders)
    return realised_costs(day, orders, probes(day, orders, milliseconds))


def test_markouts_are_signed_by_side_and_timed_from_the_fill():
    trades = (10, HIDDEN, BUY, 0, 100, 1), (20, HIDDEN, BUY, 0, 104, 1)
    fall = (30, DELETE, BUY, 1, 100, 10), (30, ADD, SELL, 5, 98, 1)  # to a mid of 97
    day = market(*trades, *fall, (60, STATUS, BUY, 0, HALT, 0), (65, STATUS, BUY, 0, RESUME, 0))
    fills = probes(day, Orders(orders="fixed"), (0, 70))
    assert_allclose(placement_edge(day, fills), [1, 1, 0.5, 0.5])
    assert_allclose(
        markouts(day, fills, ["0", "10ms", "20ms", "50ms", "90ms"]),
        [[1, 1, -1.5, nan, -1.5], [1, 3.5, 3.5, 3.5, nan], [nan] * 5, [nan] * 5],
    )


def test_a_tracked_order_has_an_edge_only_if_it_saw_a_book():
    day = market((5, ADD, SELL, 5, 108, 1))
    assert_allclose(placement_edge(day, label_orders(day, Orders(orders="tracked"))), [nan] * 4 + [3])


def test_a_filled_order_earns_the_rebate_and_an_unfilled_one_crosses_at_the_deadline():
    late = (51, ADD, BUY, 5, 102, 10)
    found = costs((10, HIDDEN, BUY, 0, 100, 1), (50, DELETE, BUY, 1, 100, 10), late)
    assert_allclose([found.paid, found.cleanup], [[-1, nan], [nan, 3]])
    assert_allclose(found.cross_cost(FEES), [1.3, 1.3])
    assert_allclose(found.post_cost(FEES), [-1.2, 3.3])


def test_a_pegged_order_pays_the_price_that_it_moved_to():
    found = costs((5, DELETE, SELL, 3, 104, 10), (6, ADD, BUY, 5, 106, 1), (10, HIDDEN, BUY, 0, 106, 1))
    assert found.post_cost(FEES)[0] == pytest.approx(2 - 0.2)


@pytest.mark.parametrize(("latency", "cost"), [("0", 1), ("4ms", 1), ("5ms", 4)])
def test_crossing_meets_the_book_one_latency_later(latency, cost):
    assert_allclose(costs((5, DELETE, SELL, 3, 104, 10), latency=latency).crossing, [cost, 1])


def test_size_walks_the_book_and_only_the_remainder_is_cleaned_up():
    found = costs((10, HIDDEN, BUY, 0, 100, 4), size=16)
    assert_allclose(found.crossing, [(10 * 1 + 6 * 4) / 16, (10 * 1 + 6 * 3) / 16])
    assert found.post_cost(FEES)[0] == pytest.approx((4 * -1.2 + 10 * 1.3 + 2 * 4.3) / 16)
    assert not found.beyond_view.any()


def test_size_beyond_the_view_is_priced_a_tick_further_and_marked():
    found = costs(size=25)
    assert_allclose(found.crossing, [(10 * 1 + 10 * 4 + 5 * 5) / 25, (10 * 1 + 10 * 3 + 5 * 4) / 25])
    assert found.beyond_view.all()


def test_a_posted_order_that_arrives_marketable_pays_the_taker_fee():
    rows = (1, DELETE, BUY, 1, 100, 10), (2, ADD, SELL, 5, 98, 1), (9, HIDDEN, BUY, 0, 98, 1)
    found = costs(*rows, orders="fixed", latency="5ms", size=2)
    assert found.post_cost(FEES)[0] == pytest.approx(((-2 + 0.3) + (-1 - 0.2)) / 2)


def test_a_deadline_in_a_halt_waits_for_the_reopening():
    rows = (40, STATUS, BUY, 0, HALT, 0), (60, DELETE, SELL, 3, 104, 10), (70, STATUS, BUY, 0, RESUME, 0)
    assert_allclose(costs(*rows).cleanup, [4, 1])


def test_decisions_are_dropped_by_their_deadline_even_if_they_filled():
    fill = (55, HIDDEN, BUY, 0, 100, 1)
    assert costs(fill, milliseconds=(50, 51)).probe.tolist() == [0, 1]
    assert costs(fill, (90, STATUS, BUY, 0, HALT, 0), milliseconds=(39, 40)).probe.tolist() == [0, 1]
    assert costs(fill, milliseconds=(51,)).post_cost(FEES).size == 0


@pytest.mark.parametrize("orders", [Orders(horizon="none"), Orders(orders="tracked")])
def test_costs_need_probes_with_a_deadline(orders):
    with pytest.raises(BookcastError, match="deadline"):
        realised_costs(market(), orders, label_orders(market(), orders))
