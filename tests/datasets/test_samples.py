from dataclasses import replace

import numpy as np
import pytest

import bookcast as bc
from bookcast.datasets import queries
from bookcast.datasets.daily import Need, prepare_parts, survey_parts
from bookcast.datasets.samples import Samples
from bookcast.datasets.targets import FillTarget, MoveTarget
from bookcast.features.inputs import Inputs


@pytest.fixture(scope="module")
def days():
    return bc.read([bc.simulate(2, 2_000, "large-tick", symbol=symbol) for symbol in ("SIMA", "SIMB")])


@pytest.mark.parametrize(
    ("target", "inputs"),
    [
        (FillTarget(), Inputs(for_orders=True)),
        (FillTarget(orders="tracked"), Inputs(for_orders=True, window=20, snapshot=True)),
        (FillTarget(), Inputs(for_orders=True, features="paper", window=5, window_in="trades")),
        (MoveTarget(horizon="2"), Inputs(features="book", window=10)),
    ],
)
def test_samples_of_many_days_are_what_each_day_gives_alone(days, target, inputs):
    alone = []
    for day in days:
        labels = target.label(day, 1, min(target.depth, inputs.levels))
        asked = queries.Queries(*(labels[name] for name in queries.Queries._fields))
        alone += queries.Feed(day, inputs).batches(asked)
    samples = Samples(days, target, inputs)
    shuffled = np.random.default_rng(0).integers(len(samples), size=3_000)
    numbers = np.concatenate([shuffled, samples.starts[:-1], samples.starts[1:] - 1])
    for found, expected in zip(samples.inputs_of(numbers), zip(*alone, strict=True), strict=True):
        np.testing.assert_array_equal(found, np.concatenate(expected)[numbers])


def test_keys_and_columns_are_those_of_the_label_table(days):
    samples, table = Samples(days, MoveTarget(horizon="2"), Inputs()), bc.label_moves(days, horizon=2)
    numbers = samples.choose(500)
    assert len(samples) == len(table)
    assert samples.keys(numbers).equals(table[numbers].select("symbol", "date", "time", "row"))
    np.testing.assert_array_equal(samples.column("change", numbers[::-1]), table["change"][numbers[::-1]])


@pytest.mark.parametrize("target", [FillTarget(), FillTarget(orders="tracked"), MoveTarget(horizon="2")])
def test_thinning_keeps_an_even_share_of_every_day(days, target):
    whole = Samples(days, target, Inputs())
    thin = Samples(days, target, Inputs(), most=len(whole) // 3)
    assert (whole.thinning, thin.thinning) == (1, 4)
    assert np.diff(thin.starts) == pytest.approx(np.diff(whole.starts) / 4, rel=0.15)
    assert np.mean(thin.days[0].labels["row"]) == pytest.approx(
        np.mean(whole.days[0].labels["row"]), rel=0.15
    )


def test_a_day_is_read_once_for_all_its_parts_and_then_not_again():
    [source], reads = bc.simulate(events=2_000, seed=77).sources, []
    counted = replace(source, read=lambda: reads.append(1) or source.read())
    parts = bc.split(bc.Days([counted]))
    sources = [part.sources[0] for part in parts]
    survey_parts(sources)
    prepare_parts(
        [Need(each, FillTarget(), Inputs(window=window), 1) for each in sources for window in (1, 5)]
    )
    assert len(reads) == 3
    for part in bc.split(bc.Days([counted])):
        Samples(part, FillTarget(), Inputs(window=5))
    assert len(reads) == 3
