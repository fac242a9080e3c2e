"""Why a model predicts what it does, for a sample of some days' orders or moments."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
import torch
from pydantic import Field

from bookcast.analysis.attention import Attention, attention_of
from bookcast.analysis.shapley import Output, Players, age_bands, shapley_values
from bookcast.datasets.questions import usual_questions
from bookcast.errors import BookcastError
from bookcast.features.inputs import Inputs
from bookcast.features.windows import Batch, batch_size
from bookcast.market.days import Days
from bookcast.models.fills import FillModel
from bookcast.models.moves import MoveModel
from bookcast.models.predictions import Forecast
from bookcast.progress import progress, track
from bookcast.settings import Settings

MOST_DAYS = 10  # that are read, evenly spaced among those given
LONG_WINDOW = 100  # steps
MOST_VALUES = 100_000_000  # in the samples' inputs, which are held together


class Effort(Settings):
    samples: int = Field(200, ge=1, le=100_000)  # predictions to explain
    background: int = Field(32, ge=1, le=10_000)  # other samples, whose mean prediction is the baseline
    at: Literal["moments", "clock"] = "moments"
    seed: int = Field(0, ge=0, lt=2**63)

    def suited_to(self, inputs: Inputs) -> "Effort":
        """The defaults are halved for a long window, and for the whole book, whose networks are slow."""
        halvings = (inputs.window >= LONG_WINDOW) + inputs.feature_set.whole_book
        unset = {"samples", "background"} - self.model_fields_set
        return self.replace(**{name: getattr(self, name) // 2**halvings for name in unset})


@dataclass(frozen=True)
class Explanation:
    """Each row of `by_feature`, and of `by_age`, sums to that row's `prediction` less the `baseline`."""

    model: FillModel | MoveModel
    output: str  # what is explained, such as p_fill_10s
    baseline: float
    predictions: pl.DataFrame  # the keys of the samples, and each one's `prediction`
    by_feature: pl.DataFrame  # Shapley values: a row per sample and a column per feature
    by_age: pl.DataFrame | None  # the same for bands of the window, if the model has one
    inputs: pl.DataFrame  # each sample's columns at its decision time, before scaling
    columns: dict[str, list[str]]  # of each feature
    example: int  # the sample whose prediction is furthest from the baseline
    window: pl.DataFrame | None  # the example's, the oldest step first
    attention: Attention | None

    @property
    def features(self) -> pl.DataFrame:
        """The mean size of each feature's values, and its column that follows them most closely."""
        rows = []
        for values in self.by_feature:
            ranks = self.inputs[self.columns[values.name]].select(pl.all().rank())
            correlations = ranks.select(pl.corr(name, values.rank()) for name in ranks.columns).fill_nan(None)
            follows = correlations.transpose(include_header=True, column_names=["correlation"])
            closest = follows.sort(
                pl.col("correlation").abs(), descending=True, nulls_last=True, maintain_order=True
            )
            rows.append((values.name, values.abs().mean(), *closest.row(0)))
        schema = {"feature": str, "importance": float, "column": str, "correlation": float}
        return pl.DataFrame(rows, schema, orient="row").sort(
            "importance", descending=True, maintain_order=True
        )

    @property
    def ages(self) -> pl.DataFrame | None:
        """The mean size of the values of each band, from its `first` to its `last` age in steps."""
        if self.by_age is None:
            return None
        first, last = age_bands(self.model.recipe.inputs.window).T
        importance = [values.abs().mean() for values in self.by_age]
        return pl.DataFrame(
            {"age": self.by_age.columns, "first": first, "last": last, "importance": importance}
        )


class Drawn(NamedTuple):
    keys: pl.DataFrame
    inputs: Batch

    def take(self, index: np.ndarray) -> "Drawn":
        return Drawn(self.keys[index], Batch(*(part[index] for part in self.inputs)))


def explanation(model: FillModel | MoveModel, days: Days, within: str | None, effort: Effort) -> Explanation:
    inputs = model.recipe.inputs
    effort = effort.suited_to(inputs)
    name, forecast, weights = _explained(model, within)
    output = partial(_output, forecast, weights)
    samples, background = _samples_and_background(forecast, days, effort)
    divisions = [Players.by_feature(inputs)] + [Players.by_age(inputs)] * (inputs.window > 1)
    with torch.random.fork_rng([]):
        torch.manual_seed(effort.seed)
        values = _values(output, samples.inputs, background, divisions, batch_size(inputs))
    predictions, baseline = output(samples.inputs), float(output(background).mean())
    example = int(np.abs(predictions - baseline).argmax())
    now, past = samples.inputs
    present = dict(zip(inputs.past_names + inputs.now_names, [*past[:, -1].T, *now.T], strict=True))
    return Explanation(
        model=model,
        output=name,
        baseline=baseline,
        predictions=samples.keys.with_columns(prediction=predictions),
        by_feature=values[0],
        by_age=values[1] if inputs.window > 1 else None,
        inputs=pl.DataFrame(present),
        columns=_columns(divisions[0], inputs.now_names + inputs.past_names),
        example=example,
        window=pl.from_numpy(past[example], inputs.past_names, orient="row") if inputs.window > 1 else None,
        attention=attention_of(model, samples.inputs, example),
    )


