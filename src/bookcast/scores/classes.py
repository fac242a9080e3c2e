"""Scores of down, flat and up, all from sums that can be added up over any number of rows.

Labels are 0, 1 and 2 here. A ratio with nothing under it is 0, as in scikit-learn.
"""

import numpy as np

from bookcast.scores.brier import Calibration

CLASSES = ("down", "flat", "up")
PROBABILITIES = tuple(f"p_{word}" for word in CLASSES)  # their columns
BINS = 25  # of equal width, for calibration
LEAST_PROBABILITY = 1e-15  # keeps the loss of a confident mistake finite


def confusion(label: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Counts by (true class, predicted class)."""
    classes = len(CLASSES)
    return np.bincount(label * classes + predicted, minlength=classes**2).reshape(classes, classes)


def log_losses(label: np.ndarray, probability: np.ndarray) -> np.ndarray:
    """Each row's loss in nats, from `probability` (row, class)."""
    return -np.log(probability[np.arange(len(label)), label].astype(float).clip(min=LEAST_PROBABILITY))


def class_scores(counts: np.ndarray) -> dict[str, np.ndarray]:
    """Every score of confusion counts (..., true class, predicted class).

    `f_measure`, `precision` and `recall` are weighted by the true shares of the classes.
    """
    share = _ratio(counts, counts.sum(axis=(-2, -1), keepdims=True))
    true, predicted, right = share.sum(axis=-1), share.sum(axis=-2), np.einsum("...ii->...i", share)
    by_class = {
        "f_measure": _ratio(2 * right, true + predicted),
        "precision": _ratio(right, predicted),
        "recall": _ratio(right, true),
    }
    chance = (true * predicted).sum(axis=-1)
    excess = right.sum(axis=-1) - chance
    return {
        "mcc": _ratio(excess, np.sqrt(_diversity(true) * _diversity(predicted))),
        "kappa": _ratio(excess, 1 - chance),
        "balanced_accuracy": _ratio(by_class["recall"].sum(axis=-1), (true > 0).sum(axis=-1)),
        **{name: (values * true).sum(axis=-1) for name, values in by_class.items()},
        **{
            f"{name}_{word}": values[..., index]
            for name, values in by_class.items()
            for index, word in enumerate(CLASSES)
        },
    }


def calibration_sums(label: np.ndarray, probability: np.ndarray) -> np.ndarray:
    """Rows, their summed probability and how many were of the class, by (those three, class, bin)."""
    sums = np.empty((3, len(CLASSES), BINS))
    for index, chance in enumerate(probability.T):
        which = (np.nan_to_num(chance) * BINS).astype(np.int64).clip(0, BINS - 1)
        sums[:, index] = [np.bincount(which, weight, BINS) for weight in (None, chance, label == index)]
    return sums


def class_calibration(sums: np.ndarray) -> dict[str, Calibration]:
    """Each class against the rest, from `calibration_sums`."""
    return {
        word: Calibration(rows[rows > 0], *(_ratio(total, rows)[rows > 0] for total in (chance, hits)))
        for word, rows, chance, hits in zip(CLASSES, *sums, strict=True)
    }


def _diversity(shares: np.ndarray) -> np.ndarray:
    """The chance that two rows differ in class; exactly 0 if there is one class, whatever the rounding."""
    return (shares * (shares.sum(axis=-1, keepdims=True) - shares)).sum(axis=-1)


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.where(below > 0, above / np.where(below > 0, below, 1), 0.0)
