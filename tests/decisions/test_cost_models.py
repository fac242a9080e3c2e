"""The form of the cost models, and their regression."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bookcast.decisions.costs import INPUTS, CostModels, DeadlineCosts, MoveSizes, cost_inputs
from bookcast.decisions.fitting import fit_deadline
from bookcast.decisions.policy import Fees
from bookcast.decisions.quotes import Quote, read_quote
from bookcast.market.day import BUY, SELL
from bookcast.units import SECOND

FEES = Fees(maker=-0.2, taker=0.3)


def linear(**named):
    return tuple(float(named.get(name, 0)) for name in INPUTS)


COSTS = DeadlineCosts(
    filled=linear(p_fill=1),
    paid=linear(half_spread=-1),
    cleanup=linear(one=1, half_spread=1, imbalance=2, walk=1),
    drift=linear(imbalance=2),
)


def test_a_quote_walks_the_other_side_and_prices_what_is_not_shown_one_tick_further():
    prices, sizes = np.array([[100, 96], [104, 110]]), np.array([[30, 10], [10, 10]])
    assert read_quote(prices, sizes, 2, BUY, 10) == (1, 0.5, 0, 0)
    assert read_quote(prices, sizes, 2, BUY, 25) == (1, 0.5, (10 * 3 + 5 * 4) / 25, 5)
    assert read_quote(prices, sizes, 2, SELL, 40) == (1, -0.5, 10 * 2 / 40, 0)


def test_advice_by_hand():
    advice = COSTS.advise(BUY, 0.75, Quote(1.0, 0.5, 0.25, 0.0), FEES)
    assert (advice.post, advice.paid, advice.cleanup, advice.cross_cost) == (True, -1, 3.25, 1.55)
    assert advice.post_cost == pytest.approx(0.75 * -1.2 + 0.25 * 3.55)


@pytest.mark.parametrize(("move", "shift"), [(0, 0), (0.4, 0), (1, 0), (3, 2), (-2, -2)])
def test_only_the_forecast_beyond_the_drift_that_is_already_priced_counts(move, shift):
    quote = Quote(1.0, 0.5, 0.0, 0.0)  # the cost models expect the mid to run away by one tick
    for side, rise in (BUY, move), (SELL, -move):
        plain, advice = (COSTS.advise(side, 0.5, quote, FEES, each) for each in (0.0, rise))
        assert advice.shift == pytest.approx(shift)
        assert advice.post_cost - plain.post_cost == pytest.approx(shift / 2)


def test_a_batch_equals_its_orders_one_by_one():
    random = np.random.default_rng(0)
    side, (p_fill, move, *quote) = random.integers(2, size=20), random.uniform(-1, 1, (6, 20))
    batch = COSTS.advise(side, p_fill, Quote(*quote), FEES, move)
    for order in range(20):
        one = COSTS.advise(side[order], p_fill[order], Quote(*np.array(quote)[:, order]), FEES, move[order])
        assert one == tuple(column[order] for column in batch)


def test_deadlines_between_the_grid_are_interpolated_and_json_loses_nothing():
    models = CostModels((SECOND, 9 * SECOND), (COSTS, COSTS._replace(paid=linear(half_spread=3))))
    assert models.at(4 * SECOND).paid == pytest.approx(linear(half_spread=1))
    assert (models.at(1), models.at(9 * SECOND)) == models.models
    plain = json.loads(json.dumps(models.to_json()))
    assert CostModels.from_json(plain) == models
    with pytest.raises(ValueError, match="other inputs"):
        CostModels.from_json(plain | {"deadlines": [SECOND]})


def test_a_forecast_in_ticks_leaves_out_the_trend_and_what_comes_after_the_deadline():
    sizes = MoveSizes.fit(np.array([-1.0, 1, 2, 4, 4]), np.array([0, 1, 1, 2, 2]), np.full(5, 8.0))
    assert sizes == ((-3, -0.5, 2), 8)
    assert sizes.expected(0.2, 0.4, 0.4) == 0
    assert [sizes.expected(0, 0, 1, seconds * SECOND) for seconds in (2, 8, 60)] == [0.5, 2, 2]


def regression(count, novelty=1.0, fraction=None, complete=False):
    random = np.random.default_rng(1)
    p_fill, half_spread, imbalance = random.uniform([[0], [0.5], [-1]], [[1], [3], [1]], (3, count))
    inputs = np.column_stack(np.broadcast_arrays(*cost_inputs(p_fill, Quote(half_spread, imbalance, 0, 0))))
    filled = 1.0 * (random.random(count) < p_fill) if fraction is None else np.resize(fraction, count)
    paid, cleanup, drift = np.array(COSTS[1:]) @ inputs.T + random.normal(0, 0.2, (3, count))
    outputs = np.array(
        [filled, np.where(filled > 0, paid, np.nan), np.where(filled < 1, cleanup, np.nan), drift]
    )
    outputs[:, :3] = np.nan
    return fit_deadline(inputs, outputs, np.ones(count), np.full(count, novelty), complete)


def test_the_regression_finds_known_costs_and_keeps_the_walk_that_it_never_saw():
    assert_allclose(regression(50_000), COSTS, atol=0.03)


def test_decisions_that_overlap_count_for_less():
    imbalance = INPUTS.index("imbalance")
    assert abs(regression(5_000, novelty=1e-5).drift[imbalance]) < 0.05 < regression(5_000).drift[imbalance]


def test_with_no_data_the_market_is_taken_to_stand_still():
    still = linear(p_fill=1), linear(half_spread=-1), linear(half_spread=1, walk=1), linear()
    assert regression(3) == still


def test_the_chance_of_a_first_or_a_complete_fill_becomes_the_fraction_filled():
    assert regression(303, fraction=[0, 0.5, 1]).filled == linear(p_fill=0.75)
    assert regression(303, fraction=[0, 0.5, 1], complete=True).filled == linear(one=0.25, p_fill=0.75)
