"""Figures on the public samples that other programs have also found."""

import numpy as np
import polars as pl
import pytest

from bookcast.decisions.markouts import markouts, placement_edge
from bookcast.labels.fills import label_orders
from bookcast.labels.instants import Instants, at_times, clock_times
from bookcast.labels.orders import Orders, Outcome
from bookcast.market.day import BUY
from bookcast.market.read import read


@pytest.fixture(scope="module")
def oracle(sample_data):
    """An hour of AAPL, the fills that hftbacktest gives some probes, and a function to label them."""
    day = read(sample_data / "probe-oracle/AAPL_first_hour.zip")[0]
    expected = pl.read_csv(sample_data / "probe-oracle/expected.csv")
    rows, sides = expected["row"].to_numpy(), (expected["side"] == "sell").to_numpy()

    def label(**orders):
        orders = Orders(orders="fixed", hidden=False, **orders)
        return label_orders(day, orders, Instants(rows, day.time[rows]), sides)

    return day, expected, label


@pytest.fixture(scope="module")
def depths(goog):
    return {levels: read(goog(levels))[0] for levels in (1, 5, 10)}


def share_filled(fills):
    return np.mean(fills.outcome == Outcome.FILLED)


def test_every_probe_fills_where_hftbacktest_fills_it(oracle):
    _, expected, label = oracle
    fills = label(horizon="none")
    assert len(expected) == 1751
    assert fills.price.tolist() == expected["price"].to_list()
    assert (
        np.where(fills.outcome == Outcome.FILLED, fills.end_row, None).tolist()
        == expected["fill_row"].to_list()
    )


def test_the_papers_rule_doubles_the_fill_rate(oracle):
    _, _, label = oracle
    assert share_filled(label(horizon="1s")) == pytest.approx(0.054, abs=5e-4)
    assert share_filled(label(horizon="1s", rule="paper")) == pytest.approx(0.11, abs=5e-3)


def test_fills_are_adversely_selected(oracle):
    day, _, label = oracle
    fills = label()
    assert placement_edge(day, fills)[fills.outcome == Outcome.FILLED].mean() == pytest.approx(9.5, abs=0.05)
    assert np.nanmean(markouts(day, fills, ["10s"])) == pytest.approx(-4.7, abs=0.05)


def fill_times(depths, orders):
    """By depth of file, for probes at every timestamp of the shallowest; -1 for none."""
    times = np.unique(depths[1].time)
    labels = (label_orders(day, Orders(orders=orders), at_times(day, times)[0]) for day in depths.values())
    return [np.where(fills.outcome == Outcome.FILLED, fills.duration, -1) for fills in labels]


def test_pegged_probes_need_only_the_top_level(depths):
    one, five, ten = fill_times(depths, "pegged")
    assert np.array_equal(one, ten)
    assert np.array_equal(five, ten)
    assert np.mean(ten >= 0) == pytest.approx(0.632, abs=5e-4)


def test_fixed_probes_barely_depend_on_the_depth(depths):
    one, five, ten = fill_times(depths, "fixed")
    assert [np.mean(one == ten), np.mean(five == ten)] == pytest.approx([0.987, 0.999], abs=5e-4)


def test_probes_fill_sooner_after_moments_than_after_clock_times(depths):
    day, orders = depths[10], Orders(horizon="1s")
    buys = [label_orders(day, orders, at).take(slice(0, None, 2)) for at in (None, clock_times(day, 200_000))]
    assert [share_filled(fills) for fills in buys] == pytest.approx([0.039, 0.013], abs=1e-3)


def test_every_add_is_tracked(depths):
    fills = label_orders(depths[10], Orders(orders="tracked", horizon="none"))
    assert (len(fills.row), np.sum(fills.outcome == Outcome.FILLED)) == (71_258, 5_480)


def test_most_pegged_buys_fill_away_from_their_first_price(depths):
    fills = label_orders(depths[10], Orders())
    filled = fills.take((fills.outcome == Outcome.FILLED) & (fills.side == BUY))
    assert np.mean(filled.fill_price != filled.price) == pytest.approx(0.81, abs=5e-3)
