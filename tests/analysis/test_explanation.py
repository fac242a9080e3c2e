import json
import sys
from dataclasses import replace
from itertools import permutations

import numpy as np
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal

import bookcast as bc
from bookcast.analysis.shapley import Players, age_bands, shapley_values
from bookcast.features.inputs import Inputs
from bookcast.features.windows import Batch

QUICK = {"samples": 30, "background": 4}
AGE = 13


@pytest.fixture(scope="module")
def days():
    return bc.Days(list(bc.simulate(days=2, events=6_000)))


def fitted(model, days):
    return model.fit(days[:1], days[1:])


def planted(name, signal, days, **settings):
    """A model trained on moves that go up where `signal(inputs, batch)` is high, and else down."""

    class Planted(bc.MoveModel):
        def _labels(self, samples, numbers):
            return (
                torch.from_numpy(2 * signal(samples.inputs, samples.inputs_of(numbers)).astype(np.int64)),
            )

    plain = {"augment": False, "noise": 0.0}  # augmented draws make their own labels
    return fitted(Planted(name, horizon=2, shared=plain, **settings), days)


@pytest.fixture(scope="module")
def transformer(days):
    return fitted(bc.FillModel("conv-transformer", window=8, steps=20), days)


def test_values_are_those_of_every_order_of_the_players():
    def output(batch):
        return batch.now[:, 0] * batch.now[:, 1] * batch.past[:, 0, 0] + np.sin(batch.past[:, 1, 0])

    sample = Batch(np.float32([[2, 3]]), np.float32([[[-1], [1]]]))
    other = Batch(np.float32([[1, -1]]), np.float32([[[2], [0]]]))

    def worth(present):
        now = np.where(np.isin([0, 1], present), sample.now, other.now)
        return output(Batch(now, sample.past if 2 in present else other.past))[0]

    exact = np.zeros(3)
    for order in permutations(range(3)):
        for place, player in enumerate(order):
            exact[player] += (worth(order[: place + 1]) - worth(order[:place])) / 6
    torch.manual_seed(0)
    background = Batch(*(np.repeat(part, 300, 0) for part in other))
    found = shapley_values(output, sample, background, Players(list("abc"), np.array([0, 1]), np.array([2])))
    np.testing.assert_allclose(found[0], exact, atol=0.8)
    assert np.ptp(exact) > 3


def test_a_linear_output_gets_weight_times_distance_from_the_background():
    random, weights = np.random.default_rng(0), np.array([2.0, 0.0, -1.0])
    samples, background = (Batch(random.normal(size=(n, 3)), np.zeros((n, 1, 0))) for n in (7, 5))
    players = Players(list("abc"), np.arange(3), np.arange(0))
    found = shapley_values(lambda batch: batch.now @ weights, samples, background, players)
    np.testing.assert_allclose(found, weights * (samples.now - background.now.mean(0)), atol=1e-6)


@pytest.mark.parametrize("window", [2, 3, 50, 1000])
def test_age_bands_cover_a_window_once(window):
    assert [age for first, last in age_bands(window) for age in range(first, last + 1)] == list(range(window))


def test_many_columns_are_grouped_and_few_are_not():
    micro, paper = (Inputs(features=name, for_orders=True) for name in ("micro", "paper"))
    players = Players.by_feature(micro)
    assert len(players.names) < 50 < len(micro.now_names)
    assert players.names[players.now[micro.now_names.index("other_size_2")]] == "size"
    assert Players.by_feature(paper).names == paper.now_names


@pytest.mark.parametrize(
    "model",
    [
        bc.FillModel("attention-lstm", window=4, orders="tracked", steps=20, learning_rate=0.02),
        bc.FillModel("trees", steps=10),
        bc.FillModel("cox", steps=20),
        bc.MoveModel("bin-ctabl", horizon=2, window=3, steps=20),
    ],
    ids=repr,
)
def test_values_sum_to_the_prediction_less_the_baseline(days, model):
    (found,) = bc.explain(fitted(model, days), days, samples=20, background=2)
    table = model.predict(days, orders=found.predictions.drop("prediction"))
    predicted = table["p_fill_10s"] if model.job == "fills" else table["p_up"] - table["p_down"]
    assert predicted.std() > 1e-4
    np.testing.assert_allclose(found.predictions["prediction"], predicted, atol=1e-6)
    assert (found.by_age is None) == (model.recipe.inputs.window == 1)
    for values in (each for each in (found.by_feature, found.by_age) if each is not None):
        np.testing.assert_allclose(values.sum_horizontal(), predicted - found.baseline, atol=1e-6)


