"""Backtests: worked by hand, on a market whose right answer is known, and through the command line."""

import copy
import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import bookcast as bc
from bookcast.analysis.ledger import Ledger
from bookcast.decisions.costs import INPUTS, CostModels, DeadlineCosts, MoveSizes
from bookcast.market.day import BUY, SELL, Kind
from bookcast.market.days import Days
from bookcast.scores.blocks import ratio_estimate
from bookcast.units import SECOND
from tests.support.scripted_market import JUMP, right_action, scripted_day
from tests.support.toy_markets import MILLISECOND, toy_day

ADD, DELETE, HIDDEN = Kind.ADD, Kind.DELETE, Kind.HIDDEN
QUICK = {"per_day": 500}


@pytest.fixture(scope="module")
def days():
    return bc.read([scripted_day(number) for number in range(5)])


@pytest.fixture(scope="module")
def fills(days):
    return bc.FillModel("mlp", horizon="4s", steps=800, learning_rate=0.005, per_day=1000, at="clock").fit(
        *bc.split(days)[:2]
    )


@pytest.fixture(scope="module")
def moves(days):
    return bc.MoveModel("logistic", horizon=1, steps=300, learning_rate=0.02).fit(*bc.split(days)[:2])


def test_the_policy_finds_the_right_action_and_beats_both_fixed_ones(days, fills):
    decided = fills.decide(days[4:], at="clock")
    right = right_action(days[4], decided["row"].to_numpy(), decided["side"].to_numpy())
    assert np.mean(decided["action"].to_numpy() == right) > 0.98
    assert decided.select("time", "side").equals(fills.predict(days[4:], at="clock").select("time", "side"))
    for action, expected in ("post", -1), ("cross", 1 + JUMP):
        assert decided.filter(action=action)["post_cost"].mean() == pytest.approx(expected, abs=0.15)

    found = bc.backtest(fills, days, **QUICK)
    (row,) = found.summary.iter_rows(named=True)
    assert (row["cross"], row["post"]) == (1, JUMP / 2)
    assert (row["policy"], row["posted"]) == pytest.approx((0, 0.5), abs=0.04)
    assert len(found.notes) == 1  # of market impact: nothing differs from training
    assert row["saving_over_cross_low"] > 0.9 and row["saving_over_post_low"] > 1.9
    assert found.by_action["saving"].to_list() == pytest.approx([2, -JUMP], abs=0.2)
    (markouts,) = found.markouts.filter(group="hidden").iter_rows(named=True)
    assert (markouts["placed"], markouts["after_1s"]) == (1, 1 - JUMP)
    assert found.markouts.filter(group="75-100%")["fills"].item() > 0.95 * markouts["fills"]


def test_fees_change_the_choice(days, fills):
    assert {*fills.decide(days[4:], maker_fee=0.03)["action"]} == {"cross"}  # 3 ticks


def test_a_forecast_that_the_cost_models_share_changes_nothing(days, fills, moves):
    decided = fills.decide(days[4:], moves=moves)
    assert decided["shift"].abs().mean() < 0.05 * JUMP
    assert (decided["action"] == fills.decide(days[4:])["action"]).mean() > 0.99


def test_a_forecast_guides_cost_models_that_know_no_drift(days, fills, moves):
    blind = with_costs(fills, filled={}, cleanup={"half_spread": 1})
    decided = blind.decide(days[4:], moves=moves)
    right = right_action(days[4], decided["row"].to_numpy(), decided["side"].to_numpy())
    assert decided["action"].to_list() == right.tolist()
    assert decided["shift"].abs().mean() == pytest.approx(JUMP, rel=0.1)


def test_a_horizon_whose_best_model_is_the_baseline_is_passed_over(days, fills, moves, tmp_path):
    moves.save(tmp_path / "models/far")
    bc.MoveModel("naive", horizon="4s").fit(*bc.split(days)[:2]).save(tmp_path / "models/at-the-deadline")
    (tmp_path / "models/selected.json").write_text(json.dumps({"far": "", "at-the-deadline": ""}))
    found = bc.backtest(fills, days, moves=tmp_path, **QUICK)
    assert found.facts["Price forecast"] == "logistic, horizon 1"


