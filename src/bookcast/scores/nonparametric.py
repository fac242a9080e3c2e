"""Kaplan-Meier and Aalen-Johansen estimates, which assume only that censoring says nothing about the outcome.

An order censored at the instant of another's event counts as at risk at that instant. Past the longest
duration an estimate keeps its last value. With `count`, each entry stands for that many orders.
"""

import numpy as np
from numpy.typing import ArrayLike

CENSORED, FILLED = 0, 1  # causes; any other number is an end that competes with a fill


def kaplan_meier(
    duration: np.ndarray, ended: np.ndarray, times: ArrayLike, count: np.ndarray | None = None
) -> np.ndarray:
    """The probability of lasting longer than each of `times`. Entries where `ended` is false are censored."""
    knots, (hazard,) = hazards(duration, [ended], count)
    return step_values(knots, np.cumprod(1 - hazard), times, start=1.0)


def aalen_johansen(
    duration: np.ndarray,
    cause: np.ndarray,
    times: ArrayLike,
    count: np.ndarray | None = None,
    of: int = FILLED,
) -> np.ndarray:
    """The probability of ending by the cause `of` at or before each of `times`, when other causes compete."""
    knots, (own, overall) = hazards(duration, [cause == of, cause != CENSORED], count)
    alive_before = np.cumprod(np.r_[1.0, 1 - overall])[:-1]
    return step_values(knots, np.cumsum(alive_before * own), times, start=0.0)


def hazards(
    duration: np.ndarray, events: list[np.ndarray], count: np.ndarray | None = None
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The distinct durations and, for each mask in `events`, the share of those at risk that end so."""
    knots, knot = np.unique(duration, return_inverse=True)
    weight = np.ones(len(knot)) if count is None else count
    at_risk = np.bincount(knot, weight)[::-1].cumsum()[::-1]
    at_risk = np.where(at_risk > 0, at_risk, 1)
    return knots, [np.bincount(knot, weight * (event != 0)) / at_risk for event in events]


def step_values(knots: np.ndarray, values: np.ndarray, times: ArrayLike, start: float) -> np.ndarray:
    """Read a right-continuous step function that holds `start` before the first knot."""
    return np.r_[start, values][np.searchsorted(knots, np.asarray(times), side="right")]
