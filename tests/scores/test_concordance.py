import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bookcast.scores.concordance import concordance


def every_pair(duration, cause, curves, times):
    results = []
    for i in np.flatnonzero(cause == 1):
        column = min(np.searchsorted(times, duration[i]), len(times) - 1)
        for j in range(len(duration)):
            outlasts = duration[j] > duration[i] or (duration[j] == duration[i] and cause[j] == 0)
            if outlasts or cause[j] > 1:
                results.append((1 + np.sign(curves[i, column] - curves[j, column])) / 2)
    return np.mean(results) if results else np.nan


@given(seed=st.integers(0, 1000), orders=st.integers(0, 60), causes=st.integers(1, 4))
def test_matches_a_visit_to_every_pair_with_ties_of_all_kinds(seed, orders, causes):
    rng = np.random.default_rng(seed)
    duration, cause = rng.integers(0, 14, orders) / 2, rng.integers(0, causes, orders)
    curves, times = rng.integers(0, 4, (orders, 3)).cumsum(axis=1) / 10, np.array([1.0, 2.5, 5.0])
    expected = every_pair(duration, cause, curves, times)
    assert concordance(duration, cause, curves, times) == pytest.approx(expected, nan_ok=True)


def test_a_perfect_ranking_scores_one_and_a_constant_half():
    duration, filled, times = np.arange(1.0, 6), np.ones(5, bool), np.array([9.0])
    assert concordance(duration, filled, 1 / duration[:, None], times) == 1
    assert concordance(duration, filled, np.ones((5, 1)), times) == 0.5
