import numpy as np
import pytest

from bookcast.decisions.policy import Fees, decide
from bookcast.decisions.realised import realised_costs
from bookcast.decisions.terms import Terms
from bookcast.errors import BookcastError
from bookcast.labels.fills import label_orders
from bookcast.labels.orders import Orders
from bookcast.market.day import BUY, SELL
from tests.support.toy_markets import random_day

FEES = Fees(maker=-0.2, taker=0.3)


@pytest.mark.parametrize(
    ("side", "p_fill", "move", "post", "post_cost"),
    [
        (BUY, 0.5, 0, True, 0.5 * -0.7 + 0.5 * 1.8),
        (BUY, 0.2, 0, False, 0.2 * -0.7 + 0.8 * 1.8),
        (BUY, 0.5, 1, False, 0.5 * -0.7 + 0.5 * 2.8),
        (SELL, 0.2, 1, True, 0.2 * -0.7 + 0.8 * 0.8),
    ],
)
def test_expected_costs(side, p_fill, move, post, post_cost):
    decision = decide(side, p_fill, paid=-0.5, cleanup=1.5, half_spread=0.5, fees=FEES, move=move)
    assert decision.post is post
    assert decision[1:] == pytest.approx((post_cost, 0.8))


def test_a_tie_or_an_unknown_cost_crosses():
    assert not decide(BUY, 0.5, -0.5, 1.5, 0.5, Fees()).post
    assert not decide(BUY, np.nan, -0.5, 1.5, 0.5, Fees()).post


def test_arrays_give_what_numbers_give():
    inputs = [np.int8([BUY, SELL] * 10), *np.random.default_rng(0).random((5, 20))]
    together = decide(*inputs[:5], FEES, inputs[5])
    apart = [decide(*numbers[:5], FEES, numbers[5]) for numbers in np.transpose(inputs).tolist()]
    np.testing.assert_array_equal(np.transpose(together), apart)


def test_true_expectations_give_the_mean_realised_cost():
    day, orders = random_day(5, 600), Orders(horizon="20ms", size=6)
    found = realised_costs(day, orders, label_orders(day, orders))
    paid = np.average(np.nan_to_num(found.paid), weights=found.filled)
    cleanup = np.average(np.nan_to_num(found.cleanup), weights=1 - found.filled)
    expected = decide(BUY, found.filled.mean(), paid, cleanup, found.crossing.mean(), FEES)
    assert expected[1:] == pytest.approx((found.post_cost(FEES).mean(), found.cross_cost(FEES).mean()))


def test_fees_are_quoted_in_the_currency():
    assert Fees.in_currency(-0.002, 0.003, tick_size=0.01) == pytest.approx(FEES)
    with pytest.raises(BookcastError, match="maker_fee"):
        Terms(maker_fee=float("nan"))
