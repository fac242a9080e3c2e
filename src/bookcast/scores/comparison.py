"""The Bayesian correlated t-test (Benavoli et al. 2017) for each pair of models, and the models' tiers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

SURE = 0.95  # the probability that a verdict needs
FEWEST_FOLDS = 5  # in effect, once autocorrelation is allowed for


class Comparison(NamedTuple):
    """What the folds say of one model's score less another's. NaN where one fold can say nothing."""

    difference: float
    low: float  # of the 95% interval
    high: float
    p_better: float  # by more than the rope
    p_equivalent: float
    p_worse: float
    effective_folds: float

    @property
    def verdict(self) -> str:
        chances = {"better": self.p_better, "equivalent": self.p_equivalent, "worse": self.p_worse}
        sure = [word for word, chance in chances.items() if chance >= SURE]
        return sure[0] if sure and self.effective_folds >= FEWEST_FOLDS else "undecided"


def compare(differences: np.ndarray, rope: float, paper: bool = False) -> Comparison:
    """Test the score differences of consecutive folds. A difference within `rope` of zero does not matter.

    The posterior is Student's t. With `paper` it takes the correlation of folds to be 1/n, as baycomp does.
    By default it widens further where the differences are autocorrelated.
    """
    folds = len(differences)
    mean = float(np.mean(differences)) if folds else np.nan
    if folds < 2 or not np.isfinite(mean):
        return Comparison(mean, np.nan, np.nan, np.nan, np.nan, np.nan, float(folds))
    if np.ptp(differences) == 0:
        better, worse = float(mean > rope), float(mean < -rope)
        return Comparison(mean, mean, mean, better, 1 - better - worse, worse, float(folds))
    centred = differences - mean
    squares = centred @ centred
    variance = (1 / folds + 1 / (folds - 1)) * squares / (folds - 1)
    freedom, effective = folds - 1.0, float(folds)
    if not paper:
        lag_one = centred[1:] @ centred[:-1] / squares
        effective = _effective_folds(folds, lag_one)
        # A short series understates its autocorrelation a, by about (1 + 4a) / n, and so its variance too.
        # One more 1 / n allows for the error of that estimate: simulations then cover 95%.
        freedom = max(_effective_folds(folds, lag_one + (2 + 4 * lag_one) / folds) - 1, 1)
        variance = max(variance, squares / folds / freedom, squares / (folds - 1) / effective)
        freedom = max(freedom, min(folds, FEWEST_FOLDS) - 1)  # heavier tails add much width and little cover
    scale = float(np.sqrt(variance))
    worse, better = stdtr(freedom, [(-rope - mean) / scale, (mean - rope) / scale]).tolist()
    reach = float(stdtrit(freedom, 0.975)) * scale
    return Comparison(mean, mean - reach, mean + reach, better, max(1 - better - worse, 0), worse, effective)


def _effective_folds(folds: int, lag_one: float) -> float:
    lag_one = max(float(lag_one), 0.0)
    return folds * (1 - lag_one) / (1 + lag_one)


@dataclass(frozen=True)
class Ranking:
    folds: int
    means: dict[str, float]  # of each model over the folds, best first
    pairs: dict[tuple[str, str], Comparison]  # the first model less the second
    tiers: list[list[str]]  # a tier opens at the first model that the leader of the one before beats

    def tier(self, model: str) -> int:
        return next(number for number, tier in enumerate(self.tiers, 1) if model in tier)


def rank(scores: Mapping[str, np.ndarray], rope: float, paper: bool = False) -> Ranking:
    """Compare models by their folds' scores, where higher is better. One that lacks a score is left out."""
    finite = {model: float(values.mean()) for model, values in scores.items() if np.isfinite(values).all()}
    means = dict(sorted(finite.items(), key=lambda item: -item[1]))
    pairs = {(a, b): compare(scores[a] - scores[b], rope, paper) for a, b in permutations(means, 2)}
    tiers: list[list[str]] = []
    for model in means:
        if not tiers or pairs[tiers[-1][0], model].verdict == "better":
            tiers.append([])
        tiers[-1].append(model)
    return Ranking(max(map(len, scores.values()), default=0), means, pairs, tiers)


def groups(rankings: Sequence[Ranking]) -> list[list[str]]:
    """The models that share a tier in every ranking, best first."""
    members: dict[tuple[int, ...], list[str]] = {}
    for model in rankings[0].means:
        if all(model in ranking.means for ranking in rankings):
            members.setdefault(tuple(ranking.tier(model) for ranking in rankings), []).append(model)
    return [members[tiers] for tiers in sorted(members, key=sum)]
