"""A study's work on one day, as tasks for any process. Each reads its day at most once."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from bookcast.datasets.cache import Arrays, cached
from bookcast.datasets.samples import prepare
from bookcast.datasets.survey import Survey, survey
from bookcast.datasets.targets import FillTarget, Target
from bookcast.errors import BookcastError
from bookcast.features.inputs import Inputs
from bookcast.labels.orders import Outcome
from bookcast.market.day import Day
from bookcast.market.days import Days, Source
from bookcast.units import SECOND


class Need(NamedTuple):
    source: Source
    target: Target
    inputs: Inputs
    thinning: int


def pinned(days: Days) -> Days:
    """The days with their digests taken once. Reading one that has changed since is an error."""

    def pin(source: Source) -> Source:
        digest = source.digest()
        return replace(source, read=partial(_read_unchanged, source, digest), digest=partial(str, digest))

    return Days(map(pin, days.sources))


def survey_parts(parts: Sequence[Source]) -> list[Survey]:
    """`parts` are stretches of one day."""
    read = cache(parts[0].read)
    return [survey(replace(part, read=read)) for part in parts]


def prepare_parts(needs: Sequence[Need]) -> None:
    """Fill the cache for stretches of one day."""
    read = cache(needs[0].source.read)
    for source, target, inputs, thinning in needs:
        prepare(replace(source, read=read), target, inputs, thinning)


def fill_counts(source: Source, target: FillTarget, thinning: int) -> np.ndarray:
    """By the paper's rule and by the default: the probes, those filled within a second, and all filled."""

    def build() -> Arrays:
        day, counts = source.load(), []
        for rule in "paper", "queue":
            fills, _ = target.replace(rule=rule).place(day, thinning)
            durations = fills.duration[fills.outcome == Outcome.FILLED]
            counts.append([len(fills.row), np.sum(durations <= SECOND), len(durations)])
        return {"counts": np.array(counts)}

    return np.array(cached(("rules", source.digest(), source.span, target, thinning), build)["counts"])


def _read_unchanged(source: Source, digest: str) -> Day:
    day = source.read()
    if source.digest() != digest:
        raise BookcastError(f"{source.origin} changed during the study; restore it, or start another run")
    return day
