"""From a study's finished jobs to its scores and its report. Repeating a call rewrites the same files."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from bookcast.errors import BookcastError
from bookcast.report.fills import AT_WORDS, write_up_fills
from bookcast.report.moves import TrainedClasses, spell_horizon, write_up_moves
from bookcast.report.page import Page
from bookcast.report.study import Course, Result, WriteUp, grouped
from bookcast.scores.curves import CurveFile
from bookcast.scores.fills import FillScores, score_fills
from bookcast.scores.moves import MoveScores, score_moves
from bookcast.scores.period import SeedRun
from bookcast.studies.job_record import JobRecord, StudyContext
from bookcast.tables import write_table

PAPER_REFERENCE = "mlp"  # what the fill paper's percentages are measured from


class Contest(NamedTuple):
    """Jobs that were tested on the same rows."""

    selected: str
    steps: list[list[JobRecord]]  # for each model and seed, its job in each step of the walk forward

    @property
    def runs(self) -> list[SeedRun]:
        return [
            SeedRun(jobs[0].model, jobs[0].seed, [job.predictions for job in jobs]) for jobs in self.steps
        ]


def report_fills(jobs: list[JobRecord], context: StudyContext, folder: Path) -> pl.DataFrame:
    """Write scores.csv, report.html, figures/ and tables/ into `folder`, and return the scores."""
    page = _page("Fill probabilities", context)
    results: list[FillScores] = []
    selected: dict[tuple[str, str], str] = {}
    for contest in _contests(jobs, context, page):
        curves = [
            [CurveFile(job.curves, job.curve_times) for job in each if job.curves] for each in contest.steps
        ]
        scored = score_fills(contest.runs, curves, context.baseline, context.competing)
        _note_if_empty(scored, contest, page)
        results += scored
        selected |= {(result.symbol, result.setting): contest.selected for result in scored}
    study = WriteUp(page, _by_setting(results), selected, context.baseline, "at", AT_WORDS.__getitem__)
    reference = next((job.model for job in jobs if job.name == PAPER_REFERENCE), context.baseline)
    write_up_fills(study, reference, context.rope, context.competing)
    return _finish(study, _fill_table(study.overall()), jobs, context, folder)


def report_moves(jobs: list[JobRecord], context: StudyContext, folder: Path) -> pl.DataFrame:
    """Write scores.csv, report.html, figures/ and tables/ into `folder`, and return the scores."""
    page = _page("Price moves", context)
    results: list[MoveScores] = []
    selected, classes = {}, {}
    for contest in _contests(jobs, context, page):
        steps = contest.steps[0]
        shares = [job.training_shares for job in steps]
        scored = score_moves(contest.runs, steps[0].horizon, shares, context.paper)
        _note_if_empty(scored, contest, page)
        results += scored
        for result in scored:
            selected[result.symbol, result.setting] = contest.selected
            classes[result.symbol, result.setting] = TrainedClasses(
                steps[-1].class_edges, np.mean(shares, axis=0)
            )
    study = WriteUp(page, _by_setting(results), selected, context.baseline, "horizon", spell_horizon)
    write_up_moves(study, classes, context.rope, context.paper)
    table = _leading(study.overall(), "model", "selected", "horizon", "mcc", "symbol")
    return _finish(study, table, jobs, context, folder)


def _page(title: str, context: StudyContext) -> Page:
    return Page(title, context.notes, "The paper's protocol" if context.paper else "")


def _contests(jobs: Sequence[JobRecord], context: StudyContext, page: Page) -> Iterator[Contest]:
    """Models come in the order of the paper's tables: the baseline, and then by window."""
    for key, own in grouped(jobs, lambda job: (job.group, job.horizon)).items():
        own.sort(key=lambda job: (job.model != context.baseline, job.window, job.fold))
        folds = {job.fold for job in own}
        complete = []
        for (model, seed), steps in grouped(own, lambda job: (job.model, job.seed)).items():
            if len(steps) == len(folds):
                complete.append(steps)
            else:
                page.notes.append(
                    f"{model} with seed {seed} is not scored for {_where(steps[0])}: it finished only"
                    f" {len(steps)} of the {len(folds)} walk-forward steps."
                )
        if complete:
            yield Contest(context.selected.get(key, ""), complete)


def _where(job: JobRecord) -> str:
    return ", ".join(filter(None, [job.group, job.horizon and spell_horizon(job.horizon)])) or "all symbols"


def _note_if_empty(scored: Sequence[object], contest: Contest, page: Page) -> None:
    if not scored:
        page.notes.append(
            f"There are no scores for {_where(contest.steps[0][0])}: the test period is too short to hold"
            " a label. Add data or shorten the horizon."
        )


def _by_setting(results: list[Result]) -> list[Result]:
    if not results:
        raise BookcastError("the test period holds no label to score; add data or shorten the horizon")
    return [result for each in grouped(results, lambda result: result.setting).values() for result in each]


def _fill_table(overall: pl.DataFrame) -> pl.DataFrame:
    """A row per symbol and model. Plain columns are at moments or, if there are none, at clock times."""
    keys = ["symbol", "model"]
    scores = [
        name for name in overall.columns if name not in {*keys, "at", "selected", "seeds", "distinct_fills"}
    ]
    clock = overall.filter(pl.col("at") == "clock").select(
        *keys, *(pl.col(n).alias(_at_clock(n)) for n in scores)
    )
    plain = overall.filter((pl.col("at") == "moment") | (pl.len().over(keys) == 1))
    table = plain.join(clock, keys, "left", maintain_order="left")
    return _leading(table, "model", "selected", "rcll", "gain", "gain_clock", "symbol")


def _at_clock(name: str) -> str:
    score, _, ending = name.rpartition("_")
    return f"{score}_clock_{ending}" if ending in ("low", "high", "sd") else f"{name}_clock"


def _leading(table: pl.DataFrame, *columns: str) -> pl.DataFrame:
    return table.select(*columns, pl.exclude(columns))


def _finish(
    study: WriteUp, scores: pl.DataFrame, jobs: Sequence[JobRecord], context: StudyContext, folder: Path
) -> pl.DataFrame:
    fits = [Course(_where(j), j.model, j.validation_loss, j.history, j.parameters, j.seconds) for j in jobs]
    study.training(fits, context.facts)
    write_table([scores], folder / "scores.csv")
    study.page.write(folder / "report.html")
    return scores
