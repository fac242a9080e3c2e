"""One model, fitted and scored: the unit of work that can run anywhere and be repeated safely."""

import copy
import json
import shutil
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from filelock import FileLock

from bookcast.datasets.samples import Samples
from bookcast.datasets.split import Split
from bookcast.files import staged
from bookcast.models.fills import FillModel
from bookcast.models.moves import MoveModel
from bookcast.studies.job_record import JobRecord
from bookcast.tables import write_table

RECORD, CURVES, PROGRESS = "record.json", "curves.parquet", "progress"
CURVE_SAMPLES = 50_000
CURVE_POINTS = 30  # on each of a logarithmic and a linear scale

_one_at_a_time = threading.Lock()  # the threads of a process share PyTorch's random numbers


@dataclass(frozen=True, eq=False, repr=False)
class Job:
    run: Path
    name: str  # of its files
    label: str
    model: FillModel | MoveModel  # not fitted
    parts: Split
    group: str
    fold: int
    within: tuple[str, ...]
    mixed_horizons: bool  # some have a unit, so every file of the run spells them as text

    def __repr__(self) -> str:
        return self.name

    @property
    def horizon(self) -> str:
        return self.model.recipe.target.horizon

    @property
    def folder(self) -> Path:
        return self.run / "jobs" / self.name

    @property
    def predictions(self) -> Path:
        return self.run / "predictions" / f"{self.name}.parquet"

    @property
    def model_folder(self) -> Path:
        return self.run / "models" / self.name

    @property
    def done(self) -> bool:
        """The record is written last, and knows the size of each result."""
        with suppress(OSError, ValueError, LookupError):
            return json.loads((self.folder / RECORD).read_bytes())["sizes"] == self._sizes()
        return False

    def progress(self) -> float | None:
        """The share of its training steps that a running job has taken."""
        with suppress(OSError, ValueError):
            return float((self.folder / PROGRESS).read_text())
        return None

    def record(self) -> JobRecord:
        fields = json.loads((self.folder / RECORD).read_bytes())["record"]
        curves = self.folder / CURVES if self.model.job == "fills" else None
        return JobRecord(**fields, predictions=self.predictions, curves=curves)

    def __call__(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        # A cluster may still be at work on this job for a client that has died.
        with _one_at_a_time, FileLock(self.folder / "lock"):
            try:
                if not self.done:
                    self._work()
            finally:
                (self.folder / PROGRESS).unlink(missing_ok=True)

    def _sizes(self) -> dict[str, int]:
        files = self.predictions, *self.folder.glob(CURVES), *self.model_folder.iterdir()
        return {file.relative_to(self.run).as_posix(): file.stat().st_size for file in files}

    def _report(self, share: float) -> None:
        (self.folder / PROGRESS).write_text(str(share))

    def _work(self) -> None:
        started, checkpoint = time.monotonic(), self.folder / "checkpoint.safetensors"
        self._report(0)
        model = copy.copy(self.model).fit(*self.parts[:2], checkpoint=checkpoint, report=self._report)
        self._report(1)
        test = model.samples(self.parts.test, "test")
        particulars = (
            self._score_fills(model, test) if isinstance(model, FillModel) else self._score_moves(model, test)
        )
        shutil.rmtree(self.model_folder, ignore_errors=True)
        model.save(self.model_folder)
        record = {
            "model": self.label,
            "name": model.name,
            "window": model.recipe.inputs.window,
            "seed": model.recipe.training.seed,
            "group": self.group,
            "fold": self.fold,
            "validation_loss": model.fitted.validation_loss,
            "history": model.fitted.history,
            "parameters": model.parameter_count(),
            "seconds": time.monotonic() - started,
        }
        with staged(self.folder / RECORD) as scratch:
            scratch.write_text(json.dumps({"record": record | particulars, "sizes": self._sizes()}))
        checkpoint.unlink(missing_ok=True)

    def _score_fills(self, model: FillModel, test: Samples) -> dict[str, Any]:
        within, knots = self.within or None, model.fitted.outcomes.knots
        write_table(map(self._named, model.evaluations(test, within=within)), self.predictions)
        first, last = min(knots[0], knots[-1] / 1000), knots[-1]
        scales = np.geomspace(first, last, CURVE_POINTS), np.linspace(0, last, CURVE_POINTS + 1)[1:]
        times = np.union1d(*scales).tolist()
        curves = model.evaluation(test, test.choose(CURVE_SAMPLES), within=within, curve=times)
        write_table([self._named(curves)], self.folder / CURVES)
        return {"horizon": "", "curve_times": times}

    def _score_moves(self, model: MoveModel, test: Samples) -> dict[str, Any]:
        tables = (self._named(table) for table in model.evaluations(test))
        if self.mixed_horizons:
            tables = (table.cast({"horizon": pl.String}) for table in tables)
        write_table(tables, self.predictions)
        edges, shares, _ = model.fitted.outcomes
        return {"horizon": model.recipe.target.horizon, "class_edges": edges, "training_shares": shares}

    def _named(self, table: pl.DataFrame) -> pl.DataFrame:
        return table.with_columns(model=pl.lit(self.label), seed=pl.lit(self.model.recipe.training.seed))