def test_a_move_model_earns_the_jump_less_the_spread_and_fees(days, moves):
    found = bc.backtest(moves, days, taker_fee=0.003, **QUICK)
    assert_allclose(found.summary["gross", "spread", "fees", "net"].unique(), [[JUMP, 2, 0.6, JUMP - 2.6]])
    # One time in four the jump comes within the second's delay, and the trade gets nothing.
    late = found.by_latency.filter(latency=1, confidence=0)["gross"].item()
    assert late == pytest.approx(0.75 * JUMP, abs=0.25)


def with_costs(model, **outputs):
    """The model with cost models whose weights are given by name, or else zero."""
    weights = ([outputs.get(name, {}).get(each, 0.0) for each in INPUTS] for name in DeadlineCosts._fields)
    model = copy.copy(model)
    model.costs = CostModels((SECOND,), (DeadlineCosts(*map(tuple, weights)),))
    return model


def by_hand(*rows):
    """Bids of 30 at 100 and 10 at 96, asks of 10 at 104 and 10 at 110, a tick of 2; one decision, at 0 ms."""
    quotes = enumerate([(BUY, 100, 30), (BUY, 96, 10), (SELL, 104, 10), (SELL, 110, 10)], 1)
    opening = [(0, ADD, side, order_id, price, size) for order_id, (side, price, size) in quotes]
    day = toy_day([*opening, *rows, (9_000, Kind.NONE, BUY, 0, 0, 0)], tick=2)
    return [replace(day, symbol="HAND", date=scripted_day(9, 2).date, hours=(0, 1))]


def test_post_or_cross_by_hand(fills, tmp_path):
    """A tick is 0.02, so the rebate is 0.1 ticks and the taker's fee 0.25. The mid is 102."""
    market = by_hand(
        (2, DELETE, SELL, 3, 104, 10),  # before orders with a latency of 5 ms arrive
        (2, ADD, SELL, 5, 106, 10),
        (3, HIDDEN, BUY, 0, 100, 20),  # likewise, so it fills nothing
        (20, HIDDEN, BUY, 0, 100, 5),  # fills a quarter of the buy
        (30, HIDDEN, BUY, 0, 106, 20),  # fills the sell, which has followed the ask
    )
    # This policy posts on the side with the shorter queue: the sell.
    model = with_costs(fills, cleanup={"half_spread": 1, "imbalance": 10})
    terms = {"deadline": "50ms", "latency": "5ms", "size": 20, "maker_fee": -0.002, "taker_fee": 0.005}
    found = bc.backtest(model, market, tmp_path / "out", per_day=1, **terms)

    cross = [(2 + 4) / 2 + 0.25, 1 + 0.25]  # the buy takes 10 at 106 and 10 at 110
    post = [0.25 * (-1 - 0.1) + 0.75 * ((10 * 2 + 5 * 4) / 15 + 0.25), -2 - 0.1]
    decisions = pl.read_parquet(tmp_path / "out/decisions.parquet")
    assert decisions["side", "action", "realised_filled"].rows() == [
        ("buy", "cross", 0.25),
        ("sell", "post", 1),
    ]
    assert_allclose(decisions["realised_cross_cost", "realised_post_cost"], np.transpose([cross, post]))
    policy = (cross[0] + post[1]) / 2
    means = [np.mean(cross), np.mean(post), policy, np.mean(cross) - policy, np.mean(post) - policy]
    assert_allclose(
        found.summary["cross", "post", "policy", "saving_over_cross", "saving_over_post"], [means]
    )
    at_once = [((1 + 4) / 2 + 1) / 2 + 0.25, (-1.1 - 2.1) / 2]  # the first trade now fills all of the buy
    assert_allclose(found.by_latency.filter(latency=0)["cross", "post"], [at_once])
    assert found.by_latency["latency"].to_list() == [0, 1e-4, 1e-3, 5e-3, 1e-2]

    page = (tmp_path / "out/report.html").read_text()
    for said in (
        "no market impact",
        "trained with size 1",
        "trained with latency 0s",
        "(0.25 ticks)",
        "no interval",
    ):
        assert said in page


