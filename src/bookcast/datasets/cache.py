"""Prepared arrays on disk, one memory-mapped file for each key."""

import hashlib
import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from isal.isal_zlib import crc32

from bookcast.errors import BookcastError
from bookcast.files import STAGING_PREFIX, staged

Arrays = dict[str, np.ndarray]

SUFFIX = ".arrays"
ALIGNMENT = 64  # bytes
CHECKSUM = 4  # bytes, at the end of a file
DEFAULT_LIMIT = 50  # GB
PRODUCERS = "market", "labels", "features", "datasets", "decisions"  # their code decides what an entry holds


def folder() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "bookcast"
    return Path(os.environ.get("BOOKCAST_CACHE") or home).expanduser()


def entries() -> list[Path]:
    """The cache's files, and nothing else that shares its folder, the least recently used first."""
    files = [*folder().glob(f"*{SUFFIX}"), *folder().glob(f"{STAGING_PREFIX}*/*{SUFFIX}")]
    return sorted(files, key=lambda file: _status(file)[0])


def size() -> int:
    return sum(_status(file)[1] for file in entries())


def trim(limit: float) -> None:
    """Remove the least recently used entries until at most `limit` bytes are left."""
    excess = size() - limit
    for file in entries():
        if excess <= 0 < limit:
            break
        excess -= _status(file)[1]
        file.unlink(missing_ok=True)
        if file.parent != folder():
            with suppress(OSError):
                file.parent.rmdir()


def cached(key: tuple, build: Callable[[], Arrays]) -> Arrays:
    """The arrays stored under `key`. They are built first if they are missing or damaged."""
    _allow_many_maps()
    path = folder() / f"{hashlib.sha256(repr((_code(), key)).encode()).hexdigest()[:40]}{SUFFIX}"
    with suppress(OSError, ValueError):
        _check(path)
        return _map(path)
    arrays = build()
    try:
        _trim_once()
        with staged(path) as scratch:
            _write(arrays, scratch)
        return _map(path)
    except FileNotFoundError:  # the cache was cleared just now
        return arrays
    except OSError as error:
        raise BookcastError(
            f"cannot write to the cache in {folder()}: {error.strerror}; "
            "make room with `bookcast cache --clear`, or set BOOKCAST_CACHE to another folder"
        ) from None


def _write(arrays: Arrays, path: Path) -> None:
    """A line of JSON with each array's type and shape, the arrays, then a checksum of all that."""
    index = {name: (array.dtype.str, array.shape) for name, array in arrays.items()}
    header = np.frombuffer(f"{json.dumps(index)}\n".encode(), np.uint8)
    checksum = 0
    with path.open("wb") as file:
        for array in (header, *arrays.values()):
            for part in (np.ravel(array).view(np.uint8).data, bytes(-array.nbytes % ALIGNMENT)):
                file.write(part)
                checksum = crc32(part, checksum)
        file.write(checksum.to_bytes(CHECKSUM))


def _check(path: Path) -> None:
    """The file is read, not mapped, so that checking it does not make all of it resident."""
    with path.open("rb") as file:
        left, checksum = os.fstat(file.fileno()).st_size - CHECKSUM, 0
        while left > 0 and (block := file.read(min(left, 1 << 20))):
            left, checksum = left - len(block), crc32(block, checksum)
        if file.read() != checksum.to_bytes(CHECKSUM):
            raise ValueError(f"{path} is damaged")


def _map(path: Path) -> Arrays:
    with path.open("rb") as file:
        header = file.readline()
        content = np.asarray(np.memmap(file, mode="c"))  # writable in name, as compiled code expects
    with suppress(OSError):
        os.utime(path)
    arrays, offset = {}, len(header)
    for name, (dtype, shape) in json.loads(header).items():
        arrays[name] = np.ndarray(shape, dtype, content, offset := offset + -offset % ALIGNMENT)
        offset += arrays[name].nbytes
    return arrays


def _status(file: Path) -> tuple[float, int]:
    """When a file was last used, and its bytes. Another process may just have removed it."""
    try:
        return file.stat().st_mtime, file.stat().st_size
    except FileNotFoundError:
        return 0, 0


def _limit() -> float:
    text = os.environ.get("BOOKCAST_CACHE_GB", DEFAULT_LIMIT)
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text) * 1e9
    raise BookcastError(f"BOOKCAST_CACHE_GB must be a number of gigabytes, not {text!r}")


@cache
def _trim_once() -> None:
    """Only before a process's first entry, so that a study larger than the limit does not evict itself."""
    trim(_limit())


@cache
def _code() -> str:
    """Part of every key, so that no entry outlives the code that made it."""
    package = Path(__file__).parents[1]
    files = [package / "units.py", *(file for name in PRODUCERS for file in (package / name).rglob("*.py"))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()


@cache
def _allow_many_maps() -> None:
    """Each map holds a descriptor, and months of several symbols need more than the usual 1,024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65_536)), hard))
