"""An exported model: one ONNX file, whose metadata says how to feed its graph."""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bookcast.datasets.targets import FillTarget, MoveTarget
from bookcast.decisions.costs import CostModels, MoveSizes
from bookcast.errors import BookcastError, require
from bookcast.features.inputs import Inputs
from bookcast.features.windows import Batch

FORMAT = 1
DESCRIPTION, TREES, CHECKSUM = "bookcast", "trees", "sha256"  # keys of the file's metadata
BATCH, OUTPUT = "batch", "probabilities"  # names in the graph


class Exported:
    """Opening one runs no code but ONNX Runtime's own operators."""

    target: Any  # FillTarget or MoveTarget

    def __init__(self, path: Path | str) -> None:
        if not isinstance(path, str | os.PathLike):
            raise BookcastError(f"{path!r} is not a path; write a file with model.export, and give that")
        self.path = Path(path).expanduser()
        if not self.path.is_file():
            raise BookcastError(f"{path} is not an exported model; `bookcast export` makes one")
        content = self.path.read_bytes()
        self.session = _session(content, self.path)
        metadata = self.session.get_modelmeta().custom_metadata_map
        if DESCRIPTION not in metadata:
            raise BookcastError(f"{path} is not one of bookcast's models; `bookcast export` makes one")
        try:
            self._describe(json.loads(metadata[DESCRIPTION]))
        except (ValueError, LookupError, TypeError) as error:
            raise BookcastError(f"{path} cannot be used ({error}); export the model again") from None
        if not content.endswith(checksum(content[: -len(checksum(b""))])):
            raise BookcastError(f"{path} has changed since it was exported; copy or export it again")
        self.trees = None
        if TREES in metadata:
            from bookcast.live.trees import Trees  # LightGBM is slow to import

            self.trees = Trees(metadata[TREES])

    def _describe(self, description: dict[str, Any]) -> None:
        if description["format"] != FORMAT:
            raise ValueError(f"its format is {description['format']!r} and this bookcast reads {FORMAT}")
        self.job, self.outputs = description["job"], list(description["outputs"])
        self.ticks = sorted(set(description["ticks"]))
        self.inputs = Inputs(**description["inputs"])
        self.target = {"fills": FillTarget, "moves": MoveTarget}[self.job](**description["target"])
        if description["columns"] != self.inputs.column_names:
            raise ValueError("it reads other features than this bookcast computes")
        costs, classes = description.get("costs"), description.get("classes")
        self.costs = CostModels.from_json(costs) if costs else None
        self.sizes = MoveSizes(*classes["sizes"]) if classes else None

    def runner(self, batch: Batch, times: np.ndarray | None = None) -> Callable[[], list[float]]:
        """A function that gives the graph's answer, flat, for what the arrays of one order hold just then."""
        feeds: dict[str, Any] = {"now": batch.now, "past": batch.past, "times": times}
        score = None
        if self.trees:
            feeds["scores"] = np.zeros((1, self.trees.outputs), np.float32)
            score = self.trees.scorer(batch.now)
        out = np.zeros((1, len(self.outputs), *(() if times is None else times.shape)), np.float32)
        binding, flat = self.session.io_binding(), out.ravel()
        for name in (each.name for each in self.session.get_inputs()):
            binding.bind_cpu_input(name, feeds[name])  # by reference: nothing is copied at a run
        binding.bind_output(OUTPUT, "cpu", 0, np.float32, out.shape, out.ctypes.data)

        def run() -> list[float]:
            if score:
                feeds["scores"][0] = score()
            self.session.run_with_iobinding(binding)
            return flat.tolist()

        return run


def checksum(content: bytes) -> bytes:
    """A file ends with this, of all that comes before."""
    return hashlib.sha256(content).hexdigest().encode()


def _session(content: bytes, path: Path) -> Any:
    runtime = require("onnxruntime", "live")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # errors are raised, and need not be printed too
    options.add_free_dimension_override_by_name(BATCH, 1)  # shapes are then worked out once
    try:
        return runtime.InferenceSession(content, options, ["CPUExecutionProvider"])
    except Exception:  # ONNX Runtime's errors share no narrower base
        raise BookcastError(f"{path} is damaged, or is not ONNX; `bookcast export` makes a model") from None
