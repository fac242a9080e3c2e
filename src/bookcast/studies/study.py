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
    return tuple(dict.fromkeys(filter(None, (" ".join(str(item).split()) for item in value))))


def _labels(value: Any) -> tuple[str, ...]:
    """Networks go by their names, and built-in names in any letter case are the same model."""
    models = value if isinstance(value, list | tuple) else [value]
    labels = (label.partition(" ") for each in models for label in _items(catalogue.name_of(each)))
    return _items([f"{n.lower() if n.lower() in catalogue.BUILT_IN else n} {rest}" for n, _, rest in labels])


Items = Annotated[tuple[str, ...], BeforeValidator(_items)]
Labels = Annotated[tuple[str, ...], BeforeValidator(_labels)]
Date = Annotated[str, BeforeValidator(str)]


class Study(Settings):
    """Everything that decides a study's scores, but for the data."""

    job: Job
    models: Labels = ()  # a name each, perhaps with settings: "conv-transformer window=500"
    skip_unsuited: bool  # a model that the data cannot feed is skipped; else it is an error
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
        if job not in tuple(BASELINES):
            raise BookcastError(f'job must be "fills" or "moves", not {job!r}')
        # None leaves the default, but it is also a fill horizon.
        given = _given(settings) | {name: settings[name] for name in {"horizon"} & settings.keys()}
        defaults: dict[str, Any] = {
            "rope": ROPES[job],
            "per_symbol": job == "fills" and given.get("preset") == "paper" and "test_symbols" not in given,
            "skip_unsuited": not given.get("models"),
        }
        own = {name: value for name, value in given.items() if name in cls.names() - {"job", "shared"}}
        shared = {name: value for name, value in given.items() if name not in own}
        study = cls(job=job, shared=shared, **defaults | own)
        study._check()
        return study

    @property
    def labels(self) -> tuple[str, ...]:
        """The models, after those against which the others are judged."""
        baselines = [BASELINES[self.job], *["price-level"] * ((self.job, self.preset) == ("moves", "paper"))]
        return _labels([*baselines, *(self.models or _labels(DEFAULT_MODELS[self.job, self.preset]))])

    @property
    def horizons(self) -> tuple[str, ...]:
        given = [{"horizon": horizon} for horizon in self.horizon] or [{}]
        recipes = (
            recipe.resolve(self.job, BASELINES[self.job], self.preset, each, self.shared) for each in given
        )
        return _items([each.target.horizon for each in recipes])

    def new_model(self, label: str, horizon: str, seed: int, device: str = "auto") -> FillModel | MoveModel:
        name, own = parse_label(label)
        own |= _underscored(self.model.get(label, {}))
        if common := sorted(own.keys() & self._common_names()):
            raise BookcastError(f"{label}: all models have the same {common[0]}; set it for the study")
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

    def _common_names(self) -> set[str]:
        """Models are compared on the same samples."""
        return recipe.TARGETS[self.job].names() | self.names() | {"max_samples", "device"}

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
    for key, _, text in (pair.partition("=") for pair in pairs):
        if not text:
            raise BookcastError(
                f"{label!r}: write settings as in 'lstm window=100', and put commas between models"
            )
        try:
            settings[key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            settings[key] = text
    return name, _underscored(settings)


def read_study_file(path: Path, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Its settings with those `changes`. Its `data` and `out` count from the file's own folder."""
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise BookcastError(f"{path} is not a TOML file in UTF-8: {error}") from None
    settings = _underscored(table)

    def located(name: Any) -> Path:
        return path.parent / Path(str(name)).expanduser()

    if "data" in settings:
        data = settings["data"]
        settings["data"] = [located(name) for name in (data if isinstance(data, list) else [data])]
    if "out" in settings:
        settings["out"] = located(settings["out"])
    tables = settings.get("model")
    if isinstance(tables, dict) and all(isinstance(own, dict) for own in tables.values()):
        # A run's own file spells out every model's settings, which would hide the changes.
        settings["model"] = {
            label: {name: value for name, value in _underscored(own).items() if name not in changes}
            for label, own in tables.items()
            if "models" not in changes or label in _labels(changes["models"])
        }
    return settings | dict(changes)


def _underscored(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Files may spell a setting as its flag."""
    return {name.replace("-", "_"): value for name, value in settings.items()}


def _given(settings: Mapping[str, Any]) -> dict[str, Any]:
    """TOML has no null."""
    return {name: value for name, value in settings.items() if value is not None}
