"""The evaluator of fill predictions. It reads only what models predicted, so it is the same for all."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from bookcast.scores.curves import AT, KIND, CurveFile, Curves, Sample
from bookcast.scores.period import Grouping, Part, Period, SeedRun, Sums, add_up, periods_in
from bookcast.scores.strata import SHAPE, Strata, Stratum
from bookcast.scores.summary import Row, Scored, by_group, over_seeds, seeds_of, with_intervals

CELLS = int(np.prod(SHAPE))


@dataclass(frozen=True)
class FillScores(Scored):
    by_stratum: pl.DataFrame  # a row per model and stratum
    curves: dict[str, Curves]  # of each model's first seed
    lost_share: float  # of the orders
    cancelled_share: float


def score_fills(
    runs: Sequence[SeedRun],
    curve_files: Sequence[Sequence[CurveFile]],
    baseline: str,
    competing: bool = False,
) -> list[FillScores]:
    """Score each symbol and each kind of decision time apart. `curve_files` goes with `runs`.

    With `competing`, a cancelled or lost order is known never to fill; else it is censored.
    """
    periods = periods_in(runs[0].files, "duration", counted=pl.col("outcome") == "filled")
    if not periods:
        return []
    times = curve_files[0][0].times
    first = Sample.read(curve_files[0], times, competing)
    strata = {
        symbol: Strata.fit(first.where(first.columns["symbol"] == symbol).columns) for symbol in periods
    }
    sums = _likelihood_sums(runs, periods, strata)
    sampled = _Sampled(strata)
    for run, files in zip(runs, curve_files, strict=True):
        sampled.add(run.model, Sample.read(files, times, competing))
    return [
        _Evaluation(runs, baseline, sums[symbol], at).scores(symbol, period, strata[symbol], sampled)
        for symbol, period in periods.items()
        for at in range(len(AT))
        if sums[symbol].by("step", "orders")[:, at].any()
    ]


def _likelihood_sums(
    runs: Sequence[SeedRun], periods: Mapping[str, Period], strata: Mapping[str, Strata]
) -> dict[str, Sums]:
    def summarise(part: Part) -> dict[str, np.ndarray]:
        at = part.shared["at"]
        cell = at * CELLS + strata[part.symbol].cell(part.shared)

        def total(weights: np.ndarray | None) -> np.ndarray:
            return np.bincount(cell, weights, len(AT) * CELLS).reshape(len(AT), CELLS)

        return {
            "orders": total(None),
            "loss": -np.stack([total(each) for each in part.predicted["log_likelihood"]], axis=1),
            **{outcome: np.bincount(at, part.shared[outcome], len(AT)) for outcome in ends},
        }

    ends = {outcome: pl.col("outcome").cast(pl.String) == outcome for outcome in ("cancelled", "lost")}
    return add_up(runs, periods, KIND | ends, ["log_likelihood"], summarise)


class _Sampled:
    """The scores of each seed's sample, and the curves of the first, taken one run at a time."""

    def __init__(self, strata: Mapping[str, Strata]) -> None:
        self.strata = strata
        self.seeds: dict[tuple, list[dict[str, float]]] = defaultdict(list)
        self.curves: dict[tuple[str, int], dict[str, Curves]] = defaultdict(dict)

    def add(self, model: str, sample: Sample) -> None:
        for symbol, strata in self.strata.items():
            of_symbol = sample.columns["symbol"] == symbol
            for at in range(len(AT)):
                own = sample.where(of_symbol & (sample.columns["at"] == at))
                cell = strata.cell(own.columns)
                if len(cell) and model not in self.curves[symbol, at]:
                    self.curves[symbol, at][model] = own.shown()
                for by, within, cells in strata:
                    self.seeds[symbol, at, model, by, within].append(own.where(cells[cell]).scores())

    def row(self, symbol: str, at: int, model: str, stratum: Stratum) -> Row:
        seeds = self.seeds[symbol, at, model, stratum.by, stratum.within]
        parts = (over_seeds(name, [seed[name] for seed in seeds]) for name in seeds[0])
        return {name: value for part in parts for name, value in part.items()}


@dataclass(frozen=True)
class _Evaluation:
    """The likelihoods of one symbol at one kind of decision time."""

    runs: Sequence[SeedRun]
    baseline: str
    sums: Sums
    at: int

    def scores(self, symbol: str, period: Period, strata: Strata, sampled: _Sampled) -> FillScores:
        rows = [
            {
                "by": stratum.by,
                "within": stratum.within,
                **row,
                **sampled.row(symbol, self.at, model, stratum),
            }
            for stratum in strata
            for model, row in self._rows(stratum).items()
        ]
        table, whole = pl.DataFrame(rows), pl.col("by") == "all"
        overall = table.filter(whole).drop("by", "within").with_columns(distinct_fills=period.distinct_ends)
        orders, lost, cancelled = (
            self.sums.by("step", name)[:, self.at].sum() for name in ("orders", "lost", "cancelled")
        )
        return FillScores(
            symbol,
            AT[self.at],
            period,
            overall,
            self._each("fold"),
            self._each("step"),
            by_stratum=table.filter(~whole),
            curves=sampled.curves[symbol, self.at],
            lost_share=lost / orders,
            cancelled_share=cancelled / orders,
        )

    def _each(self, grouping: Grouping) -> pl.DataFrame:
        totals = self._totals(grouping, slice(None))
        return by_group(self.runs, grouping, totals[0][:, 0], _statistics, *totals)

    def _rows(self, stratum: Stratum) -> dict[str, Row]:
        totals = self._totals("block", stratum.cells)
        orders = totals[0][:, 0]
        return {
            model: {
                "model": model,
                **with_intervals(_statistics, *(each[:, seeds] for each in totals)),
                "seeds": len(seeds),
                "orders": int(orders.sum()),
                "blocks": len(orders),
            }
            for model, seeds in seeds_of(self.runs).items()
            if len(orders)
        }

    def _totals(self, grouping: Grouping, cells: np.ndarray | slice) -> list[np.ndarray]:
        """Orders, loss and the baseline's loss by (group, run), for the groups that have orders."""
        orders, loss = (
            self.sums.by(grouping, name)[:, self.at][..., cells].sum(axis=-1) for name in ("orders", "loss")
        )
        seeds = seeds_of(self.runs).get(self.baseline)
        baseline = loss[:, seeds].mean(axis=1) if seeds else np.full(len(loss), np.nan)
        return [each[orders > 0] for each in np.broadcast_arrays(orders[:, None], loss, baseline[:, None])]


def _statistics(orders: np.ndarray, loss: np.ndarray, baseline: np.ndarray) -> dict[str, np.ndarray]:
    return {"rcll": loss / orders, "gain": (baseline - loss) / orders}
