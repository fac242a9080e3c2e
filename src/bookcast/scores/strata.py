"""Thirds of the orders by spread, queue and time of day."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

THIRDS = 3
_clock = pl.col("time").dt
VARIABLES = {
    "spread": pl.col("spread").cast(pl.Float64),
    "queue": pl.col("queue").cast(pl.Float64),
    "time of day": _clock.hour().cast(pl.Float64) * 60 + _clock.minute(),
}
UNITS = {"spread": "tick", "queue": "share"}
SHAPE = (THIRDS,) * len(VARIABLES)


class Stratum(NamedTuple):
    by: str  # a variable, or "all"
    within: str  # its range, in words
    cells: np.ndarray  # a mask of the cells that it holds


@dataclass(frozen=True)
class Strata:
    """A cell is one third of each variable. Ties stay together, so a variable may have fewer parts."""

    edges: dict[str, np.ndarray]  # the largest value of each part but the last

    @classmethod
    def fit(cls, sample: Mapping[str, np.ndarray]) -> "Strata":
        return cls({name: _edges(sample[name][np.isfinite(sample[name])]) for name in VARIABLES})

    def cell(self, rows: Mapping[str, np.ndarray]) -> np.ndarray:
        thirds = [np.searchsorted(edges, rows[name]) for name, edges in self.edges.items()]
        return np.ravel_multi_index(thirds, SHAPE)

    def __iter__(self) -> Iterator[Stratum]:
        yield Stratum("all", "", np.ones(SHAPE, bool).ravel())
        for (name, edges), third in zip(self.edges.items(), np.indices(SHAPE), strict=True):
            for index, words in enumerate(_ranges(name, edges)):
                yield Stratum(name, words, third.ravel() == index)


def _edges(values: np.ndarray) -> np.ndarray:
    if not len(values):
        return values
    edges = np.unique(np.quantile(values, np.arange(1, THIRDS) / THIRDS, method="lower"))
    return edges[edges < values.max()]


def _ranges(name: str, edges: np.ndarray) -> list[str]:
    if not len(edges):
        return []
    if name == "time of day":
        words = ["{:02}:{:02}".format(*divmod(int(minute) + 1, 60)) for minute in edges]
        first, middle, last = "before {}", "{} to {}", "from {}"
    else:
        words = [f"{edge:,.10g}" for edge in edges.round(6)]
        first, middle, last = "≤ {}", "> {}, ≤ {}", "> {}"
    between = [middle.format(*pair) for pair in pairwise(words)]
    ranges = [first.format(words[0]), *between, last.format(words[-1])]
    if name in UNITS:
        return [f"{text} {UNITS[name]}{'' if text.endswith(' 1') else 's'}" for text in ranges]
    return ranges
