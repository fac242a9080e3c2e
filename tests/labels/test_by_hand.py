"""Small cases whose labels can be read off the rows."""

import numpy as np
import pytest

from bookcast.errors import BookcastError
from bookcast.labels.fills import label_orders
from bookcast.labels.instants import Instants, at_times, clock_times
from bookcast.labels.moves import Horizon, price_moves
from bookcast.labels.orders import Orders, Outcome, Reason
from bookcast.market.day import BUY, SELL, Kind, Messages
from bookcast.market.modifies import FeedKind, resolve
from tests.support.toy_markets import HALT, MILLISECOND, RESUME, top_levels, toy_day

ADD, CANCEL, DELETE, EXECUTE, HIDDEN = Kind.ADD, Kind.CANCEL, Kind.DELETE, Kind.EXECUTE, Kind.HIDDEN
OPENING = [(0, ADD, BUY, 1, 100, 10), (0, ADD, BUY, 2, 98, 10), (0, ADD, SELL, 3, 104, 10)]
CLOSING = [(1000, Kind.NONE, BUY, 0, 0, 0)]


def market(*rows):
    """Bids of 10 at 100 and at 98, and an offer of 10 at 104; then `rows`, from row 3 on."""
    return toy_day([*OPENING, *rows, *CLOSING])


def buy_probe(*rows, **orders):
    day = market(*rows)
    return label_orders(day, Orders(**orders), at_times(day, [0])[0], np.array([BUY])).take(0)


def ending(label):
    return label.outcome, label.reason, label.duration / MILLISECOND


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        (
            [(1, ADD, BUY, 4, 100, 5), (7, EXECUTE, BUY, 1, 100, 10), (7, EXECUTE, BUY, 4, 100, 1)],
            Reason.BEHIND,
        ),
        ([(7, EXECUTE, BUY, 1, 100, 10), (7, EXECUTE, BUY, 2, 98, 1)], Reason.THROUGH),
        ([(7, EXECUTE, BUY, 1, 100, 10), (7, ADD, SELL, 4, 100, 1)], Reason.CROSS),
        ([(7, HIDDEN, SELL, 0, 100, 1)], Reason.HIDDEN),
        ([(7, HIDDEN, BUY, 0, 100, 1)], Reason.HIDDEN),
    ],
)
def test_each_fill_has_its_reason_and_its_row(rows, reason):
    probe = buy_probe(*rows)
    assert ending(probe) == (Outcome.FILLED, reason, 7)
    assert (probe.end_row, probe.fill_price) == (2 + len(rows), 100)


def test_a_cancel_behind_the_probe_does_not_shorten_the_queue_ahead():
    rows = (1, ADD, BUY, 4, 100, 50), (2, DELETE, BUY, 4, 100, 50), (3, EXECUTE, BUY, 1, 100, 9)
    assert ending(buy_probe(*rows)) == (Outcome.OPEN, Reason.NONE, 1000)
    assert ending(buy_probe(*rows, rule="paper")) == (Outcome.FILLED, Reason.AHEAD, 3)


def test_an_order_with_no_visible_add_counts_as_ahead():
    assert buy_probe((3, EXECUTE, BUY, 77, 100, 1)).outcome == Outcome.OPEN


@pytest.mark.parametrize(("total", "outcome"), [(9, Outcome.OPEN), (11, Outcome.FILLED)])
def test_a_modify_that_adds_size_goes_behind_the_probe(total, outcome):
    feed = np.array(
        [*OPENING, (1, FeedKind.MODIFY, BUY, 1, 100, total), (2, EXECUTE, BUY, 1, 100, 1)]
    ).T.copy()
    messages, source, _ = resolve(Messages(*feed[1:3].astype(np.int8), *feed[3:]))
    day = toy_day(np.column_stack([feed[0][source], *messages]))
    assert label_orders(day, Orders()).outcome[0] == outcome
    first_life = label_orders(day, Orders(orders="tracked")).outcome[0]
    assert first_life == (Outcome.CANCELLED if outcome == Outcome.FILLED else Outcome.FILLED)


def test_a_fill_exactly_at_the_horizon_counts():
    trade = (7, HIDDEN, BUY, 0, 100, 1)
    assert ending(buy_probe(trade, horizon="7ms")) == (Outcome.FILLED, Reason.HIDDEN, 7)
    assert ending(buy_probe(trade, horizon="6999999ns")) == (Outcome.OPEN, Reason.NONE, 6.999999)


