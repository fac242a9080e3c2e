"""What each model name stands for: an encoder, its inputs and size, and how it is fitted."""

import difflib
import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from torch import nn

from bookcast.errors import BookcastError
from bookcast.networks.encoders.attention_lstm import AttentionLSTM
from bookcast.networks.encoders.bin_ctabl import BiNCTABL
from bookcast.networks.encoders.cnn import CNN
from bookcast.networks.encoders.cnn_lstm import CNNLSTM, DeepLOB
from bookcast.networks.encoders.conv_transformer import ConvTransformer
from bookcast.networks.encoders.flat import Flat
from bookcast.networks.encoders.lstm import LSTM
from bookcast.networks.encoders.mlp import MLP
from bookcast.networks.heads.cox import CoxHead
from bookcast.networks.heads.deephit import DeepHitHead
from bookcast.networks.heads.hazard import HazardHead
from bookcast.networks.heads.monotone import MonotoneHead
from bookcast.networks.heads.survival import SurvivalHead
from bookcast.networks.heads.weibull import WeibullHead

Job = Literal["fills", "moves"]
Values = Mapping[str, Any]

NOTHING: Values = {}
OPTION_TYPES: dict[type, Any] = {bool: bool, int: int, float: float, str: str, tuple: tuple[int | float, ...]}
HEADS: dict[str, type[SurvivalHead]] = {
    "hazard": HazardHead,
    "monotone": MonotoneHead,
    "cox": CoxHead,
    "weibull": WeibullHead,
    "deephit": DeepHitHead,
}


class Entry(NamedTuple):
    encoder: Callable[..., nn.Module] = Flat
    defaults: Values = NOTHING
    fixed: Values = NOTHING  # settings that make it this model, so that nothing overrides them
    job: Job | None = None  # None serves both

    def options(self) -> dict[str, Any]:
        """The encoder's own settings with their defaults: plain values after `features` and `window`."""
        parameters = list(inspect.signature(self.encoder).parameters.values())[2:]
        return {each.name: each.default for each in parameters if type(each.default) in OPTION_TYPES}


SNAPSHOT: dict[Job, Values] = {  # the size of an MLP on the current features
    "fills": {"widths": (128,), "dropout": 0.3},
    "moves": {"widths": (64, 64), "dropout": 0.2},
}
NOISY = {"noise": 0.6, "bottleneck": 8}
CLASSIC = {"augment": False}  # fitted as published
SEQUENCE = NOISY | {"window": 50, "snapshot": True, "head": "monotone", "dropout": 0.2}
BOOK = {"features": "book", "window": 10, "head": "monotone", "patience": 10}  # deep, so slow to start
BLIND = {"features": "micro", "window": 1, "only": (), "for_orders": False, "method": "none"}
ONE_COLUMN = {"window": 1, "scaling": "standard", "steps": 2000, "patience": 5}

CATALOGUE = {
    "marginal": Entry(fixed=BLIND | {"head": "hazard"}, job="fills"),
    "cox": Entry(Flat, CLASSIC, {"head": "cox"}, "fills"),
    "weibull": Entry(Flat, CLASSIC, {"head": "weibull"}, "fills"),
    "deepsurv": Entry(MLP, CLASSIC, {"head": "cox"}, "fills"),
    "deephit": Entry(MLP, CLASSIC, {"head": "deephit"}, "fills"),
    "random": Entry(fixed=BLIND | {"guess": "random"}, job="moves"),
    "naive": Entry(fixed=BLIND | {"guess": "likeliest"}, job="moves"),
    "imbalance": Entry(fixed=ONE_COLUMN | {"features": "micro", "only": ("imbalance_1",)}, job="moves"),
    "price-level": Entry(
        fixed=ONE_COLUMN
        | {"features": "raw-book", "only": ("ask_price_1", "bid_price_1"), "method": "trees"},
        job="moves",
    ),
    "logistic": Entry(Flat, NOISY, job="moves"),
    "trees": Entry(fixed={"window": 1, "method": "trees", "head": "hazard"}),
    "mlp": Entry(MLP, NOISY),
    "cnn": Entry(CNN, SEQUENCE),
    "lstm": Entry(LSTM, SEQUENCE),
    "attention-lstm": Entry(AttentionLSTM, SEQUENCE),
    "conv-transformer": Entry(ConvTransformer, SEQUENCE),
    "cnn-lstm": Entry(CNNLSTM, BOOK),
    "deeplob": Entry(DeepLOB, BOOK | {"window": 100}),
    "bin-ctabl": Entry(BiNCTABL, BOOK),
}

