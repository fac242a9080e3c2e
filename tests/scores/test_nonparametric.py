import numpy as np
import pytest
from lifelines import AalenJohansenFitter, KaplanMeierFitter

from bookcast.scores.nonparametric import aalen_johansen, kaplan_meier

TIMES = np.array([0.0, 0.05, 0.5, 1.0, 2.0, 50.0])


def test_kaplan_meier_matches_lifelines_with_tied_and_zero_durations():
    rng = np.random.default_rng(0)
    duration, ended = rng.exponential(size=500).round(1), rng.random(500) < 0.6
    expected = KaplanMeierFitter().fit(duration, ended).survival_function_at_times(TIMES)
    assert kaplan_meier(duration, ended, TIMES) == pytest.approx(expected.to_numpy())


@pytest.mark.parametrize("of", [1, 2])
def test_aalen_johansen_matches_lifelines(of):
    rng = np.random.default_rng(1)
    duration, cause = rng.exponential(size=500), rng.integers(0, 4, 500)
    expected = AalenJohansenFitter(calculate_variance=False).fit(duration, cause, of).predict(TIMES)
    assert aalen_johansen(duration, cause, TIMES, of=of) == pytest.approx(expected.to_numpy())


def test_ties_between_causes_by_hand():
    # At 1, one of five fills and one is cancelled. At 2, one of the last two fills: 1/5 + 3/5 * 1/2.
    duration, cause = np.array([1.0, 1, 1, 2, 3]), np.array([1, 2, 0, 1, 0])
    assert aalen_johansen(duration, cause, [0.5, 1, 2, 9]) == pytest.approx([0, 0.2, 0.5, 0.5])


def test_counts_stand_for_repeated_orders():
    duration, cause, count = np.array([1.0, 2, 2, 3, 4]), np.array([1, 2, 0, 1, 1]), np.array([3, 1, 4, 2, 0])
    repeated = aalen_johansen(duration.repeat(count), cause.repeat(count), TIMES)
    assert aalen_johansen(duration, cause, TIMES, count) == pytest.approx(repeated)


def test_with_no_orders_nothing_has_ended():
    nothing = np.empty(0)
    assert kaplan_meier(nothing, nothing, [1.0]).tolist() == [1]
    assert aalen_johansen(nothing, nothing, [1.0]).tolist() == [0]
