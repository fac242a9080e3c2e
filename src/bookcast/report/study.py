"""The parts that the pages of both studies share."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from bookcast.report import charts
from bookcast.report.cells import spelled, with_companions
from bookcast.report.page import Page
from bookcast.report.style import WIDTH, line_styles, spell_seconds
from bookcast.scores.blocks import FEWEST_BLOCKS, SPANS_PER_STRETCH
from bookcast.scores.comparison import FEWEST_FOLDS, SURE, Comparison, Ranking
from bookcast.scores.summary import Row, Scored

PANELS = 9  # in one figure; more go into another
LONGEST_SHOWN = 200  # rows; a longer table is only saved
MOST_SENTENCES = 3
CLAIMS = {
    "better": "beats {} in the test period, with {}",
    "worse": "is worse than {} in the test period, with {}",
    "not clear": "cannot be told from {} in the test period, with {}",
    "no score": "has no finite score against {0} in the test period",
    "too little data": "cannot be judged against {} in so short a test period, but has {}",
}

Result = TypeVar("Result", bound=Scored)
Item = TypeVar("Item")


class Course(NamedTuple):
    """How one job's training went."""

    where: str  # the symbol and horizon that it had to itself, in words
    model: str
    validation_loss: float
    history: Sequence[tuple[int, float, float]]  # step, training loss, validation loss
    parameters: int
    seconds: float


