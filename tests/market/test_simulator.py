from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bookcast as bc
from bookcast.market.day import BUY, SELL, Kind
from bookcast.market.simulator import MARKETS, is_simulated
from bookcast.units import SECOND

markets = pytest.mark.parametrize("market", MARKETS)


@given(st.integers(1_000, 3_000), st.sampled_from(list(MARKETS)), st.integers(0, 2**70))
def test_a_day_has_exactly_its_rows_and_a_sound_book(events, market, seed):
    day = bc.simulate(1, events, market, seed)[0]
    assert len(day) == events
    assert (day.tick_size, day.counts) == (0.01, {})
    assert day.regular[0] <= day.time[0] and day.time[-1] < day.regular[1]
    assert day.quoted[day.moment].all()
    assert (day.book.size[:, :, day.moment] > 0).all()


def test_the_seed_symbol_and_date_decide_a_day():
    def prices(index=0, days=2, **settings):
        return bc.simulate(days, 2_000, **settings)[index].messages.price.tobytes()

    assert prices() == prices(days=1) == prices(levels=2)
    assert len({prices(), prices(1), prices(seed=1), prices(symbol="SIMB")}) == 4


def test_days_are_consecutive_weekdays():
    assert [date.day for date in bc.simulate(days=6).dates] == [2, 3, 4, 5, 8, 9]


@markets
def test_executions_follow_price_and_time(market):
    queues = [defaultdict(dict), defaultdict(dict)]
    executed = 0
    for kind, side, order, price, size in zip(*bc.simulate(1, 10_000, market)[0].messages, strict=True):
        if kind == Kind.EXECUTE:
            executed += 1
            assert price == (max if side == BUY else min)(at for at, queue in queues[side].items() if queue)
            assert order == next(iter(queues[side][price]))
        queue = queues[side][price]
        if kind == Kind.ADD:
            queue[order] = size
        elif kind != Kind.HIDDEN:
            queue[order] -= size
            if not queue[order]:
                del queue[order]
    assert executed > 100


@markets
@pytest.mark.parametrize("format", ["lobster", "store"])
def test_the_command_writes_the_same_bytes_and_they_read_back(cli, tmp_path, market, format):
    for name in "ab":
        flags = "--days", 2, "--events", 2_000, "--market", market, "--seed", 3, "--format", format
        assert cli("simulate", "--out", tmp_path / name, *flags).returncode == 0
    first, second = (
        {file.name: file.read_bytes() for file in (tmp_path / name).rglob("*") if file.is_file()}
        for name in "ab"
    )
    assert first == second
    for written, made in zip(bc.read(tmp_path / "a"), bc.simulate(2, 2_000, market, 3), strict=True):
        assert written.digest() == made.digest()
        assert set(written.counts) <= {"messages deeper than the book"}


@pytest.mark.parametrize(
    ("flag", "value", "cause"),
    [
        ("--events", 10, "events"),
        ("--events", 10**10, "limit"),
        ("--days", 0, "days"),
        ("--market", "medium", "large-tick"),
        ("--seed", -1, "seed"),
        ("--symbol", "AAPL", "SIM"),
        ("--symbol", "SIMO", "real symbol"),
    ],
)
def test_bad_settings_get_one_line(cli, tmp_path, flag, value, cause):
    result = cli("simulate", "--out", tmp_path / "out", flag, value)
    assert result.returncode == 1 and cause in result.stderr and result.stderr.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_real_symbols_are_not_taken_for_simulated_ones():
    assert all(map(is_simulated, ["SIMSMALL", "SIMA"]))
    assert not any(map(is_simulated, ["AAPL", "SIM", "SIMO", "SIMM4 X", "SIM4"]))


@markets
def test_imbalance_foretells_the_next_move(market):
    day = bc.simulate(1, 300_000, market, levels=1)[0]
    price, size = (part[:, 0, day.sample_rows] for part in day.book)
    moves = np.diff(price.sum(axis=0))
    changes = np.flatnonzero(moves)
    before = np.arange(changes[-1])
    imbalance = ((size[BUY] - size[SELL]) / size.sum(axis=0))[before]
    following = np.sign(moves[changes[np.searchsorted(changes, before)]])
    assert 0.05 < np.corrcoef(imbalance, following)[0, 1] < 0.7


@markets
def test_trades_cluster_and_midday_is_quiet(market):
    day = bc.simulate(1, 100_000, market, levels=1)[0]
    waits = np.diff(np.unique(day.time[day.messages.kind == Kind.EXECUTE]))
    assert waits.std() > 1.5 * waits.mean()  # they would be equal without clustering
    opening, _, midday, _, closing = np.histogram(day.time, 5)[0]
    assert min(opening, closing) > 1.2 * midday
    assert day.time[-1] - day.time[0] > 23_000 * SECOND


def test_the_spread_never_runs_away():
    day = bc.simulate(1, 1_000_000, levels=1)[0]
    assert np.diff(day.book.price[:, 0, day.moment], axis=0).max() < 300 * day.tick


@pytest.mark.parametrize(
    ("market", "events", "sample"),
    [
        ("small-tick", 148_000, "LOBSTER_SampleFile_GOOG_2012-06-21_10.zip"),
        ("large-tick", 920_000, "MSFT_first_hour_messages_only.zip"),
    ],
)
def test_markets_resemble_the_samples(sample_data, market, events, sample):
    def facts(data):
        found = bc.describe(data, levels=1)
        touch = found.market.row(0, named=True)
        queue = touch["ask_size"] + touch["bid_size"]
        probes = found.fills.filter(group="pegged probes")["incidence_60s"].item()
        return [touch["spread"], queue, found.fills["filled"][0], probes]

    simulated = bc.simulate(1, events, market, levels=1)
    assert facts(simulated) == pytest.approx(facts(sample_data / "lobster" / sample), rel=0.3)
