"""A model as one ONNX file, for live scoring and for other languages."""

import copy
import json
import logging
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from bookcast.errors import BookcastError, require
from bookcast.features.windows import Batch
from bookcast.files import staged
from bookcast.live.exported import BATCH, DESCRIPTION, FORMAT, OUTPUT, TREES
from bookcast.models.fills import CAUSES, FillModel
from bookcast.models.model import Model
from bookcast.models.moves import PROBABILITIES
from bookcast.tables import refuse_overwriting

EXAMPLES = 5  # the exporter takes a dimension of 0 or 1 for a constant


class Graph(nn.Module):
    """The network, less its `past` input if that has no columns."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.network = copy.deepcopy(model.network).cpu()

    def forward(self, now: Tensor, past: Tensor | None = None, times: Tensor | None = None) -> Tensor:
        return self.network(
            now, now[:, None, :0] if past is None else past, *([] if times is None else [times])
        )


def export(model: Model, path: Path | str, inputs: Iterable[Path] = ()) -> None:
    """`path` may replace an earlier export, but none of the `inputs`."""
    path = Path(path).expanduser()
    if path.suffix.lower() != ".onnx" or path.is_dir():
        raise BookcastError(f"{path}: an exported model is a file whose name ends in .onnx")
    refuse_overwriting(path, inputs)
    require("onnxscript", "live")
    proto = _trace(model)
    metadata = {DESCRIPTION: json.dumps(_description(model))}
    if model.trees:
        metadata[TREES] = model.trees.model_to_string()
    require("onnx", "live").helper.set_model_props(proto, metadata)
    with staged(path) as scratch:
        scratch.write_bytes(proto.SerializeToString())


def _description(model: Model) -> dict[str, Any]:
    inputs, outcomes = model.recipe.inputs, model.fitted.outcomes
    description = {
        "format": FORMAT,
        "job": model.job,
        "name": model.name,
        "symbols": model.fitted.symbols,
        "inputs": dict(inputs),
        "target": dict(model.recipe.target),
        "columns": {"now": inputs.now_names, "past": inputs.past_names},
    }
    if not isinstance(model, FillModel):
        return description | {"outputs": PROBABILITIES, "classes": outcomes._asdict()}
    outputs = [f"p_{cause}" for cause in CAUSES[: outcomes.causes]]
    return description | {"outputs": outputs, "costs": model.costs and model.costs.to_json()}


def _trace(model: Model) -> Any:
    graph, batch = Graph(model).eval(), Batch.unfilled(model.recipe.inputs, EXAMPLES)
    now, past = (torch.zeros(tensor.shape) for tensor in model.tensors(batch))
    examples, rows = {"now": now}, {0: BATCH}
    if past.shape[2]:
        examples["past"] = past
    if model.job == "fills":
        examples["times"] = torch.arange(1, EXAMPLES - 1, dtype=torch.float64)
    shapes = {name: {0: "times"} if name == "times" else rows for name in examples}
    names = ["scores" if model.trees and name == "now" else name for name in examples]
    try:
        with _quiet():
            program = torch.onnx.export(
                graph, (), kwargs=examples, input_names=names, output_names=[OUTPUT],
                dynamic_shapes=shapes, dynamo=True, verbose=False,
            )  # fmt: skip
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise BookcastError(f"{model.name} cannot be exported ({cause}); use layers that ONNX has") from None
    assert program is not None
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass

    ClearMetadataAndDocStringPass()(program.model)  # stack traces, with the paths of this machine
    return program.model_proto


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns and logs about its own workings, none of which a user can change."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