# What `preset="paper"` changes: the labels, then every model, then single models.
PAPER_TARGETS: dict[Job, Values] = {
    "fills": {
        "rule": "paper",
        "at": "clock",
        "per_day": 100,
        "level": 1,
        "horizon": "none",
        "event": "complete",
        "cancels": "censor",
    },
    "moves": {"every_row": True, "classes": "log-returns"},
}
PLAIN = {"snapshot": False, "noise": 0.0, "bottleneck": 0, "augment": False}
PAPER_MODELS: dict[Job, Values] = {
    "fills": PLAIN | {"features": "paper", "window_in": "trades", "head": "monotone"},
    "moves": PLAIN
    | {
        "features": "raw-book",
        "window": 10,
        "scaling": "min-max",
        "guess": "likeliest",
        "dropout": 0.0,
        "batch": 1024,
        "steps": 30 * 16_000,  # epochs, and batches in each
        "learning_rate": 1e-3,
        "weight_decay": 0.0,
        "average": 0,
        "patience": 0,
        "max_samples": 0,
    },
}
PAPER_SINGLES: dict[tuple[Job, str], Values] = {
    ("moves", "logistic"): {"method": "sag"},
    ("moves", "trees"): {"patience": 5},
    ("moves", "mlp"): {"widths": (512, 1024, 1024, 64)},
    ("moves", "deeplob"): {"window": 100},
}
BUILT_IN = frozenset(CATALOGUE)


def register(name: str, encoder: Callable[..., nn.Module], **defaults: Any) -> str:
    """Make a network of your own a model like any other, and return its name.

    `encoder(features, window)` must build a module that maps (batch, window, features) to (batch, width).
    Its further keywords become settings. `defaults` are any settings, such as `features="book", window=20`.
    Without them it reads a window of 50 and is regularised as the built-in networks are.
    """
    if name in BUILT_IN or not re.fullmatch(r"[A-Za-z][\w-]{0,63}", name, re.ASCII):
        raise BookcastError(f"{name!r} cannot name a model; use letters, digits and hyphens, in a new name")
    if isinstance(encoder, nn.Module) or not callable(encoder):
        raise BookcastError("give the network's class, or a function of (features, window) that builds it")
    usual = NOISY if defaults.get("features", "micro") == "micro" else {}
    CATALOGUE[name] = Entry(encoder, {**usual, "window": SEQUENCE["window"], **defaults})
    return name


def name_of(model: str | Callable[..., nn.Module]) -> str:
    """A network that was never registered goes by the name of its class."""
    if isinstance(model, str):
        return model
    known = (name for name, entry in CATALOGUE.items() if entry.encoder is model and name not in BUILT_IN)
    return next(known, None) or register(getattr(model, "__name__", "").strip("<>_") or "network", model)


def look_up(name: str, job: Job) -> Entry:
    names = [name for name, entry in CATALOGUE.items() if entry.job in (job, None)]
    if name not in names:
        near = difflib.get_close_matches(name, names, n=1)
        hint = f"did you mean {near[0]}?" if near else f"choose from {', '.join(names)}, or register your own"
        raise BookcastError(f"there is no model {name!r} for {job}; {hint}")
    return CATALOGUE[name]