def fixed_forecast(days, chances, ticks):
    model = bc.MoveModel("naive", horizon="40ms").fit(days[:1], days[1:2])
    model.network.head.marginal[:] = model.network.head.marginal.new_tensor(chances).log()
    model.fitted = model.fitted._replace(
        outcomes=model.fitted.outcomes._replace(sizes=MoveSizes(ticks, 0.04))
    )
    return model


def test_a_trade_follows_the_expected_move_and_not_the_likelier_class(days):
    """The mid rises by a tick. Down is the likelier, but a rise is three times as large."""
    model = fixed_forecast(days, chances=[0.4, 0.3, 0.3], ticks=(-1, 0, 3))
    found = bc.backtest(
        model,
        by_hand((9, ADD, BUY, 5, 102, 10), (9, DELETE, SELL, 3, 104, 10), (9, ADD, SELL, 6, 106, 10)),
        per_day=1,
    )
    assert found.summary["confidence", "gross"].rows() == [(0, 1), (0.05, 1), (0.1, 1), (0.2, 1)]


def test_a_round_trip_by_hand(days):
    """It buys, and sells 40 ms later."""
    model = fixed_forecast(days, chances=[0.1, 0.1, 0.8], ticks=(-1, 0, 1))
    market = by_hand(
        (2, ADD, BUY, 5, 102, 10),  # the mid is 103 when the order arrives
        (42, DELETE, SELL, 3, 104, 10),
        (42, ADD, BUY, 6, 108, 10),  # and 109 when the sell does
        (46, DELETE, BUY, 6, 108, 10),
    )
    found = bc.backtest(model, market, latency="5ms", size=20, taker_fee=0.005, per_day=1)
    bought, sold = (104 + 110) / 2, (108 + 102) / 2
    expected = [(109 - 103) / 2, (bought - 103 + 109 - sold) / 2, 0.5, (sold - bought) / 2 - 0.5]
    assert_allclose(found.summary.filter(confidence=0)["gross", "spread", "fees", "net"], [expected])


def test_only_data_after_every_models_training_period_is_used(days, fills, moves):
    assert bc.backtest(fills, days, **QUICK).summary.equals(bc.backtest(fills, days[4:], **QUICK).summary)
    with pytest.raises(bc.BookcastError, match=r"runs to 1970-01-04.*--include-training"):
        bc.backtest(fills, days[:4])
    allowed = bc.backtest(fills, days[:2], include_training=True, **QUICK)
    assert allowed.summary["decisions"].item() > 1_900 and "flatters" in " ".join(allowed.notes)
    later = bc.MoveModel("naive", horizon=1).fit(days[:4], days[4:])
    with pytest.raises(bc.BookcastError, match="runs to 1970-01-05"):
        bc.backtest(fills, days, moves=later)


def test_within_one_day_it_starts_where_validation_ends(days, tmp_path):
    train, valid, test = bc.split(days[:1])
    bc.backtest(bc.MoveModel("logistic", horizon=1, steps=50).fit(train, valid), days[:1], tmp_path, **QUICK)
    first = pl.read_parquet(tmp_path / "decisions.parquet")["time"].dt.epoch("ns").min()
    assert 0 <= first - test.sources[0].span[0] < 10 * SECOND


def test_the_cost_models_see_no_validation_data_and_are_saved(days, tmp_path):
    one, other = (
        bc.FillModel("marginal", horizon="4s").fit(days[:1], valid) for valid in (days[1:2], days[2:])
    )
    one.save(tmp_path / "model")
    assert bc.load(tmp_path / "model").costs == one.costs == other.costs


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"deadline": "5s"}, "beyond the model's horizon"),
        ({"deadline": 3}, "a number and a unit"),
        ({"deadline": "0"}, "longer than the latency"),
        ({"latency": "4s"}, "longer than the latency of 4s"),
        ({"size": 0}, "size"),
        ({"taker_fee": float("nan")}, "taker_fee"),
        ({"fee": 1}, "no setting 'fee'"),
        ({"moves": 3}, "no model"),
    ],
)
def test_bad_settings_are_refused_and_nothing_is_written(days, fills, tmp_path, settings, message):
    with pytest.raises(bc.BookcastError, match=message):
        bc.backtest(fills, days, tmp_path / "out", **settings)
    assert not list(tmp_path.iterdir())