def _explained(model: FillModel | MoveModel, within: str | None) -> tuple[str, Forecast, dict[str, int]]:
    """The output's name, and the weights of the forecast's columns in it."""
    if model.recipe.training.method == "none":
        raise BookcastError(
            f"{model.name} reads no inputs, so there is nothing to explain; name another model"
        )
    if isinstance(model, MoveModel):
        return "p_up - p_down", model.forecast(within), {"p_up": 1, "p_down": -1}
    spans = model.spans(within)
    if within is not None and len(spans) > 1:
        raise BookcastError("one span of time is explained at once; give one, such as 10s")
    span = spans[len(spans) // 2]
    return f"p_fill_{span}", model.forecast(span), {f"p_fill_{span}": 1}


@torch.no_grad()
def _output(forecast: Forecast, weights: dict[str, int], batch: Batch) -> np.ndarray:
    model, names = forecast.model, list(forecast.columns)
    parts = _cut(batch, batch_size(model.recipe.inputs))
    chances = np.concatenate(
        [forecast.ask(model.network.latent(*model.tensors(part))).cpu() for part in parts]
    )
    return chances[:, [names.index(name) for name in weights]] @ np.array([*weights.values()], float)


def _samples_and_background(forecast: Forecast, days: Days, effort: Effort) -> tuple[Drawn, Batch]:
    inputs, wanted = forecast.model.recipe.inputs, effort.samples + effort.background
    width = len(inputs.now_names) + inputs.window * len(inputs.past_names)
    if wanted * width > MOST_VALUES:
        raise BookcastError(
            f"{wanted:,} samples of {width:,} inputs are too many; use {MOST_VALUES // width:,}"
        )
    pool = _draw(forecast, days, wanted, effort)
    shuffled = np.random.default_rng(effort.seed).permutation(len(pool.keys))
    # With fewer than both want, some samples are background too.
    return pool.take(np.sort(shuffled[: effort.samples])), pool.take(shuffled[-effort.background :]).inputs


def _draw(forecast: Forecast, days: Days, wanted: int, effort: Effort) -> Drawn:
    """The inputs at `wanted` decision times or so, shared evenly among the days that are read."""
    chosen = np.unique(np.linspace(0, len(days) - 1, MOST_DAYS).round().astype(np.int64))
    target, each = forecast.model.recipe.target, math.ceil(wanted / len(chosen))
    keys: list[pl.DataFrame] = []
    batches: list[Batch] = []
    for index in track(chosen, "Drawing samples", len(chosen)):
        feed = forecast.feed(days[index])
        for questions in usual_questions(feed.day, target, feed.inputs.levels, effort.at, each, effort.seed):
            keys.append(questions.keys)
            batches += feed.batches(questions.queries)
        del feed  # so that two days are never held together
    if not keys:
        origin = days.sources[0].origin
        raise BookcastError(f"nothing to explain: {origin} has no quoted moment or order within its hours")
    table = pl.concat(part.cast({"time": keys[0].schema["time"]}) for part in keys)
    return Drawn(table, Batch(*map(np.concatenate, zip(*batches, strict=True))))


def _values(
    output: Output, samples: Batch, background: Batch, divisions: list[Players], size: int
) -> list[pl.DataFrame]:
    """The Shapley values of each division, `size` samples at a time."""
    parts, tables, done = _cut(samples, size), [], count(1)
    with progress("Explaining", len(divisions) * len(parts) * len(background.now)) as update:
        for players in divisions:
            values = np.concatenate(
                [
                    shapley_values(output, part, background, players, lambda: update(next(done), ""))
                    for part in parts
                ]
            )
            tables.append(pl.from_numpy(values, players.names, orient="row"))
    return tables


def _cut(batch: Batch, size: int) -> list[Batch]:
    return [
        Batch(*(part[start : start + size] for part in batch)) for start in range(0, len(batch.now), size)
    ]


def _columns(players: Players, names: list[str]) -> dict[str, list[str]]:
    player = dict(zip(names, [*players.now, *players.past], strict=True))
    return {name: [one for one in player if player[one] == index] for index, name in enumerate(players.names)}
