"""A model's settings, resolved from its catalogue entry, a preset and the user's own."""

from typing import Any, Literal, NamedTuple

from pydantic import Field, create_model

from bookcast.datasets.targets import FillTarget, MoveTarget
from bookcast.errors import BookcastError
from bookcast.features.inputs import Inputs
from bookcast.features.state import DEPTH
from bookcast.models import catalogue
from bookcast.models.catalogue import Entry, Job, Values
from bookcast.models.training import Training
from bookcast.networks.encoders.mlp import MLP
from bookcast.settings import Settings

Preset = Literal["default", "paper"]


class FillOutput(Settings):
    head: Literal[tuple(catalogue.HEADS)] = "hazard"  # type: ignore[valid-type]
    bottleneck: int = Field(0, ge=0, le=4096)  # numbers that the head is given; 0 for all the encoder's


class MoveOutput(Settings):
    # How `predicted` is chosen. "rising" takes the class furthest above its share, which suits MCC.
    guess: Literal["rising", "likeliest", "random"] = "rising"


TARGETS: dict[Job, type[Settings]] = {"fills": FillTarget, "moves": MoveTarget}
OUTPUTS: dict[Job, type[Settings]] = {"fills": FillOutput, "moves": MoveOutput}


class Recipe(NamedTuple):
    target: Any  # FillTarget or MoveTarget
    inputs: Inputs
    training: Training
    output: Any  # FillOutput or MoveOutput
    options: dict[str, Any]  # of the encoder

    def settings(self) -> dict[str, Any]:
        """Every setting under its keyword: resolving these again gives this recipe, whatever the defaults."""
        return {name: value for group in self for name, value in dict(group).items()}


def setting_names(job: Job, entry: Entry) -> set[str]:
    return {name for group in _groups(job, entry) for name in group.names()}


def resolve(job: Job, name: str, preset: str, own: Values, shared: Values) -> Recipe:
    """`own` settings must all suit the model. Those `shared` by a study apply where they do."""
    entry = catalogue.look_up(name, job)
    known = setting_names(job, entry)
    for key, value in own.items():
        if key not in known:
            raise BookcastError(f"{name} has no setting {key!r}; choose from {', '.join(sorted(known))}")
        if key in entry.fixed and entry.fixed[key] != (tuple(value) if isinstance(value, list) else value):
            raise BookcastError(f"{name} always has {key} = {entry.fixed[key]!r}; choose another model")
    size = catalogue.SNAPSHOT[job] if entry.encoder is MLP else {}
    values = {"for_orders": job == "fills", **size, **entry.defaults, **_preset(job, name, preset)}
    if name in catalogue.BUILT_IN and values.get("window", 1) == 1:  # a model of the current book alone
        shared = {key: value for key, value in shared.items() if key != "window"}
    if {**shared, **own}.get("features", "micro") != "micro":
        values["noise"] = 0.0  # it would drown the small differences between prices
    values |= {**shared, **own, **entry.fixed}
    groups = [
        group(**{key: values[key] for key in group.names() if key in values}) for group in _groups(job, entry)
    ]
    target, inputs, training, output, options = groups
    recipe = Recipe(target, inputs, training, output, dict(options))  # type: ignore[arg-type]
    _check(recipe, job, name, entry)
    return recipe


def _check(recipe: Recipe, job: Job, name: str, entry: Entry) -> None:
    """Refuse settings that are each valid, but not for this model."""
    method, usual = recipe.training.method, entry.fixed.get("method", "descent")
    if method != usual and (name, method) != ("logistic", "sag"):
        raise BookcastError(f"{name} is fitted by the method {usual!r}, not {method!r}; choose another model")
    if recipe.inputs.for_orders and job == "moves":
        raise BookcastError("a move model is asked about no order; leave out for_orders")
    if recipe.inputs.only:
        whole = recipe.inputs.replace(only=None, window=1, levels=DEPTH, messages=True, clock=True)
        if unknown := sorted({*recipe.inputs.only} - {*whole.now_names}):
            raise BookcastError(f"{whole.features} has no column {unknown[0]!r}; docs/features.md names them")


def _preset(job: Job, name: str, preset: str) -> Values:
    if preset == "default":
        return {}
    if preset != "paper":
        raise BookcastError(f"there is no preset {preset!r}; choose default or paper")
    single = catalogue.PAPER_SINGLES.get((job, name), {})
    return {**catalogue.PAPER_TARGETS[job], **catalogue.PAPER_MODELS[job], **single}


def _groups(job: Job, entry: Entry) -> tuple[type[Settings], ...]:
    """An encoder's keyword that has the name of another setting keeps its default."""
    groups = TARGETS[job], Inputs, Training, OUTPUTS[job]
    fields: dict[str, Any] = {
        name: (catalogue.OPTION_TYPES[type(default)], default)
        for name, default in entry.options().items()
        if not any(name in group.names() for group in groups)
    }
    return *groups, create_model("Options", __base__=Settings, **fields)