@dataclass
class WriteUp(Generic[Result]):
    """A page in the making, and what it reports."""

    page: Page
    results: Sequence[Result]
    selected: Mapping[tuple[str, str], str]  # by symbol and setting
    baseline: str
    setting: str  # the name of that column: "at" or "horizon"
    spell: Callable[[str], str]  # a setting in words

    @property
    def symbols(self) -> dict[str, list[Result]]:
        return grouped(self.results, lambda result: result.symbol)

    @property
    def settings(self) -> dict[str, list[Result]]:
        return grouped(self.results, lambda result: result.setting)

    @property
    def styles(self) -> dict[str, dict[str, Any]]:
        return line_styles(dict.fromkeys(model for each in self.results for model in each.overall["model"]))

    def title(self, result: Result) -> str:
        return f"{result.symbol}, {self.spell(result.setting)}"

    def choice(self, result: Result) -> str:
        """The selected model, or nothing if it has no scores."""
        model = self.selected[result.symbol, result.setting]
        return model if model in result.overall["model"].to_list() else ""

    def stack(self, tables: Iterable[pl.DataFrame]) -> pl.DataFrame:
        """A table for each result, one under another, with columns that tell them apart."""
        return pl.concat(
            [
                table.select(
                    pl.lit(result.symbol).alias("symbol"),
                    pl.lit(result.setting).alias(self.setting),
                    pl.all(),
                )
                for result, table in zip(self.results, tables, strict=True)
            ],
            how="diagonal_relaxed",
        ).fill_nan(None)

    def overall(self) -> pl.DataFrame:
        """A row per result and model."""
        return self.stack(
            result.overall.with_columns(selected=pl.col("model") == self.choice(result))
            for result in self.results
        )

    def panels(
        self, name: str, title: str, caption: str, items: Mapping[str, Item], **layout: Any
    ) -> Iterator[tuple[Axes, Item]]:
        """Axes for each of `items`, titled by its key, in as many figures as they need."""
        titles = list(items)
        for start in range(0, len(titles), PANELS):
            own = titles[start : start + PANELS]
            columns = layout.get("columns", 2 if len(own) == 4 else 3)
            size = {"columns": columns, "width": WIDTH * (0.7 if len(own) == 1 else 1)} | layout
            with self.page.figure(name, title, caption, panels=len(own), **size) as grid:
                for axes, key in zip(grid, own, strict=True):
                    axes.set_title(key)
                    yield axes, items[key]

    def each(self, name: str, title: str, caption: str, **layout: Any) -> Iterator[tuple[Axes, Result]]:
        return self.panels(name, title, caption, {self.title(each): each for each in self.results}, **layout)

    def detail(self, name: str, frame: pl.DataFrame, caption: str) -> None:
        """A table for those who look for it. Intervals and deviations join their scores on the page."""
        if len(frame) > LONGEST_SHOWN:
            self.page.attach(name, frame, caption)
        else:
            self.page.table(name, frame, caption, shown=spelled(frame), folded=True)

    def findings(
        self, scores: Sequence[str], counts: Mapping[str, str], phrase: Callable[[Row], str]
    ) -> None:
        """Lead with the selected models against the baseline, judged by the first of `scores`.

        `counts` maps the columns that measure the evidence to headings. `phrase` puts the scores in words.
        """
        rows = [self._verdict(result, scores, counts) for result in self.results if self.choice(result)]
        if not rows:
            return
        models = " or ".join(dict.fromkeys(row["selected"] for row in rows))
        if len(rows) > MOST_SENTENCES:
            wins = sum(row["verdict"] == "better" for row in rows)
            self.page.finding(
                f"Validation selected {models}. That choice beats {self.baseline} in {wins} of the"
                f" {len(rows)} tests below."
            )
        for row in rows if len(rows) <= MOST_SENTENCES else []:
            claim = CLAIMS[row["verdict"]].format(self.baseline, phrase(row))
            if row["selected"] == self.baseline:
                claim = "is the baseline: no other model did better there"
            self.page.finding(f"{row['test']}: validation selected {row['selected']}, which {claim}.")
        table = pl.DataFrame(rows).fill_nan(None)
        shown = spelled(table).rename(lambda name: "MCC" if name == "mcc" else name.replace("_", " "))
        caption = f"The selected model against {self.baseline} in the test period, with 95% intervals."
        self.page.table("result", table, caption, shown=shown)

    def _verdict(self, result: Result, scores: Sequence[str], counts: Mapping[str, str]) -> Row:
        row = result.row(self.choice(result))
        return {
            "test": self.title(result),
            "selected": row["model"],
            **{score + end: row[score + end] for score in scores for end in ("", "_low", "_high")},
            "verdict": _against_zero(row, scores[0]),
            **{heading: row[name] for name, heading in counts.items()},
        }

    def score_tables(self, scores: Mapping[str, str]) -> None:
        """A table for each result with the `scores`, which maps columns to headings."""
        caption = "Brackets hold 95% intervals, and ± the deviation over seeds. The selected model is bold."
        for result in self.results:
            frame = result.overall.select("model", *with_companions(result.overall, scores)).fill_nan(None)
            models = frame["model"].to_list()
            self.page.table(
                f"scores {result.symbol} {result.setting}",
                frame,
                f"{self.title(result)}. {caption}",
                shown=spelled(frame).rename(dict(scores)),
                bold={(row, "model") for row, model in enumerate(models) if model == self.choice(result)},
                folded=len(self.symbols) > 1,
            )

    def forest(self, score: str, title: str, label: str) -> None:
        models = list(self.styles)
        caption = "Test period. Bars are 95% intervals from a bootstrap over blocks."
        height = charts.list_height(models)
        for axes, results in self.panels(score, title, caption, self.symbols, height=height, sharey=True):
            series = {self.spell(result.setting): result.overall for result in results}
            charts.forest(axes, models, series, "model", score, line_styles(map(self.spell, self.settings)))
            axes.set_xlabel(label)

    def warn(self, score: str) -> None:
        """Say at the top what makes a result unfit to use."""
        for result in self.results:
            period, blocks = result.period, result.overall["blocks"][0]
            if blocks < FEWEST_BLOCKS:
                span = (
                    spell_seconds(float(f"{period.span:.2g}"))
                    if period.has_clock
                    else f"{period.span:,.0f} rows"
                )
                self.page.notes.append(
                    f"{self.title(result)}: the test period is too short for this horizon, so there are no"
                    f" intervals. A label usually spans {span}, a block needs {SPANS_PER_STRETCH} such spans,"
                    f" and an interval needs {FEWEST_BLOCKS} blocks; the period holds {blocks}."
                    " Add data or shorten the horizon."
                )
            for model in result.overall.filter(~pl.col(score).is_finite())["model"]:
                self.page.notes.append(
                    f"{self.title(result)}: {model} has no finite score, since some of its predictions"
                    " are missing or rule out what happened."
                )

    def comparison(self, rankings: Mapping[str, Sequence[Ranking]], rope: str) -> None:
        """Tiers and pairs. `rankings` holds one for each result, by the name of the score."""
        self.page.section("Comparison")
        self.page.text(
            "A Bayesian correlated t-test compares each pair of models over the folds. A difference below"
            f" {rope} does not matter. A verdict needs a probability of {SURE} and {FEWEST_FOLDS} folds that"
            " count as independent; else it is undecided. A tier ends at the first model that its leader"
            " beats, so models in one tier may be undecided rather than equivalent."
        )
        titles = [self.title(result) for result in self.results]
        for score, each in rankings.items():
            self._tiers(score, dict(zip(titles, each, strict=True)))
        score, leading = next(iter(rankings.items()))
        models = list(self.styles)
        caption = "Each cell is the row's model less the column's, averaged over the folds."
        layout = {"height": charts.list_height(models) + 0.3, "sharey": True}
        items = dict(zip(titles, leading, strict=True))
        for axes, ranking in self.panels("pairs", f"Pairwise verdicts on {score}", caption, items, **layout):
            charts.verdicts(axes, models, ranking, numbers=len(models) * min(len(items), 3) <= 15)
        for score, each in rankings.items():
            self.detail(
                f"pairs {score}", self.stack(map(_pairs, each)), f"The test of every pair on {score}."
            )

    def _tiers(self, score: str, rankings: Mapping[str, Ranking]) -> None:
        rows = [
            (title, ranking.folds, number, ", ".join(tier) + _caveat(ranking, tier))
            for title, ranking in rankings.items()
            for number, tier in enumerate(ranking.tiers, 1)
        ]
        table = pl.DataFrame(rows, {"test": str, "folds": int, "tier": int, "models": str}, orient="row")
        self.page.table(f"tiers {score}", table, f"Tiers by {score}, best first.", folded=len(table) > 30)

    def folds(self) -> None:
        self.detail("folds", self.stack(result.by_fold for result in self.results), "Scores in each fold.")
        steps = self.stack(result.by_step for result in self.results)
        if steps["step"].n_unique() > 1:
            self.detail("walk forward", steps, "Scores in each step of the walk-forward study.")

    def training(self, fits: Sequence[Course], facts: Mapping[str, str]) -> None:
        self.page.section("Training")
        table = pl.DataFrame(
            [(fit.where, fit.model, fit.validation_loss, fit.parameters, fit.seconds) for fit in fits],
            {"for": str, "model": str, "validation loss": float, "parameters": int, "seconds": float},
            orient="row",
        )
        table = table.group_by("for", "model", maintain_order=True).mean().cast({"parameters": pl.Int64})
        caption = "Means over a model's fits. The lowest validation loss, in nats, selects the model."
        alone = table["for"].n_unique() == 1
        self.page.table("training", table.drop("for") if alone else table, caption, folded=len(table) > 15)
        curves = grouped((fit for fit in fits if len(fit.history) > 1), lambda fit: fit.where)
        caption = (
            "A line for each fit. Training adds noise to the inputs and cuts fill labels short, so its loss"
            " is on another scale, and can rise as the noise fades."
        )
        styles = line_styles(dict.fromkeys([*self.styles, *(fit.model for fit in fits)]))
        items = {
            f"{where}: {part}": [(np.array(fit.history)[:, [0, column]], styles[fit.model]) for fit in own]
            for where, own in curves.items()
            for column, part in enumerate(("training", "validation"), 1)
        }
        for axes, lines in self.panels("learning", "Learning curves", caption, items, columns=2):
            charts.learning(axes, lines)
        self.page.section("Data and settings")
        self.page.facts(facts)


