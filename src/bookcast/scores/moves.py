"""The evaluator of price-move predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from bookcast.scores.brier import Calibration
from bookcast.scores.classes import (
    CLASSES,
    LEAST_PROBABILITY,
    PROBABILITIES,
    calibration_sums,
    class_calibration,
    class_scores,
    confusion,
    log_losses,
)
from bookcast.scores.period import Grouping, Part, Period, SeedRun, Sums, add_up, periods_in
from bookcast.scores.summary import Row, Scored, by_group, over_seeds, seeds_of, with_intervals

SHARES = "^(precision|recall|f_measure|balanced_accuracy).*_(low|high)$"  # bounds of scores within 0 and 1


@dataclass(frozen=True)
class MoveScores(Scored):
    class_counts: np.ndarray  # of the test rows
    calibration: dict[str, dict[str, Calibration]]  # by model and class, with the seeds pooled


def score_moves(
    runs: Sequence[SeedRun], horizon: str, training_shares: Sequence[Sequence[float]], paper: bool = False
) -> list[MoveScores]:
    """Score each symbol apart. `gain` is measured from the class shares in each step's training data."""
    share_losses = -np.log(np.clip(training_shares, LEAST_PROBABILITY, None))

    def summarise(part: Part) -> dict[str, np.ndarray]:
        label = part.shared["label"]
        chances = np.stack([part.predicted[name] for name in PROBABILITIES], axis=1)  # (run, class, row)
        counts = np.stack([confusion(label, guess + 1) for guess in part.predicted["predicted"]])
        return {
            "confusion": counts,
            "loss": np.array([log_losses(label, each.T).sum() for each in chances]),
            "share_loss": counts.sum(axis=2) @ share_losses[part.step],
            "calibration": np.stack([calibration_sums(label, each.T) for each in chances]),
        }

    periods = periods_in(runs[0].files, "span", counted=pl.lit(True))
    label = {"label": pl.col("label").cast(pl.Int64) + 1}
    sums = add_up(runs, periods, label, [*PROBABILITIES, "predicted"], summarise, paper)
    return [_score(runs, symbol, horizon, periods[symbol], sums[symbol]) for symbol in periods]


def _statistics(counts: np.ndarray, loss: np.ndarray, share_loss: np.ndarray) -> dict[str, np.ndarray]:
    rows = counts.sum(axis=(-2, -1))
    scores = class_scores(counts)
    return {"mcc": scores.pop("mcc"), "gain": (share_loss - loss) / rows, "log_loss": loss / rows, **scores}


def _score(runs: Sequence[SeedRun], symbol: str, horizon: str, period: Period, sums: Sums) -> MoveScores:
    def totals(grouping: Grouping) -> list[np.ndarray]:
        return [sums.by(grouping, name) for name in ("confusion", "loss", "share_loss")]

    def each(grouping: Grouping) -> pl.DataFrame:
        own = totals(grouping)
        return by_group(runs, grouping, own[0][:, 0].sum(axis=(1, 2)), _statistics, *own)

    blocks = totals("block")
    counts, bins = blocks[0].sum(axis=0), sums.by("step", "calibration").sum(axis=0)
    rows = [
        {
            "model": model,
            **with_intervals(_statistics, *(each[:, seeds] for each in blocks)),
            **over_seeds("calibration_error", [_calibration_error(each) for each in bins[seeds]]),
            **_never_predicted(counts[seeds]),
            "seeds": len(seeds),
            "rows": period.rows,
            "blocks": len(blocks[0]),
            "distinct_ends": period.distinct_ends,
        }
        for model, seeds in seeds_of(runs).items()
    ]
    return MoveScores(
        symbol,
        horizon,
        period,
        pl.DataFrame(rows, schema_overrides={"never_predicted": pl.String}).with_columns(
            pl.col(SHARES).clip(0, 1)
        ),
        each("fold"),
        each("step"),
        class_counts=counts[0].sum(axis=1).astype(np.int64),
        calibration={
            model: class_calibration(bins[seeds].sum(axis=0)) for model, seeds in seeds_of(runs).items()
        },
    )


def _calibration_error(bins: np.ndarray) -> float:
    return float(np.mean([calibration.error for calibration in class_calibration(bins).values()]))


def _never_predicted(counts: np.ndarray) -> Row:
    """The classes that at least one seed never predicts, from counts by (seed, true, predicted)."""
    unused = (counts.sum(axis=1) == 0).any(axis=0)
    return {"never_predicted": " ".join(np.array(CLASSES)[unused]) or None}
