import numpy as np
import pytest
from scipy.stats import norm
from sklearn.metrics import matthews_corrcoef
from torch import nn

import bookcast as bc
from bookcast.datasets.targets import MoveTarget
from bookcast.models.catalogue import BUILT_IN, CATALOGUE
from tests.support.planted import walk

NAMES = sorted(name for name in BUILT_IN if CATALOGUE[name].job != "fills")
BLIND = {"naive", "random", "price-level"}
PROBABILITIES = "p_down", "p_flat", "p_up"


def quick(name, **settings):
    cut = {"steps": 200, "batch": 64, "learning_rate": 0.002, "window": 5, "average": 20}
    if CATALOGUE[name].defaults.get("window", 1) == 1:
        del cut["window"]
    return bc.MoveModel(name, shared=cut, **cut if "window" in cut else {}, **settings)


def mcc(table):
    return matthews_corrcoef(table["label"], table["predicted"])


@pytest.fixture(scope="module")
def fair():
    return bc.split(walk(3, 8_000, move_share=1.0))


@pytest.fixture(scope="module")
def leaning():
    return bc.split(walk(4, 8_000, lean=0.9, move_share=1.0))


@pytest.mark.filterwarnings("ignore:A single label")
@pytest.mark.parametrize("name", NAMES)
def test_no_model_predicts_a_fair_walk(name, fair):
    table = quick(name, horizon=2).fit(fair.train, fair.valid).evaluate(fair.test)
    independent_labels = len(table) / 2
    assert abs(mcc(table)) < norm.isf(0.025 / len(NAMES)) / np.sqrt(2 * independent_labels)


@pytest.mark.parametrize("name", sorted(set(NAMES) - BLIND))
def test_every_model_that_sees_a_planted_signal_finds_it_and_survives_saving(name, leaning, tmp_path):
    model = quick(name, horizon=1).fit(leaning.train, leaning.valid)
    table = model.evaluate(leaning.test)
    assert mcc(table) > 0.4
    np.testing.assert_allclose(table.select(PROBABILITIES).sum_horizontal(), 1, atol=1e-6)
    model.save(tmp_path)
    assert bc.load(tmp_path).predict(leaning.test).equals(model.predict(leaning.test))


@pytest.mark.parametrize("name", ["naive", "logistic", "trees", "mlp"])
def test_probabilities_average_to_the_real_shares(name, leaning):
    table = quick(name, horizon=4, threshold=2).fit(leaning.train, leaning.valid).evaluate(leaning.train)
    shares = [(table["label"] == label).mean() for label in (-1, 0, 1)]
    assert shares[1] > 0.8
    np.testing.assert_allclose(table.select(PROBABILITIES).mean().row(0), shares, atol=0.02)


def test_edges_are_the_ties_nearest_to_the_quartiles():
    changes = np.repeat([-1.0, -0.5, 0.0, 0.5, 1.0], [22, 18, 30, 20, 10])
    assert MoveTarget().edges(changes) == (-1.0, 0.5)


def test_a_move_must_exceed_the_threshold(fair):
    table = bc.MoveModel("naive", horizon=4, threshold=2).fit(fair.train, fair.valid).evaluate(fair.test)
    assert (table["label"] == table["change"].sign() * (table["change"].abs() > 2)).all()


def test_the_papers_labels_give_away_the_price_level():
    """Log returns break ties by the price, so a walk that returns to its old levels seems predictable."""
    day = walk(5, 20_000, move_share=1.0)
    scores = [
        mcc(bc.MoveModel("price-level", horizon=4, classes=classes).fit(day, day).evaluate(day))
        for classes in ("log-returns", "quartiles")
    ]
    assert scores[0] > scores[1] + 0.05


@pytest.mark.parametrize(("name", "count"), [("mlp", 1_846_019), ("cnn-lstm", 60_947), ("bin-ctabl", 11_446)])
def test_the_preset_has_the_published_sizes(name, count):
    model = bc.MoveModel(name, preset="paper", steps=1, batch=8).fit(walk(6, 600))
    assert model.parameter_count() == count


def test_the_presets_logistic_regression_finds_a_signal(leaning):
    model = bc.MoveModel("logistic", preset="paper", horizon=1, classes="quartiles").fit(*leaning[:2])
    assert mcc(model.evaluate(leaning.test)) > 0.7


class Last(nn.Module):
    def __init__(self, features, window, units=8):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(features, units), nn.BatchNorm1d(units), nn.ReLU())

    def forward(self, x):
        return self.layers(x[:, -1])


def test_a_network_of_your_own_fits_and_loads_only_once_registered(leaning, tmp_path, monkeypatch):
    model = bc.MoveModel(Last, horizon=1, features="book", window=3, units=16, steps=400).fit(*leaning[:2])
    assert mcc(model.evaluate(leaning.test)) > 0.4
    model.save(tmp_path)
    del CATALOGUE["Last"]
    with pytest.raises(bc.BookcastError, match="no model 'Last'"):
        bc.load(tmp_path)
    monkeypatch.setitem(CATALOGUE, "Last", None)
    bc.register("Last", Last)
    assert bc.load(tmp_path).predict(leaning.test).equals(model.predict(leaning.test))


def test_a_network_of_your_own_gets_the_window_and_training_of_the_built_in_ones(monkeypatch):
    monkeypatch.setitem(CATALOGUE, "own", None)
    for like, defaults in ("lstm", {}), ("cnn-lstm", {"features": "book", "window": 10, "patience": 10}):
        own, built_in = (bc.MoveModel(name).recipe for name in (bc.register("own", Last, **defaults), like))
        assert (own.inputs.window, own.training) == (built_in.inputs.window, built_in.training)


def test_too_little_data_for_the_horizon_is_refused(fair):
    with pytest.raises(bc.BookcastError, match=r"0 labels at a horizon of 9000.*shorter horizon"):
        bc.MoveModel(horizon=9_000).fit(*fair[:2])
