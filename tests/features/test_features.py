import hashlib
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bookcast import BookcastError, simulate, threads
from bookcast.datasets.queries import Feed, Queries
from bookcast.features import tape
from bookcast.features.columns import squash, unsquash
from bookcast.features.inputs import FEATURE_SETS, Coverage, Inputs
from bookcast.labels.instants import Instants, moments
from bookcast.market.day import BUY, SELL, Book, Kind, Messages
from tests.support.toy_markets import random_day, top_levels, toy_day

MS = 1_000_000
ADD, DELETE, EXECUTE, HIDDEN = Kind.ADD, Kind.DELETE, Kind.EXECUTE, Kind.HIDDEN


@pytest.fixture(scope="module")
def day():
    return simulate(events=3_000, seed=5)[0]


@pytest.fixture(scope="module")
def toy():
    return toy_day(
        [
            (0, ADD, BUY, 1, 100, 300),
            (0, ADD, BUY, 2, 97, 50),
            (0, ADD, SELL, 3, 104, 100),
            (1000, ADD, BUY, 4, 101, 20),
            (2000, EXECUTE, SELL, 3, 104, 30),
            (2000, EXECUTE, SELL, 3, 104, 10),
            (3000, HIDDEN, BUY, 0, 103, 100),
            (4000, DELETE, BUY, 4, 101, 20),
        ]
    )


def arrays(day, instants=None, side=BUY, **settings):
    inputs = Inputs(**settings).shrunk_to(Coverage.of(day))
    queries = Queries.of_moments(instants or moments(day))
    batches = Feed(day, inputs).batches(queries._replace(side=np.full_like(queries.side, side)))
    now, past = map(np.concatenate, zip(*batches, strict=True))
    return inputs, now, past


def named(day, instants=None, **settings):
    inputs, now, _ = arrays(day, instants, **settings)
    return dict(zip(inputs.now_names, now.T, strict=True))


def cut(day, rows):
    book = Book(*(np.ascontiguousarray(part[..., :rows]) for part in day.book))
    parts = {name: getattr(day, name)[:rows] for name in ("time", "moment", "trading")}
    return replace(day, messages=Messages(*(part[:rows] for part in day.messages)), book=book, **parts)


def reflected(day):
    """The same market with buyers and sellers exchanged."""
    top = 2 * int(day.book.price.max())
    price, size = (np.ascontiguousarray(part[::-1]) for part in day.book)
    messages = day.messages._replace(side=1 - day.messages.side, price=top - day.messages.price)
    return replace(day, messages=messages, book=Book(np.where(size > 0, top - price, 0), size))


def test_squash_is_log2_at_powers_of_two_and_linear_between():
    assert [squash(x) for x in (0.0, 0.5, 1.0, 2.0, 3.0, -7.0, 1023.0)] == [0, 0.5, 1, 1.5, 2, -3, 10]


@given(st.floats(-1e9, 1e9))
def test_unsquash_undoes_squash(value):
    assert unsquash(np.float64(squash(value))) == pytest.approx(value, rel=1e-5, abs=1e-6)


def test_micro_features_by_hand(toy):
    values = {name: unsquash(column) for name, column in named(toy).items()}
    warmed = 1 - np.exp(-np.arange(5))
    expected = {
        "spread": [4, 3, 3, 3, 4],
        "imbalance_1": [0.5, -80 / 120, -0.5, -0.5, 240 / 360],
        "bid_size_2": [50, 300, 300, 300, 50],
        "bid_gap_2": [3, 1, 1, 1, 3],
        "ask_gap_2": [0] * 5,
        "bid_last_change": [0, 1, 1, 1, -1],
        "bid_flow": [0, 20, 0, 0, -20],
        "ask_flow": [0, 0, -40, 0, 0],
        "ask_trades_1s": [0, 0, *np.exp(-np.arange(3)) / warmed[2:]],  # the two executions are one sweep
        "ask_hidden_1s": [0, 0, 0, *np.exp(-np.arange(2)) / warmed[3:]],  # above the mid, whatever its side
        "bid_hidden_1s": [0] * 5,
    }
    for name, column in expected.items():
        np.testing.assert_allclose(values[name], column, rtol=1e-5, atol=1e-6, err_msg=name)


def test_between_moments_only_the_clock_moves(toy):
    rows = np.array([5, 5])
    values = named(toy, Instants(rows, toy.time[rows] + [0, 500 * MS]))
    assert unsquash(values["idle"]) == pytest.approx([0, 5_000], rel=1e-5)
    assert values["ask_trades_1s"][1] < values["ask_trades_1s"][0]
    assert values["spread"][0] == values["spread"][1]


def test_order_flow_by_hand(toy):
    values = named(toy, features="order-flow")
    assert values["bid_flow_1"].tolist() == [0, 20, 0, 0, -20]
    assert values["bid_flow_2"].tolist() == [0, 300, 0, 0, -300]
    assert values["ask_flow_1"].tolist() == [0, 0, -40, 0, 0]


