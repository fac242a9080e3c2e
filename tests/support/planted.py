"""Markets in which the truth is known."""

import datetime as dt

import numpy as np

from bookcast.datasets.targets import FillTarget
from bookcast.market.day import BUY, SELL, Book, Day, Messages
from bookcast.units import SECOND

DATE = dt.date(2024, 1, 2)
OPEN = 1_704_205_800 * SECOND


def walk(seed, rows, levels=10, lean=0.0, move_share=0.3):
    """Books around a walk with independent steps, and sizes that are independent of all else.

    With `lean`, each step goes the way of the last touch's imbalance that much more often than not.
    """
    random = np.random.default_rng(seed)
    size = random.integers(1, 1000, (2, levels, rows))
    if lean:
        size[:, 1:] = 500  # so that deep networks find the touch within a test's few steps
    tilt = np.roll(np.sign(size[BUY, 0] - size[SELL, 0]), 1)
    steps = np.where(random.random(rows) < (1 + lean * tilt) / 2, 1, -1) * (random.random(rows) < move_share)
    bid, depth = 10_000 + np.cumsum(steps), np.arange(levels)[:, None]
    time = OPEN + np.cumsum(random.integers(1, SECOND // 10, rows))
    nothing = Messages(*(np.zeros(rows, kind) for kind in (np.int8, np.int8, np.int64, np.int64, np.int64)))
    book, every = Book(np.stack([bid - depth, bid + 1 + depth]), size), np.ones(rows, bool)
    hours, close = (OPEN, int(time[-1]) + 1), int(time[-1])
    return Day(f"WALK{seed}", DATE, "UTC", time, nothing, book, every, every, hours, close, 1, 100)


def plant_fills(monkeypatch, distribution_of):
    """Draws each probe's wait from the SciPy distribution `distribution_of(day, row, side)`."""
    label = FillTarget.label

    def planted(target, day, *rest):
        labels = label(target, day, *rest)
        wait = distribution_of(day, labels["row"], labels["side"]).rvs(random_state=labels["row"][0])
        horizon = target.horizon_ns / SECOND
        return labels | {"duration": np.minimum(wait, horizon), "outcome": np.int8(wait <= horizon)}

    monkeypatch.setattr(FillTarget, "label", planted)


def true_likelihood(distribution_of, day, table):
    """The mean log-likelihood of an `evaluate` table under the planted distribution."""
    truth = distribution_of(day, table["row"].to_numpy(), table["side"].to_physical().to_numpy())
    duration = table["duration"].to_numpy()
    return np.where(table["outcome"] == "filled", truth.logpdf(duration), truth.logsf(duration)).mean()
