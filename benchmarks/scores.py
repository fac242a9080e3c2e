"""Concordance and the integrated Brier score of 50,000 orders, beside pycox's EvalSurv."""

import time

import numpy as np
import pandas as pd
from pycox.evaluation import EvalSurv
from pycox.utils import kaplan_meier

from benchmarks.timing import Row, race, show
from bookcast.scores.brier import brier, integrated
from bookcast.scores.concordance import concordance

TIMES = np.geomspace(0.01, 60, 40)


def orders(count):
    """Weibull fills whose curves cross, censored at random half seconds and by 60.5 s."""
    rng = np.random.default_rng(0)
    scale, shape = 30 * rng.lognormal(size=count), rng.uniform(0.4, 1.2, count)
    fill, limit = scale * rng.weibull(shape), rng.exponential(300, count).clip(max=60).round() + 0.5
    curves = -np.expm1(-((TIMES / scale[:, None]) ** shape[:, None]))
    return np.minimum(fill, limit), (fill <= limit).astype(np.int64), curves


def ours(duration, filled, curves):
    briers = brier(duration, filled, curves, TIMES)
    return concordance(duration, filled, curves, TIMES), briers, integrated(briers, TIMES)


def theirs(duration, filled, curves):
    survival = pd.DataFrame(1 - curves.T, TIMES)
    # `pre` reads a curve at the first time at or after a fill, as bookcast does.
    ranking = EvalSurv(survival, duration, filled, steps="pre").concordance_td("antolini")
    # `censor_surv="km"` would hold every duration for every order, over 10 GB, so pass only the steps.
    steps = kaplan_meier(duration, 1 - filled).drop_duplicates()
    followed = pd.DataFrame(np.repeat(steps.to_numpy()[:, None], len(duration), axis=1), steps.index)
    briers = EvalSurv(survival, duration, filled, followed).brier_score(TIMES).to_numpy()
    return ranking, briers, np.trapezoid(briers, TIMES) / np.ptp(TIMES)


def rows():
    data = orders(50_000)
    theirs(*orders(500))  # compiles it; one full pass is too slow to repeat
    started = time.perf_counter()
    expected = theirs(*data)
    their_time = time.perf_counter() - started
    for found, wanted in zip(ours(*data), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-9)
    yield Row(
        "concordance and integrated Brier, 50,000 orders",
        "pycox `EvalSurv`",
        *race(lambda: ours(*data)),
        their_time,
        target=10,
        agreement="concordance, and the Brier score at 40 times and integrated, within 1e-9",
    )


if __name__ == "__main__":
    show(rows())
