"""What fill and move models share: settings, fitting, and running the network on batches."""

import copy
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn

from bookcast.datasets.queries import Feed, Queries
from bookcast.datasets.samples import Samples
from bookcast.datasets.split import Cut, extent, hold_out
from bookcast.datasets.survey import coverage, survey
from bookcast.datasets.ticks import check_tick, tick_sizes
from bookcast.errors import BookcastError
from bookcast.features.inputs import Coverage
from bookcast.features.windows import Batch, batch_size
from bookcast.market.days import Days
from bookcast.market.read import read
from bookcast.models import catalogue, trees
from bookcast.models.recipe import resolve
from bookcast.models.training import Checkpoint, Draw, Report, Round, Trainer, choose_device
from bookcast.networks.encoders.flat import Flat
from bookcast.networks.encoders.mlp import MLP
from bookcast.networks.heads.cox import CoxHead
from bookcast.networks.network import Network
from bookcast.progress import progress

if TYPE_CHECKING:
    from lightgbm import Booster

FEWEST_SAMPLES = 20  # in a part of the split
SCALING_SAMPLES = 20_000  # enough for a mean and a deviation
STOPPING_SAMPLES = 30_000  # scored after each round of training
LABEL_SAMPLES = 2_000_000  # that fit the marginal, the time axis and the class edges, or score the fit
DRAWN = 2  # times the samples scored at once; few large draws evict the network from the cache less often
TABLE_ROWS = 250_000  # of predictions, held at once


class Fit(NamedTuple):
    """What is known of a fitted model, besides its weights."""

    outcomes: Any  # a fill model's TimeAxis, or a move model's Classes
    symbols: tuple[str, ...]  # that it has seen
    seen_until: Cut  # the end of its training and validation data
    history: tuple[Round, ...] = ()
    validation_loss: float = 0.0  # the mean negative log-likelihood, in nats
    ticks: tuple[float, ...] = ()  # the tick size of each of `symbols`

    @property
    def tick_sizes(self) -> dict[str, float]:
        return dict(zip(self.symbols, self.ticks, strict=False))


