"""A model as one ONNX file, for live scoring and for other languages."""

import copy
import io
import json
import logging
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bookcast.errors import BookcastError, require
from bookcast.features.windows import Batch
from bookcast.files import staged
from bookcast.live.exported import BATCH, CHECKSUM, DESCRIPTION, FORMAT, OUTPUT, TREES, Exported, checksum
from bookcast.models.fills import CAUSES, FillModel
from bookcast.models.model import Model
from bookcast.scores.classes import PROBABILITIES
from bookcast.tables import refuse_overwriting

EXAMPLES = 5  # the exporter takes a dimension of 0 or 1 for a constant
TOLERANCE = 1e-4
REMEDY = "use layers that ONNX has, and no branch on an input's values"


class Graph(nn.Module):
    """The network, less its `past` input if that has no columns."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.network = copy.deepcopy(model.network).cpu()

    def forward(self, now: Tensor, past: Tensor | None = None, times: Tensor | None = None) -> Tensor:
        if past is None and not now.shape[1]:  # ONNX cannot reshape an empty array, as an encoder would
            latent = now
        else:
            latent = self.network.latent(now, now[:, None, :0] if past is None else past)
        return self.network.head(latent) if times is None else self.network.head(latent, times)


def export(model: Model, path: Path | str, inputs: Iterable[Path] = ()) -> None:
    """`path` may replace an earlier export, but none of the `inputs`."""
    path = Path(path).expanduser()
    if path.suffix.lower() != ".onnx" or path.is_dir():
        raise BookcastError(f"{path}: an exported model is a file whose name ends in .onnx")
    refuse_overwriting(path, inputs)
    for module in ("onnxscript", "onnxruntime"):
        require(module, "live")
    metadata = {TREES: model.trees.model_to_string()} if model.trees else {}
    metadata[DESCRIPTION] = json.dumps(_description(model))
    with staged(path) as scratch:
        scratch.write_bytes(_sealed(_trace(model), metadata))
        if not _agrees(model, scratch):
            raise BookcastError(f"{model.name} does not give the same answers in ONNX Runtime; {REMEDY}")


def _sealed(proto: Any, metadata: dict[str, str]) -> bytes:
    """Protocol buffers merge when they are joined, so an entry of the metadata can end the file."""
    onnx, blank = require("onnx", "live"), checksum(b"")
    onnx.helper.set_model_props(proto, metadata)
    seal = onnx.ModelProto(metadata_props=[{"key": CHECKSUM, "value": blank}])
    content = (proto.SerializeToString() + seal.SerializeToString()).removesuffix(blank)
    return content + checksum(content)


def _agrees(model: Model, file: Path) -> bool:
    """On one random input. A network of the user's own may hold a layer that is translated wrongly."""
    batch, random = Batch.unfilled(model.recipe.inputs, 1), np.random.default_rng(0)
    for array, scaler in zip(batch, (model.network.scale_now, model.network.scale_past), strict=True):
        array[:] = 0 if model.trees else scaler.shift.cpu().numpy()
        array += 0.1 * random.standard_normal(array.shape)
    times = [np.array(model.fitted.outcomes.knots)] if isinstance(model, FillModel) else []
    now, past = model.tensors(batch)
    with torch.no_grad():
        expected = model.network(now, past, *(torch.tensor(each, device=now.device) for each in times)).cpu()
    try:
        return np.allclose(Exported(file).runner(batch, *times)(), expected.ravel(), rtol=0, atol=TOLERANCE)
    except BookcastError:
        return False


def _description(model: Model) -> dict[str, Any]:
    inputs, outcomes = model.recipe.inputs, model.fitted.outcomes
    description = {
        "format": FORMAT,
        "job": model.job,
        "name": model.name,
        "symbols": model.fitted.symbols,
        "ticks": model.fitted.ticks,
        "inputs": dict(inputs),
        "target": dict(model.recipe.target),
        "columns": inputs.column_names,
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
        raise BookcastError(f"{model.name} cannot be exported ({cause}); {REMEDY}") from None
    assert program is not None
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass

    ClearMetadataAndDocStringPass()(program.model)  # stack traces, which hold the user's paths
    return program.model_proto


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns and logs about its own workings, none of which a user can change."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(before)
