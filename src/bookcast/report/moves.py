"""The page of a price-move study."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from bookcast.labels.moves import Horizon
from bookcast.report import charts
from bookcast.report.cells import spell_score
from bookcast.report.study import WriteUp, grouped
from bookcast.report.style import COLOURS, GREY, spell_seconds
from bookcast.scores.classes import CLASSES
from bookcast.scores.comparison import Ranking, groups
from bookcast.scores.moves import MoveScores
from bookcast.scores.summary import Row
from bookcast.units import SECOND

CLASS_MEASURES = {"precision": "precision", "recall": "recall", "f_measure": "F-measure"}
HEADINGS = {
    "balanced_accuracy": "balanced accuracy",
    **{name: f"weighted {words}" for name, words in CLASS_MEASURES.items()},
    **{f"{name}_{word}": f"{words}, {word}" for name, words in CLASS_MEASURES.items() for word in CLASSES},
    "mcc": "MCC",
    "kappa": "Cohen's kappa",
    "log_loss": "log loss",
    "gain": "gain",
    "calibration_error": "calibration error",
}
SPOKES = ("mcc", "f_measure", "balanced_accuracy")
FEWEST_IN_BIN = 0.002  # of the rows; the share observed in a smaller bin is mostly noise

MoveWriteUp = WriteUp[MoveScores]


class TrainedClasses(NamedTuple):
    """What training made of the classes."""

    edges: Sequence[float]
    shares: Sequence[float]


def spell_horizon(text: str) -> str:
    count, unit = Horizon.parse(text)
    if unit == "time":
        return f"{spell_seconds(count / SECOND)} ahead"
    word = "price change" if unit == "changes" else "moment"
    return f"{count:,} {word}{'s' * (count != 1)} ahead"


def write_up_moves(
    study: MoveWriteUp, classes: Mapping[tuple[str, str], TrainedClasses], rope: float, paper: bool
) -> None:
    """Every section on the test period. `classes` goes by symbol and horizon."""
    study.warn("log_loss")
    _result(study)
    _scores(study)
    _classes(study, classes)
    rankings = {
        HEADINGS[score]: [result.ranking(score, rope, paper) for result in study.results]
        for score in ("mcc", "f_measure")
    }
    study.comparison(rankings, f"{rope:g}")
    if paper:
        study.page.note(
            "This is the paper's test: folds of 500,000 rows, with a correlation of 1/n. It is too sure of"
            " itself when consecutive folds are alike."
        )
    _groups(study, list(rankings.values()))
    study.folds()


def _result(study: MoveWriteUp) -> None:
    study.page.section("Result")
    in_changes = all(Horizon.parse(horizon).unit == "changes" for horizon in study.settings)
    ends = "price_changes" if in_changes else "distinct_ends"
    study.findings(["mcc", "gain"], {"rows": "rows", "blocks": "blocks", "distinct_ends": ends}, _in_words)
    _warn_of_unused_classes(study)
    study.page.text(
        "MCC is the Matthews correlation of predicted and true classes: 0 for any guess that ignores the"
        " book. Gain is the log loss of the training period's class shares less the model's, in nats."
        " Neighbouring labels end on the same price changes, so the blocks and those ends tell how much"
        " evidence there is, and the number of rows does not."
    )
    study.forest("mcc", "Matthews correlation", "MCC")


def _in_words(row: Row) -> str:
    """The verdict goes by MCC, so say when the probabilities tell another story."""
    mcc, gain = spell_score(row, "mcc"), spell_score(row, "gain")
    worse = ", so its probabilities scored below the class shares" if row["gain"] < 0 else ""
    return f"an MCC of {mcc} and a gain of {gain} nats" + worse


def _warn_of_unused_classes(study: MoveWriteUp) -> None:
    unused = study.overall().filter(
        pl.col("never_predicted").is_not_null(), pl.col("model") != study.baseline
    )
    for (model, classes), rows in unused.group_by("model", "never_predicted", maintain_order=True):
        places = "; ".join(
            f"{symbol}, {study.spell(h)}" for symbol, h in rows.select("symbol", "horizon").rows()
        )
        seeds = " with at least one seed" if rows["seeds"][0] > 1 else ""
        study.page.note(f"{model} never predicts {str(classes).replace(' ', ' or ')}{seeds} ({places}).")


def _scores(study: MoveWriteUp) -> None:
    study.page.section("Scores")
    study.score_tables({name: HEADINGS[name] for name in ("mcc", "gain", "f_measure", "calibration_error")})
    for result in study.results:
        table = result.overall.select(list(HEADINGS)).rename(HEADINGS).fill_nan(None)
        table = table.transpose(
            include_header=True, header_name="test score", column_names=result.overall["model"]
        )
        caption = f"{study.title(result)}. Every score; their intervals are in scores.csv."
        name = f"all scores {result.symbol} {result.setting}"
        study.page.table(name, table, caption, folded=len(study.results) > 1)
    styles = study.styles
    top = math.ceil(5 * max(result.overall.select(SPOKES).to_numpy().max() for result in study.results)) / 5
    caption = "Further out is better. A negative MCC is drawn at the centre."
    for axes, result in study.each("radar", "Three scores at a glance", caption, height=2.6):
        rows = result.overall.select("model", *SPOKES).rows()
        shapes = [(np.array(values), styles[model]) for model, *values in rows]
        charts.radar(axes, [HEADINGS[name].replace(" ", "\n") for name in SPOKES], shapes, top or 1)


def _classes(study: MoveWriteUp, classes: Mapping[tuple[str, str], TrainedClasses]) -> None:
    study.page.section("Classes and calibration")
    caption = "The edges between the classes come from the training period."
    place = np.arange(len(CLASSES))
    for axes, result in study.each("class shares", "Class shares", caption, height=2.0, sharey=True):
        training = classes[result.symbol, result.setting].shares
        axes.bar(place - 0.2, 100 * np.array(training), 0.38, color=GREY, label="training")
        axes.bar(
            place + 0.2, 100 * result.class_counts / result.period.rows, 0.38, color=COLOURS[0], label="test"
        )
        axes.set_xticks(place, CLASSES)
        axes.set_ylabel("share of rows (%)")
        axes.xaxis.grid(False)
        charts.few_ticks(axes, "y")
    table = study.stack(_class_table(each, classes[each.symbol, each.setting]) for each in study.results)
    study.detail("class shares", table, "The classes, their edges and their shares.")

    caption = "Each class against the rest, in bins of 0.04. Bins with under 0.2% of the rows are left out."
    items = {
        study.title(result): result.calibration[model]
        for result in study.results
        if (model := study.choice(result))
    }
    for axes, lines in study.panels("calibration", "Calibration of the selected model", caption, items):
        charts.reliability(axes, lines, math.ceil(FEWEST_IN_BIN * lines[CLASSES[0]].samples.sum()))


def _class_table(result: MoveScores, classes: TrainedClasses) -> pl.DataFrame:
    low, high = (f"{classes.edges[end]:.4g}" for end in (0, -1))
    return pl.DataFrame(
        {
            "class": CLASSES,
            "move": [f"at most {low}", "between", f"at least {high}"],
            "training_share": list(classes.shares),
            "test_share": result.class_counts / result.period.rows,
            "test_rows": result.class_counts,
        }
    )


def _groups(study: MoveWriteUp, rankings: Sequence[Sequence[Ranking]]) -> None:
    tests = grouped(zip(study.results, *rankings, strict=True), lambda test: test[0].symbol)
    items = {symbol: [ranking for _, *each in own for ranking in each] for symbol, own in tests.items()}
    caption = (
        "A band holds models that share a tier on MCC and on weighted F-measure at every horizon, because"
        " they are equivalent or the test is undecided. Darker is better."
    )
    height = charts.list_height(study.styles)
    for axes, own in study.panels("groups", "Groups of models", caption, items, height=height):
        charts.bands(axes, groups(own))