def test_a_halt_ends_the_wait():
    rows = (4, Kind.STATUS, BUY, 0, HALT, 0), (5, Kind.STATUS, BUY, 0, RESUME, 0), (7, HIDDEN, BUY, 0, 100, 1)
    assert ending(buy_probe(*rows)) == (Outcome.OPEN, Reason.NONE, 4)


def test_the_executions_of_an_auction_fill_nothing():
    rows = (4, EXECUTE, BUY, 1, 100, 10), (4, EXECUTE, BUY, 2, 98, 5), (4, Kind.AUCTION, BUY, -3, 98, 15)
    assert ending(buy_probe(*rows)) == (Outcome.OPEN, Reason.NONE, 4)


def test_a_pegged_probe_follows_the_touch_and_pays_the_latency_again():
    rows = (10, ADD, BUY, 4, 102, 5), (12, HIDDEN, BUY, 0, 102, 1), (20, HIDDEN, BUY, 0, 102, 1)
    assert buy_probe(*rows, orders="fixed").outcome == Outcome.OPEN
    prompt, late = buy_probe(*rows), buy_probe(*rows, latency="2ms")
    assert (prompt.price, prompt.fill_price, prompt.duration) == (100, 102, 12 * MILLISECOND)
    assert (late.price, late.fill_price, late.duration) == (100, 102, 20 * MILLISECOND)


def test_orders_added_while_a_probe_travels_are_ahead_of_it():
    rows = (1, ADD, BUY, 4, 100, 5), (7, EXECUTE, BUY, 1, 100, 10), (7, EXECUTE, BUY, 4, 100, 1)
    assert buy_probe(*rows, latency="999us").outcome == Outcome.FILLED
    assert buy_probe(*rows, latency="1ms").outcome == Outcome.OPEN


def test_a_late_probe_takes_the_offer_that_it_finds():
    rows = (1, DELETE, BUY, 1, 100, 10), (2, ADD, SELL, 4, 99, 3)
    probe = buy_probe(*rows, orders="fixed", latency="5ms", size=4)
    assert ending(probe) == (Outcome.FILLED, Reason.MARKETABLE, 5)
    assert (probe.fill_price, probe.filled, probe.taken) == (99, 0.75, 0.75)


def test_partial_fills_add_up():
    rows = (1, HIDDEN, BUY, 0, 100, 2), (2, ADD, BUY, 4, 101, 5), (3, HIDDEN, BUY, 0, 101, 6)
    first, complete, short = (
        buy_probe(*rows, size=size, event=event)
        for size, event in [(8, "first"), (8, "complete"), (10, "complete")]
    )
    assert (first.duration / MILLISECOND, first.filled, first.fill_price) == (1, 1, 100.75)
    assert (complete.duration / MILLISECOND, complete.filled) == (3, 1)
    assert (short.outcome, short.filled, short.fill_price) == (Outcome.OPEN, 0.8, 100.75)


def test_a_partly_filled_order_that_is_then_cancelled_keeps_its_fill():
    day = market((1, ADD, BUY, 4, 101, 8), (3, EXECUTE, BUY, 4, 101, 2), (9, DELETE, BUY, 4, 101, 6))
    first, complete = (
        label_orders(day, Orders(orders="tracked", event=event)).take(-1) for event in ("first", "complete")
    )
    assert (*ending(first), first.filled, first.known_row) == (Outcome.FILLED, Reason.EXECUTED, 2, 0.25, 2)
    assert (*ending(complete), complete.filled) == (Outcome.CANCELLED, Reason.NONE, 8, 0.25)


def test_lost_is_told_from_open_only_by_rows_up_to_the_close():
    rows = (1, ADD, BUY, 4, 101, 8), (3, ADD, BUY, 5, 102, 1), (5, DELETE, BUY, 5, 102, 1)
    day = top_levels(market(*rows, (9, EXECUTE, BUY, 4, 101, 8)), 1)

    def end(day, horizon):
        return ending(label_orders(day, Orders(orders="tracked", horizon=horizon)).take(2))

    assert end(day, "none") == (Outcome.FILLED, Reason.EXECUTED, 8)
    assert end(day, "6ms") == (Outcome.OPEN, Reason.NONE, 6)
    assert end(day.between(0, 9 * MILLISECOND), "6ms") == (Outcome.LOST, Reason.NONE, 2)