def test_paper_features_by_hand(toy):
    values = named(toy, features="paper")
    assert values["microprice"][0] * toy.price_scale == pytest.approx((100 * 100 + 104 * 300) / 400)
    assert np.diff(values["time_of_day"]) * 3600 == pytest.approx(1, abs=0.01)


def test_a_book_window_counts_prices_in_ticks_from_its_last_mid(day):
    inputs, _, past = arrays(day, features="book", window=10)
    rows = moments(day).row[90:100]
    mid = day.book.price[:, 0, rows[-1]].mean()
    assert inputs.past_names[:4] == ["ask_price_1", "ask_size_1", "bid_price_1", "bid_size_1"]
    np.testing.assert_array_equal(past[99, :, 4], (day.book.price[SELL, 1, rows] - mid) / day.tick)


def test_a_window_of_trades_ends_with_the_current_book(toy):
    inputs, _, past = arrays(toy, features="raw-book", only=("ask_size_1",), window=3, window_in="trades")
    assert inputs.past_names == ["ask_size_1"]
    assert past[..., 0].tolist() == [[100] * 3, [100] * 3, [60] * 3, [60] * 3, [60] * 3]
    _, _, past = arrays(toy, features="raw-book", only=("bid_size_1",), window=3, window_in="trades")
    assert past[-1, :, 0].tolist() == [20, 20, 300]


@pytest.mark.parametrize("window_in", ["moments", "trades"])
@pytest.mark.parametrize("features", FEATURE_SETS)
@given(seed=st.integers(0, 1_000), share=st.floats(0.2, 0.9))
def test_cutting_off_later_rows_changes_nothing(features, window_in, seed, share):
    day = random_day(seed)
    rows = np.flatnonzero(day.moment)
    short = cut(day, rows[int(share * len(rows))] + 1)
    if len(moments(short).row):
        settings = {"features": features, "window": 4, "window_in": window_in, "snapshot": True}
        for whole, part in zip(arrays(day, **settings)[1:], arrays(short, **settings)[1:], strict=True):
            assert np.isfinite(whole).all()
            np.testing.assert_array_equal(whole[: len(part)], part)


@pytest.mark.parametrize("features", ["micro", "order-flow", "book"])
def test_a_seller_sees_what_a_buyer_sees_in_the_mirror(day, features):
    settings = {"features": features, "window": 5, "snapshot": True}
    seller, buyer = arrays(day, side=SELL, **settings), arrays(reflected(day), side=BUY, **settings)
    for one, other in zip(seller[1:], buyer[1:], strict=True):
        np.testing.assert_allclose(one, other, atol=1e-5)


def test_a_deeper_feed_gives_the_same_features(day):
    deep, shallow = named(day, levels=2), named(top_levels(day, 2))
    shared = np.isin(day.time[moments(day).row], top_levels(day, 2).time)
    for name in "spread", "bid_adds_1s", "ask_deep_cancels_30s", "idle", "drift_30s", "net_flow_10":
        np.testing.assert_allclose(deep[name][shared], shallow[name], atol=1e-5, err_msg=name)


def test_inputs_shrink_to_the_data_and_then_refuse_less():
    inputs = Inputs().shrunk_to(Coverage(levels=2, messages=False, clock=False))
    assert {"spread", "bid_gap_2", "mid_trend_10"} <= set(inputs.now_names)
    assert not {"bid_gap_3", "idle", "bid_adds_1s"} & set(inputs.now_names)
    with pytest.raises(BookcastError, match="reads 2 book levels; this has 1"):
        inputs.check(Coverage(1, True, True), "X")
    with pytest.raises(BookcastError, match="no messages"):
        Inputs().check(Coverage(10, False, True), "X")
    with pytest.raises(BookcastError, match="10 book levels and the data has 5"):
        Inputs(features="book").shrunk_to(Coverage(5, True, True))


def test_features_are_those_that_saved_models_were_fitted_on(toy):
    """A change here needs a new model format, and a way to open the old one."""
    digest = hashlib.sha256()
    for features in FEATURE_SETS:
        inputs, now, _ = arrays(toy, features=features)
        digest.update(repr((inputs.now_names, now.astype(float).round(2).tolist())).encode())
    assert digest.hexdigest()[:16] == "deef6bbc18d48e29"


@pytest.mark.parametrize("features", FEATURE_SETS)
def test_two_threads_read_what_one_does(day, features, monkeypatch):
    inputs, rows = Inputs(features=features), day.sample_rows

    def in_two_reads():
        playing = tape.Tape(day, inputs)
        return [playing.read(part, day.time[part], inputs.layout.current) for part in np.split(rows, [900])]

    alone = in_two_reads()
    monkeypatch.setattr(tape, "LARGE", 0)
    monkeypatch.setattr(threads, "allowed", lambda: 2)
    np.testing.assert_equal(in_two_reads(), alone)


def test_a_window_repeats_the_first_step_of_the_day(day):
    steps, windows = arrays(day, features="raw-book")[1], arrays(day, features="raw-book", window=5)[2]
    assert np.array_equal(day.sample_rows, np.flatnonzero(day.quoted))
    np.testing.assert_array_equal(
        windows, steps[np.maximum(np.arange(len(steps))[:, None] + range(-4, 1), 0)]
    )
