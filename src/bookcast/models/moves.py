"""Where does the mid price go next?"""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn

from bookcast.datasets.samples import Samples
from bookcast.datasets.survey import coverage
from bookcast.datasets.targets import quartile_edges
from bookcast.decisions.costs import MoveSizes
from bookcast.errors import BookcastError
from bookcast.models import trees
from bookcast.models.model import LABEL_SAMPLES, Model
from bookcast.models.predictions import Forecast
from bookcast.models.training import Checkpoint, Draw, Report, Round
from bookcast.networks.encoders.flat import Flat
from bookcast.networks.heads.classes import CLASSES, UNLABELLED, ClassHead, OtherHorizons
from bookcast.scores.classes import PROBABILITIES

MIRRORED = 0.45  # of the samples, at first; under a half, so that a real asymmetry still shows
SAG_SAMPLES = 500_000  # scikit-learn holds its samples in memory


class Classes(NamedTuple):
    edges: tuple[float, float]  # down is at most the first, and up at least the second
    shares: tuple[float, ...]  # of down, flat and up in the training part
    sizes: MoveSizes


class MoveModel(Model):
    """The chances that the mid price is down, flat or up at a horizon.

    `model` is a name such as "mlp" or "deeplob", or a network's class. The keywords are those of the labels
    (`horizon`, `threshold`), the inputs (`features`, `window`), training and the encoder.
    """

    job = "moves"

    def predict(self, data: Any, *, at: str = "moments", orders: Any = None) -> pl.DataFrame:
        """The three probabilities and the `predicted` class (-1, 0 or 1) at every moment.

        `at="clock"` takes random times instead, and `orders`, a frame or a file, your own times.
        """
        return pl.concat(self.predictions(data, at=at, orders=orders))

    def predictions(self, data: Any, *, at: str = "moments", orders: Any = None) -> Iterator[pl.DataFrame]:
        """The table of `predict`, in parts."""
        return self.forecast().tables(data, at, orders)

    def forecast(self, within: Any = None) -> Forecast:
        if within is not None:
            raise BookcastError("`within` is for fill models; a move model answers at its own horizon")
        columns = {**dict.fromkeys(PROBABILITIES, pl.Float32), "predicted": pl.Int8}
        return Forecast(
            self, self.network.head, self._table, columns, horizon_value(self.recipe.target.horizon)
        )

    @torch.no_grad()
    def evaluation(self, samples: Samples, numbers: np.ndarray) -> pl.DataFrame:
        parts = self._latents(self.network, samples, numbers)
        chances = np.concatenate([self.network.head(latent).cpu() for _, latent in parts])
        return self._table(samples.keys(numbers), chances).with_columns(
            label=_classify(samples.column("value", numbers), self.fitted.outcomes.edges).astype(np.int8) - 1,
            **{name: samples.column(name, numbers) for name in ("change", "end_row", "span")},
        )

    def _table(self, keys: pl.DataFrame, chances: np.ndarray) -> pl.DataFrame:
        guess = self.recipe.output.guess
        if guess == "random":
            random = np.random.default_rng(
                [self.recipe.training.seed, keys["row"][0], keys["date"][0].toordinal()]
            )
            predicted = random.integers(CLASSES, size=len(keys))
        else:
            predicted = (chances - np.array(self.fitted.outcomes.shares) * (guess == "rising")).argmax(1)
        return keys.with_columns(
            horizon=pl.lit(horizon_value(self.recipe.target.horizon)),
            **dict(zip(PROBABILITIES, chances.T, strict=True)),
            predicted=predicted.astype(np.int8) - 1,
        )

    def tree_outputs(self) -> int:
        return CLASSES

    def _outcomes(self, training: Samples) -> Classes:
        numbers = training.choose(LABEL_SAMPLES)
        values, change, span = (training.column(name, numbers) for name in ("value", "change", "span"))
        edges = self.recipe.target.edges(values)
        classes = _classify(values, edges)
        shares = np.bincount(classes, minlength=CLASSES) / len(values)
        sizes = MoveSizes.fit(change, classes, span if coverage(training.surveys).clock else None)
        return Classes(edges, tuple(shares.tolist()), sizes)

    def _head(self, width: int, linear: bool = True) -> nn.Module:
        return ClassHead(width, linear)

    def _labels(self, samples: Samples, numbers: np.ndarray) -> tuple[Tensor, ...]:
        return (self._tensor(_classify(samples.column("value", numbers), self.fitted.outcomes.edges)),)

    def _augmented(self, train: Samples) -> tuple[Draw, nn.Module | None]:
        """A mirrored market moves the other way, and the next few changes are a clearer signal than many."""
        head, lesson = self.network.head, None
        changes = train.column("next", train.choose(LABEL_SAMPLES))
        edges = np.transpose([quartile_edges(each) for each in changes.T])
        if self.encoder is not Flat and not isinstance(head.offsets, nn.Identity):
            classes = torch.from_numpy(_classify(changes, edges))
            lesson = OtherHorizons(head.offsets.weight.shape[1], classes).to(head.marginal.device)

        def draw(random: np.random.Generator, count: int, strength: float) -> tuple[Tensor, ...]:
            numbers = random.integers(len(train), size=count)
            mirrored = (
                random.random(count) < MIRRORED * min(2 * strength, 1)
            ) & train.inputs.feature_set.mirrored
            sign = np.where(mirrored, -1, 1)
            labels = [_classify(sign * train.column("value", numbers), self.fitted.outcomes.edges)]
            if lesson:
                classes = _classify(sign[:, None] * train.column("next", numbers), edges)
                labels.append(np.where(random.random((count, 1)) < strength, classes, UNLABELLED))
            return *self.tensors(train.inputs_of(numbers, mirrored)), *map(self._tensor, labels)

        return draw, lesson

    def _tree_objective(self, labels: tuple[Tensor, ...]) -> tuple[trees.Objective, Tensor]:
        return trees.softmax(labels[0].numpy(), self.network.head.marginal.numpy()), torch.eye(CLASSES)

    def _learn(
        self, train: Samples, valid: Samples, report: Report, checkpoint: Checkpoint | None
    ) -> list[Round]:
        history = super()._learn(train, valid, report, checkpoint)
        if self.recipe.training.method == "sag":
            self._fit_by_sag(train)
        return history

    @torch.no_grad()
    def _fit_by_sag(self, train: Samples) -> None:
        """The logistic regression of Briola et al., which stops long before it converges."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        numbers, head = train.choose(SAG_SAMPLES), self.network.head
        latent = torch.cat([latent for _, latent in self._latents(self.network, train, numbers)])
        regression = LogisticRegression(
            solver="sag", max_iter=20, tol=0.1, random_state=self.recipe.training.seed
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            regression.fit(latent.numpy(), self._labels(train, numbers)[0].numpy())
        # With two classes, scikit-learn gives the logit of the second against the first.
        seen, fitted = regression.classes_, regression.classes_[-len(regression.coef_) :]
        head.offsets.bias[seen] = -head.marginal[seen]
        head.offsets.bias[fitted] += torch.from_numpy(regression.intercept_).float()
        head.offsets.weight[fitted] = torch.from_numpy(regression.coef_).float()


def horizon_value(horizon: str) -> int | str:
    """A count of price changes is a number in tables; other horizons carry their unit."""
    return int(horizon) if horizon.isdigit() else horizon


def _classify(values: np.ndarray, edges: tuple[float, float] | np.ndarray) -> np.ndarray:
    return (values > edges[0]).astype(np.int64) + (values >= edges[1])