def grouped(items: Iterable[Item], key: Callable[[Item], Any]) -> dict[Any, list[Item]]:
    groups: dict[Any, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _against_zero(row: Row, score: str) -> str:
    """What the interval of a gain says, in a word or two."""
    if not np.isfinite(row[score]):
        return "no score"
    if not np.isfinite(row[f"{score}_low"]):
        return "too little data"
    return "better" if row[f"{score}_low"] > 0 else "worse" if row[f"{score}_high"] < 0 else "not clear"


def _caveat(ranking: Ranking, tier: Sequence[str]) -> str:
    """Why a tier holds several models, if not because they are equivalent to its leader."""
    pairs = [ranking.pairs[tier[0], model] for model in tier[1:]]
    if any(pair.effective_folds < FEWEST_FOLDS for pair in pairs):
        return " (undecided: too few independent folds)"
    return " (undecided)" if any(pair.verdict == "undecided" for pair in pairs) else ""


def _pairs(ranking: Ranking) -> pl.DataFrame:
    order = list(ranking.means)
    rows = [
        (first, second, pair.verdict, *pair)
        for (first, second), pair in ranking.pairs.items()
        if order.index(first) < order.index(second)
    ]
    schema = dict.fromkeys(["model", "against", "verdict"], str) | dict.fromkeys(Comparison._fields, float)
    return pl.DataFrame(rows, schema, orient="row")