def test_models_and_data_that_do_not_suit_are_refused(days, fills, moves, tmp_path):
    with pytest.raises(bc.BookcastError, match=r"tracked orders.*cancel"):
        bc.backtest(bc.FillModel("marginal", orders="tracked", horizon="8s").fit(days[:1], days[1:2]), days)
    with pytest.raises(bc.BookcastError, match="not fitted"):
        bc.backtest(bc.FillModel(), days)
    with pytest.raises(bc.BookcastError, match="adds a move model to a fill model"):
        bc.backtest(moves, days, moves=fills)
    with pytest.raises(bc.BookcastError, match="no decision"):
        bc.backtest(fills, [scripted_day(5, rounds=1)], tmp_path / "out")
    with pytest.raises(bc.BookcastError, match="no messages"):
        bc.backtest(fills, [days[4], replace(scripted_day(5), messages=None)], tmp_path / "out", **QUICK)
    assert not list(tmp_path.iterdir())


def test_the_command_takes_runs_with_a_model_for_each_symbol_and_horizon(cli, tmp_path):
    data = tmp_path / "data"
    bc.ingest([bc.simulate(1, 6_000, "large-tick", symbol=symbol) for symbol in ("SIMA", "SIMB")], data)
    for symbol in "SIMA", "SIMB":
        parts = bc.split(bc.read(data, symbols=symbol))[:2]
        bc.FillModel("marginal").fit(*parts).save(tmp_path / f"fills/models/{symbol}")
    for horizon in "1", "30s":
        bc.MoveModel("logistic", horizon=horizon, steps=50).fit(*parts).save(
            tmp_path / f"moves/models/{horizon}"
        )
    for run, selected in ("fills", {"SIMA": "SIMA", "SIMB": "SIMB"}), ("moves", {"1": "", "30s": ""}):
        (tmp_path / run / "models/selected.json").write_text(json.dumps(selected))

    flags = "--per-day", 300, "--maker-fee", -0.002, "--moves", tmp_path / "moves", "--markouts", "2s,1s"
    done = cli("backtest", tmp_path / "fills", data, *flags, "--out", tmp_path / "a")
    assert done.returncode == 0 and "SIMB: the policy costs" in done.stdout and "simulated" in done.stdout
    assert pl.read_csv(tmp_path / "a/tables/summary.csv")["symbol"].to_list() == ["SIMA", "SIMB"]
    assert "after_2s" in pl.read_csv(tmp_path / "a/tables/markouts.csv").columns
    done = cli(
        "backtest", tmp_path / "moves", data, "--per-day", 300, "--symbols", "SIMB", "--out", tmp_path / "b"
    )
    assert "horizon 1:" in done.stdout and "horizon 30s:" in done.stdout
    assert "not an empty folder" in cli("backtest", tmp_path / "moves", data, "--out", tmp_path / "b").stderr


def test_a_ledger_of_many_days_gives_the_intervals_of_all_samples_at_once():
    days = [scripted_day(number, 2) for number in range(12)]
    values, ledger = np.random.default_rng(0).normal(size=(12, 50)), Ledger(Days(days))
    for day, own in zip(days, values, strict=True):
        ledger.add(day, {}, 1, np.arange(51) * MILLISECOND, {"value": np.append(own, np.nan)})
    means = ledger.means("samples")
    assert means["samples", "blocks"].row(0) == (612, 12)
    whole = ratio_estimate(values.sum(axis=1), np.full(12, 50))
    assert_allclose(means["value", "value_low", "value_high"], [whole])
