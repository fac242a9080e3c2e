"""Which models answer for a day."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import TypeAdapter, ValidationError

from bookcast.errors import BookcastError
from bookcast.labels.moves import Horizon
from bookcast.market.days import Days
from bookcast.models.fills import FillModel
from bookcast.models.moves import MoveModel
from bookcast.models.predictions import prediction_tables
from bookcast.models.saving import DESCRIPTION, open_model

SELECTED = "models/selected.json"  # in a run: the symbol that each selected model serves, or "" for any

Served = tuple[str, FillModel | MoveModel]  # that symbol, and the model


def load(
    path: Path | str, *, symbol: str | None = None, horizon: str | int | None = None, device: str = "auto"
) -> FillModel | MoveModel:
    """Open a model folder, or the model that a run selected.

    A run may have selected one for each `symbol` or each `horizon`; then say which.
    """
    models = _models_in(Path(path), device)
    choices = [model for serves, model in models if not serves or symbol in (serves, None)]
    if horizon is not None:
        choices = [model for model in choices if model.recipe.target.horizon == str(Horizon.parse(horizon))]
    if len(choices) != 1:
        held = (f"{serves or 'any symbol'} at {model.recipe.target.horizon}" for serves, model in models)
        raise BookcastError(
            f"{path} has a model for {', '.join(held)}; choose one with --symbol and --horizon"
        )
    return choices[0]


class Selection:
    """A model, a model's folder, or the models that a run selected: by horizon, and maybe by symbol."""

    def __init__(self, model: Any) -> None:
        if isinstance(model, FillModel | MoveModel):
            self.origin, self.models = repr(model), [("", model)]
        elif isinstance(model, str | os.PathLike):
            self.origin, self.models = str(model), _models_in(Path(model), "auto")
        else:
            raise BookcastError(f"a {type(model).__name__} is no model; give a fitted model or its folder")
        self.job = self.models[0][1].job

    def for_symbol(self, symbol: str) -> list[Any]:
        """A model for each horizon. Fill models have only one."""
        models = [model for serves, model in self.models if serves in ("", symbol)]
        if not models:
            served = ", ".join(sorted({serves for serves, _ in self.models}))
            raise BookcastError(
                f"{self.origin} has a model for each of {served} and none for {symbol}; "
                "leave that symbol out, or name one of the folders in its models/"
            )
        return models

    def by_symbol(self, days: Days) -> dict[str, list[Any]]:
        """The models of every symbol, so that a missing one is refused before any day is read."""
        return {symbol: self.for_symbol(symbol) for symbol in days.symbols}

    def predictions(
        self, days: Days, within: Any = None, *, at: str = "moments", orders: Any = None
    ) -> Iterator[pl.DataFrame]:
        """What each of the models predicts for its days, in parts."""
        models = self.by_symbol(days)
        forecasts = {symbol: [model.forecast(within) for model in models[symbol]] for symbol in models}
        return prediction_tables(forecasts, days, at, orders)


def _models_in(path: Path, device: str) -> list[Served]:
    path = path.expanduser()
    if (path / DESCRIPTION).exists():
        return [("", open_model(path, device))]
    if not (path / SELECTED).exists():
        raise BookcastError(
            f"{path} is neither a model folder nor a finished run; `bookcast train` makes one"
        )
    try:
        selected = TypeAdapter(dict[str, str]).validate_json((path / SELECTED).read_bytes())
    except ValidationError:
        selected = {}
    if not selected:
        raise BookcastError(f"{path / SELECTED} is damaged; repeat the study's command to write it again")
    return [
        (symbol, open_model(path / "models" / Path(name).name, device)) for name, symbol in selected.items()
    ]
