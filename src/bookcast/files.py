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


def refuse_occupied(folder: Path) -> None:
    """Fail before any work is done if `folder` holds something that writing there could destroy."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BookcastError(f"{folder} exists and is not an empty folder; choose another or remove it")
