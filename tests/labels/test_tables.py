"""Labels as users get them: from Python and from the command line."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import bookcast as bc
from bookcast.labels import daily
from bookcast.labels.fills import Sampling, sample_orders
from bookcast.labels.orders import Orders
from bookcast.market.day import BUY, SELL, Kind
from tests.support.toy_markets import random_day, top_levels, toy_day


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labels") / "data"
    bc.ingest(bc.simulate(days=2, events=2000), folder, format="lobster")
    return folder


def test_the_table_is_in_the_currency_and_seconds():
    rows = [
        (0, Kind.ADD, BUY, 1, 100, 10),
        (0, Kind.ADD, SELL, 2, 104, 10),
        (250, Kind.HIDDEN, BUY, 0, 99, 1),
    ]
    table = bc.label_fills(toy_day(rows)).head(2)
    assert table.schema["time"] == pl.Datetime("ns", "UTC")
    assert table.drop("symbol", "date", "time").to_dict(as_series=False) == {
        "row": [1, 1],
        "side": ["buy", "sell"],
        "price": [1.0, 1.04],
        "size": [1.0, 1.0],
        "duration": [0.25, 0.25],
        "outcome": ["filled", "open"],
        "reason": ["hidden", None],
        "end_row": [2, 2],
        "fill_price": [1.0, None],
        "filled": [1.0, 0.0],
    }


@pytest.mark.parametrize(
    "label",
    [
        lambda day: bc.label_fills(day, at="both", horizon="20ms", latency="3ms", size=5),
        lambda day: bc.label_fills(day, orders="fixed", horizon="none", per_day=9),
        lambda day: bc.label_fills(day, orders="tracked", horizon="20ms", at="both"),
        lambda day: bc.label_moves(day, 2),
    ],
)
def test_batches_change_nothing(label, monkeypatch):
    days = [random_day(1, 400), top_levels(random_day(2, 400), 2)]
    whole = [label(day) for day in days]
    monkeypatch.setattr(daily, "BATCH_ROWS", 37)
    for day, expected in zip(days, whole, strict=True):
        assert_frame_equal(label(day), expected, check_exact=True)


@pytest.mark.parametrize(("orders", "count"), [("pegged", 20), ("tracked", 10)])
def test_a_sample_is_part_of_the_whole(orders, count):
    day = random_day(3)
    whole, sample = bc.label_fills(day, orders=orders), bc.label_fills(day, orders=orders, per_day=10)
    assert len(sample) == count
    assert_frame_equal(sample, whole.filter(pl.col("row").is_in(sample["row"].to_list())))
    drawn = sample_orders(day, Orders(orders=orders), "moments", Sampling(per_day=10))
    assert np.array_equal(drawn.row, sample["row"])


def test_days_do_not_touch_each_other(folder):
    days = bc.read(folder)
    for label in (bc.label_moves, lambda data: bc.label_fills(data, at="both", horizon="none")):
        assert_frame_equal(label(days), pl.concat(label(day) for day in days))


def test_a_day_without_messages_is_refused():
    with pytest.raises(bc.BookcastError, match="no messages"):
        bc.label_fills(replace(random_day(0), messages=None))


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ("", {}),
        (
            "--orders fixed --no-hidden --horizon none",
            {"orders": "fixed", "hidden": False, "horizon": "none"},
        ),
        ("--orders tracked --event complete", {"orders": "tracked", "event": "complete"}),
        ("--at clock --per-day 50 --seed 4", {"at": "clock", "per_day": 50, "seed": 4}),
        ("--size 300 --latency 5ms --level 2", {"size": 300, "latency": "5ms", "level": 2}),
        ("--inside 1 --rule paper --no-cross", {"inside": 1, "rule": "paper", "cross": False}),
    ],
)
def test_the_command_writes_the_same_fills(cli, folder, tmp_path, flags, settings):
    done = cli("label", "fills", folder, *flags.split(), "--out", tmp_path / "f.parquet")
    expected = bc.label_fills(folder, **settings)
    assert f"{len(expected):,} orders" in done.stdout
    assert_frame_equal(pl.read_parquet(tmp_path / "f.parquet"), expected)


def test_the_command_writes_the_same_moves(cli, folder, tmp_path):
    cli("label", "moves", folder, "--horizon", "3", "--out", tmp_path / "m.csv")
    columns = "symbol", "row", "change", "end_row"
    assert_frame_equal(
        pl.read_csv(tmp_path / "m.csv").select(columns), bc.label_moves(folder, 3).select(columns)
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("fills --horizon 60", "a unit"),
        ("fills --orders floating", "pegged"),
        ("fills --level 11", "too few"),
        ("fills --inside 9999", "nothing to label"),
        ("moves --horizon 99999", "too short"),
    ],
)
def test_bad_requests_get_one_line_and_no_file(cli, folder, tmp_path, arguments, cause):
    done = cli("label", *arguments.split(), folder, "--out", tmp_path / "f.parquet")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert cause in done.stderr
    assert not list(tmp_path.iterdir())
