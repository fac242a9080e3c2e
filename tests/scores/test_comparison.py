import numpy as np
import pytest
from baycomp import two_on_single

from bookcast.scores.comparison import compare, groups, rank


def autocorrelated(series, folds, lag_one):
    draws = np.random.default_rng(0).normal(size=(series, folds))
    for fold in range(1, folds):
        draws[:, fold] = lag_one * draws[:, fold - 1] + np.sqrt(1 - lag_one**2) * draws[:, fold]
    return draws


def coverage(draws, paper):
    return np.mean([test.low < 0 < test.high for test in (compare(row, 0.03, paper) for row in draws)])


@pytest.mark.parametrize("folds", [2, 5, 30])
def test_the_papers_protocol_matches_baycomp(folds):
    first, second = np.random.default_rng(folds).normal([[0.33], [0.3]], 0.03, (2, folds))
    test = compare(first - second, 0.03, paper=True)
    assert (test.p_better, test.p_equivalent, test.p_worse) == pytest.approx(
        two_on_single(first, second, 0.03)
    )


@pytest.mark.parametrize("folds", [20, 50])
def test_the_default_covers_95_percent_where_the_papers_protocol_does_not(folds):
    draws = autocorrelated(3000, folds, lag_one=0.6)
    assert coverage(draws, paper=False) == pytest.approx(0.95, abs=0.02)
    assert coverage(draws, paper=True) < 0.86


def test_the_default_is_never_narrower_than_the_papers_protocol():
    for row in autocorrelated(200, 12, lag_one=0.0):
        assert compare(row, 0.03).high >= compare(row, 0.03, paper=True).high


@pytest.mark.parametrize(
    ("differences", "verdict"),
    [
        ([0.2, 0.21] * 3, "better"),
        ([-0.2, -0.21] * 3, "worse"),
        ([0.001, -0.001] * 3, "equivalent"),
        ([0.0] * 6, "equivalent"),
        ([0.2, -0.2] * 3, "undecided"),
        ([0.2, 0.21] * 2, "undecided"),  # too few folds
        ([0.2] * 6 + [0.21] * 6, "undecided"),  # twelve, but worth two
        ([0.2], "undecided"),
        ([], "undecided"),
    ],
)
def test_verdicts(differences, verdict):
    assert compare(np.array(differences), 0.03).verdict == verdict


def test_a_tier_ends_where_its_leader_wins_even_if_neighbours_are_equivalent():
    means = {"c": 0.26, "a": 0.3, "broken": np.nan, "b": 0.28, "d": 0.0}
    ranking = rank({model: np.full(8, mean) for model, mean in means.items()}, 0.03)
    assert ranking.tiers == [["a", "b"], ["c"], ["d"]]
    assert ranking.pairs["b", "c"].verdict == "equivalent"
    assert ranking.pairs["d", "a"].verdict == "worse"


def test_a_group_shares_a_tier_in_every_ranking():
    scores = [{"a": 0.3, "b": 0.3, "c": 0.3, "d": 0.0}, {"a": 0.2, "b": 0.5, "c": 0.5, "d": 0.2}]
    rankings = [rank({model: np.full(8, mean) for model, mean in each.items()}, 0.03) for each in scores]
    assert groups(rankings) == [["b", "c"], ["a"], ["d"]]
