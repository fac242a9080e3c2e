"""Tables of scores from sums by (block, run): means over seeds, with intervals and deviations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from bookcast.scores.blocks import Statistics, bootstrap
from bookcast.scores.comparison import Ranking, rank
from bookcast.scores.period import Period, SeedRun

Row = dict[str, Any]


@dataclass(frozen=True)
class Scored:
    """Every model's scores on the same rows."""

    symbol: str
    setting: str  # the kind of decision time for fills; the horizon for moves
    period: Period
    overall: pl.DataFrame  # a row per model
    by_fold: pl.DataFrame  # a row per model and fold
    by_step: pl.DataFrame  # a row per model and step of a walk-forward study

    def row(self, model: str) -> Row:
        return self.overall.row(by_predicate=pl.col("model") == model, named=True)

    def ranking(self, score: str, rope: float, paper: bool = False) -> Ranking:
        models = self.by_fold.partition_by("model")
        return rank({folds["model"][0]: folds[score].to_numpy() for folds in models}, rope, paper)


def seeds_of(runs: Sequence[SeedRun]) -> dict[str, list[int]]:
    """The positions of each model's runs."""
    positions: dict[str, list[int]] = {}
    for position, run in enumerate(runs):
        positions.setdefault(run.model, []).append(position)
    return positions


def over_seeds(name: str, values: Sequence[float] | np.ndarray) -> Row:
    """A score's mean and, where there are several seeds, its standard deviation."""
    with np.errstate(invalid="ignore"):
        deviation = np.std(values, ddof=1) if len(values) > 1 else np.nan
        return {name: float(np.mean(values)), f"{name}_sd": float(deviation)}


def with_intervals(statistics: Statistics, *sums: np.ndarray) -> Row:
    """One model's scores from its sums by (block, seed, ...). The interval is for the mean over the seeds."""

    def means(*totals: np.ndarray) -> dict[str, np.ndarray]:
        return {name: values.mean(axis=1) for name, values in statistics(*totals).items()}

    with np.errstate(divide="ignore", invalid="ignore"):
        by_seed = statistics(*(each.sum(axis=0) for each in sums))
    row: Row = {}
    for name, (value, low, high) in bootstrap(means, *sums).items():
        row |= {name: value, f"{name}_low": low, f"{name}_high": high} | over_seeds(name, by_seed[name])
    return row


def by_group(
    runs: Sequence[SeedRun], group: str, rows: np.ndarray, statistics: Statistics, *sums: np.ndarray
) -> pl.DataFrame:
    """A row per model and entry of the first axis of `sums`, which a column `group` counts from 1."""
    with np.errstate(invalid="ignore"):
        scores = statistics(*sums)
        return pl.concat(
            pl.DataFrame({name: values[:, seeds].mean(axis=1) for name, values in scores.items()})
            .with_row_index(group, offset=1)
            .select(pl.lit(model).alias("model"), group, pl.Series("rows", rows.astype(np.int64)), *scores)
            for model, seeds in seeds_of(runs).items()
        )
