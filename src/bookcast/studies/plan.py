"""From a study and its data to jobs. All that can be refused is refused here, before anything is written."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from bookcast.datasets.samples import prepare, thinning_for
from bookcast.datasets.split import Split, split, walk_forward
from bookcast.datasets.survey import Survey, coverage, survey
from bookcast.errors import BookcastError
from bookcast.market.days import Days, Source
from bookcast.market.tally import Seen, Tally
from bookcast.models.fills import FillModel
from bookcast.progress import track
from bookcast.studies.jobs import Job
from bookcast.studies.study import MOST_JOBS, Study
from bookcast.studies.workers import Runner, Task

PARTS = "training", "validation", "test"


class Plan(NamedTuple):
    jobs: list[Job]
    skipped: list[str]  # what the data cannot feed, with the reason
    surveys: dict[Source, Survey]
    tally: Tally


def plan(study: Study, days: Days, folder: Path, device: str, run: Runner) -> Plan:
    splits = _splits(study, days)
    if len(splits) * len(study.labels) * len(study.horizons) * study.seeds > MOST_JOBS:
        raise BookcastError(f"this study has more than {MOST_JOBS:,} jobs; divide it")
    sources = list({source: None for parts in splits.values() for part in parts for source in part.sources})
    surveys = dict(
        zip(sources, _all(run, "Reading", [partial(survey, each) for each in sources]), strict=True)
    )
    jobs, skipped = _jobs(study, splits, surveys, folder, device)
    _all(run, "Preparing", _preparations([job for job in jobs if not job.done], surveys))
    jobs, too_short = _without_unusable_horizons(jobs)
    tally = Tally(
        {
            f"{source.symbol} {source.date}": Seen(day.rows, day.tick_size, day.counts)
            for source, day in surveys.items()
        }
    )
    return Plan(jobs, skipped + too_short, surveys, tally)


def _all(run: Runner, title: str, tasks: Sequence[Task]) -> list[Any]:
    results = {index: future.result() for index, future in track(run(tasks), title, len(tasks))}
    return [results[index] for index in range(len(tasks))]


def _splits(study: Study, days: Days) -> dict[tuple[str, int], Split]:
    """The parts for each symbol that is fitted alone (or "" for all together) and each fold."""
    if unknown := sorted(set(study.test_symbols) - set(days.symbols)):
        raise BookcastError(f"the data has no test symbol {unknown[0]!r}; it has {', '.join(days.symbols)}")
    if study.folds > 1:
        folds = walk_forward(days, study.folds)
    else:
        folds = [split(days, valid_from=study.valid_from, test_from=study.test_from)]
    splits = {}
    for group, (fold, parts) in product(days.symbols if study.per_symbol else [""], enumerate(folds)):
        learned = {group} if group else set(days.symbols) - set(study.test_symbols)
        wanted = learned, learned, set(study.test_symbols) or learned
        splits[group, fold] = Split(*map(_of_symbols, parts, wanted, PARTS))
    return splits


def _of_symbols(part: Days, symbols: set[str], name: str) -> Days:
    kept = part.where(lambda source: source.symbol in symbols)
    if not kept:
        whose = ", ".join(sorted(symbols)) or "symbols that are not test symbols"
        raise BookcastError(f"the {name} part has no data of {whose}; add some, or choose other symbols")
    return kept


def _jobs(
    study: Study,
    splits: dict[tuple[str, int], Split],
    surveys: dict[Source, Survey],
    folder: Path,
    device: str,
) -> tuple[list[Job], list[str]]:
    horizons, seeds = study.horizons, range(study.seed, study.seed + study.seeds)
    mixed = not all(horizon.isdigit() for horizon in horizons)
    jobs, skipped = [], {}
    for (group, fold), label, horizon, seed in product(splits, study.labels, horizons, seeds):
        model = study.new_model(label, horizon, seed, device)
        if isinstance(model, FillModel):
            model.spans(study.within or None)
        try:
            # To all the data, so that no part lacks what was learned, and all symbols have the same models.
            model.shrink_to(coverage(surveys.values()), next(iter(surveys)).origin)
        except BookcastError as error:
            if study.models:
                raise
            skipped[label] = f"Skipped: {error}."
            continue
        varying = {
            "symbol": group,
            "horizon": horizon if len(horizons) > 1 else "",
            "fold": str(fold) if study.folds > 1 else "",
            "seed": str(seed) if study.seeds > 1 else "",
        }
        words = [*label.split(), *(f"{what}={value}" for what, value in varying.items() if value)]
        name = quote("_".join(words), safe="=").replace("=", "-")
        jobs.append(Job(folder, name, label, model, splits[group, fold], group, fold, study.within, mixed))
    if not jobs:
        raise BookcastError(next(iter(skipped.values())).removeprefix("Skipped: "))
    return jobs, list(skipped.values())


def _distinct(jobs: list[Job]) -> Iterator[Job]:
    """One job for each set of samples."""
    return iter({(job.group, job.fold, *job.model.recipe[:2]): job for job in jobs}.values())


def _preparations(jobs: list[Job], surveys: dict[Source, Survey]) -> list[Task]:
    """A task for each day, which reads it once for all the labels and features that jobs need."""
    wanted = defaultdict(list)
    for job in _distinct(jobs):
        target, inputs, training = job.model.recipe[:3]
        for part in job.parts:
            thinning = thinning_for(
                [surveys[source] for source in part.sources], target, training.max_samples
            )
            for source in part.sources:
                wanted[source].append((target, inputs, thinning))
    return [partial(_prepare_day, source, needs) for source, needs in wanted.items()]


def _prepare_day(source: Source, needs: list[tuple]) -> None:
    load: Callable = cache(source.load)
    for target, inputs, thinning in needs:
        prepare(source, target, inputs, thinning, load)


def _without_unusable_horizons(jobs: list[Job]) -> tuple[list[Job], list[str]]:
    """A horizon that the data is too short for is an error, unless there is another to go on with."""
    errors: dict[str, BookcastError] = {}
    for job in _distinct([job for job in jobs if not job.done]):
        try:
            training, *_ = map(job.model.samples, job.parts, PARTS)
        except BookcastError as error:
            errors.setdefault(job.model.recipe.target.horizon, error)
        else:
            job.model.check_training(training)
    kept = [job for job in jobs if job.model.recipe.target.horizon not in errors]
    if not kept:
        raise next(iter(errors.values()))
    return kept, [f"Skipped a horizon that the data is too short for: {error}." for error in errors.values()]