class Model:
    job: ClassVar[catalogue.Job]
    fitted: Fit
    network: Network

    def __init__(
        self,
        model: str | Callable[..., nn.Module] = "mlp",
        *,
        preset: str = "default",
        device: str = "auto",
        shared: catalogue.Values | None = None,
        **settings: Any,
    ) -> None:
        self.name = catalogue.name_of(model)
        self.recipe = resolve(self.job, self.name, preset, settings, shared or {})
        self.encoder = catalogue.look_up(self.name, self.job).encoder
        self.device = device
        self.trees: Booster | None = None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r}, horizon={self.recipe.target.horizon!r})"

    def __getattr__(self, name: str) -> Any:
        if name in ("fitted", "network"):
            raise BookcastError(f"{self!r} is not fitted; call fit first")
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")

    def fit(
        self, train: Any, valid: Any = None, *, checkpoint: Path | None = None, report: Report | None = None
    ) -> Self:
        """Learn from `train`, and stop when `valid` no longer improves. Default: the last quarter of `train`.

        With a `checkpoint` file, the same fit continues where it was killed; any other starts afresh.
        """
        parts = hold_out(read(train)) if valid is None else (read(train), read(valid))
        trial = copy.copy(self)  # so that a fit that fails or is interrupted leaves this model as it was
        with ExitStack() as stack:
            if report is None:
                report = partial(_percent, stack.enter_context(progress(f"Fitting {self.name}", 100)))
            stack.enter_context(torch.random.fork_rng([]))
            torch.manual_seed(self.recipe.training.seed)
            trial._fit(*parts, report, checkpoint)
        vars(self).update(vars(trial))
        return self

    def evaluate(self, data: Any) -> pl.DataFrame:
        """Predictions beside what happened, as a run folder holds them."""
        samples = self.samples(read(data), "test")
        for day, found in zip(samples.days, samples.surveys, strict=True):
            if found.samples:
                check_tick(self.fitted.tick_sizes, day.source, found.tick_size)
        return pl.concat(self.evaluations(samples))

    def save(self, folder: Path | str) -> None:
        from bookcast.models.saving import save

        save(self, folder)

    def export(self, path: Path | str) -> None:
        """Write one ONNX file, for `Live` and for other languages."""
        from bookcast.models.export import export

        export(self, path)

    def parameter_count(self) -> int:
        """Weights, or the leaves of trees."""
        if self.trees:
            return sum(tree["num_leaves"] for tree in self.trees.dump_model()["tree_info"])
        return sum(weights.numel() for weights in self.network.parameters())

    def shrink_to(self, data: Coverage, origin: str) -> None:
        """Drop the inputs that the data lacks, or refuse it if the model cannot do without them."""
        try:
            inputs = self.recipe.inputs.shrunk_to(data, self.recipe.target.depth)
        except BookcastError as error:
            raise BookcastError(f"{self.name} cannot use {origin}: {error}") from None
        self.recipe = self.recipe._replace(inputs=inputs)

    def samples(self, days: Days, part: str) -> Samples:
        target, inputs, training = self.recipe[:3]
        samples = Samples(days, target, inputs, training.max_samples)
        if len(samples) < FEWEST_SAMPLES:
            raise BookcastError(
                f"{days.sources[0].origin}: the {part} part has {len(samples)} labels at a horizon of "
                f"{target.horizon}, too few; use more data or a shorter horizon"
            )
        return samples

    def check_training(self, training: Samples) -> None:
        inputs = self.recipe.inputs
        longest = max(int(day.rows.steps.max(initial=0)) + 1 for day in training.days)
        if longest < inputs.window:
            raise BookcastError(
                f"{training.days[0].source.origin}: the training part has {longest} {inputs.window_in} in a "
                f"day, too few for {self.name}'s window of {inputs.window}; use more data or a shorter one"
            )

    def build(self) -> Network:
        """An untrained network for `fitted.outcomes`."""
        inputs, training = self.recipe.inputs, self.recipe.training
        now, past = len(inputs.now_names), len(inputs.past_names)
        if training.method == "trees":
            now = self.tree_outputs()
            return Network((now, 0), 1, "none", Flat(now, 1), None, self._head)
        head, sequence = self._head, None
        if inputs.window == 1:
            snapshot = self._encoder(now)
        else:
            sequence = self._encoder(past)
            usual: catalogue.Values = catalogue.SNAPSHOT[self.job]
            snapshot = MLP(now, 1, **usual) if inputs.snapshot else Flat(now, 1)
        if self.job == "moves" and not now and getattr(sequence, "scores_classes", False):
            head = partial(self._head, linear=False)
        bottleneck = getattr(self.recipe.output, "bottleneck", 0)
        return Network((now, past), inputs.window, training.scaling, snapshot, sequence, head, bottleneck)

    def tensors(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The network's two inputs. Trees come before it, and turn `now` into their scores."""
        now = trees.scores(self.trees, batch.now) if self.trees else batch.now
        return self._tensor(now), self._tensor(batch.past)

    @torch.no_grad()
    def answer(self, feed: Feed, queries: Queries, ask: Callable[[Tensor], Tensor]) -> np.ndarray:
        """`ask(latent)` for each of a day's queries, of which there must be some."""
        parts = feed.batches(queries)
        return np.concatenate([ask(self.network.latent(*self.tensors(batch))).cpu() for batch in parts])

    def evaluations(self, samples: Samples, **options: Any) -> Iterator[pl.DataFrame]:
        """The table of `evaluate`, in parts."""
        for start in range(0, len(samples), TABLE_ROWS):
            yield self.evaluation(samples, np.arange(start, min(start + TABLE_ROWS, len(samples))), **options)

    def evaluation(self, samples: Samples, numbers: np.ndarray) -> pl.DataFrame:
        raise NotImplementedError

    def tree_outputs(self) -> int:
        raise NotImplementedError

    def _encoder(self, features: int) -> nn.Module:
        try:
            return self.encoder(features, self.recipe.inputs.window, **self.recipe.options)
        except (ValueError, TypeError, RuntimeError) as error:
            if isinstance(error, BookcastError) or self.name not in catalogue.BUILT_IN:
                raise  # whoever wrote the network wants its traceback
            cause = str(error).partition("\n")[0]
            raise BookcastError(f"{self.name} cannot be built with {self.recipe.options}: {cause}") from None

    def _outcomes(self, training: Samples) -> Any:
        raise NotImplementedError

    def _head(self, width: int, linear: bool = True) -> nn.Module:
        raise NotImplementedError

    def _labels(self, samples: Samples, numbers: np.ndarray) -> tuple[Tensor, ...]:
        """What the head's likelihood takes after the latent."""
        raise NotImplementedError

    def _tree_objective(self, labels: tuple[Tensor, ...]) -> tuple[trees.Objective, Tensor]:
        """The head's loss as a function of the trees' scores, and the weights that carry those into it."""
        raise NotImplementedError

    def _fit(self, train: Days, valid: Days, report: Report, checkpoint: Path | None) -> None:
        surveys = {source: survey(source) for source in train.sources + valid.sources}
        ticks, seen_until = tick_sizes(surveys), max(extent(train)[1], extent(valid)[1])
        self.shrink_to(coverage(surveys.values()), train.sources[0].origin)
        training, validation = self.samples(train, "training"), self.samples(valid, "validation")
        self.check_training(training)
        self.fitted = Fit(self._outcomes(training), tuple(ticks), seen_until, ticks=tuple(ticks.values()))
        data = [[(source.digest(), source.span) for source in part.sources] for part in (train, valid)]
        kept = Checkpoint.of(checkpoint, self.name, self.recipe.settings(), data) if checkpoint else None
        history = self._learn(training, validation, report, kept)
        loss = self._loss(self.network, validation, validation.choose(LABEL_SAMPLES))
        self.fitted = self.fitted._replace(history=tuple(history), validation_loss=loss)

    def _learn(
        self, train: Samples, valid: Samples, report: Report, checkpoint: Checkpoint | None
    ) -> list[Round]:
        self.trees, self.network = None, self.build()
        method = self.recipe.training.method
        if method != "trees":
            self._fit_scalers(train)
        self.network.to(choose_device(self.device if method == "descent" else "cpu"))
        self.network.head.start(*self._labels(train, train.choose(LABEL_SAMPLES)))
        if method == "descent":
            trainer = self.trainer(train)
            self.network = trainer.fit(partial(self._validate, train, valid), report, checkpoint)
            return trainer.history
        return self._grow_trees(train, valid, report) if method == "trees" else []

    def trainer(self, train: Samples) -> Trainer:
        draw, lesson = self._augmented(train) if self.recipe.training.augment else (None, None)
        draw = draw or partial(self._draw, train)
        return Trainer(self.network, self.recipe.training, draw, DRAWN * batch_size(train.inputs), lesson)

    def _augmented(self, train: Samples) -> tuple[Draw | None, nn.Module | None]:
        """How to draw more varied samples than the data has, and a further loss to learn from."""
        raise NotImplementedError

    def _draw(
        self, train: Samples, random: np.random.Generator, count: int, _: float = 0
    ) -> tuple[Tensor, ...]:
        numbers = random.integers(len(train), size=count)
        return *self.tensors(train.inputs_of(numbers)), *self._labels(train, numbers)

    def _fit_scalers(self, train: Samples) -> None:
        everything = self.recipe.training.scaling == "min-max"
        parts = train.in_batches(train.choose(len(train) if everything else SCALING_SAMPLES))
        if train.inputs.now_names:
            self.network.scale_now.fit(torch.from_numpy(train.inputs_of(part).now) for part in parts)
        if train.inputs.past_names:
            # Every step of a window was the last step of an earlier one, but centred prices spread with age.
            steps = [-1] if everything else [0, -1]
            windows = (torch.from_numpy(train.inputs_of(part).past[:, steps]) for part in parts)
            self.network.scale_past.fit(window.flatten(0, 1) for window in windows)

    def _grow_trees(self, train: Samples, valid: Samples, report: Report) -> list[Round]:
        problems = []
        for samples, most in (train, trees.MOST_SAMPLES), (valid, 2 * STOPPING_SAMPLES):
            numbers = samples.choose(most)
            objective, weights = self._tree_objective(self._labels(samples, numbers))
            problems.append(trees.Problem(samples.inputs_of(numbers).now, self.tree_outputs(), objective))
        self.trees, history = trees.grow(problems[0], problems[1], self.recipe.training, report)
        self.network.head.offsets.weight.data.copy_(weights)
        return history

    def _validate(self, train: Samples, valid: Samples, network: Network) -> float:
        if isinstance(network.head, CoxHead):  # its loss leaves the baseline hazard open
            numbers = train.choose(STOPPING_SAMPLES)
            latent = torch.cat([latent for _, latent in self._latents(network, train, numbers)])
            network.head.finish(latent, *self._labels(train, numbers))
        return self._loss(network, valid, valid.choose(STOPPING_SAMPLES))

    @torch.no_grad()
    def _loss(self, network: Network, samples: Samples, numbers: np.ndarray) -> float:
        parts = self._latents(network, samples, numbers)
        likelihoods = (
            network.head.log_likelihood(latent, *self._labels(samples, part)) for part, latent in parts
        )
        return -sum(float(each.double().sum()) for each in likelihoods) / len(numbers)

    @torch.no_grad()
    def _latents(
        self, network: Network, samples: Samples, numbers: np.ndarray
    ) -> Iterator[tuple[np.ndarray, Tensor]]:
        for part in samples.in_batches(numbers):
            yield part, network.latent(*self.tensors(samples.inputs_of(part)))

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.network.scale_now.shift.device)


def _percent(update: Callable[[float, str], None], share: float) -> None:
    update(round(100 * share), "")
