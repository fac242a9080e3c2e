"""A run folder belongs to one study, and to one process at a time."""

import hashlib
import json
import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import tomli_w
from filelock import FileLock, Timeout

from bookcast.errors import BookcastError
from bookcast.files import STAGING_PREFIX, refuse_occupied, staged
from bookcast.market.days import Days
from bookcast.studies.study import Study

FORMAT = 1
MANIFEST = "run.json"
PACKAGES = "bookcast", "lightgbm", "numba", "numpy", "polars", "scikit-learn", "torch"


class RunFolder:
    def __init__(self, path: Path, study: Study, days: Days, reading: dict[str, Any]) -> None:
        """`reading` holds the paths of the data and the options with which it is read."""
        self.path, settings = path, study.resolved()
        self.study_file = {"job": study.job, "out": ".", **reading, **settings}
        data = {
            f"{source.symbol} {source.date} {source.span or ''}".strip(): source.digest()
            for source in days.sources
        }
        self.manifest = {
            "format": FORMAT,
            "study": hashlib.sha256(json.dumps([settings, data], sort_keys=True).encode()).hexdigest(),
            "seeds": list(range(study.seed, study.seed + study.seeds)),
            "versions": {"python": platform.python_version()} | {name: version(name) for name in PACKAGES},
            "data": data,
        }

    def check(self) -> None:
        """Refuse a folder that holds anything but this study, or in which it is running."""
        if not (self.path / MANIFEST).exists():
            refuse_occupied(self.path)
            return
        try:
            found = json.loads((self.path / MANIFEST).read_bytes())
            same = (found["format"], found["study"]) == (FORMAT, self.manifest["study"])
        except (ValueError, LookupError, TypeError):
            same = False
        if not same:
            raise BookcastError(f"{self.path} holds a different study, or other data; choose another folder")
        with self._lock():
            pass

    @contextmanager
    def claimed(self) -> Iterator[None]:
        self.check()
        if not (self.path / MANIFEST).exists():
            with staged(self.path) as scratch:
                scratch.mkdir()
                (scratch / MANIFEST).write_text(json.dumps(self.manifest, indent=1))
                (scratch / "study.toml").write_text(tomli_w.dumps(self.study_file), "utf-8")
        with self._lock():
            for stale in self.path.glob("jobs/*/progress"):
                stale.unlink(missing_ok=True)
            yield
            for scratch in list(self.path.rglob(f"{STAGING_PREFIX}*")):
                shutil.rmtree(scratch, ignore_errors=True)

    @contextmanager
    def _lock(self) -> Iterator[None]:
        try:
            lock = FileLock(self.path / ".lock", timeout=0).acquire()
        except Timeout:
            raise BookcastError(f"a study is still running in {self.path}; wait for it, or stop it") from None
        with lock:
            yield
