"""The files behind a path: loose or in an archive, gzipped or not."""

import datetime as dt
import errno
import hashlib
import lzma
import os
import re
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache, wraps
from pathlib import Path, PurePosixPath
from typing import IO, Any, TypeVar, cast
from urllib.parse import quote

from isal import igzip, isal_zlib

from bookcast.errors import BookcastError
from bookcast.market.archives import ARCHIVES

Decoder = TypeVar("Decoder", bound=Callable)

GZIP_MAGIC = b"\x1f\x8b"
PARQUET_MAGIC = b"PAR1"
HASHED_WHOLE = 64 << 20  # bytes; a larger file is known by its size, its time of change and its start
DAMAGE = EOFError, zipfile.BadZipFile, zlib.error, isal_zlib.error, igzip.BadGzipFile, lzma.LZMAError


@dataclass(frozen=True)
class File:
    """One input. It is small, hashable and can be pickled; `str` gives the name that errors use."""

    path: Path
    size: int  # bytes on disk or, in an archive, once extracted
    version: int  # the time of the last change or, in an archive, the checksum
    member: str | None = None

    @classmethod
    def at(cls, path: Path) -> "File":
        status = path.stat()
        return cls(path.absolute(), status.st_size, status.st_mtime_ns)

    def __str__(self) -> str:
        path = self.path.relative_to(Path.cwd()) if self.path.is_relative_to(Path.cwd()) else self.path
        return str(path) if self.member is None else f"{path}/{self.member}"

    @property
    def name(self) -> str:
        """The last part of the path, without `.gz`."""
        name = self.path.name if self.member is None else PurePosixPath(self.member.replace("\\", "/")).name
        return name.removesuffix(".gz")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The content, with gzip undone. Damage met while reading becomes a `BookcastError`."""
        with _whole(self), ExitStack() as stack:
            if self.member is None:
                stream: Any = stack.enter_context(self.path.open("rb"))
            else:
                with _whole(self, Exception):
                    stream = ARCHIVES[self.path.suffix.lower()].open(self.path, self.member)
                stack.enter_context(stream)
            if stream.peek(2)[:2] == GZIP_MAGIC:
                stream = stack.enter_context(igzip.open(stream))
            yield stream

    def read(self) -> bytes:
        with self.open() as stream:
            return stream.read(self.size) + stream.read()  # with no size, it would be copied twice

    @lru_cache(maxsize=8)  # noqa: B019 - every format looks at the same few bytes in turn
    def head(self) -> bytes:
        """Up to 64 KiB from the start, by which to recognise a format."""
        with self.open() as stream:
            return stream.read(1 << 16)

    @lru_cache(maxsize=4096)  # noqa: B019
    def _content_hash(self) -> str:
        with self.path.open("rb") as stream:
            if self.size <= HASHED_WHOLE:
                return hashlib.file_digest(stream, "sha256").hexdigest()
            return f"{self.version} {hashlib.sha256(stream.read(1 << 16)).hexdigest()}"

    def fingerprint(self) -> str:
        """Changes when the content does, and is quick to get however large the file."""
        if self.member is not None:
            return f"{self.size} {self.version}"
        now = File.at(self.path)
        return f"{now.size} {now._content_hash()}"


def files_under(path: Path) -> Iterator[File]:
    """The file at `path`, or all those in a folder or an archive that are not hidden."""
    if path.is_dir():
        for folder, subfolders, names in os.walk(path):
            subfolders[:] = sorted(filter(_visible, subfolders))
            for name in sorted(filter(_visible, names)):
                yield from files_under(Path(folder, name))
    elif not path.is_file():
        raise BookcastError(f"{path}: no such file or folder")
    elif archive := ARCHIVES.get(path.suffix.lower()):
        with _whole(path, Exception):  # a damaged index can make an archive's library raise anything
            members = archive.members(path)
        files = (File(path.absolute(), size, checksum, name) for name, size, checksum in sorted(members))
        yield from (file for file in files if _visible(file.name))
    else:
        yield File.at(path)


def file_stem(symbol: str, date: dt.date) -> str:
    """How the name of a day's file starts. No symbol can hide the file, or lead out of its folder."""
    return f"{re.sub(r'^[.]', '%2E', quote(symbol, safe=''))}_{date}"


def decoded_once(decode: Decoder) -> Decoder:
    """Remember the last result, so that the symbols and dates of one file share one pass over it."""
    lock = threading.Lock()
    last: dict[tuple, Any] = {}

    @wraps(decode)
    def remembering(*arguments: Any) -> Any:
        with lock:
            if arguments not in last:
                last.clear()  # first, so that two files are never in memory together
                last[arguments] = decode(*arguments)
            return last[arguments]

    return cast(Decoder, remembering)


def _visible(name: str) -> bool:
    return not name.startswith(".")


@contextmanager
def _whole(place: object, damage: Any = DAMAGE) -> Iterator[None]:
    try:
        yield
    except damage as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOENT, errno.EACCES, errno.ENOSPC):
            raise
        cause = " ".join(str(error).split())[:100] or type(error).__name__
        raise BookcastError(f"{place}: truncated or corrupt ({cause}); fetch the file again") from None
