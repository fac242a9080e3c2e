"""From a study and its data to jobs. All that can be refused is refused here, before anything is written."""

import hashlib
from collections import defaultdict
from functools import partial
from itertools import chain, product
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from bookcast.datasets.daily import Need, prepare_parts, survey_parts
from bookcast.datasets.samples import thinning_for
from bookcast.datasets.split import Split, split, walk_forward
from bookcast.datasets.survey import Survey, coverage
from bookcast.datasets.ticks import tick_sizes
from bookcast.errors import BookcastError
from bookcast.market.days import Days, Source
from bookcast.market.tally import Seen, Tally
from bookcast.models.fills import FillModel
from bookcast.studies.jobs import Job
from bookcast.studies.study import BASELINES, MOST_JOBS, Study
from bookcast.studies.workers import Runner, results

PARTS = "training", "validation", "test"
LONGEST_NAME = 120  # characters

Splits = dict[tuple[str, int], Split]  # for each symbol that is fitted alone (or "" for all) and each fold


class Plan(NamedTuple):
    jobs: list[Job]
    skipped: list[str]  # what the data cannot feed, with the reason
    surveys: dict[Source, Survey]

    @property
    def tally(self) -> Tally:
        days = self.surveys.items()
        return Tally({_day(source): Seen(day.rows, day.tick_size, day.counts) for source, day in days})

    def thinning(self, job: Job, part: Days) -> int:
        target, _, training = job.model.recipe[:3]
        return thinning_for([self.surveys[source] for source in part.sources], target, training.max_samples)


def plan(study: Study, days: Days, folder: Path, device: str, run: Runner) -> Plan:
    splits = _splits(study, days)
    if len(splits) * len(study.labels) * len(study.horizons) * study.seeds > MOST_JOBS:
        raise BookcastError(f"this study has more than {MOST_JOBS:,} jobs; divide it")
    jobs, surveys = _jobs(study, splits, folder, device), _surveys(splits, run)
    tick_sizes(surveys)  # the test part's too, which no fit sees
    planned = _without_unsuited(Plan(jobs, [], surveys), study)
    # One job for each set of samples stands for all that share it.
    distinct = {_samples_key(job): job for job in planned.jobs if not job.done}
    _prepare(planned, list(distinct.values()), run)
    shortages = results(run, "Checking", [partial(_shortage, job) for job in distinct.values()])
    return _without_short(planned, study, dict(zip(distinct, shortages, strict=True)))


def _splits(study: Study, days: Days) -> Splits:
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


def _jobs(study: Study, splits: Splits, folder: Path, device: str) -> list[Job]:
    horizons, seeds = study.horizons, range(study.seed, study.seed + study.seeds)
    mixed = not all(horizon.isdigit() for horizon in horizons)
    jobs = []
    for (group, fold), label, horizon, seed in product(splits, study.labels, horizons, seeds):
        model = study.new_model(label, horizon, seed, device)
        if isinstance(model, FillModel):
            model.spans(study.within or None)
        varying = {
            "symbol": group,
            "horizon": horizon if len(horizons) > 1 else "",
            "fold": str(fold) if study.folds > 1 else "",
            "seed": str(seed) if study.seeds > 1 else "",
        }
        name = _file_name([*label.split(), *(f"{what}={value}" for what, value in varying.items() if value)])
        jobs.append(Job(folder, name, label, model, splits[group, fold], group, fold, study.within, mixed))
    return jobs


def _file_name(words: list[str]) -> str:
    name = quote("_".join(words), safe="=,").replace("=", "-")
    if len(name) > LONGEST_NAME:
        return f"{name[:LONGEST_NAME]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"
    return name


def _day(source: Source) -> str:
    return f"{source.symbol} {source.date}"


def _surveys(splits: Splits, run: Runner) -> dict[Source, Survey]:
    by_day = defaultdict(list)
    sources = {source: None for parts in splits.values() for part in parts for source in part.sources}
    for source in Days(sources).sources:  # by date, since a file may hold all the symbols of one
        by_day[_day(source)].append(source)
    found = results(run, "Reading", [partial(survey_parts, parts) for parts in by_day.values()])
    return dict(zip(chain(*by_day.values()), chain(*found), strict=True))


def _prepare(planned: Plan, jobs: list[Job], run: Runner) -> None:
    by_day: dict[str, dict[Need, None]] = {_day(source): {} for source in planned.surveys}
    for job in jobs:
        for part in job.parts:
            wanted = job.model.recipe.target, job.model.recipe.inputs, planned.thinning(job, part)
            for source in part.sources:
                by_day[_day(source)][Need(source, *wanted)] = None
    results(run, "Preparing", [partial(prepare_parts, list(needs)) for needs in by_day.values() if needs])


def _samples_key(job: Job) -> tuple:
    return job.group, job.fold, job.model.recipe.target, job.model.recipe.inputs


def _without_unsuited(planned: Plan, study: Study) -> Plan:
    """Inputs shrink to what all the data has, so that no part or symbol lacks what was learned."""
    held, causes = coverage(planned.surveys.values()), {}
    origin = min(planned.surveys, key=lambda source: coverage([planned.surveys[source]])).origin
    for job in planned.jobs:
        try:
            job.model.shrink_to(held, origin)
        except BookcastError as error:
            causes[job.label] = str(error)
    return _without_models(planned, study, causes)


def _shortage(job: Job) -> str:
    """Why there is too little data for a job, if there is."""
    try:
        training, *_ = map(job.model.samples, job.parts, PARTS)
        job.model.check_training(training)
    except BookcastError as error:
        return str(error)
    return ""


def _without_short(planned: Plan, study: Study, shortages: dict[tuple, str]) -> Plan:
    """What is too short even for the baseline rules out a horizon, which is an error if it is the last."""
    short = {job: cause for job in planned.jobs if (cause := shortages.get(_samples_key(job)))}
    horizons = {job.horizon: cause for job, cause in short.items() if job.label == BASELINES[study.job]}
    jobs = [job for job in planned.jobs if job.horizon not in horizons]
    if not jobs:
        raise BookcastError(next(iter(horizons.values())))
    skipped = [f"Skipped the horizon {horizon}: {cause}." for horizon, cause in horizons.items()]
    planned = planned._replace(jobs=jobs, skipped=planned.skipped + skipped)
    return _without_models(planned, study, {job.label: short[job] for job in jobs if job in short})


def _without_models(planned: Plan, study: Study, causes: dict[str, str]) -> Plan:
    if causes and not study.skip_unsuited:
        raise BookcastError(next(iter(causes.values())))
    return planned._replace(
        jobs=[job for job in planned.jobs if job.label not in causes],
        skipped=planned.skipped + [f"Skipped {label}: {cause}." for label, cause in causes.items()],
    )
