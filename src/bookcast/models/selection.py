"""Which models answer for a day."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from bookcast.errors import BookcastError
from bookcast.market.days import Days
from bookcast.models.fills import FillModel
from bookcast.models.moves import MoveModel
from bookcast.models.predictions import prediction_tables
from bookcast.models.saving import load_all


class Selection:
    """A model, a model's folder, or the models that a run selected: by horizon, and maybe by symbol."""

    def __init__(self, model: Any, device: str = "auto") -> None:
        if isinstance(model, FillModel | MoveModel):
            self.origin, self.models = repr(model), [("", model)]
        elif isinstance(model, str | os.PathLike):
            self.origin, self.models = str(model), load_all(Path(model), device)
        else:
            raise BookcastError(f"a {type(model).__name__} is no model; give a fitted model or its folder")
        if not self.models:
            raise BookcastError(f"{model} selected no model; fit it again")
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
