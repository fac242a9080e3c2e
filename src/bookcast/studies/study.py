"""A study's settings, as flags, keywords and study files give them."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field

from bookcast.errors import BookcastError
from bookcast.market.options import Options
from bookcast.models import catalogue, recipe
from bookcast.models.catalogue import Job
from bookcast.models.fills import FillModel
from bookcast.models.moves import MoveModel
from bookcast.settings import Settings

BASELINES = {"fills": "marginal", "moves": "naive"}
ROPES = {"fills": 0.01, "moves": 0.03}
DEFAULT_MODELS = {
    ("fills", "default"): "trees, mlp, conv-transformer",
    ("moves", "default"): "imbalance, logistic, trees, mlp, conv-transformer",
    ("fills", "paper"): "deepsurv, deephit, mlp, cnn, lstm, conv-transformer",
    ("moves", "paper"): "random, logistic, mlp, lstm, attention-lstm, cnn-lstm",
}
MOST_JOBS = 100_000


def _items(value: Any) -> tuple[str, ...]:
    """A list, or text with commas between its items; commas in brackets belong to an item."""
    if isinstance(value, str):
        value = re.split(r",(?![^\[]*\])", value)
    value = value if isinstance(value, list | tuple) else [value]
    texts = (catalogue.name_of(item) if callable(item) else " ".join(str(item).split()) for item in value)
    return tuple(dict.fromkeys(filter(None, texts)))


Items = Annotated[tuple[str, ...], BeforeValidator(_items)]
Date = Annotated[str, BeforeValidator(str)]


class Study(Settings):
    """Everything that decides a study's scores, but for the data."""

    job: Job
    models: Items = ()  # a name each, perhaps with settings: "conv-transformer window=500"
    preset: recipe.Preset = "default"
    horizon: Items = ()  # several for moves
    seed: int = Field(0, ge=0)  # the first
    seeds: int = Field(1, ge=1, le=MOST_JOBS)
    per_symbol: bool = False
    test_symbols: Items = ()  # never trained on
    folds: int = Field(1, ge=1, le=1_000)
    valid_from: Date | None = None
    test_from: Date | None = None
    within: Items = ()
    rope: float = Field(ge=0)
    shared: dict[str, Any] = Field(default_factory=dict)  # settings for every model that they suit
    model: dict[str, dict[str, Any]] = Field(default_factory=dict)  # settings for one model, by its label

    @classmethod
    def of(cls, job: Job, settings: Mapping[str, Any]) -> Self:
        """Keywords that are not the study's own are shared among its models."""
        if job not in BASELINES:
            raise BookcastError(f'job must be "fills" or "moves", not {job!r}')
        defaults = {"rope": ROPES[job], "per_symbol": job == "fills" and settings.get("preset") == "paper"}
        own = {name: value for name, value in settings.items() if name in cls.names()}
        shared = {name: value for name, value in settings.items() if name not in own}
        study = cls(**defaults | own | {"job": job, "shared": shared})
        study._check()
        return study

    @property
    def labels(self) -> tuple[str, ...]:
        """The models, after those against which the others are judged."""
        baselines = [BASELINES[self.job], *["price-level"] * ((self.job, self.preset) == ("moves", "paper"))]
        return _items([*baselines, *(self.models or _items(DEFAULT_MODELS[self.job, self.preset]))])

    @property
    def horizons(self) -> tuple[str, ...]:
        given = [{"horizon": horizon} for horizon in self.horizon] or [{}]
        recipes = (
            recipe.resolve(self.job, BASELINES[self.job], self.preset, each, self.shared) for each in given
        )
        return _items([each.target.horizon for each in recipes])

    def new_model(self, label: str, horizon: str, seed: int, device: str = "auto") -> FillModel | MoveModel:
        name, own = parse_label(label)
        own |= self.model.get(label, {})
        if common := sorted(own.keys() & (recipe.TARGETS[self.job].names() | {"max_samples", "seed"})):
            raise BookcastError(
                f"{label}: models are compared on the same samples, so set {common[0]} for the study"
            )
        kind = FillModel if self.job == "fills" else MoveModel
        shared = self.shared | {"horizon": horizon, "seed": seed}
        return kind(name, preset=self.preset, device=device, shared=shared, **own)

    def resolved(self) -> dict[str, Any]:
        """Every setting, defaults included, as a study file holds them."""
        recipes = {label: self.new_model(label, self.horizons[0], self.seed).recipe for label in self.labels}
        first = recipes[self.labels[0]]
        common = dict(first.target) | {"max_samples": first.training.max_samples, "seed": self.seed}
        own = {name: value for name, value in self if name not in ("shared", "model")}
        models = {
            label: _given({name: value for name, value in each.settings().items() if name not in common})
            for label, each in recipes.items()
        }
        return _given(own | common | {"models": self.labels, "horizon": self.horizons, "model": models})

    def _check(self) -> None:
        entries = [catalogue.look_up(parse_label(label)[0], self.job) for label in self.labels]
        known = {name for entry in entries for name in recipe.setting_names(self.job, entry)}
        if unknown := sorted(self.shared.keys() - known):
            names = sorted(known | self.names() - {"shared"} | Options.names())
            raise BookcastError(f"there is no setting {unknown[0]!r}; choose from {', '.join(names)}")
        if unlisted := sorted(self.model.keys() - set(self.labels)):
            raise BookcastError(f"there are settings for {unlisted[0]!r}, which is not among the models")
        if self.job == "fills" and len(self.horizons) > 1:
            raise BookcastError("a fill model has one horizon, and answers for all times `within` it")
        if self.job == "moves" and self.within:
            raise BookcastError("`within` is for fills; a move study takes several horizons")
        if self.folds > 1 and (self.valid_from or self.test_from):
            raise BookcastError("walk-forward folds choose their own dates; name dates or folds, not both")
        if self.per_symbol and self.test_symbols:
            raise BookcastError(
                "a model for each symbol leaves none for the test symbols; set only one of the two"
            )


def parse_label(label: str) -> tuple[str, dict[str, Any]]:
    """`mlp widths=[128,64] dropout=0.1` is a name and settings, whose values are TOML or bare words."""
    name, *pairs = re.split(r" (?![^\[]*\])", label)
    settings = {}
    for pair in pairs:
        key, _, text = pair.partition("=")
        if not text:
            raise BookcastError(
                f"{label!r}: write settings as in 'lstm window=100', and put commas between models"
            )
        try:
            settings[key.replace("-", "_")] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            settings[key.replace("-", "_")] = text
    return name.lower() if name.lower() in catalogue.BUILT_IN else name, settings


def read_study_file(path: Path) -> dict[str, Any]:
    """Its settings, with `data` and `out` taken from the file's own folder."""
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise BookcastError(f"{path} is not a TOML file in UTF-8: {error}") from None
    settings = {name.replace("-", "_"): value for name, value in table.items()}

    def located(name: Any) -> Path:
        return path.parent / Path(str(name)).expanduser()

    if "data" in settings:
        data = settings["data"]
        settings["data"] = [located(name) for name in (data if isinstance(data, list) else [data])]
    if "out" in settings:
        settings["out"] = located(settings["out"])
    return settings


def _given(settings: Mapping[str, Any]) -> dict[str, Any]:
    """TOML has no null."""
    return {name: value for name, value in settings.items() if value is not None}
