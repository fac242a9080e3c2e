import datetime as dt
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import bookcast as bc
from bookcast.datasets.samples import Samples
from bookcast.datasets.split import extent, hold_out, walk_forward
from bookcast.datasets.targets import FillTarget, MoveTarget
from bookcast.features.inputs import Inputs
from tests.support.studies import with_other_future


def market(days, events=2_000, **more):
    return bc.simulate(days, events, "large-tick", **more)


def moments(part):
    return sum(len(day.sample_rows) for day in part)


@pytest.mark.parametrize(("dates", "sizes"), [(5, [3, 1, 1]), (7, [4, 2, 1]), (100, [60, 20, 20])])
def test_five_dates_or_more_are_cut_between_dates(dates, sizes):
    days = market(dates)
    parts = bc.split(days)
    assert list(map(len, parts)) == sizes
    assert [source for part in parts for source in part.sources] == list(days.sources)


@pytest.mark.parametrize("dates", [1, 2, 4])
def test_fewer_dates_are_cut_by_the_moments_of_all_symbols(dates):
    days = bc.read([market(dates, symbol="SIMA"), market(dates, 1_000, symbol="SIMB")])
    parts, total = bc.split(days), moments(days)
    assert list(map(moments, parts)) == pytest.approx([0.6 * total, 0.2 * total, 0.2 * total], abs=2)
    assert sum(map(moments, parts)) == total
    for part in parts:
        assert extent(part.where(lambda source: source.symbol == "SIMA")) == extent(
            part.where(lambda source: source.symbol == "SIMB")
        )


def test_named_dates():
    days = market(10)
    dates = days.dates
    parts = bc.split(days, valid_from=dates[2], test_from=str(dates[5]))
    assert [part.dates for part in parts] == [dates[:2], dates[2:5], dates[5:]]
    parts = bc.split(days, test_from=dates[4])
    assert [part.dates for part in parts] == [dates[:3], dates[3:4], dates[4:]]


@pytest.mark.parametrize(
    ("valid", "test", "message"),
    [(2, None, "needs test_from"), (0, 3, "no training"), (3, 2, "no validation"), (None, 0, "no training")],
)
def test_dates_that_leave_a_part_empty(valid, test, message):
    days = market(5)
    valid, test = (None if index is None else days.dates[index] for index in (valid, test))
    with pytest.raises(bc.BookcastError, match=message):
        bc.split(days, valid_from=valid, test_from=test)


def test_a_date_that_is_none():
    with pytest.raises(bc.BookcastError, match="not a date"):
        bc.split(market(5), test_from="03/04/2024")
    with pytest.raises(bc.BookcastError, match="no test data"):
        bc.split(market(5), test_from=dt.date(2999, 1, 1))


@pytest.mark.parametrize("dates", [2, 7, 12])
def test_each_fold_validates_on_what_the_last_one_tested(dates):
    days = market(dates, 1_000)
    folds = walk_forward(days, 3)
    for before, fold in pairwise(folds):
        assert fold.valid.sources == before.test.sources
        assert moments(fold.train) == moments(before.train) + moments(before.valid)
    assert sum(map(moments, folds[-1])) == moments(days)


def test_holding_out_from_a_part_stays_inside_it():
    train = bc.split(market(1)).train
    early, late = hold_out(train)
    assert moments(early) == pytest.approx(3 * moments(late), abs=4)
    assert extent(late)[1] == extent(train)[1]


TARGETS = [
    FillTarget(),
    FillTarget(orders="fixed", horizon="none"),
    FillTarget(orders="tracked", horizon="none"),
    MoveTarget(horizon="2"),
    MoveTarget(horizon="10s"),
]


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: f"{type(target).__name__} {target.horizon}")
def test_no_label_or_input_depends_on_a_later_part(target):
    day = market(1, 4_000, levels=2)[0]
    train, valid, _ = bc.split(day)
    for part in train, valid:
        span = part.sources[0].span
        changed = bc.Days([bc.Days([with_other_future(day, span[1])]).sources[0].between(*span)])
        one, other = (Samples(days, target, Inputs(window=3, levels=2)) for days in (part, changed))
        numbers = np.arange(len(one))
        assert len(one) > 100
        assert day.time[one.column("end_row", numbers)].max() < span[1]
        np.testing.assert_equal(other.days[0].labels, one.days[0].labels)
        np.testing.assert_equal(other.inputs_of(numbers), one.inputs_of(numbers))


@pytest.mark.parametrize(
    "target", [*TARGETS[::2], FillTarget(per_day=50), MoveTarget(horizon=1, every_row=True)]
)
def test_a_symbol_may_have_no_samples_in_a_part(target):
    early = market(1, symbol="SIMA")[0]
    early = replace(early, hours=(early.hours[0], int(early.time[100])))
    test = Samples(bc.split([early, market(1, symbol="SIMB")]).test, target, Inputs(window=3))
    assert set(test.keys(np.arange(len(test)))["symbol"]) == {"SIMB"}
