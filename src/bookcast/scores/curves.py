"""The scores that need each order's whole curve, and so are taken on a sample of the orders."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from bookcast.scores.brier import Calibration, brier, calibration, integrated, observed_fills
from bookcast.scores.concordance import concordance
from bookcast.scores.nonparametric import CENSORED, FILLED
from bookcast.scores.period import PLACE, scan
from bookcast.scores.strata import VARIABLES
from bookcast.units import seconds

AT = ("moment", "clock")
COMPETING = FILLED + 1
EXAMPLES = 9
PREFIX = "p_fill_"
# What places an order among the kinds of decision time and the strata.
KIND = {"at": (pl.col("at").cast(pl.String) == AT[1]).cast(pl.Int64), **VARIABLES}


class CurveFile(NamedTuple):
    path: Path
    times: Sequence[float]  # seconds, rising


class Curves(NamedTuple):
    """What the figures show of one run."""

    times: np.ndarray
    mean: np.ndarray  # the predicted probability of a fill by each time
    observed: np.ndarray
    examples: np.ndarray  # (order, time), from the least likely to fill to the most
    example_fills: np.ndarray  # seconds until each of them filled; NaN if it did not
    calibration: dict[str, Calibration]  # by chosen time, such as "10s"


@dataclass(frozen=True)
class Sample:
    columns: dict[str, np.ndarray]  # `symbol`, `duration`, `cause` and those of KIND
    chosen: dict[str, np.ndarray]  # fill probabilities by chosen time, shortest first
    curves: np.ndarray  # (order, time)
    times: np.ndarray

    @classmethod
    def read(cls, files: Sequence[CurveFile], times: Sequence[float], competing: bool) -> "Sample":
        """The orders of all `files`, with their curves read at `times`."""
        frames = [scan(file.path).collect() for file in files]
        curves = [
            _regrid(frame["curve"], file.times, times) for frame, file in zip(frames, files, strict=True)
        ]
        orders = pl.concat(frame.drop("curve") for frame in frames)
        causes, other = {"open": CENSORED, "filled": FILLED}, COMPETING if competing else CENSORED
        cause = pl.col("outcome").cast(pl.String).replace_strict(causes, default=other)
        columns = orders.select("duration", symbol=PLACE["symbol"], cause=cause, **KIND)
        chosen = [name.removeprefix(PREFIX) for name in orders.columns if name.startswith(PREFIX)]
        return cls(
            {column.name: column.to_numpy() for column in columns},
            {name: orders[PREFIX + name].to_numpy() for name in sorted(chosen, key=seconds)},
            np.concatenate(curves),
            np.array(times),
        )

    def where(self, mask: np.ndarray) -> "Sample":
        rows = np.flatnonzero(mask)
        columns, chosen = (
            {name: v[rows] for name, v in each.items()} for each in (self.columns, self.chosen)
        )
        return Sample(columns, chosen, self.curves[rows], self.times)

    @property
    def outcomes(self) -> tuple[np.ndarray, np.ndarray]:
        return self.columns["duration"], self.columns["cause"]

    def scores(self) -> dict[str, float]:
        scores = {
            "concordance": concordance(*self.outcomes, self.curves, self.times),
            "integrated_brier": integrated(brier(*self.outcomes, self.curves, self.times), self.times),
        }
        if self.chosen:
            chances = np.column_stack(list(self.chosen.values()))
            briers = brier(*self.outcomes, chances, np.array([seconds(name) for name in self.chosen]))
            scores |= {f"brier_{name}": value for name, value in zip(self.chosen, briers, strict=True)}
        return scores | {
            f"calibration_error_{name}": bins.error for name, bins in self._calibration().items()
        }

    def shown(self) -> Curves:
        duration, cause = self.outcomes
        middles = ((np.arange(EXAMPLES) + 0.5) / EXAMPLES * len(duration)).astype(int)
        examples = np.argsort(self.curves.sum(axis=1), kind="stable")[np.unique(middles)]
        return Curves(
            self.times,
            self.curves.mean(axis=0, dtype=float),
            observed_fills(duration, cause, self.times),
            self.curves[examples],
            np.where(cause == FILLED, duration, np.nan)[examples],
            self._calibration(),
        )

    def _calibration(self) -> dict[str, Calibration]:
        return {
            name: calibration(*self.outcomes, chance, seconds(name)) for name, chance in self.chosen.items()
        }


def _regrid(column: pl.Series, own: Sequence[float], times: Sequence[float]) -> np.ndarray:
    """Each step of a walk-forward study may have its own times, and scores compare only on the same ones."""
    curves = column.cast(pl.Array(pl.Float32, len(own))).to_numpy().reshape(-1, len(own))
    if list(own) == list(times):
        return curves
    weights = np.array([np.interp(times, own, unit) for unit in np.eye(len(own))], np.float32)
    return curves @ weights
