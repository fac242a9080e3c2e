"""The page of a fill study."""

import numpy as np
import polars as pl

from bookcast.report import charts
from bookcast.report.cells import spell_score
from bookcast.report.study import WriteUp, grouped
from bookcast.report.style import COLOURS, INK, line_styles, spell_seconds
from bookcast.scores.curves import Curves
from bookcast.scores.fills import FillScores
from bookcast.units import seconds

AT_WORDS = {"moment": "at moments", "clock": "at clock times"}
MANY_LOST = 0.05
LARGE_BIAS = 0.05  # in a probability
TAKEN = "model", "on average"  # headings of the tables whose other columns are symbols

FillWriteUp = WriteUp[FillScores]


def write_up_fills(study: FillWriteUp, reference: str, rope: float, competing: bool) -> None:
    """Every section on the test period. The paper's percentages are measured from `reference`."""
    study.warn("rcll")
    if not competing:
        _warn_of_censoring(study)
    _warn_of_bias(study)
    _result(study)
    _scores(study, reference)
    _curves(study, competing)
    _strata(study)
    rankings = [result.ranking("gain", rope) for result in study.results]
    study.comparison({"gain": rankings}, f"{rope:g} nats")
    study.folds()


def _warn_of_censoring(study: FillWriteUp) -> None:
    lost = max(result.lost_share for result in study.results)
    if lost or any(result.cancelled_share for result in study.results):
        study.page.notes.append(
            "Cancels are treated as censoring, so a probability here is that of an order that is never"
            " cancelled. It is well above the share of real orders that fill."
        )
    if lost > MANY_LOST:
        study.page.notes.append(
            f"Up to {lost:.0%} of a symbol's orders were lost: they left the levels that the data shows."
            " With so many, estimates that censor them mean little. Use competing risks or deeper data."
        )


def _selected_curves(study: FillWriteUp) -> list[tuple[FillScores, Curves]]:
    """Each result whose selected model has curves, with those."""
    return [
        (each, each.curves[name]) for each in study.results if (name := study.choice(each)) in each.curves
    ]


def _warn_of_bias(study: FillWriteUp) -> None:
    """A model can beat its baseline and still be far too high or low, if the market has changed pace."""
    biased = [
        (bins.bias, result, time)
        for result, curves in _selected_curves(study)
        for time, bins in curves.calibration.items()
        if abs(bins.bias) > LARGE_BIAS
    ]
    if biased:
        bias, result, time = max(biased, key=lambda each: abs(each[0]))
        title, model, within = study.title(result), study.choice(result), spell_seconds(seconds(time))
        study.page.notes.append(
            f"{title}: in the test period, {model}'s probability of a fill within {within} was on average"
            f" {100 * abs(bias):.0f} percentage points too {'high' if bias > 0 else 'low'}. That is the"
            " largest such gap; see the calibration before you trade on these probabilities."
        )


def _result(study: FillWriteUp) -> None:
    study.page.section("Result")
    counts = {name: name for name in ("orders", "blocks", "distinct_fills")}
    study.findings(["gain"], counts, lambda row: f"a gain of {spell_score(row, 'gain')} nats an order")
    study.page.text(
        f"Gain is the RCLL of {study.baseline}, which has no inputs, less the model's; RCLL is the mean"
        " negative right-censored log-likelihood, with time in seconds. Moments are the instants at which the"
        " book changes, and clock times are drawn at random. Many orders end on the same trade, so the blocks"
        " and the distinct fills tell how much evidence there is, and the number of orders does not."
    )
    study.forest("gain", f"Gain over {study.baseline}", "gain (nats an order)")


def _scores(study: FillWriteUp, reference: str) -> None:
    study.page.section("Scores")
    study.page.text(
        "Concordance and the Brier score are not proper here: a wrong model can beat the true one. They are"
        " shown for comparison with other work and never select a model. They and calibration are taken on a"
        " sample of the orders."
    )
    headings = {"rcll": "RCLL", "gain": "gain", "concordance": "concordance"}
    study.score_tables(headings | {"integrated_brier": "integrated Brier"})
    overall = study.overall()
    at_times = overall.select("symbol", "at", "model", pl.col("^(brier|calibration_error)_.*$"))
    study.detail(
        "scores at chosen times", at_times, "Brier scores and calibration errors at the chosen times."
    )
    for (at,), scores in overall.group_by("at", maintain_order=True):
        _across_symbols(study, scores, str(at), reference)


