"""The fast labels equal the obvious ones on random markets."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from bookcast.labels.fills import label_orders
from bookcast.labels.instants import at_times, clock_times, moments
from bookcast.labels.moves import Horizon, price_moves
from bookcast.labels.orders import Orders, Outcome, Reason
from bookcast.market.day import Book, Messages
from tests.support import slow_labels
from tests.support.toy_markets import MILLISECOND, random_day, top_levels

PLACEMENTS = [
    {},
    {"horizon": "none"},
    {"hidden": False, "cross": False},
    {"rule": "paper"},
    {"level": 2},
    {"inside": 1},
    {"size": 9},
    {"size": 9, "event": "complete"},
    {"latency": "2ms"},
    {"latency": "6500us", "size": 7, "event": "complete"},
    {"latency": "4ms", "size": 20, "inside": 1, "rule": "paper", "horizon": "none"},
]


@cache
def markets():
    """Whole books, depth-limited views, and days cut as a split cuts them."""
    days = [random_day(seed) for seed in range(12)]
    days[4:] = [top_levels(day, 2 + seed % 2) for seed, day in enumerate(days[4:])]
    return [day if seed % 3 else day.between(*day.time[[15, -25]]) for seed, day in enumerate(days)]


def assert_same(fills, labels):
    assert len(fills.row) == len(labels)
    for field in slow_labels.Label._fields:
        expected = [getattr(label, field) for label in labels]
        np.testing.assert_allclose(getattr(fills, field), expected, rtol=1e-12, err_msg=field)


@pytest.mark.parametrize("kind", ["fixed", "pegged"])
@pytest.mark.parametrize("placement", PLACEMENTS, ids=str)
def test_probes(kind, placement):
    orders = Orders(**{"orders": kind, "horizon": "25ms", **placement})
    outcomes = set()
    for day in markets():
        on_the_millisecond = at_times(day, np.arange(0, day.close, 7 * MILLISECOND))[0]
        for instants in (moments(day), clock_times(day, 20), on_the_millisecond):
            fills = label_orders(day, orders, instants)
            assert_same(fills, slow_labels.probes(day, orders, instants))
            outcomes.update(fills.outcome)
    assert outcomes == {Outcome.OPEN, Outcome.FILLED}


@pytest.mark.parametrize("event", ["first", "complete"])
@pytest.mark.parametrize("horizon", ["15ms", "none"])
def test_tracked_orders(event, horizon):
    orders = Orders(orders="tracked", event=event, horizon=horizon)
    outcomes = set()
    for day in [*markets(), *(top_levels(random_day(seed), 1) for seed in range(12, 18))]:
        fills = label_orders(day, orders)
        assert_same(fills, slow_labels.tracked(day, orders))
        quoted = np.flatnonzero(day.quoted)
        assert fills.known_row.tolist() == [max(quoted[quoted < row], default=-1) for row in fills.row]
        outcomes.update(fills.outcome)
    assert outcomes == set(Outcome)


def test_the_markets_give_every_reason_for_a_probe_to_fill():
    orders = Orders(rule="paper", latency="2ms")
    reasons = np.concatenate([label_orders(day, orders).reason for day in markets()])
    assert set(reasons) == set(Reason) - {Reason.EXECUTED}


@pytest.mark.parametrize("horizon", ["1", "4", "1moment", "9moments", "5ms", "2500us"])
def test_moves(horizon):
    for day in markets():
        moves = price_moves(day, horizon)
        expected = slow_labels.moves(day, Horizon.parse(horizon))
        assert expected
        assert list(zip(moves.row, moves.change, moves.end_row, strict=True)) == expected


def without_rows_after_close(day):
    keep = day.time <= day.close
    return replace(
        day,
        time=day.time[keep],
        messages=Messages(*(column[keep] for column in day.messages)),
        book=Book(*(np.ascontiguousarray(part[:, :, keep]) for part in day.book)),
        moment=day.moment[keep],
        trading=day.trading[keep],
    )


@pytest.mark.parametrize(
    "label",
    [
        lambda day: label_orders(day, Orders(horizon="none")),
        lambda day: label_orders(day, Orders(orders="fixed", size=30, latency="5ms"), clock_times(day, 50)),
        lambda day: label_orders(day, Orders(orders="tracked", horizon="10ms")),
        lambda day: label_orders(day, Orders(orders="tracked", horizon="none", event="complete")),
        lambda day: price_moves(day, 3),
        lambda day: price_moves(day, "8ms"),
    ],
)
def test_no_label_reads_past_the_close(label):
    for day in markets():
        for share in (0.3, 0.6):
            part = day.between(0, day.time[int(share * len(day))])
            np.testing.assert_equal(tuple(label(part)), tuple(label(without_rows_after_close(part))))
