"""Writing that leaves a whole result or none."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bookcast.errors import BookcastError

STAGING_PREFIX = ".partial-"


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or a folder, which becomes `target` if the block succeeds.

    A file replaces a file. A folder takes only a free name or an empty folder.
    """
    target = Path(os.path.abspath(target))  # noqa: PTH100 - drops ".." without following links
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=STAGING_PREFIX, dir=target.parent))
    try:
        yield scratch / target.name
        (scratch / target.name).replace(target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def staged_folder(target: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch folder, whose content is in `target` if the block succeeds.

    `target` must be free or empty. One that exists is kept: it may be a link, a mount or the working folder.
    """
    target = Path(target).expanduser()
    if is_occupied(target):
        raise BookcastError(f"{target} exists and is not an empty folder; choose another or remove it")
    if not target.exists():
        with staged(target) as scratch:
            scratch.mkdir()
            yield scratch
        return
    with tempfile.TemporaryDirectory(prefix=STAGING_PREFIX, dir=target) as name:
        yield Path(name)
        for entry in sorted(Path(name).iterdir(), key=Path.is_file):  # a page comes after what it points to
            entry.replace(target / entry.name)


def is_occupied(folder: Path) -> bool:
    """Whether writing there could destroy something. What a killed process had begun does not count."""
    if not folder.is_dir():
        return os.path.lexists(folder)
    return any(not entry.name.startswith(STAGING_PREFIX) for entry in folder.iterdir())
