"""Fits the cost models to what posting cost in the training part."""

from collections.abc import Callable
from functools import partial

import numpy as np

from bookcast.datasets.cache import Arrays, cached
from bookcast.datasets.samples import DaySamples, Samples
from bookcast.datasets.targets import FillTarget
from bookcast.decisions.costs import INPUTS, CostModels, DeadlineCosts, cost_inputs
from bookcast.decisions.quotes import Quote, read_quotes
from bookcast.decisions.realised import realised_costs
from bookcast.labels.fills import label_orders
from bookcast.labels.instants import Instants
from bookcast.units import SECOND, nanoseconds, spell

GRID = tuple(map(nanoseconds, ("10ms", "100ms", "1s", "3s", "10s", "30s", "2min", "10min", "1h")))
MOST_SAMPLES = 60_000
SHRINKAGE = 5  # the prior on each slope counts for this many independent decisions

Chances = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of sample numbers and seconds: (samples, times)


def fit_costs(training: Samples, target: FillTarget, chances: Chances) -> CostModels:
    """`chances` gives the fitted fill model's probabilities, which are an input."""
    horizon = target.horizon_ns or GRID[-1]
    deadlines = (*(each for each in GRID if target.latency_ns < each < horizon), horizon)
    eligible = sum(int(_eligible(day, target).sum()) for day in training.days)
    stride = 1 << (eligible // MOST_SAMPLES).bit_length()  # a power of two seldom outdates the cache
    days = []
    for start, day in zip(training.starts, training.days, strict=False):
        key = "costs", day.source.digest(), day.source.span, target, training.thinning, stride
        seen = cached(key, partial(_observe, day, target, stride, deadlines))
        days.append(seen | {"sample": start + seen["sample"]})
    seen = {name: np.concatenate([day[name] for day in days], axis=-1) for name in days[0]}
    p_fills = chances(seen["sample"], np.array(deadlines) / SECOND).T
    models = []
    for deadline, p_fill, outputs in zip(deadlines, p_fills, seen["outputs"], strict=True):
        inputs = np.column_stack(np.broadcast_arrays(*cost_inputs(p_fill, Quote(*seen["quote"]))))
        novelty = np.minimum(seen["gap"] / deadline, 1)
        models.append(fit_deadline(inputs, outputs, seen["weight"], novelty, target.event == "complete"))
    return CostModels(deadlines, tuple(models))


def fit_deadline(
    inputs: np.ndarray, outputs: np.ndarray, weight: np.ndarray, novelty: np.ndarray, complete: bool
) -> DeadlineCosts:
    """Ridge regressions that shrink towards a market that stands still.

    Args:
        inputs: (decision, `INPUTS`).
        outputs: (field of `DeadlineCosts`, decision); NaN where the day does not resolve a decision.
        weight: of each decision.
        novelty: the share of each decision's wait that the one before does not cover.
        complete: whether the fill model's probability is that of the complete fill, not of the first.
    """
    known = np.isfinite(outputs[0])
    inputs, weight, novelty = inputs[known], weight[known], novelty[known]
    filled, paid, cleanup, drift = np.nan_to_num(outputs[:, known].astype(float))

    def regress(cost: np.ndarray, share: np.ndarray | float, prior: np.ndarray) -> np.ndarray:
        return prior + _ridge(inputs, cost - inputs @ prior, weight * share, np.sum(novelty * share))

    event = filled == 1 if complete else filled > 0
    otherwise = filled[~event].mean() if not event.all() else 0.0
    given_event = filled[event].mean() if event.any() else 1.0
    models = (
        _weights(one=otherwise, p_fill=given_event - otherwise),
        regress(paid, filled, _weights(half_spread=-1)),
        regress(cleanup, 1 - filled, _weights(half_spread=1, walk=1)),
        regress(drift, 1.0, _weights()),
    )
    return DeadlineCosts(*(tuple(weights.tolist()) for weights in models))


def _weights(**named: float) -> np.ndarray:
    return np.array([named.get(name, 0.0) for name in INPUTS])


def _ridge(inputs: np.ndarray, values: np.ndarray, weight: np.ndarray, independent: float) -> np.ndarray:
    """Weighted least squares, with a penalty on the standardised slopes. The first input is the constant."""
    if not independent:
        return _weights()
    weight = weight / weight.sum()
    centre = weight @ inputs[:, 1:]
    centred = inputs[:, 1:] - centre
    covariance = centred.T @ (centred * weight[:, None])
    # The floor gives no slope to an input that never varied, or only by rounding.
    penalty = np.diag(np.diag(covariance) * SHRINKAGE / independent + 1e-9)
    slopes = np.linalg.solve(covariance + penalty, centred.T @ (weight * values))
    return np.append(weight @ values - centre @ slopes, slopes)


def _eligible(day: DaySamples, target: FillTarget) -> np.ndarray:
    """Clock times if the model has any: an order to work does not wait for the market to do something."""
    return day.labels["clock"] == (target.at != "moments")


def _observe(samples: DaySamples, target: FillTarget, stride: int, deadlines: tuple[int, ...]) -> Arrays:
    """What posting cost at one in `stride` of a day's decision times, for each deadline."""
    day, labels = samples.source.load(), samples.labels
    eligible = np.flatnonzero(_eligible(samples, target))
    _, rank = np.unique(labels["instant"][eligible], return_inverse=True)
    sample = eligible[rank % stride == 0]
    row, time, side = (labels[name][sample] for name in ("row", "time", "side"))
    quote = read_quotes(day, row, side, np.full(len(row), target.size * day.size_scale))
    outputs = np.full((len(deadlines), len(DeadlineCosts._fields), len(sample)), np.nan, np.float32)
    for deadline, seen in zip(deadlines, outputs, strict=True):
        orders = target.replace(horizon=spell(deadline))
        costs = realised_costs(day, orders, label_orders(day, orders, Instants(row, time), side))
        seen[:, costs.probe] = [getattr(costs, name) for name in DeadlineCosts._fields]
    # Days count by their usual spread, or a symbol with a wide one would drown the others in its noise.
    weight = np.full(len(sample), np.mean(quote.half_spread) ** -2 if len(sample) else 0.0)
    gap = np.diff(time, prepend=time[:1])
    return {"sample": sample, "quote": np.array(quote), "outputs": outputs, "weight": weight, "gap": gap}
