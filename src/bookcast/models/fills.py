"""When will a limit order fill?"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn

from bookcast.datasets.samples import Samples
from bookcast.decisions.costs import CostModels
from bookcast.decisions.fitting import fit_costs
from bookcast.decisions.terms import Terms
from bookcast.errors import BookcastError
from bookcast.labels.fills import AT, OUTCOMES, named
from bookcast.labels.orders import Outcome
from bookcast.market.day import SIDES
from bookcast.models import trees
from bookcast.models.advice import Adviser
from bookcast.models.catalogue import HEADS
from bookcast.models.model import LABEL_SAMPLES, Model
from bookcast.models.moves import MoveModel
from bookcast.models.predictions import Forecast
from bookcast.models.training import Checkpoint, Draw, Report, Round
from bookcast.networks.heads.survival import TimeAxis
from bookcast.units import SECOND, seconds

CAUSES = "fill", "cancel"
FEWEST_FILLS = 5
TREE_BANDS = 4  # of neighbouring pieces of time, which share one score


class FillModel(Model):
    """The distribution of the time until an order fills, given the market when it is placed.

    `model` is a name such as "mlp" or "conv-transformer", or a network's class. The keywords are those of
    the orders (`orders`, `horizon`, `size`, ...), the inputs (`features`, `window`), the `head`, training and
    the encoder. Probes are assumed to have no market impact.
    """

    job = "fills"
    costs: CostModels | None = None  # fitted with a model of probes

    def __init__(self, *model: Any, **settings: Any) -> None:
        super().__init__(*model, **settings)
        if self.recipe.target.competing and not HEADS[self.recipe.output.head].competing:
            raise BookcastError(f"{self.name} has no form for competing risks; set cancels to censor")

    def predict(
        self,
        data: Any,
        within: str | Sequence[str] | None = None,
        *,
        at: str = "moments",
        orders: Any = None,
        density: bool = False,
    ) -> pl.DataFrame:
        """The chance of a fill `within` each span, for the model's kind of order at every moment.

        `at="clock"` takes random times instead, and `orders`, a frame or a file, your own times and orders.
        With `density`, its value in 1/seconds is given too.
        """
        return pl.concat(self.predictions(data, within, at=at, orders=orders, density=density))

    def predictions(
        self,
        data: Any,
        within: str | Sequence[str] | None = None,
        *,
        at: str = "moments",
        orders: Any = None,
        density: bool = False,
    ) -> Iterator[pl.DataFrame]:
        """The table of `predict`, in parts."""
        return self.forecast(within, density).tables(data, at, orders)

    def forecast(self, within: str | Sequence[str] | None = None, density: bool = False) -> Forecast:
        spans = self.spans(within)
        names = self.chance_names(spans, density)
        return Forecast(
            self,
            ask=lambda latent: self.chances(latent, spans, density),
            table=lambda keys, chances: keys.hstack(pl.from_numpy(chances, names, orient="row")),
            columns=dict.fromkeys(names, pl.Float32),
        )

    def decide(
        self,
        data: Any,
        deadline: str | None = None,
        *,
        at: str = "moments",
        moves: MoveModel | None = None,
        **terms: Any,
    ) -> pl.DataFrame:
        """Post until `deadline` or cross now? The `action` and the numbers behind it, for each side.

        Costs are in ticks a share against the mid. `moves` adds a price forecast; the other keywords are
        `size`, `maker_fee` and `taker_fee`. The rows are those of `predict`.
        """
        return pl.concat(Adviser.of(self, Terms(deadline=deadline, **terms), moves).tables(data, at))

    def spans(self, within: str | Sequence[str] | None) -> list[str]:
        return self.recipe.target.spans(within)

    def chance_names(self, spans: Sequence[str], density: bool = False) -> list[str]:
        kinds = [f"p_{cause}" for cause in CAUSES[: self.fitted.outcomes.causes]] + ["density"] * density
        return [f"{kind}_{span}" for kind in kinds for span in spans]

    def chances(self, latent: Tensor, spans: Sequence[str], density: bool = False) -> Tensor:
        """(batch, `chance_names`)"""
        head, times = self.network.head, self._tensor(np.array([seconds(span) for span in spans]))
        columns = [head(latent, times).flatten(1)]
        if density:
            filled = torch.ones(len(latent), dtype=torch.int64, device=latent.device)
            times = times.clamp(min=head.axis.resolution)
            columns += [head.log_likelihood(latent, time.repeat(len(latent)), filled).exp() for time in times]
        return torch.column_stack(columns)

    @torch.no_grad()
    def evaluation(
        self,
        samples: Samples,
        numbers: np.ndarray,
        within: Sequence[str] | None = None,
        curve: Sequence[float] = (),
    ) -> pl.DataFrame:
        """With `curve`, a column of that name holds the fill probabilities at those times in seconds."""
        head, spans, times = self.network.head, self.spans(within), self._tensor(np.array(curve, float))
        likelihoods, chances, curves = [], [], []
        for part, latent in self._latents(self.network, samples, numbers):
            likelihoods.append(head.log_likelihood(latent, *self._labels(samples, part)).cpu())
            chances.append(self.chances(latent, spans).cpu())
            curves.append(head(latent, times)[:, 0].cpu() if curve else torch.zeros(0))
        column = {name: samples.column(name, numbers) for name in ("end_row", "duration", "spread", "queue")}
        table = samples.keys(numbers).with_columns(
            side=named(SIDES, samples.column("side", numbers)),
            at=named(AT, samples.column("clock", numbers).astype(np.int8)),
            outcome=named(OUTCOMES, samples.column("outcome", numbers)),
            **column,
            log_likelihood=np.concatenate(likelihoods, dtype=float),
        )
        table = table.hstack(pl.from_numpy(np.concatenate(chances), self.chance_names(spans), orient="row"))
        return table.with_columns(curve=pl.Series(np.concatenate(curves))) if curve else table

    def check_training(self, training: Samples) -> None:
        super().check_training(training)
        origin, target = training.days[0].source.origin, self.recipe.target
        longest = max(np.ptp(day.labels["time"]) for day in training.days if len(day.labels["time"]))
        if longest < (target.horizon_ns or 0):
            raise BookcastError(
                f"{origin}: the training part spans {longest / SECOND:.3g} s of a day, less than the horizon "
                f"of {target.horizon}; use more data or a shorter horizon"
            )
        fills = sum(int(np.sum(day.labels["outcome"] == Outcome.FILLED)) for day in training.days)
        if fills < FEWEST_FILLS:
            raise BookcastError(f"{origin}: only {fills} orders fill in the training part; use more data")

    def tree_outputs(self) -> int:
        axis = self.fitted.outcomes
        return axis.causes * min(TREE_BANDS, len(axis.knots))

    def _outcomes(self, training: Samples) -> TimeAxis:
        target = self.recipe.target
        horizon = target.horizon_ns and target.horizon_ns / SECOND
        resolution = max(day.resolution for day in training.surveys)
        labels = self._durations(training, training.choose(LABEL_SAMPLES))
        return TimeAxis.fit(*labels, horizon, resolution, 1 + target.competing)

    def _learn(
        self, train: Samples, valid: Samples, report: Report, checkpoint: Checkpoint | None
    ) -> list[Round]:
        history = super()._learn(train, valid, report, checkpoint)
        if not self.recipe.target.tracked:
            self.costs = fit_costs(train, self.recipe.target, partial(self._fill_chances, train))
        return history

    def _augmented(self, train: Samples) -> tuple[Draw | None, None]:
        """Thousands of probes wait for the same late trade, and a network would learn each one by heart.

        So waits are censored at random. That is independent of the fills, and leaves the hazards unbiased.
        """
        if self.recipe.target.tracked or self.recipe.target.per_day:
            return None, None
        duration, cause = self._durations(train, train.choose(LABEL_SAMPLES))
        quick = float(np.quantile(duration[cause == Outcome.FILLED], 0.25))

        def draw(random: np.random.Generator, count: int, strength: float) -> tuple[Tensor, ...]:
            now, past, duration, cause = self._draw(train, random, count)
            patience = self._tensor(random.pareto(1, count) * quick / max(strength, 1e-9))
            return now, past, torch.minimum(duration, patience), cause * (duration <= patience)

        return draw, None

    @torch.no_grad()
    def _fill_chances(self, samples: Samples, numbers: np.ndarray, times: np.ndarray) -> np.ndarray:
        head, parts = self.network.head, self._latents(self.network, samples, numbers)
        return np.concatenate([head(latent, self._tensor(times))[:, 0].cpu() for _, latent in parts])

    def _head(self, width: int, linear: bool = True) -> nn.Module:
        return HEADS[self.recipe.output.head](width, self.fitted.outcomes)

    def _durations(self, samples: Samples, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Seconds, and the cause of the end. A lost order counts as cancelled."""
        cause = np.minimum(samples.column("outcome", numbers), Outcome.CANCELLED, dtype=np.int64)
        return samples.column("duration", numbers), cause

    def _labels(self, samples: Samples, numbers: np.ndarray) -> tuple[Tensor, ...]:
        return tuple(map(self._tensor, self._durations(samples, numbers)))

    @torch.no_grad()
    def _tree_objective(self, labels: tuple[Tensor, ...]) -> tuple[trees.Objective, Tensor]:
        head = self.network.head
        causes, pieces = head.marginal.shape
        bands = self.tree_outputs() // causes
        weights = torch.block_diag(*[torch.eye(bands)[torch.arange(pieces) * bands // pieces]] * causes)
        events = head.events(*labels).flatten(1) @ weights
        expected = (head.exposure(*labels)[:, None] * head.marginal.exp()).flatten(1) @ weights
        constant = head.loss(torch.zeros_like(events), *labels) - expected.sum(1).mean()
        return trees.poisson(events.numpy(), expected.numpy(), float(constant)), weights
