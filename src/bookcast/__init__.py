"""Fill probabilities and price-move forecasts from limit order books."""

from importlib import import_module
from typing import Any

# Names load on first use, so that reading data or asking for help never waits for PyTorch.
_HOMES = {
    "BookcastError": "errors",
    "Day": "market.day",
    "Days": "market.days",
    "FillModel": "models.fills",
    "Live": "live.scorer",
    "MoveModel": "models.moves",
    "backtest": "studies.backtest",
    "describe": "studies.describe",
    "explain": "studies.explain",
    "ingest": "market.ingest",
    "label_fills": "labels.fills",
    "label_moves": "labels.moves",
    "load": "models.selection",
    "messages": "live.messages",
    "read": "market.read",
    "register": "models.catalogue",
    "run": "studies.run",
    "simulate": "market.simulator",
    "split": "datasets.split",
    "train_fills": "studies.run",
    "train_moves": "studies.run",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bookcast' has no attribute {name!r}")
    return getattr(import_module(f"bookcast.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