def _across_symbols(study: FillWriteUp, scores: pl.DataFrame, at: str, reference: str) -> None:
    """The paper's tables: symbols across, models down."""
    models = scores["model"].unique(maintain_order=True).to_list()
    folded = len(study.symbols) == 1
    scores = scores.with_columns(pl.col("symbol").replace({name: f"symbol {name}" for name in TAKEN}))

    def across(frame: pl.DataFrame, values: str) -> pl.DataFrame:
        return frame.pivot("symbol", index="model", values=values)

    rows = scores.select("rcll", "rcll_sd").to_dicts()
    texts = scores.with_columns(text=pl.Series([spell_score(row, "rcll") for row in rows]))
    best = scores.filter(pl.col("rcll") == pl.min("rcll").over("symbol"))
    bold = {(models.index(model), symbol) for model, symbol in best.select("model", "symbol").rows()}
    caption = f"RCLL in nats {AT_WORDS[at]}: mean ± deviation over seeds. The lowest is bold."
    rcll, shown = across(scores, "rcll"), across(texts, "text")
    study.page.table(f"rcll {at}", rcll, caption, shown=shown, bold=bold, folded=folded)

    own = pl.col("rcll").filter(pl.col("model") == reference).first().over("symbol")
    percent = across(scores.with_columns(percent=100 * (own - pl.col("rcll")) / own.abs()), "percent")
    caption = (
        f"Improvement in RCLL over {reference} {AT_WORDS[at]}, in percent. Unlike gain, this depends on"
        " the unit of time."
    )
    percent = percent.with_columns(pl.mean_horizontal(pl.exclude("model")).alias("on average"))
    study.page.table(f"improvement {at}", percent, caption, digits=2, bold=bold, folded=folded)


def _curves(study: FillWriteUp, competing: bool) -> None:
    study.page.section("Curves and calibration")
    styles = study.styles
    estimator = "Aalen-Johansen" if competing else "Kaplan-Meier"
    caption = (
        f"Each model's mean curve, from its first seed, and the {estimator} estimate for the same orders."
    )
    sampled = {study.title(result): result.curves for result in study.results if result.curves}
    for axes, models in study.panels("mean curves", "Predicted and observed fills", caption, sampled):
        for model, curves in models.items():
            axes.plot(curves.times, curves.mean, **styles[model], linewidth=1.1)
        axes.plot(curves.times, curves.observed, "o", color=INK, markersize=2.5, label="observed")
        charts.over_time(axes, curves.times, "probability of a fill")

    chosen = _selected_curves(study)
    caption = f"Orders in tenths by predicted probability, against the {estimator} estimate in each tenth."
    items = {study.title(result): curves for result, curves in chosen}
    for axes, curves in study.panels("calibration", "Calibration of the selected model", caption, items):
        lines = {f"within {spell_seconds(seconds(time))}": bins for time, bins in curves.calibration.items()}
        charts.reliability(axes, lines)
    study.page.attach(
        "calibration", study.stack(map(_calibration_table, study.results)), "The tenths of every model."
    )

    caption = "Orders that span the selected model's range. A dot marks the time at which an order filled."
    firsts = [pairs[0] for pairs in grouped(chosen, lambda pair: pair[0].symbol).values()]
    items = {study.title(result): curves for result, curves in firsts}
    for axes, curves in study.panels("sample curves", "Predicted curves of sample orders", caption, items):
        waiting, times = 1 - curves.examples, curves.times
        axes.plot(times, waiting.T, color=COLOURS[0], linewidth=1, alpha=0.8)
        fills = curves.example_fills.clip(times[0], times[-1])
        heights = [np.interp(fill, times, curve) for fill, curve in zip(fills, waiting, strict=True)]
        axes.plot(fills, heights, "o", color=COLOURS[1])
        charts.over_time(axes, times, "probability of no fill yet")


def _calibration_table(result: FillScores) -> pl.DataFrame:
    rows = [
        (model, time, *row)
        for model, curves in result.curves.items()
        for time, bins in curves.calibration.items()
        for row in zip(*(column.tolist() for column in bins), strict=True)
    ]
    schema = {"model": str, "within": str, "orders": int, "predicted": float, "observed": float}
    return pl.DataFrame(rows, schema, orient="row")


def _strata(study: FillWriteUp) -> None:
    study.page.section("By spread, queue and time of day")
    title, styles = "Gain of the selected model in each third", line_styles(map(study.spell, study.settings))
    caption = "Each variable cuts the orders into thirds, as far as ties allow. Bars are 95% intervals."
    layout = {"height": 2.6, "columns": 2}
    for axes, results in study.panels("strata", title, caption, study.symbols, **layout):
        series = {
            study.spell(result.setting): result.by_stratum.filter(model=study.choice(result)).with_columns(
                name=pl.col("by").replace("time of day", "placed") + " " + pl.col("within")
            )
            for result in results
        }
        names = list(dict.fromkeys(name for frame in series.values() for name in frame["name"]))
        charts.forest(axes, names or [""], series, "name", "gain", styles)
        axes.set_xlabel("gain (nats an order)")
    study.detail(
        "strata",
        study.stack(result.by_stratum for result in study.results),
        "Every score of every model in each third.",
    )
