"""Brier scores and calibration of fill probabilities, under censoring and competing risks.

`cause` is 0 if an order was censored, 1 if it filled, and else an end that rules a fill out. An order that is
censored exactly at a time is known not to have filled by it, so the horizon itself can be scored.
"""

from typing import NamedTuple

import numpy as np

from bookcast.scores.nonparametric import CENSORED, FILLED, aalen_johansen, hazards

BINS = 10


def brier(duration: np.ndarray, cause: np.ndarray, curves: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The mean squared error of `curves` (order, time), the fill probabilities at the rising `times`.

    Orders whose outcome is known stand in for the censored ones, with inverse Kaplan-Meier weights (Graf et
    al. 1999). That assumes censoring which is independent of the inputs; otherwise the score is not proper.
    NaN at a time to which no order that was still open has been followed.
    """
    if not len(duration):
        return np.full(len(times), np.nan)
    ended = cause != CENSORED
    knots, (censoring, ending) = hazards(duration, [~ended, ended])
    # At a tie, ends come first, so those orders are no longer at risk of being censored.
    censoring = censoring / np.where(ending < 1, 1 - ending, 1)
    followed = np.cumprod(np.r_[1.0, 1 - censoring.clip(max=1)])  # to each knot, and then past the last
    end_weight = ended / followed[np.searchsorted(knots, duration)]
    open_weight = 1 / followed[np.searchsorted(knots, times)].clip(min=1e-12)
    # Each order is open at the times before its `over` column; from there on it has ended or is unknown.
    over = np.where(ended, np.searchsorted(times, duration), np.searchsorted(times, duration, side="right"))
    is_open = np.arange(len(times)) < over[:, None]
    squares = np.square(curves - ((cause == FILLED)[:, None] & ~is_open), dtype=float)
    open_squares = squares * is_open
    total = open_weight * open_squares.sum(axis=0) + end_weight @ (squares - open_squares)
    knowable = (times <= knots[-1]) | (censoring[-1] == 0)
    return np.where(knowable, total / len(duration), np.nan)


def integrated(scores: np.ndarray, times: np.ndarray) -> float:
    """The average of `scores` over time, as far as they are known."""
    known = np.isfinite(scores)
    if known.sum() < 2:
        return np.nan
    return float(np.trapezoid(scores[known], times[known]) / np.ptp(times[known]))


def observed_fills(duration: np.ndarray, cause: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The share of orders that filled by each of `times`, or NaN where none that was open lasted so long."""
    last_censored = duration[cause == CENSORED].max(initial=-1.0)
    knowable = (times <= last_censored) | (duration.max(initial=-1.0) > last_censored)
    return np.where(knowable, aalen_johansen(duration, cause, times), np.nan)


class Calibration(NamedTuple):
    """Samples in bins of similar probability."""

    samples: np.ndarray
    predicted: np.ndarray
    observed: np.ndarray

    @property
    def error(self) -> float:
        """The mean gap between predicted and observed."""
        return self._mean(np.abs(self.predicted - self.observed))

    @property
    def bias(self) -> float:
        """Predicted less observed, over all samples."""
        return self._mean(self.predicted - self.observed)

    def _mean(self, gap: np.ndarray) -> float:
        known = np.isfinite(gap)
        return float(np.average(gap[known], weights=self.samples[known])) if known.any() else np.nan


def calibration(duration: np.ndarray, cause: np.ndarray, probability: np.ndarray, time: float) -> Calibration:
    """The `probability` of a fill by `time` against what happened, in deciles. Ties share a bin."""
    edges = np.quantile(probability, np.arange(1, BINS) / BINS) if len(probability) else np.empty(0)
    decile = np.searchsorted(edges, probability)
    bins = [np.flatnonzero(decile == number) for number in np.unique(decile)]
    return Calibration(
        np.array([len(rows) for rows in bins]),
        np.array([probability[rows].mean(dtype=float) for rows in bins]),
        np.array([observed_fills(duration[rows], cause[rows], np.array([time]))[0] for rows in bins]),
    )
