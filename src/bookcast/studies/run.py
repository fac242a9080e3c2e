"""Running a study: plan it, do the jobs that are not yet done, and report."""

import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import loky
import polars as pl

from bookcast.errors import BookcastError
from bookcast.files import staged
from bookcast.market.options import Options
from bookcast.market.read import read
from bookcast.models import catalogue
from bookcast.models.saving import SELECTED
from bookcast.models.training import choose_device
from bookcast.progress import progress, say
from bookcast.studies import summary
from bookcast.studies.jobs import Job
from bookcast.studies.plan import Plan, plan
from bookcast.studies.run_folder import RunFolder
from bookcast.studies.study import BASELINES, Study, read_study_file
from bookcast.studies.workers import Runner, runner

POLL = 0.5  # seconds


class Run(NamedTuple):
    folder: Path
    report: Path
    scores: pl.DataFrame  # as in scores.csv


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
    settings = read_study_file(Path(study)) | changes
    for name in "job", "data", "out":
        if not settings.get(name):
            raise BookcastError(f"{study} sets no {name}; add it to the file, or give it with the command")
    # A run's own study file spells out every model's settings, which would hide these changes.
    if isinstance(tables := settings.get("model"), dict):
        kept = {label: table for label, table in tables.items() if isinstance(table, dict)}
        settings["model"] = tables | {
            label: {name: value for name, value in table.items() if name not in changes}
            for label, table in kept.items()
        }
    return _conduct(**settings)


def _conduct(
    job: catalogue.Job,
    data: Any,
    out: Path | str,
    workers: int | None = None,
    cluster: str | None = None,
    device: str = "auto",
    **settings: Any,
) -> Run:
    options = {name: settings.pop(name) for name in sorted(Options.names() & settings.keys())}
    study, data = Study.of(job, settings), _absolute(data)
    days, out = read(data, **options), Path(out).expanduser().resolve()
    paths = [str(item) for item in data if isinstance(item, Path)] if isinstance(data, list) else []
    reading = Options(**options).model_dump(exclude_none=True)
    folder = RunFolder(out, study, days, {"data": paths, **reading})
    folder.check()
    with runner(_workers(workers, cluster, device), cluster) as run_tasks:
        planned = plan(study, days, out, device, run_tasks)
        for reason in planned.skipped:
            say(reason)
        with folder.claimed():
            failures = _do_jobs(planned.jobs, run_tasks)
            scores = _report(study, planned, failures, out)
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


def _workers(workers: int | None, cluster: str | None, device: str) -> int:
    if workers is not None and not (isinstance(workers, int) and 1 <= workers <= 1024):
        raise BookcastError(f"workers must be a number from 1 to 1024, not {workers!r}")
    on_gpu = not cluster and choose_device(device).type != "cpu"
    return workers or (1 if on_gpu else loky.cpu_count())


def _do_jobs(jobs: list[Job], run_tasks: Runner) -> dict[str, str]:
    """The cause of each failure, by the job's name. Long jobs go first, so that the workers end together."""
    waiting = sorted((job for job in jobs if not job.done), key=_likely_cost, reverse=True)
    if len(waiting) < len(jobs):
        say(f"Resuming: {len(jobs) - len(waiting)} of {len(jobs)} jobs are already done.")
    failures, finished = {}, set()
    with _watching(waiting, finished):
        for index, future in run_tasks(waiting):
            name, error = waiting[index].name, future.exception()
            finished.add(name)
            if error:
                cause = str(error).strip().partition("\n")[0]
                failures[name] = (
                    cause if isinstance(error, BookcastError) else f"{type(error).__name__}: {cause}"
                )
            say(
                f"{len(finished)}/{len(waiting)} {name} {f'failed: {failures[name]}' if error else 'is done'}"
            )
    return failures


def _likely_cost(job: Job) -> tuple[bool, int, bool]:
    method = job.model.recipe.training.method
    return method != "none", job.model.recipe.inputs.window, method == "trees"


@contextmanager
def _watching(jobs: list[Job], finished: set[str]) -> Iterator[None]:
    """Jobs leave their progress in the run folder, so this works wherever they run."""
    stop = threading.Event()

    def watch() -> None:
        while not stop.wait(POLL):
            shares = {job.name: job.progress() for job in jobs if job.name not in finished}
            running = {name: share for name, share in shares.items() if share is not None}
            update(len(finished) + sum(running.values()), ", ".join(running))

    with progress("Training", len(jobs)) as update:
        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            stop.set()
            watcher.join()


def _report(study: Study, planned: Plan, failures: dict[str, str], out: Path) -> pl.DataFrame:
    from bookcast.studies.results import report_fills, report_moves

    # A model with a failed seed or fold would be compared on less than the others.
    incomplete = {job.label for job in planned.jobs if job.name in failures}
    if BASELINES[study.job] in incomplete:
        raise BookcastError(_failed(failures, planned))
    records = {job.name: job.record() for job in planned.jobs if job.label not in incomplete}
    notes = [f"The job {name} failed, so its model is left out: {cause}" for name, cause in failures.items()]
    context = summary.context(study, planned, list(records.values()), notes)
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
