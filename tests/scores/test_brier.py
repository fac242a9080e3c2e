import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bookcast.scores.brier import brier, calibration, integrated
from bookcast.scores.nonparametric import aalen_johansen


def order_by_order(duration, cause, probability, time):
    def followed_to(instant):
        share = 1.0
        for knot in np.unique(duration[(cause == 0) & (duration < instant)]):
            leaving = ((duration == knot) & (cause == 0)).sum()
            share *= 1 - leaving / (leaving + (duration > knot).sum())
        return share

    if followed_to(time) == 0:
        return np.nan
    total = 0.0
    for lasted, end, chance in zip(duration, cause, probability, strict=True):
        if end and lasted <= time:
            total += ((end == 1) - chance) ** 2 / followed_to(lasted)
        elif lasted >= time:
            total += chance**2 / followed_to(time)
    return total / len(duration)


def racing_orders(orders):
    """Fills at a known rate that race cancels at rate 1, censored at random and at a horizon of 2."""
    rng = np.random.default_rng(0)
    rate = rng.lognormal(size=orders)
    ends = np.stack(
        [rng.uniform(0, 4, orders).clip(max=2), rng.exponential(1 / rate), rng.exponential(size=orders)]
    )
    return ends, lambda time: rate / (rate + 1) * -np.expm1(-(rate + 1) * time)


@given(seed=st.integers(0, 1000), orders=st.integers(1, 40), causes=st.integers(1, 4))
def test_brier_matches_its_definition_with_ties_and_at_the_last_time(seed, orders, causes):
    rng = np.random.default_rng(seed)
    duration, cause = rng.integers(0, 6, orders).astype(float), rng.integers(0, causes, orders)
    curves, times = rng.random((orders, 5)), np.array([0.0, 1.5, 3, 5, 7])
    expected = [order_by_order(duration, cause, curves[:, k], time) for k, time in enumerate(times)]
    assert brier(duration, cause, curves, times) == pytest.approx(expected, nan_ok=True)


def test_a_forecast_of_no_fills_scores_the_cumulative_incidence():
    rng = np.random.default_rng(0)
    duration, cause, times = rng.integers(0, 6, 300).astype(float), rng.integers(0, 3, 300), np.arange(6.0)
    assert brier(duration, cause, np.zeros((300, 6)), times) == pytest.approx(
        aalen_johansen(duration, cause, times)
    )


def test_censoring_does_not_move_the_brier_score():
    ends, truth = racing_orders(40_000)
    times = np.array([0.5, 2.0])
    curves = np.column_stack([truth(time) for time in times])
    filled = (ends[1] < ends[2])[:, None] & (ends[1][:, None] <= times)
    uncensored = ((curves - filled) ** 2).mean(axis=0)
    assert brier(ends.min(axis=0), ends.argmin(axis=0), curves, times) == pytest.approx(uncensored, abs=0.002)


def test_the_true_model_is_calibrated_and_one_that_ignores_cancels_is_not():
    ends, truth = racing_orders(40_000)
    duration, cause = ends.min(axis=0), ends.argmin(axis=0)
    assert calibration(duration, cause, truth(2.0), 2.0).error < 0.012
    assert calibration(duration, np.where(cause == 1, 1, 0), truth(2.0), 2.0).error > 0.2


def test_a_constant_forecast_has_one_bin_and_an_unobserved_time_no_error():
    duration, cause, probability = np.array([1.0, 2, 3, 3]), np.array([1, 2, 0, 0]), np.full(4, 0.4)
    assert calibration(duration, cause, probability, 3.0).error == pytest.approx(0.15)
    assert np.isnan(calibration(duration, cause, probability, 4.0).error)


def test_the_integral_stops_where_the_scores_do():
    assert integrated(np.array([0.0, 0.2, 0.2, np.nan]), np.array([0.0, 1, 4, 9])) == pytest.approx(0.175)
