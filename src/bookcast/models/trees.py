"""Boosted trees as an encoder: their raw scores are the offsets that a head adds to its marginal."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch

from bookcast.models.training import Report, Round, Training

if TYPE_CHECKING:
    import lightgbm

MOST_SAMPLES = 400_000  # trees hold theirs in memory
ROUNDS_PER_CHECK = 6  # of boosting, for each round of `patience`
MOST_ROUNDS = 600
PARAMETERS = {
    "learning_rate": 0.05,
    "num_leaves": 15,
    "min_data_in_leaf": 500,
    "lambda_l2": 100.0,
    "max_delta_step": 1.0,
    "feature_fraction": 0.2,
    "bagging_fraction": 0.5,
    "bagging_freq": 1,
    "extra_trees": True,
    "max_bin": 31,
    "force_col_wise": True,
    "deterministic": True,
    "feature_pre_filter": False,
    "metric": "None",
    "verbosity": -1,
}

# From scores (samples, outputs): the mean loss, its gradient and the diagonal of its Hessian for each sample.
Objective = Callable[[np.ndarray], tuple[float, np.ndarray, np.ndarray]]


class Problem(NamedTuple):
    features: np.ndarray  # float32 (samples, columns)
    outputs: int
    objective: Objective


def poisson(events: np.ndarray, expected: np.ndarray, constant: float) -> Objective:
    """Scores are log factors on the `expected` events; `constant` is the loss at zero, less those."""

    def objective(scores: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        mean = expected * np.exp(scores)
        return constant + float((mean - events * scores).sum()) / len(scores), mean - events, mean

    return objective


def softmax(classes: np.ndarray, log_shares: np.ndarray) -> Objective:
    truth = np.eye(len(log_shares), dtype=np.float32)[classes]

    def objective(scores: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        logs = torch.from_numpy(scores + log_shares).log_softmax(1).numpy()
        chance = np.exp(logs)
        return -float((logs * truth).sum()) / len(scores), chance - truth, 2 * chance * (1 - chance)

    return objective


def grow(
    train: Problem, valid: Problem, training: Training, report: Report
) -> tuple["lightgbm.Booster", list[Round]]:
    import lightgbm  # slow, since it imports scikit-learn, so only those who grow trees pay for it

    rounds, losses, history = min(training.steps, MOST_ROUNDS), [], []

    def descend(scores: np.ndarray, _: lightgbm.Dataset) -> tuple[np.ndarray, np.ndarray]:
        loss, gradient, hessian = train.objective(np.float32(scores).reshape(-1, train.outputs))
        losses.append(loss)
        return gradient.reshape(scores.shape), hessian.reshape(scores.shape)

    def validate(scores: np.ndarray, _: lightgbm.Dataset) -> tuple[str, float, bool]:
        loss = valid.objective(np.float32(scores).reshape(-1, valid.outputs))[0]
        history.append(Round(len(losses), losses[-1], loss))
        report(len(losses) / rounds)
        return "loss", loss, False

    parameters = PARAMETERS | {
        "objective": descend,
        "num_class": train.outputs,
        "seed": training.seed,
        "num_threads": torch.get_num_threads(),
        "early_stopping_round": ROUNDS_PER_CHECK * training.patience,
    }
    data = lightgbm.Dataset(train.features, np.zeros(len(train.features)))
    held_out = data.create_valid(valid.features, np.zeros(len(valid.features)))
    return lightgbm.train(parameters, data, rounds, [held_out], feval=validate), history


def scores(trees: "lightgbm.Booster", features: np.ndarray) -> np.ndarray:
    """(samples, outputs)"""
    raw = trees.predict(features, raw_score=True, num_threads=torch.get_num_threads())
    return np.asarray(raw, np.float32).reshape(len(features), -1)
