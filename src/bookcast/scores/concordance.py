"""Time-dependent concordance (Antolini et al. 2005), without visiting every pair."""

import numpy as np

from bookcast.compiled import kernel
from bookcast.scores.nonparametric import CENSORED, FILLED


def concordance(duration: np.ndarray, cause: np.ndarray, curves: np.ndarray, times: np.ndarray) -> float:
    """How often, of two orders, the one that filled first had the higher probability of a fill by then.

    `curves` (order, time) holds fill probabilities at the rising `times`; a pair is read at the first of them
    at or after the fill. `cause` is 0 or false if censored, 1 or true if filled, else a competing end, after
    which an order is known never to fill (Wolbers et al. 2014). Equal probabilities count half.
    NaN if no pair can be compared. This is not a proper score: a wrong model can beat the true one.
    """
    filled = cause == FILLED
    unfilled_until = np.where(filled | (cause == CENSORED), duration, np.inf)
    order = np.lexsort((~filled, unfilled_until))  # at equal times, fills come before those who outlast them
    until, filled, curves = unfilled_until[order], filled[order], curves[order]
    fills = np.flatnonzero(filled)
    # Each fill is compared with the orders from its `rivals` position on, which skips fills at the same time.
    rivals = fills[np.searchsorted(until[fills], until[fills], side="right") - 1] + 1
    column = np.searchsorted(times, until[fills]).clip(max=len(times) - 1)
    wins = 0.0
    for index in np.unique(column):
        members = slice(*np.searchsorted(column, [index, index + 1]))
        wins += _wins(curves[:, index], fills[members], rivals[members])
    pairs = (len(until) - rivals).sum()
    return float(wins / pairs) if pairs else np.nan


def _wins(risk: np.ndarray, fills: np.ndarray, rivals: np.ndarray) -> float:
    """The concordant pairs of fills that are all read at one time."""
    start, shared = rivals[0], rivals[-1]
    beyond = np.sort(risk[shared:])  # rivals of every one of these fills, and the bulk of the work
    own = risk[fills]
    wins = (np.searchsorted(beyond, own, "left") + np.searchsorted(beyond, own, "right")).sum() / 2
    rank = np.unique(np.r_[own, risk[start:shared]], return_inverse=True)[1].astype(np.int64)
    return wins + _wins_among(rank[: len(own)], (rivals - start).astype(np.int64), rank[len(own) :])


@kernel
def _wins_among(own: np.ndarray, rivals: np.ndarray, rank: np.ndarray) -> float:
    """Sweep backwards in time, keeping the ranks of the rivals so far in a Fenwick tree."""
    tree = np.zeros(len(own) + len(rank) + 1, np.int64)
    entered = len(rank)
    halves = 0
    for fill in range(len(own) - 1, -1, -1):
        while entered > rivals[fill]:
            entered -= 1
            node = rank[entered] + 1
            while node < len(tree):
                tree[node] += 1
                node += node & -node
        halves += _count_below(tree, own[fill]) + _count_below(tree, own[fill] + 1)
    return halves / 2


@kernel
def _count_below(tree: np.ndarray, rank: int) -> int:
    count = 0
    while rank > 0:
        count += tree[rank]
        rank -= rank & -rank
    return count
