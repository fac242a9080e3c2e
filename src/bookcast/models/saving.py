"""A model as a folder of JSON, safetensors and text. Loading one runs no code."""

import hashlib
import json
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from safetensors import torch as safetensors

from bookcast.decisions.costs import CostModels
from bookcast.errors import BookcastError
from bookcast.files import refuse_occupied, staged
from bookcast.labels.moves import Horizon
from bookcast.models.fills import FillModel
from bookcast.models.model import Fit, Model
from bookcast.models.moves import Classes, MoveModel
from bookcast.models.training import choose_device, portable
from bookcast.networks.heads.survival import TimeAxis

FORMAT = 1
DESCRIPTION, WEIGHTS, TREES = "model.json", "weights.safetensors", "trees.txt"
SELECTED = (
    "models/selected.json"  # in a run folder: the symbol (or "") that each selected model's folder serves
)
KINDS: dict[str, tuple[type[FillModel | MoveModel], type]] = {
    "fills": (FillModel, TimeAxis),
    "moves": (MoveModel, Classes),
}


def save(model: Model, folder: Path) -> None:
    files = {WEIGHTS: safetensors.save(portable(model.network.state_dict()))}
    if model.trees:
        files[TREES] = model.trees.model_to_string().encode()
    inputs = model.recipe.inputs
    description = {
        "format": FORMAT,
        "job": model.job,
        "name": model.name,
        "settings": model.recipe.settings(),
        "columns": {"now": inputs.now_names, "past": inputs.past_names},
        "fitted": model.fitted._asdict() | {"outcomes": model.fitted.outcomes._asdict()},
        "sha256": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
    }
    if isinstance(model, FillModel) and model.costs:
        description["costs"] = model.costs.to_json()
    refuse_occupied(folder)
    with staged(folder) as scratch:
        scratch.mkdir()
        for name, content in (files | {DESCRIPTION: json.dumps(description, default=str).encode()}).items():
            (scratch / name).write_bytes(content)


def load(
    path: Path | str, *, symbol: str | None = None, horizon: str | int | None = None, device: str = "auto"
) -> FillModel | MoveModel:
    """Open a model folder, or the model that a run selected.

    A run may have selected one for each `symbol` or each `horizon`; then say which.
    """
    models = load_all(path, device)
    choices = [model for serves, model in models if not serves or symbol in (serves, None)]
    if horizon is not None:
        choices = [model for model in choices if model.recipe.target.horizon == str(Horizon.parse(horizon))]
    if len(choices) != 1:
        held = ", ".join(
            f"{serves or 'any symbol'} at {each.recipe.target.horizon}" for serves, each in models
        )
        raise BookcastError(f"{path} has a model for {held}; choose one with --symbol and --horizon")
    return choices[0]


def load_all(path: Path | str, device: str = "auto") -> list[tuple[str, FillModel | MoveModel]]:
    """A folder's model, or those that a run selected, each with the one symbol that it serves, or ""."""
    path = Path(path).expanduser()
    try:
        if (path / SELECTED).exists():
            selected = json.loads((path / SELECTED).read_bytes())
            return [
                (symbol, _open(path / "models" / Path(name).name, device))
                for name, symbol in selected.items()
            ]
        if (path / DESCRIPTION).exists():
            return [("", _open(path, device))]
    except BookcastError as error:
        raise BookcastError(f"{path}: {error}") from None
    except (ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise BookcastError(f"{path} is damaged ({cause}); copy or fit the model again") from None
    raise BookcastError(f"{path} is neither a model folder nor a finished run; `bookcast train` makes one")


def _open(folder: Path, device: str) -> FillModel | MoveModel:
    description = json.loads((folder / DESCRIPTION).read_bytes())
    if description["format"] != FORMAT:
        raise BookcastError(
            f"its format is {description['format']!r} and this bookcast reads {FORMAT}; upgrade it"
        )
    kind, outcomes = KINDS[description["job"]]
    model = kind(description["name"], device=device, **description["settings"])
    fitted: Fit = TypeAdapter(Fit).validate_python(description["fitted"])
    model.fitted = fitted._replace(outcomes=TypeAdapter(outcomes).validate_python(fitted.outcomes))
    if isinstance(model, FillModel) and not model.recipe.target.tracked:
        model.costs = CostModels.from_json(description["costs"])
    model.network = model.build()
    model.network.load_state_dict(safetensors.load(_checked(folder / WEIGHTS, description)))
    model.network.to(choose_device(device)).eval()
    if model.recipe.training.method == "trees":
        from lightgbm import Booster

        model.trees = Booster(model_str=_checked(folder / TREES, description).decode())
    return model


def _checked(file: Path, description: dict[str, Any]) -> bytes:
    content = file.read_bytes()
    if hashlib.sha256(content).hexdigest() != description["sha256"][file.name]:
        raise ValueError(f"{file.name} has changed")
    return content
