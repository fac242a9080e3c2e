"""A model as a folder of JSON, safetensors and text. Loading one runs no code."""

import hashlib
import json
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from safetensors import torch as safetensors

from bookcast.decisions.costs import CostModels
from bookcast.errors import BookcastError
from bookcast.files import staged_folder
from bookcast.models.fills import FillModel
from bookcast.models.model import Fit, Model
from bookcast.models.moves import Classes, MoveModel
from bookcast.models.training import choose_device, portable
from bookcast.networks.heads.survival import TimeAxis

FORMAT = 1
DESCRIPTION, WEIGHTS, TREES = "model.json", "weights.safetensors", "trees.txt"
KINDS: dict[str, tuple[type[FillModel | MoveModel], type]] = {
    "fills": (FillModel, TimeAxis),
    "moves": (MoveModel, Classes),
}


def save(model: Model, folder: Path | str) -> None:
    files = {WEIGHTS: safetensors.save(portable(model.network.state_dict()))}
    if model.trees:
        files[TREES] = model.trees.model_to_string().encode()
    description = {
        "format": FORMAT,
        "job": model.job,
        "name": model.name,
        "settings": model.recipe.settings(),
        "columns": model.recipe.inputs.column_names,
        "fitted": model.fitted._asdict() | {"outcomes": model.fitted.outcomes._asdict()},
        "sha256": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
    }
    if isinstance(model, FillModel) and model.costs:
        description["costs"] = model.costs.to_json()
    with staged_folder(folder) as scratch:
        for name, content in (files | {DESCRIPTION: json.dumps(description, default=str).encode()}).items():
            (scratch / name).write_bytes(content)


def open_model(folder: Path, device: str) -> FillModel | MoveModel:
    try:
        return _open(folder, device)
    except BookcastError as error:
        raise BookcastError(f"{folder}: {error}") from None
    except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise BookcastError(f"{folder} is damaged ({cause}); copy or fit the model again") from None


def _open(folder: Path, device: str) -> FillModel | MoveModel:
    description = json.loads((folder / DESCRIPTION).read_bytes())
    if description["format"] != FORMAT:
        raise BookcastError(
            f"its format is {description['format']!r} and this bookcast reads {FORMAT}; upgrade it"
        )
    kind, outcomes = KINDS[description["job"]]
    model = kind(description["name"], device=device, **description["settings"])
    if description["columns"] != model.recipe.inputs.column_names:
        raise BookcastError("it reads other features than this bookcast computes; fit it again")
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
