import json

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.integrate import cumulative_trapezoid

import bookcast as bc
from bookcast.models.catalogue import BUILT_IN, CATALOGUE
from tests.support.planted import plant_fills, true_likelihood, walk

NAMES = sorted(name for name in BUILT_IN if CATALOGUE[name].job != "moves")
QUICK = {"steps": 20, "batch": 32, "learning_rate": 0.01}


@pytest.fixture(scope="module")
def parts():
    return bc.split(bc.Days(list(bc.simulate(events=2_000, seed=3))))


@pytest.fixture(scope="module")
def fitted(parts):
    return bc.FillModel(**QUICK).fit(parts.train, parts.valid)


@pytest.mark.parametrize("name", NAMES)
def test_every_model_is_a_distribution_and_survives_saving(name, parts, tmp_path):
    window = {"window": 10} if name == "deeplob" else {}
    model = bc.FillModel(name, per_day=300, **QUICK, **window).fit(parts.train, parts.valid)
    assert np.isfinite(model.fitted.validation_loss)

    knots = np.array(model.fitted.outcomes.knots) * 1e9
    times = np.unique(np.rint([*np.geomspace(1, 60e9, 150), *knots[:-1] - 1, *knots[:-1] + 1])).astype(int)
    orders = bc.label_moves(parts.test, 1).select("time").gather_every(40)
    table = model.predict(parts.test, ["0", *(f"{time}ns" for time in times)], density=True, orders=orders)
    chance, density = (table.select(f"^{kind}_.*$").to_numpy() for kind in ("p_fill", "density"))
    assert (chance[:, 0] == 0).all()
    assert (np.diff(chance) >= -1e-6).all() and (chance <= 1).all()
    integral = cumulative_trapezoid(density[:, 1:] * times / 1e9, np.log(times), initial=0)
    np.testing.assert_allclose(chance[:, 1:2] + integral, chance[:, 1:], atol=0.01)

    model.save(tmp_path / "model")
    assert bc.load(tmp_path / "model").predict(parts.test).equals(model.predict(parts.test))


@pytest.mark.parametrize("name", ["marginal", "trees", "mlp", "deephit", "lstm"])
def test_fills_and_cancels_of_tracked_orders_share_one_probability(name, parts):
    model = bc.FillModel(name, orders="tracked", **QUICK).fit(parts.train, parts.valid)
    table = model.evaluate(parts.train)
    assert (table["p_fill_60s"] + table["p_cancel_60s"] <= 1 + 1e-6).all()
    assert table["log_likelihood"].is_finite().all()
    if name == "marginal":
        assert table["p_fill_60s"].mean() == pytest.approx((table["outcome"] == "filled").mean(), abs=0.01)


def lognormal_by_queue(day, row, side):
    return stats.lognorm(1.5, scale=np.exp(day.book.size[side, 0, row] / 250))


@pytest.mark.parametrize("name", ["trees", "mlp", "conv-transformer"])
def test_flexible_models_come_close_to_the_true_likelihood(name, monkeypatch):
    plant_fills(monkeypatch, lognormal_by_queue)
    day = walk(1, 30_000, levels=1)
    train, valid, test = bc.split(day)
    window = {"window": 5} if name == "conv-transformer" else {}
    table = bc.FillModel(name, at="moments", steps=1_500, **window).fit(train, valid).evaluate(test)
    assert table["log_likelihood"].mean() == pytest.approx(
        true_likelihood(lognormal_by_queue, day, table), abs=0.03
    )


def exponential_by_old_queue(day, row, side):
    return stats.expon(scale=np.where(day.book.size[side, 0, row - 400] > 500, 30, 1))


def test_only_a_long_window_finds_a_signal_400_steps_back(monkeypatch):
    plant_fills(monkeypatch, exponential_by_old_queue)
    train, valid, test = bc.split(walk(2, 20_000, levels=1))

    def likelihood(name, **settings):
        return (
            bc.FillModel(name, at="moments", **settings)
            .fit(train, valid)
            .evaluate(test)["log_likelihood"]
            .mean()
        )

    blind = likelihood("marginal")
    assert likelihood("conv-transformer", window=500, steps=600) > blind + 0.2
    assert likelihood("conv-transformer", window=50, steps=600) < blind + 0.01


def test_later_rows_change_no_prediction(fitted, parts):
    day = parts.test.sources[0].read()
    half = int(day.time[len(day) // 2])
    whole, early = fitted.predict(day), fitted.predict(day.between(0, half))
    np.testing.assert_allclose(early["p_fill_10s"], whole["p_fill_10s"][: len(early)], atol=1e-6)


def test_the_same_seed_gives_the_same_model(fitted, parts):
    again, other = (bc.FillModel(seed=seed, **QUICK).fit(parts.train, parts.valid) for seed in (0, 1))
    assert again.fitted == fitted.fitted != other.fitted


def test_predictions_have_the_documented_columns(fitted, parts):
    schema = fitted.predict(parts.test).schema
    assert {"symbol", "row", "side", "p_fill_1s", "p_fill_10s", "p_fill_60s"} <= set(schema)
    assert (schema["date"], schema["time"]) == (pl.Date, pl.Datetime("ns", "America/New_York"))


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda model, parts: model.predict(parts.test, "61s"), "beyond the model's horizon of 60s"),
        (lambda model, parts: model.predict(parts.test, "10"), "give a number and a unit"),
        (lambda model, parts: model.predict(bc.read(parts.test, levels=2)), "reads 5 book levels"),
        (lambda model, parts: bc.FillModel().predict(parts.test), "not fitted"),
        (lambda model, parts: bc.FillModel("tres"), "did you mean trees"),
        (lambda model, parts: bc.FillModel("mlp", kernel=3), "mlp has no setting 'kernel'"),
        (lambda model, parts: bc.FillModel("cox", head="hazard"), "cox always has head"),
        (lambda model, parts: bc.FillModel("cox", orders="tracked"), "no form for competing risks"),
        (lambda model, parts: bc.FillModel("lstm", window=5_000).fit(*parts[:2]), "window of 5000"),
        (lambda model, parts: bc.FillModel(horizon="24h").fit(*parts[:2]), "less than the horizon"),
        (lambda model, parts: bc.FillModel(device="gpu9").fit(*parts[:2]), "device 'gpu9'"),
    ],
)
def test_what_cannot_be_done_is_refused_with_the_cause(attempt, message, fitted, parts):
    with pytest.raises(bc.BookcastError, match=message):
        attempt(fitted, parts)


def test_a_damaged_or_newer_model_is_refused_and_none_is_overwritten(fitted, tmp_path):
    fitted.save(tmp_path)
    with pytest.raises(bc.BookcastError, match="not an empty folder"):
        fitted.save(tmp_path)
    weights, description = tmp_path / "weights.safetensors", tmp_path / "model.json"
    weights.write_bytes(weights.read_bytes()[:-1] + b"\x01")
    with pytest.raises(bc.BookcastError, match=r"damaged \(weights.safetensors has changed"):
        bc.load(tmp_path)
    description.write_text(json.dumps(json.loads(description.read_text()) | {"format": 99}))
    with pytest.raises(bc.BookcastError, match="format is 99"):
        bc.load(tmp_path)
