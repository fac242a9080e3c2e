"""A test period's prediction files, reduced to small sums in bounded memory.

All runs that are scored together hold the same rows, so what they share is read once, from the first.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from bookcast.errors import BookcastError
from bookcast.scores.blocks import Blocks
from bookcast.units import SECOND

CHUNK = 500_000  # rows of one file that are held at a time
CHUNK_OF_ALL_RUNS = 8_000_000
SPANS_PER_CHUNK = 2000  # kept to find the median span
PAPER_FOLD = 500_000  # rows
# Data with no clock counts its instants in rows.
PLACE = {
    "symbol": pl.col("symbol").cast(pl.String),
    "day": pl.col("date").cast(pl.Int32),
    "instant": pl.coalesce(pl.col("time").dt.epoch("ns"), "row"),
}

Grouping = Literal["step", "block", "fold"]


class SeedRun(NamedTuple):
    """One model with one seed. It has a file for each step of a walk-forward study, or else one."""

    model: str
    seed: int
    files: Sequence[Path]


@dataclass(frozen=True)
class Period:
    """The test rows of one symbol."""

    rows: int
    blocks: Blocks
    span: float  # of the median label, in seconds, or in rows if there is no clock
    has_clock: bool
    distinct_ends: int  # rows of the data at which labels end


class Part(NamedTuple):
    """Rows of one symbol that lie in the same step, block and fold."""

    symbol: str
    step: int
    shared: dict[str, np.ndarray]  # (row,)
    predicted: dict[str, np.ndarray]  # (run, row)


@dataclass
class Sums:
    """What each part of one symbol added up to."""

    places: list[dict[Grouping, int]] = field(default_factory=list)
    values: list[Mapping[str, np.ndarray]] = field(default_factory=list)

    def by(self, grouping: Grouping, name: str) -> np.ndarray:
        """The totals of `name` for each step, block or fold that has rows, in order of time."""
        groups, group = np.unique([place[grouping] for place in self.places], return_inverse=True)
        totals = np.zeros((len(groups), *self.values[0][name].shape))
        for index, values in zip(group, self.values, strict=True):
            totals[index] += values[name]
        return totals


def periods_in(files: Sequence[Path], span: str, counted: pl.Expr) -> dict[str, Period]:
    """Each symbol's period. `span` names the column of label spans; ends count where `counted` is true."""
    tallies: dict[str, _Tally] = defaultdict(_Tally)
    columns = {**PLACE, "span": pl.col(span), "end": pl.when(counted).then("end_row")}
    for path in files:
        for start in range(0, _length(path), CHUNK):
            chunk = _read(path, start, CHUNK, {**columns, "clock": pl.col("time").is_not_null()})
            for rows in chunk.partition_by("symbol"):
                tallies[rows["symbol"][0]].add(rows)
    return {symbol: tallies[symbol].period() for symbol in sorted(tallies)}


class _Tally:
    def __init__(self) -> None:
        self.rows = self.distinct_ends = 0
        self.has_clock = False
        self.edges: list[pl.DataFrame] = []
        self.spans: list[np.ndarray] = []
        self.ends = pl.DataFrame(schema={"day": pl.Int32, "end": pl.Int64})  # of the latest day

    def add(self, rows: pl.DataFrame) -> None:
        self.rows += len(rows)
        self.has_clock = rows["clock"][0]
        self.edges.append(rows.group_by("day").agg(first=pl.min("instant"), last=pl.max("instant")))
        self.spans.append(rows["span"].gather_every(len(rows) // SPANS_PER_CHUNK | 1).to_numpy())
        ends = pl.concat([self.ends, rows.select("day", pl.col("end").cast(pl.Int64)).drop_nulls()]).unique()
        self.distinct_ends += len(ends) - len(self.ends)
        self.ends = ends.filter(pl.col("day") == pl.max("day"))

    def period(self) -> Period:
        edges = pl.concat(self.edges).unpivot(index="day")
        span = float(np.median(np.concatenate(self.spans)))
        scale = SECOND if self.has_clock else 1
        blocks = Blocks.cut(edges["day"].to_numpy(), edges["value"].to_numpy(), span * scale)
        return Period(self.rows, blocks, span, self.has_clock, self.distinct_ends)


def add_up(
    runs: Sequence[SeedRun],
    periods: Mapping[str, Period],
    shared: Mapping[str, pl.Expr],
    predicted: Sequence[str],
    summarise: Callable[[Part], Mapping[str, np.ndarray]],
    paper: bool = False,
) -> dict[str, Sums]:
    """Apply `summarise` to every part of every symbol.

    Folds are the blocks or, with `paper`, runs of 500,000 rows of which the last takes the remainder.
    """
    sums = {symbol: Sums() for symbol in periods}
    passed = dict.fromkeys(periods, 0)
    for step, chunk, predictions in _chunks(runs, {**PLACE, **shared}, predicted):
        for rows in chunk.with_row_index().partition_by("symbol"):
            symbol = rows["symbol"][0]
            period = periods[symbol]
            columns = {name: rows[name].to_numpy() for name in ("index", "day", "instant", *shared)}
            block = fold = period.blocks.index(columns["day"], columns["instant"])
            if paper:
                last_fold = max(period.rows // PAPER_FOLD - 1, 0)
                fold = ((passed[symbol] + np.arange(len(rows))) // PAPER_FOLD).clip(max=last_fold)
            passed[symbol] += len(rows)
            cuts = np.flatnonzero(np.diff(block) | np.diff(fold)) + 1
            for start, stop in zip([0, *cuts], [*cuts, len(rows)], strict=True):
                own = {name: values[start:stop] for name, values in columns.items()}
                theirs = {name: values.take(own["index"], axis=1) for name, values in predictions.items()}
                sums[symbol].places.append({"step": step, "block": block[start], "fold": fold[start]})
                sums[symbol].values.append(summarise(Part(symbol, step, own, theirs)))
    return sums


def _chunks(
    runs: Sequence[SeedRun], shared: Mapping[str, pl.Expr], predicted: Sequence[str]
) -> Iterator[tuple[int, pl.DataFrame, dict[str, np.ndarray]]]:
    size = min(CHUNK, CHUNK_OF_ALL_RUNS // len(runs))
    for step, files in enumerate(zip(*(run.files for run in runs), strict=True)):
        length = _length(files[0])
        if odd := [path for path in files if _length(path) != length]:
            raise BookcastError(f"{odd[0]} and {files[0]} differ in length; repeat the study in a new folder")
        for start in range(0, length, size):
            frames = [_read(path, start, size, {name: pl.col(name) for name in predicted}) for path in files]
            predictions = {name: np.stack([frame[name].to_numpy() for frame in frames]) for name in predicted}
            yield step, _read(files[0], start, size, shared), predictions


def scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def _length(path: Path) -> int:
    return scan(path).select(pl.len()).collect().item()


def _read(path: Path, start: int, rows: int, columns: Mapping[str, pl.Expr]) -> pl.DataFrame:
    return scan(path).slice(start, rows).select(**columns).collect()
