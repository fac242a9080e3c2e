"""Running a study: plan it, do the jobs that are not yet done, and report."""

import json
import os
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from bookcast.datasets.daily import pinned
from bookcast.errors import BookcastError
from bookcast.files import staged
from bookcast.market import tally
from bookcast.market.options import Options
from bookcast.market.read import read
from bookcast.models import catalogue
from bookcast.models.selection import SELECTED
from bookcast.models.training import choose_device
from bookcast.progress import say
from bookcast.report.headlines import headlines
from bookcast.studies import summary
from bookcast.studies.jobs import Job
from bookcast.studies.plan import Plan, plan
from bookcast.studies.run_folder import RunFolder
from bookcast.studies.study import BASELINES, Study, read_study_file
from bookcast.studies.watch import watching
from bookcast.studies.workers import Resources, Runner, runner


class Run(NamedTuple):
    folder: Path
    report: Path
    scores: pl.DataFrame  # as in scores.csv

    def __str__(self) -> str:
        return f"{headlines(self.scores)}\nReport: {self.report}"


def train_fills(data: Any, out: Path | str, **settings: Any) -> Run:
    """Fit, score and compare fill models, and write the run folder `out`. Repeat the call to resume it.

    The keywords are the flags of `bookcast train fills`, and any setting of a `FillModel`.
    """
    return _conduct("fills", data, out, **settings)


def train_moves(data: Any, out: Path | str, **settings: Any) -> Run:
    """Fit, score and compare price-move models, and write the run folder `out`. Repeat the call to resume it.

    The keywords are the flags of `bookcast train moves`, and any setting of a `MoveModel`.
    """
    return _conduct("moves", data, out, **settings)


def run(study: Path | str, **changes: Any) -> Run:
    """Run a study file. The keywords replace its settings, such as `data` and `out`."""
    settings = read_study_file(Path(study).expanduser(), changes)
    for name in "job", "data", "out":
        if not settings.get(name):
            raise BookcastError(f"{study} sets no {name}; add it to the file, or give it with the command")
    return _conduct(**settings)


def _conduct(job: catalogue.Job, data: Any, out: Path | str, **settings: Any) -> Run:
    options, resources = Options.taken_from(settings), Resources.taken_from(settings)
    study, data = Study.of(job, settings), _absolute(data)
    on_gpu = not resources.cluster and choose_device(resources.device).type != "cpu"
    days, out = pinned(read(data, **dict(options))), Path(out).expanduser().resolve()
    from_files = isinstance(data, list) and all(isinstance(item, Path) for item in data)
    reading = {"data": list(map(str, data)) if from_files else [], **options.model_dump(exclude_none=True)}
    folder = RunFolder(out, study, days, reading)
    with folder.claimed():
        with runner(resources.workers or (1 if on_gpu else None), resources.cluster) as run_tasks:
            planned = plan(study, days, out, resources.device, run_tasks)
            tally.note_all(planned.tally)
            notes = list(summary.notes(study, planned, run_tasks))
            for reason in planned.skipped:
                say(reason)
            folder.begin()
            failures = _do_jobs(planned.jobs, run_tasks)
        folder.sweep()
        scores = _report(study, planned, failures, notes, out)
    if failures:
        raise BookcastError(f"{_failed(failures, planned)}; {out / 'report.html'} has the rest")
    return Run(out, out / "report.html", scores)


def _absolute(data: Any) -> Any:
    """Workers may have another working folder."""
    if isinstance(data, str | os.PathLike):
        data = [data]
    if not isinstance(data, list | tuple):
        return data
    return [
        Path(item).expanduser().absolute() if isinstance(item, str | os.PathLike) else item for item in data
    ]


def _do_jobs(jobs: list[Job], run_tasks: Runner) -> dict[str, str]:
    """The cause of each failure, by the job's name. Long jobs go first, so that the workers end together."""
    waiting = sorted((job for job in jobs if not job.done), key=_likely_cost, reverse=True)
    if len(waiting) < len(jobs):
        say(f"Resuming: {len(jobs) - len(waiting)} of {len(jobs)} jobs are already done.")
    failures = {}
    with watching(waiting) as watch:
        for count, (index, future) in enumerate(run_tasks(waiting), 1):
            job, error = waiting[index], future.exception()
            _keep_traceback(job, error)
            if error or not job.done:
                failures[job.name] = _cause(error)
            watch.finish(job, None if job.name in failures else job.record().seconds)
            state = f"failed: {failures[job.name]}" if job.name in failures else "is done"
            say(f"{count}/{len(waiting)} {job.name} {state}")
    return failures


def _cause(error: BaseException | None) -> str:
    if error is None:
        return "its results are not in the run folder, which must be on a file system that the workers share"
    line = str(error).strip().partition("\n")[0]
    return line if isinstance(error, BookcastError) else f"{type(error).__name__}: {line}"


def _keep_traceback(job: Job, error: BaseException | None) -> None:
    with suppress(OSError):  # such as the full disk that failed the job
        (job.folder / "error.txt").unlink(missing_ok=True)
        if error:
            (job.folder / "error.txt").write_text("".join(traceback.format_exception(error)), "utf-8")


def _likely_cost(job: Job) -> tuple[bool, int, bool]:
    method = job.model.recipe.training.method
    return method != "none", job.model.recipe.inputs.window, method == "trees"


def _report(
    study: Study, planned: Plan, failures: dict[str, str], notes: list[str], out: Path
) -> pl.DataFrame:
    from bookcast.studies.results import report_fills, report_moves

    # A model with a failed seed or fold would be compared on less than the others.
    incomplete = {job.label for job in planned.jobs if job.name in failures}
    if BASELINES[study.job] in incomplete:
        raise BookcastError(_failed(failures, planned))
    records = {job.name: job.record() for job in planned.jobs if job.label not in incomplete}
    failed = [f"The job {name} failed, so its model is left out: {cause}" for name, cause in failures.items()]
    context = summary.context(study, planned, list(records.values()), failed + notes)
    selected = {
        name: record.group
        for name, record in records.items()
        if (record.model, record.fold, record.seed)
        == (context.selected[record.group, record.horizon], study.folds - 1, study.seed)
    }
    with staged(out / SELECTED) as scratch:
        scratch.write_text(json.dumps(selected, indent=1))
    return (report_fills if study.job == "fills" else report_moves)(list(records.values()), context, out)


def _failed(failures: dict[str, str], planned: Plan) -> str:
    name, cause = next(iter(failures.items()))
    return f"{len(failures)} of {len(planned.jobs)} jobs failed, such as {name} ({cause})"