@pytest.mark.parametrize(
    ("placement", "prices"),
    [({"level": 1}, [100, 104]), ({"level": 2}, [98, 99]), ({"level": 3}, [90]), ({"inside": 2}, [102])],
)
def test_tracked_orders_by_where_they_were_placed(placement, prices):
    placed = [(BUY, 100), (SELL, 104), (BUY, 98), (BUY, 99), (BUY, 90), (BUY, 102), (BUY, 101)]
    day = market(
        *(
            (2 * turn + delay, kind, side, 9, price, 1)
            for turn, (side, price) in enumerate(placed)
            for delay, kind in [(1, ADD), (2, DELETE)]
        )
    )
    assert label_orders(day, Orders(orders="tracked", **placement)).price.tolist() == prices


def test_instants_select_the_next_tracked_order():
    day = market((2, ADD, BUY, 4, 99, 1), (4, ADD, SELL, 5, 105, 1), (6, ADD, BUY, 6, 97, 1))
    instants, orders = at_times(day, np.array([0, 1, 5, 7]) * MILLISECOND)[0], Orders(orders="tracked")
    assert label_orders(day, orders, instants).price.tolist() == [99, 97]
    assert label_orders(day, orders, instants, np.array([SELL, BUY, SELL, BUY])).price.tolist() == [99, 105]


def test_clock_times_avoid_halts_and_repeat_with_their_seed():
    day = market((250, Kind.STATUS, BUY, 0, HALT, 0), (750, Kind.STATUS, BUY, 0, RESUME, 0))
    times = clock_times(day, 2000).time
    assert np.histogram(times / MILLISECOND, [0, 250, 750, 1000])[0] == pytest.approx([500, 0, 500], rel=0.15)
    assert np.array_equal(times, clock_times(day, 2000).time)
    assert not np.array_equal(times, clock_times(day, 2000, seed=1).time)


def test_a_move_counts_only_changes_between_moments():
    flicker = (1, ADD, BUY, 4, 103, 1), (1, DELETE, BUY, 4, 103, 1)
    day = market(*flicker, (2, ADD, BUY, 5, 101, 1), (3, ADD, BUY, 6, 90, 1), (4, ADD, SELL, 7, 102, 1))
    one, two = price_moves(day, 1), price_moves(day, 2)
    assert (one.row.tolist(), one.change.tolist()) == ([2, 4, 5, 6], [0.5, 0.5, -1, -1])
    assert (two.row.tolist(), two.change.tolist(), two.end_row.tolist()) == ([2, 4], [-0.5, -0.5], [7, 7])
    assert two.log_return == pytest.approx(np.log(101.5 / 102))
    assert price_moves(day, 1, rows=np.array([0, 3])).change.tolist() == [-1]  # row 0 has no offer


@pytest.mark.parametrize(
    ("text", "spelt"), [(10, "10"), ("10 changes", "10"), ("50 Moments", "50moments"), ("0.5s", "500ms")]
)
def test_horizons_are_read_and_spelt(text, spelt):
    assert str(Horizon.parse(text)) == spelt
    assert Horizon.parse(Horizon.parse(text)) == Horizon.parse(spelt)


@pytest.mark.parametrize("horizon", [0, -1, 2.5, "0s", "ten", "10m"])
def test_bad_horizons_are_refused(horizon):
    with pytest.raises(BookcastError, match="horizon"):
        Horizon.parse(horizon)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"horizon": 60}, "unit"),
        ({"latency": "5"}, "unit"),
        ({"latency": "2s", "horizon": "1s"}, "longer"),
        ({"level": 2, "inside": 1}, "only one"),
        ({"orders": "tracked", "size": 5}, "for probes"),
    ],
)
def test_senseless_orders_are_refused(settings, cause):
    with pytest.raises(BookcastError, match=cause):
        Orders(**settings)


@pytest.mark.parametrize(
    ("rows", "times", "sides"),
    [([3, 2], [0, 0], None), ([4], [0], None), ([-1], [0], None), ([3], [0], None), ([2], [0], [2])],
)
def test_instants_that_are_not_in_the_day_are_refused(rows, times, sides):
    with pytest.raises(BookcastError):
        label_orders(market(), Orders(), Instants(np.array(rows), np.array(times)), sides)
