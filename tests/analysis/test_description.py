import datetime as dt
from dataclasses import replace

import numpy as np
import pytest

import bookcast as bc
from bookcast.analysis import activity
from bookcast.analysis.waits import INSIDE, LEVELS
from bookcast.market.assemble import RawDay, assemble
from bookcast.market.day import BUY, SELL, Kind, Messages
from bookcast.market.hours import NEW_YORK, instant
from bookcast.market.options import Options
from bookcast.scores.nonparametric import aalen_johansen, kaplan_meier
from bookcast.units import SECOND

DATE = dt.date(2024, 3, 4)
# Seconds after 10:00, then the message, with prices in cents.
STORY = [
    (0, Kind.ADD, BUY, 1, 1000, 100),
    (0, Kind.ADD, SELL, 2, 1004, 300),
    (100, Kind.ADD, BUY, 3, 1001, 50),  # one tick inside; filled after 200 s
    (200, Kind.ADD, SELL, 4, 1004, 100),  # at the touch; cancelled after 250 s
    (300, Kind.HIDDEN, BUY, 0, 1001, 30),
    (300, Kind.EXECUTE, BUY, 3, 1001, 50),
    (450, Kind.DELETE, SELL, 4, 1004, 100),
    (600, Kind.EXECUTE, SELL, 2, 1004, 20),
]


def story(trading=None):
    seconds, kind, side, *rest = np.array(STORY).T
    raw = RawDay(
        symbol="X",
        date=DATE,
        zone=NEW_YORK,
        place=str,
        time=instant(DATE, NEW_YORK, dt.timedelta(hours=10)) + seconds * SECOND,
        messages=Messages(kind.astype(np.int8), side.astype(np.int8), *map(np.ascontiguousarray, rest)),
        trading=trading,
        price_scale=100,
    )
    return assemble(raw, Options())


@pytest.fixture(scope="module")
def days():
    return bc.simulate(3, 6_000)


@pytest.mark.parametrize("chunk", [1, 4, activity.CHUNK])
def test_market_means_are_over_time(monkeypatch, chunk):
    monkeypatch.setattr(activity, "CHUNK", chunk)
    assert bc.describe(story()).market.row(0, named=True) == pytest.approx(
        {
            "symbol": "X",
            "spread": (4 * 400 + 3 * 200) / 600,
            "one_tick": 0,
            "ask_size": (300 * 350 + 400 * 250) / 600,
            "bid_size": (100 * 400 + 50 * 200) / 600,
            "mid": (10.02 * 400 + 10.025 * 200) / 600,
            "large_tick": False,
            "trades_per_minute": 2 / 10,
            "executions_per_minute": 3 / 10,
            "hidden_share": 0.3,
        }
    )


def test_fills_by_placement():
    found = bc.describe(story())
    assert found.fills[:3].select("group", "orders", "filled", "cancelled", "fill_time").rows() == [
        ("all orders", 4, 0.5, 0.25, 400),
        ("level 1", 1, 0, 1, None),
        ("1 tick inside", 1, 1, 0, 200),
    ]
    in_trades = found.curves.filter(group="all orders", unit="trades")
    assert in_trades.select("time", "waiting", "incidence").rows() == [(0, 4, 0), (1, 4, 0.25), (2, 2, 0.5)]


def test_patterns_and_signals():
    found = bc.describe(story())
    first, second = found.intraday[:2].rows(named=True)
    assert (first["clock"], second["clock"]) == (dt.time(10), dt.time(10, 5))
    assert (first["spread"], second["spread"]) == pytest.approx((10 / 3, 4))
    assert (first["volatility"], second["volatility"]) == pytest.approx((np.sqrt(2 * 0.5**2 / 30), 0))
    assert (first["volume_per_minute"], second["volume_per_minute"]) == (0, 16)
    assert (first["touch_filled"], second["touch_filled"]) == (0, None)
    assert first["probes_filled"] == pytest.approx(10 / 300 / 2, abs=0.005)  # buys in the last 10 s
    assert found.signals.select("row", "microprice", "imbalance").row(0) == pytest.approx((5, 10.008, -0.6))


def test_a_halt_is_counted_and_left_out():
    found = bc.describe(story(trading=np.array([1, 1, 0, 0, 1, 1, 1, 1], bool)))
    assert found.quality.select("halts", "samples", "longest_silence").row(0) == (1, 4, 150)
    assert found.market["spread"].item() == pytest.approx(4)


def test_pooled_days_agree_with_the_labels(days):
    fills = bc.describe(days).fills
    for group, orders in {"all orders": LEVELS["level 1"].replace(level=0), **LEVELS, **INSIDE}.items():
        labels = bc.label_fills(days, **orders.model_dump())
        duration, outcome = labels["duration"].to_numpy(), labels["outcome"].to_physical().to_numpy()
        row = fills.filter(group=group).row(0, named=True)
        assert row["orders"] == len(labels)
        assert row["fill_time"] == pytest.approx(labels.filter(outcome="filled")["duration"].mean())
        assert row["incidence_60s"] == pytest.approx(aalen_johansen(duration, outcome, 60), rel=1e-3)
        assert row["kaplan_meier_60s"] == pytest.approx(
            1 - kaplan_meier(duration, outcome == 1, 60), rel=0.02
        )


def test_symbols_are_kept_apart(days):
    large = bc.simulate(1, 6_000, "large-tick")
    both = bc.describe([days, large])
    assert both.market.select("symbol", "large_tick").rows() == [("SIMLARGE", True), ("SIMSMALL", False)]
    assert both.fills.filter(symbol="SIMLARGE").equals(bc.describe(large).fills)
    assert both.notes[0] == "SIMLARGE, SIMSMALL: simulated data."


def test_days_without_messages_do_not_dilute_the_trades(days):
    mixed = bc.describe([days[0], replace(days[1], messages=None)])
    assert mixed.market["trades_per_minute"].item() == bc.describe(days[0]).market["trades_per_minute"].item()
    assert any("(1 of 2 days): books without messages" in note for note in mixed.notes)


def test_rows_without_a_clock_weigh_the_same(days):
    day = days[0]
    rows = np.arange(len(day))
    found = bc.describe(replace(day, zone=None, messages=None, time=rows, moment=rows >= 0, hours=(100, 300)))
    assert found.market["spread"].item() == pytest.approx(
        np.diff(day.book.price[:, 0, 100:300].T).mean() / 100
    )
    assert found.fills is None and found.intraday.is_empty()
    assert any("no clock" in note for note in found.notes)


def test_goog(goog):
    found = bc.describe(goog())
    assert found.fills.select("orders", "filled").row(0) == pytest.approx((71_258, 5_480 / 71_258))
    assert found.quality.select("tick", "halts", "crossed").row(0) == (0.01, 0, 0)


def test_censoring_cancels_overstates_fills_on_aapl(sample_data):
    orders = bc.describe(sample_data / "probe-oracle/AAPL_first_hour.zip").fills.row(0, named=True)
    assert (orders["incidence_60s"], orders["kaplan_meier_60s"]) == pytest.approx((0.064, 0.262), abs=1e-3)
