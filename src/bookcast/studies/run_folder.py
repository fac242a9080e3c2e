"""A run folder belongs to one study, and to one process at a time."""

import hashlib
import inspect
import json
import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from itertools import takewhile
from pathlib import Path
from types import CodeType
from typing import Any

import tomli_w
from filelock import FileLock, Timeout

from bookcast.errors import BookcastError
from bookcast.files import STAGING_PREFIX, staged
from bookcast.market.days import Days
from bookcast.models import catalogue
from bookcast.studies.jobs import PROGRESS
from bookcast.studies.study import Study, parse_label

FORMAT = 1
MANIFEST, STUDY_FILE, LOCK = "run.json", "study.toml", ".lock"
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
        identity = [settings, data, _own_code(study), version("bookcast")]
        self.manifest = {
            "format": FORMAT,
            "study": hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest(),
            "seeds": list(range(study.seed, study.seed + study.seeds)),
            "versions": {"python": platform.python_version()} | {name: version(name) for name in PACKAGES},
            "data": data,
        }

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Lock the folder. Unless `begin` is called, nothing is left of one that was new."""
        self._refuse_others()
        created = list(takewhile(lambda path: not path.exists(), [self.path, *self.path.parents]))
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / LOCK, timeout=0).acquire()
        except Timeout:
            raise BookcastError(f"a study is still running in {self.path}; wait for it, or stop it") from None
        try:
            with lock:
                self._refuse_others()
                yield
        finally:
            if not (self.path / MANIFEST).exists():
                with suppress(OSError):
                    (self.path / LOCK).unlink(missing_ok=True)
                    for path in created:
                        path.rmdir()

    def begin(self) -> None:
        texts = {MANIFEST: json.dumps(self.manifest, indent=1), STUDY_FILE: tomli_w.dumps(self.study_file)}
        for name, text in texts.items():
            if not (self.path / name).exists():
                with staged(self.path / name) as scratch:
                    scratch.write_text(text, "utf-8")
        for stale in self.path.glob(f"jobs/*/{PROGRESS}"):
            stale.unlink(missing_ok=True)

    def sweep(self) -> None:
        """Remove what killed processes had begun to write."""
        for scratch in list(self.path.rglob(f"{STAGING_PREFIX}*")):
            shutil.rmtree(scratch, ignore_errors=True)

    def _refuse_others(self) -> None:
        if (self.path / MANIFEST).exists():
            with suppress(ValueError, LookupError, TypeError):
                found = json.loads((self.path / MANIFEST).read_bytes())
                if (found["format"], found["study"]) == (FORMAT, self.manifest["study"]):
                    return
            raise BookcastError(
                f"{self.path} holds a different study: other settings, data or code; choose another folder"
            )
        if self.path.exists() and (not self.path.is_dir() or any(map(_foreign, self.path.iterdir()))):
            raise BookcastError(f"{self.path} is neither an empty folder nor a run; choose another")


def _foreign(entry: Path) -> bool:
    return entry.name != LOCK and not entry.name.startswith(STAGING_PREFIX)


def _own_code(study: Study) -> list[str]:
    """What the user's own networks do, so that an edited one never inherits the old one's scores.

    It is their bytecode, since a notebook keeps no source of a class.
    """
    names = [name for name, _ in map(parse_label, study.labels) if name not in catalogue.BUILT_IN]
    encoders = [catalogue.look_up(name, study.job).encoder for name in names]
    members = (member for encoder in encoders for member in (encoder, *vars(encoder).values()))
    return [line for member in members if inspect.isfunction(member) for line in _steps(member.__code__)]


def _steps(code: CodeType) -> Iterator[str]:
    yield f"{code.co_code.hex()} {code.co_names}"
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _steps(constant)
        elif not isinstance(constant, frozenset):  # whose order differs between processes
            yield repr(constant)
