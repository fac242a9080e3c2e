"""Check days and convert them, once."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from bookcast.errors import BookcastError
from bookcast.files import STAGING_PREFIX
from bookcast.market import lobster_export, store
from bookcast.market.day import Day
from bookcast.market.days import Source
from bookcast.market.inputs import file_stem
from bookcast.market.read import read
from bookcast.progress import track

# Each writes one day whole or not at all, and returns false if the day was there already.
WRITERS: dict[str, Callable[[Source, Path, bool], bool]] = {
    "store": store.write,
    "lobster": lobster_export.write,
}
IN_FLIGHT = 1 << 30  # bytes of books being converted at once, unless one day alone is larger


class Ingested(NamedTuple):
    folder: Path
    written: int  # days
    skipped: int  # days that were there already

    def __str__(self) -> str:
        skipped = f"; {self.skipped:,} there already" if self.skipped else ""
        return f"wrote {self.written:,} day{'s' * (self.written != 1)} to {self.folder}{skipped}"


def ingest(
    data: Any,
    out: str | os.PathLike[str],
    format: str = "store",
    *,
    overwrite: bool = False,
    workers: int | None = None,
    **options: Any,
) -> Ingested:
    """Write every day of `data` to the folder `out`. If it stops, repeat it: finished days are kept.

    Args:
        format: "store" for Parquet, or "lobster" for pairs of CSV files.
        overwrite: replace a day that is there with different content, instead of stopping.
        workers: the most days converted at once. Default: one per core. Large days get fewer.
        options: `symbols`, `hours`, `tick` and `levels`, as for `read`.
    """
    if format not in WRITERS:
        raise BookcastError(f"there is no format {format!r}; choose from {', '.join(WRITERS)}")
    if workers is not None and workers < 1:
        raise BookcastError(f"workers: give 1 or more, not {workers}")
    folder = Path(out).expanduser()
    if folder.exists() and not folder.is_dir():
        raise BookcastError(f"{folder} is a file; give a folder to write to")
    sources = read(data, **options).sources
    _sweep(folder, sources)
    existed = folder.exists()
    results = _convert(sources, lambda one: WRITERS[format](one, folder, overwrite), workers or _cores())
    try:
        written = sum(track(results, "writing days", len(sources)))
    except BaseException:
        if not existed:
            with suppress(OSError):
                folder.rmdir()  # only if no day was finished
        raise
    return Ingested(folder, written, len(sources) - written)


def _convert(sources: Sequence[Source], write: Callable[[Source], bool], workers: int) -> Iterator[bool]:
    """Days go one at a time until one has been read, whose size decides how many may run together."""
    sizes: list[int] = []

    def measured(source: Source) -> Source:
        def read_day() -> Day:
            day = source.read()
            sizes.append(2 * day.book.price.nbytes)
            return day

        return replace(source, read=read_day)

    waiting = iter(sources)
    for source in waiting:
        yield write(measured(source))
        if sizes:
            with ThreadPoolExecutor(max(1, min(workers, IN_FLIGHT // sizes[0]))) as pool:
                yield from pool.map(write, waiting)


def _sweep(folder: Path, sources: Sequence[Source]) -> None:
    """Remove what a killed ingest had begun of these days."""
    stems = tuple(file_stem(source.symbol, source.date) for source in sources)
    for begun in list(folder.glob(f"{STAGING_PREFIX}*/*")):
        if begun.name.startswith(stems):
            shutil.rmtree(begun.parent, ignore_errors=True)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
