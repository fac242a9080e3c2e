"""A model never answers for data, or from a state, that it does not fit."""

import json
from dataclasses import replace

import numpy as np
import pytest

import bookcast as bc


@pytest.fixture(scope="module")
def days():
    return list(bc.simulate(days=3, events=2_000, market="large-tick"))


@pytest.fixture(scope="module")
def model(days):
    return bc.MoveModel("logistic", horizon=1, steps=5).fit(days[0], days[1])


def finer(day):
    """As one order at half a tick would leave it."""
    return replace(day, tick=day.tick // 2)


def test_a_symbol_whose_tick_differs_between_days_is_not_fitted(days):
    with pytest.raises(bc.BookcastError, match=r"is 0\.005 on .* and 0\.01 on .*--tick"):
        bc.MoveModel("naive", horizon=1).fit(days[0], finer(days[1]))


@pytest.mark.parametrize("use", [bc.MoveModel.predict, bc.MoveModel.evaluate, bc.backtest, bc.explain])
def test_a_saved_model_refuses_its_symbol_in_another_tick(model, days, use, tmp_path):
    model.save(tmp_path)
    with pytest.raises(bc.BookcastError, match=r"has a tick of 0\.005.*--tick 0\.01"):
        use(bc.load(tmp_path), finer(days[2]))


def test_naming_the_tick_is_the_remedy_and_a_new_symbol_may_have_any(model, days):
    assert model.predict(bc.read(finer(days[2]), tick=0.01)).equals(model.predict(days[2]))
    assert len(model.predict(replace(finer(days[2]), symbol="NEW"))) == len(days[2].sample_rows)


def test_an_interrupted_fit_leaves_the_model_as_it_was(model, days):
    def interrupt(_):
        raise KeyboardInterrupt

    before, fresh = model.predict(days[2]), bc.MoveModel("logistic", horizon=1, steps=5)
    for each in model, fresh:
        with pytest.raises(KeyboardInterrupt):
            each.fit(days[1], days[2], report=interrupt)
    assert model.predict(days[2]).equals(before)
    with pytest.raises(bc.BookcastError, match="not fitted"):
        fresh.predict(days[2])


def test_a_model_of_other_columns_or_without_its_weights_is_refused(model, tmp_path):
    model.save(tmp_path)
    (tmp_path / "weights.safetensors").unlink()
    with pytest.raises(bc.BookcastError, match=r"damaged .*weights\.safetensors"):
        bc.load(tmp_path)
    description = json.loads((tmp_path / "model.json").read_text())
    description["columns"]["now"].reverse()
    (tmp_path / "model.json").write_text(json.dumps(description))
    with pytest.raises(bc.BookcastError, match="other features"):
        bc.load(tmp_path)


@pytest.mark.parametrize("text", ["", "{}", "[1]", '{"mlp": 1}'])
def test_a_run_that_does_not_say_what_it_selected_is_refused(tmp_path, text):
    (tmp_path / "models").mkdir()
    (tmp_path / "models/selected.json").write_text(text)
    with pytest.raises(bc.BookcastError, match=r"selected\.json is damaged"):
        bc.load(tmp_path)


def test_a_study_refuses_a_test_day_in_another_tick_before_it_writes(days, tmp_path):
    with pytest.raises(bc.BookcastError, match=r"^SIMLARGE \S+: the tick of SIMLARGE is 0\.005"):
        data = [*days[:2], finer(days[2])]
        bc.train_moves(data, tmp_path / "run", test_from=days[2].date, horizon=1, workers=1)
    assert not list(tmp_path.iterdir())


def test_rows_of_data_with_no_clock_are_never_taken_for_times(days):
    rows = len(days[0])
    untimed = replace(days[0], zone=None, time=np.arange(rows), hours=(0, rows), close=rows, messages=None)
    moves = bc.MoveModel("logistic", horizon="5moments", steps=5).fit(*bc.split(untimed)[:2])
    with pytest.raises(bc.BookcastError, match="learnt from part of it with no clock"):
        bc.backtest(moves, days[0])
    assert len(bc.backtest(moves, days[1], per_day=50).summary)
    with pytest.raises(bc.BookcastError, match="cannot say what happens by a deadline"):
        bc.FillModel("marginal").fit(days[0], days[1]).decide(days[2], moves=moves)


def test_a_checkpoint_continues_its_own_fit_and_no_other(model, days, tmp_path):
    def fit(train, valid):
        shares = []
        fresh = bc.MoveModel("logistic", horizon=1, steps=5)
        fresh.fit(train, valid, checkpoint=tmp_path / "kept", report=shares.append)
        return shares, fresh.predict(days[2])

    fit(days[1], days[2])
    for expected in [1], []:  # a whole fit, and then nothing left to do
        shares, predictions = fit(days[0], days[1])
        assert shares == expected and predictions.equals(model.predict(days[2]))


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("mlp", {"dropout": 2}, "cannot be built with .*dropout"),
        ("mlp", {"widths": [1.5]}, "cannot be built with .*widths"),
        ("lstm", {"method": "trees"}, "by the method 'descent', not 'trees'"),
        ("mlp", {"only": ["sprad"]}, "no column 'sprad'"),
        ("mlp", {"for_orders": True}, "no order"),
    ],
)
def test_settings_that_do_not_suit_the_model_are_refused(days, name, settings, cause):
    with pytest.raises(bc.BookcastError, match=cause):
        bc.MoveModel(name, horizon=1, **settings).fit(days[0], days[1])


def test_a_span_without_its_unit_is_refused():
    with pytest.raises(bc.BookcastError, match="'10' is not a span"):
        bc.FillModel().spans(10)
