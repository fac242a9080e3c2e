import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.calibration import calibration_curve

from bookcast.scores.classes import (
    BINS,
    CLASSES,
    calibration_sums,
    class_calibration,
    class_scores,
    confusion,
    log_losses,
)

some_classes = st.lists(st.integers(0, 2), min_size=1, max_size=4)


def from_scikit_learn(label, predicted):
    with warnings.catch_warnings(action="ignore"):  # it warns of classes that are missing
        weighted = metrics.precision_recall_fscore_support(label, predicted, average="weighted")
        each = metrics.precision_recall_fscore_support(label, predicted, labels=[0, 1, 2])
        scores = {
            "mcc": metrics.matthews_corrcoef(label, predicted),
            "kappa": np.nan_to_num(metrics.cohen_kappa_score(label, predicted)),
            "balanced_accuracy": metrics.balanced_accuracy_score(label, predicted),
        }
    for index, name in enumerate(["precision", "recall", "f_measure"]):
        scores[name] = weighted[index]
        scores |= {f"{name}_{word}": value for word, value in zip(CLASSES, each[index], strict=True)}
    return scores


@given(seed=st.integers(0, 1000), true=some_classes, guessed=some_classes)
def test_scores_match_scikit_learn_also_when_classes_are_missing(seed, true, guessed):
    rng = np.random.default_rng(seed)
    label, predicted = rng.choice(true, 40), rng.choice(guessed, 40)
    ours = {name: float(value) for name, value in class_scores(confusion(label, predicted)).items()}
    assert ours == pytest.approx(from_scikit_learn(label, predicted), abs=1e-12)


def test_log_loss_and_calibration_match_scikit_learn():
    rng = np.random.default_rng(0)
    label, probability = rng.integers(0, 3, 500), rng.dirichlet([2, 4, 2], 500)
    assert log_losses(label, probability).mean() == pytest.approx(metrics.log_loss(label, probability))
    sums = calibration_sums(label[:200], probability[:200]) + calibration_sums(label[200:], probability[200:])
    observed, predicted = calibration_curve(label == 2, probability[:, 2], n_bins=BINS)
    up = class_calibration(sums)["up"]
    assert up.predicted == pytest.approx(predicted)
    assert up.observed == pytest.approx(observed)
