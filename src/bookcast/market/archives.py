"""Members of zip and 7z archives, as streams. A member's name never becomes a path."""

import io
import os
import tempfile
import threading
import weakref
import zipfile
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

from isal import igzip


class Member(NamedTuple):
    name: str
    size: int
    checksum: int


class Archive(NamedTuple):
    members: Callable[[Path], list[Member]]
    open: Callable[[Path, str], IO[bytes]]


def _zip_members(path: Path) -> list[Member]:
    with zipfile.ZipFile(path) as archive:
        return [
            Member(one.filename, one.file_size, one.CRC) for one in archive.infolist() if not one.is_dir()
        ]


def _open_zip(path: Path, name: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        return archive.open(name)  # the file stays open until this stream is closed


def _7z_members(path: Path) -> list[Member]:
    from py7zr import SevenZipFile  # slow to import

    with path.open("rb") as stream, SevenZipFile(stream) as archive:
        files = [one for one in archive.list() if not one.is_directory]
    return [Member(one.filename, one.uncompressed, one.crc32 or 0) for one in files]


class Spool:
    """What has been taken from a 7z archive so far, lightly compressed, in a temporary file with no name.

    Such archives are usually solid: reaching a member means decoding all before it. Keeping those, and going
    twice as far each time, holds the cost of reading every day to a few passes instead of one per day.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.names = [member.name for member in _7z_members(path)]
        self.spans: dict[str, slice] = {}
        self.file = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as the spool
        weakref.finalize(self, self.file.close)

    def open(self, name: str) -> IO[bytes]:
        if name not in self.spans:
            self._extract(
                [one for one in self.names[: 2 * self.names.index(name) + 2] if one not in self.spans]
            )
        span = self.spans[name]
        self.file.seek(span.start)
        return igzip.open(io.BytesIO(self.file.read(span.stop - span.start)))

    def _extract(self, names: list[str]) -> None:
        from py7zr import SevenZipFile

        self.file.seek(0, io.SEEK_END)
        writer: Any = _SpoolWriter(self.file)
        # Given a stream instead of a path, py7zr extracts one member after another.
        with self.path.open("rb") as stream, SevenZipFile(stream) as archive:
            archive.extract(targets=names, factory=writer)
        self.spans |= {name: writer.spans[PurePosixPath(name.lstrip("/"))] for name in names}


class _SpoolWriter(io.RawIOBase):
    """Both the factory that py7zr asks for each member, and the stream that it writes to."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.spans: dict[PurePosixPath, slice] = {}

    def create(self, name: str) -> "_SpoolWriter":
        self.member = PurePosixPath(name)
        self.spans[self.member] = slice(self.file.tell(), self.file.tell())
        return self

    def write(self, data: Any) -> int:
        self.file.write(igzip.compress(data, 1))
        self.spans[self.member] = slice(self.spans[self.member].start, self.file.tell())
        return len(data)

    def seek(self, offset: int, whence: int = 0) -> int:
        return 0


_spooling = threading.Lock()


@lru_cache(maxsize=64)
def _spool(path: Path, changed: int, process: int) -> Spool:
    return Spool(path)


def _open_7z(path: Path, name: str) -> IO[bytes]:
    with _spooling:
        return _spool(path, path.stat().st_mtime_ns, os.getpid()).open(name)


ARCHIVES = {".zip": Archive(_zip_members, _open_zip), ".7z": Archive(_7z_members, _open_7z)}
