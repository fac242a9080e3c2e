from functools import cache
from typing import Any, NamedTuple

import pytest
import torch

import bookcast as bc

# Exporting is slow, so each of these stands for several things: an encoder, a head, features and a window.
MODELS = {
    "marginal": (bc.FillModel, "marginal", {}),
    "naive": (bc.MoveModel, "naive", {}),
    "imbalance": (bc.MoveModel, "imbalance", {}),
    "logistic": (bc.MoveModel, "logistic", {}),
    "trees": (bc.FillModel, "trees", {}),
    "mlp": (bc.FillModel, "mlp", {}),
    "conv-transformer": (bc.FillModel, "conv-transformer", {"window": 8}),
    "tracked": (bc.FillModel, "mlp", {"orders": "tracked"}),
    "trade window": (
        bc.FillModel,
        "cnn",
        {"features": "paper", "window": 4, "window_in": "trades", "snapshot": False, "head": "weibull"},
    ),
    "inside": (bc.FillModel, "deepsurv", {"orders": "fixed", "inside": 20, "features": "order-flow"}),
    "every row": (bc.MoveModel, "mlp", {"features": "book", "window": 3, "every_row": True}),
}


class Fitted(NamedTuple):
    model: Any
    file: Any


@pytest.fixture(scope="package")
def days():
    return bc.simulate(days=3, events=2_000)


@pytest.fixture(scope="package")
def day(days):
    return days[2]


@pytest.fixture(scope="package")
def fitted(days, tmp_path_factory):
    @cache
    def fit(case):
        kind, name, settings = MODELS[case]
        quick = {} if name == "imbalance" else {"steps": 10}
        model = kind(name, horizon=2 if kind is bc.MoveModel else "60s", **quick, **settings)
        model.fit(days[:1], days[1:2])
        random = torch.Generator().manual_seed(0)
        for weights in model.network.parameters():  # so little training leaves the inputs almost no say
            weights.data += 0.05 * torch.randn(weights.shape, generator=random)
        file = tmp_path_factory.mktemp("exported") / "model.onnx"
        model.export(file)
        return Fitted(model, file)

    return fit


@pytest.fixture(params=MODELS)
def each(request, fitted):
    return fitted(request.param)
