"""What a study concludes from its jobs, and what its report must say about how it was done."""

import datetime as dt
from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean
from zoneinfo import ZoneInfo

import numpy as np

from bookcast.datasets.samples import Samples, thinning_for
from bookcast.datasets.split import DAWN, DUSK, Cut, extent
from bookcast.datasets.targets import FillTarget
from bookcast.labels.orders import Outcome
from bookcast.market import simulator
from bookcast.market.days import Days
from bookcast.models.catalogue import PAPER_MODELS
from bookcast.models.model import LABEL_SAMPLES
from bookcast.studies.job_record import JobRecord, StudyContext
from bookcast.studies.jobs import Job
from bookcast.studies.plan import PARTS, Plan
from bookcast.studies.study import BASELINES, Study
from bookcast.units import SECOND


def select(records: list[JobRecord]) -> dict[tuple[str, str], str]:
    """The lowest validation loss, averaged over seeds. Later folds validate on what earlier ones test."""
    losses: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        if record.fold == 0:
            losses[record.group, record.horizon][record.model].append(record.validation_loss)
    return {key: min(models, key=lambda model: fmean(models[model])) for key, models in losses.items()}


def context(study: Study, plan: Plan, records: list[JobRecord], failures: list[str]) -> StudyContext:
    target = plan.jobs[0].model.recipe.target
    return StudyContext(
        baseline=BASELINES[study.job],
        selected=select(records),
        facts=dict(_facts(study, plan)),
        notes=[*failures, *plan.skipped, *_notes(study, plan)],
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
    yield "Data", str(plan.tally)
    for name, part in zip(PARTS, first.parts, strict=True):
        yield name.capitalize() + (" (first fold)" if study.folds > 1 else ""), _period(part, zone)
    if study.folds > 1:
        yield "Folds", f"{study.folds}, walking forward"
    settings = target.model_dump(exclude_defaults=True) | {"horizon": ", ".join(study.horizons)}
    yield (
        "Labels",
        "; ".join(
            f"{name} {value}"
            for name, value in (
                {"orders": target.orders} | settings if study.job == "fills" else settings
            ).items()
        ),
    )
    yield "Seeds", str(study.seeds)


def _period(part: Days, zone: str | None) -> str:
    def spelled(cut: Cut) -> str:
        if cut.instant in (DAWN, DUSK):
            return str(cut.date)
        if zone is None:
            return f"{cut.date} row {cut.instant:,}"
        return f"{dt.datetime.fromtimestamp(cut.instant // SECOND, ZoneInfo(zone)):%Y-%m-%d %H:%M:%S}"

    return " to ".join(map(spelled, extent(part)))


def _notes(study: Study, plan: Plan) -> Iterator[str]:
    first = plan.jobs[0]
    target, _, training = first.model.recipe[:3]
    if simulated := sorted(
        {each.symbol for each in plan.surveys if each.symbol.startswith(simulator.PREFIX)}
    ):
        yield f"The data of {', '.join(simulated)} is simulated."
    if study.preset == "paper":
        yield "This is the paper's protocol, not bookcast's default method."
    full = PAPER_MODELS[study.job].get("steps") if study.preset == "paper" else None
    steps = min(job.model.recipe.training.steps for job in plan.jobs if job.model.name != "price-level")
    if steps < (full or 0):
        yield f"The training budget was cut to {steps:,} steps, from the paper's {full:,}."
    elif "steps" in study.shared:
        yield f"The training budget was set to {steps:,} steps."
    for name, part in zip(PARTS, first.parts, strict=True):
        thinning = thinning_for(
            [plan.surveys[source] for source in part.sources], target, training.max_samples
        )
        if thinning > 1:
            yield f"The {name} part uses a random one in {thinning} of its samples; `--max-samples 0` uses all."
    if isinstance(target, FillTarget):
        yield from _fill_notes(first, target)


def _fill_notes(job: Job, target: FillTarget) -> Iterator[str]:
    def shares(target: FillTarget, outcome: Outcome) -> tuple[float, float]:
        """Of the training orders: those with this outcome, and those that have it within a second."""
        samples = Samples(
            job.parts.train, target, job.model.recipe.inputs, job.model.recipe.training.max_samples
        )
        numbers = samples.choose(LABEL_SAMPLES)
        ended = samples.column("outcome", numbers) == outcome
        return float(np.mean(ended)), float(np.mean(ended & (samples.column("duration", numbers) <= 1)))

    if not target.tracked:
        yield "Probes are hypothetical orders, and are assumed to have no impact on the market."
    if target.rule == "paper" and not target.tracked:
        paper, queue = shares(target, Outcome.FILLED), shares(target.replace(rule="queue"), Outcome.FILLED)
        yield (
            f"The paper's rule fills {paper[1]:.1%} of the training probes within a second and {paper[0]:.1%} in all. "
            f"The default rule, which waits for the queue ahead, fills {queue[1]:.1%} and {queue[0]:.1%}."
        )
    if target.tracked and not target.competing:
        yield (
            "Cancels count as censoring, so a probability is that of an order that nobody would cancel. It overstates "
            f"real fills, and means little if many orders are lost from view: here {shares(target, Outcome.LOST)[0]:.1%}."
        )
