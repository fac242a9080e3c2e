"""What a study concludes from its jobs, and what its report must say about how it was done."""

import datetime as dt
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from statistics import fmean
from zoneinfo import ZoneInfo

import numpy as np

from bookcast.datasets.daily import fill_counts
from bookcast.datasets.split import DAWN, DUSK, Cut, extent
from bookcast.datasets.targets import FillTarget
from bookcast.market.days import Days
from bookcast.market.simulator import is_simulated
from bookcast.models.recipe import resolve
from bookcast.studies.job_record import JobRecord, StudyContext
from bookcast.studies.plan import PARTS, Plan
from bookcast.studies.study import BASELINES, Study
from bookcast.studies.workers import Runner, results
from bookcast.units import SECOND


def select(records: list[JobRecord]) -> dict[tuple[str, str], str]:
    """The lowest validation loss, averaged over seeds. Later folds validate on what earlier ones test."""
    losses: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        if record.fold == 0:
            losses[record.group, record.horizon][record.model].append(record.validation_loss)
    return {key: min(models, key=lambda model: fmean(models[model])) for key, models in losses.items()}


def context(study: Study, plan: Plan, records: list[JobRecord], notes: list[str]) -> StudyContext:
    target = plan.jobs[0].model.recipe.target
    return StudyContext(
        baseline=BASELINES[study.job],
        selected=select(records),
        facts=dict(_facts(study, plan)),
        notes=notes,
        rope=study.rope,
        paper=study.preset == "paper",
        competing=isinstance(target, FillTarget) and target.competing,
    )


def _facts(study: Study, plan: Plan) -> Iterator[tuple[str, str]]:
    first = plan.jobs[0]
    target, zone = first.model.recipe.target, next(iter(plan.surveys.values())).zone
    symbols = ", ".join(sorted({source.symbol for source in plan.surveys}))
    yield "Symbols", symbols + (", each fitted alone" if study.per_symbol else "")
    if study.test_symbols:
        yield "Test symbols", f"{', '.join(study.test_symbols)}, never trained on"
    yield "Data", str(plan.tally).removeprefix("read ")
    for name, part in zip(PARTS, first.parts, strict=True):
        yield name.capitalize() + (" (first fold)" if study.folds > 1 else ""), _period(part, zone)
    if study.folds > 1:
        yield "Folds", f"{study.folds}, walking forward"
    settings = target.model_dump(include={"orders"}) | target.model_dump(exclude_defaults=True)
    settings["horizon"] = ", ".join(dict.fromkeys(job.horizon for job in plan.jobs))
    yield "Labels", "; ".join(f"{name.replace('_', ' ')} {value}" for name, value in settings.items())
    yield "Seeds", str(study.seeds)


def _period(part: Days, zone: str | None) -> str:
    def spelled(cut: Cut) -> str:
        if cut.instant in (DAWN, DUSK):
            return f"the {'start' if cut.instant == DAWN else 'end'} of {cut.date}"
        if zone is None:
            return f"{cut.date} row {cut.instant:,}"
        return f"{dt.datetime.fromtimestamp(cut.instant // SECOND, ZoneInfo(zone)):%Y-%m-%d %H:%M:%S}"

    return " to ".join(map(spelled, extent(part)))


def notes(study: Study, plan: Plan, run: Runner) -> Iterator[str]:
    """What a reader must know before trusting the scores."""
    yield from plan.skipped
    if simulated := sorted(filter(is_simulated, {source.symbol for source in plan.surveys})):
        yield f"The data of {', '.join(simulated)} is simulated."
    if study.preset == "paper":
        yield "This is the paper's protocol, not bookcast's default method."
    yield from _budget_notes(study, plan)
    for index, name in enumerate(PARTS):
        thinnings = sorted({plan.thinning(job, job.parts[index]) for job in plan.jobs})
        if thinnings != [1]:
            one_in = " or ".join(map(str, thinnings))
            yield f"The {name} part uses a random one in {one_in} of its samples; `--max-samples 0` uses all."
    target = plan.jobs[0].model.recipe.target
    if isinstance(target, FillTarget) and not target.tracked:
        yield "Probes are hypothetical orders, and are assumed to have no impact on the market."
        if target.rule == "paper":
            yield _compare_rules(plan, target, run)


def _budget_notes(study: Study, plan: Plan) -> Iterator[str]:
    changed = defaultdict(list)
    for label, model in {job.label: job.model for job in plan.jobs}.items():
        training, usual = model.recipe.training, resolve(study.job, model.name, study.preset, {}, {}).training
        if training.method == "descent" and training.steps != usual.steps:
            changed[training.steps, usual.steps].append(label)
    whose = "the paper's" if (study.job, study.preset) == ("moves", "paper") else "the usual"
    for (steps, full), labels in changed.items():
        verb = "cut" if steps < full else "raised"
        models = ", ".join(labels)
        yield f"The training budget of {models} was {verb} to {steps:,} steps, from {whose} {full:,}."


def _compare_rules(plan: Plan, target: FillTarget, run: Runner) -> str:
    sources = {source: None for job in plan.jobs if job.fold == 0 for source in job.parts.train.sources}
    thinning = plan.thinning(plan.jobs[0], Days(sources))
    tasks = [partial(fill_counts, source, target, thinning) for source in sources]
    total = np.sum(results(run, "Comparing fill rules", tasks), axis=0)
    paper, queue = (counts[1:] / counts[0] for counts in total)
    return (
        f"The paper's rule fills {paper[0]:.1%} of the training probes within a second and {paper[1]:.1%} "
        f"in all. The default rule, which waits for the queue ahead, fills {queue[0]:.1%} and {queue[1]:.1%}."
    )