@pytest.mark.parametrize(("name", "steps"), [("trees", 40), ("logistic", 300)])
def test_a_planted_feature_is_found(days, name, steps):
    def signal(inputs, batch):
        gap = batch.now[:, inputs.now_names.index("ask_gap_3")]
        return gap > gap.mean()

    (found,) = bc.explain(planted(name, signal, days, steps=steps), days, **QUICK)
    first = found.features.row(0, named=True)
    assert (first["feature"], first["column"]) == ("gap", "ask_gap_3")
    assert first["correlation"] > 0.7


def test_a_planted_age_is_found_by_values_and_by_attention(days):
    def signal(inputs, batch):
        return batch.past[:, -1 - AGE, inputs.past_names.index("bid_flow_1")] != 0

    inputs = {"features": "order-flow", "levels": 1, "snapshot": False, "window": 20}
    model = planted("conv-transformer", signal, days, **inputs, kernel=1, steps=400, learning_rate=0.01)
    (found,) = bc.explain(model, days, **QUICK)
    assert found.features["feature"][0] == "bid_flow_1"
    ages = found.ages.sort("importance", descending=True)
    assert ages["first"][0] <= AGE <= ages["last"][0]
    assert ages["importance"][0] > 3 * ages["importance"][1]
    assert found.attention.mean[:, ::-1].max(0)[1:].argmax() + 1 == AGE


def test_a_seed_decides_the_values(days, transformer):
    one, same, other = (
        bc.explain(transformer, days, seed=seed, samples=5, background=2)[0] for seed in (1, 1, 2)
    )
    assert_frame_equal(one.by_feature, same.by_feature)
    assert not one.predictions.equals(other.predictions)


def test_the_command_writes_a_report(cli, days, transformer, tmp_path):
    bc.ingest(days, tmp_path / "data")
    transformer.save(tmp_path / "model")
    arguments = "explain", tmp_path / "model", tmp_path / "data", "--samples", 20, "--background", 2
    assert "beyond the model's horizon" in cli(*arguments, "--within", "1h", "--out", tmp_path / "out").stderr
    assert not (tmp_path / "out").exists()
    assert "p_fill_5s moves most with" in cli(*arguments, "--within", "5s", "--out", tmp_path / "out").stdout
    figures = {file.stem for file in (tmp_path / "out/figures").glob("*.png")}
    assert figures == {"beeswarm", "ages", "attention", "paths"}
    assert "The data is simulated." in (tmp_path / "out/report.html").read_text()
    values = pl.read_csv(tmp_path / "out/tables/shapley-by-feature.csv")
    total = values.select(pl.col("^shapley_.*$"), "baseline").sum_horizontal()
    np.testing.assert_allclose(total, values["prediction"], atol=1e-6)
    weights = pl.read_csv(tmp_path / "out/tables/attention.csv").drop("age").sum()
    np.testing.assert_allclose(weights, 1, atol=1e-5)
    assert "not an empty folder" in cli(*arguments, "--out", tmp_path / "out").stderr


def test_each_model_of_a_run_is_explained_on_its_own_symbol(days, transformer, tmp_path):
    for name in "a", "b":
        transformer.save(tmp_path / "models" / name)
    (tmp_path / "models/selected.json").write_text(json.dumps({"a": "SIMSMALL", "b": "SIMB"}))
    found = bc.explain(tmp_path, [days[0], replace(days[1], symbol="SIMB")], samples=5, background=1)
    assert [each.predictions["symbol"].unique().to_list() for each in found] == [["SIMB"], ["SIMSMALL"]]


def test_what_cannot_be_explained(days, transformer, monkeypatch):
    with pytest.raises(bc.BookcastError, match="reads no inputs"):
        bc.explain(fitted(bc.FillModel("marginal"), days), days)
    with pytest.raises(bc.BookcastError, match="nothing to explain"):
        bc.explain(transformer, bc.read(days, hours="01:00-02:00"))
    monkeypatch.setitem(sys.modules, "captum", None)
    with pytest.raises(bc.BookcastError, match=r"pip install '\.\[explain\]'"):
        bc.explain(transformer, days)
