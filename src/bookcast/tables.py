"""Writing a table that arrives in parts."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from bookcast.errors import BookcastError
from bookcast.files import staged

FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"  # what makes a spreadsheet run a cell
TEXT = pl.String, pl.Categorical, pl.Enum


def write_table(frames: Iterable[pl.DataFrame], path: Path | str, inputs: Iterable[Path | str] = ()) -> int:
    """Write frames with the same columns as one Parquet or CSV file, and return the number of rows.

    Only one frame is held at a time, and `path` appears whole or not at all. It may replace an earlier
    table, but none of the `inputs` that the frames come from.
    """
    path = Path(path)
    write = WRITERS.get(path.suffix.lower())
    if write is None or path.is_dir():
        raise BookcastError(f"{path}: a table is a file whose name ends in {' or '.join(WRITERS)}")
    refuse_overwriting(path, inputs)
    with staged(path) as scratch:
        return write(frames, scratch)


def refuse_overwriting(path: Path, inputs: Iterable[Path | str]) -> None:
    """Fail if `path` is one of `inputs`, or a file in one of those folders."""
    if not path.exists():
        return
    for source in map(Path, inputs):
        files = source.rglob("*") if source.is_dir() else [source]
        if any(file.exists() and path.samefile(file) for file in files):
            raise BookcastError(f"{path} is part of the input and would be overwritten; choose another name")


def _defused(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with an apostrophe before any text that a spreadsheet would take for a formula."""
    return pl.DataFrame(
        [
            (_quoted(column) if column.dtype in TEXT else column).alias(name)
            for column, name in zip(frame, _quoted(pl.Series(frame.columns)), strict=True)
        ]
    )


def _quoted(texts: pl.Series) -> pl.Series:
    """The name goes first, since Polars would read one such as `^a$` as a pattern."""
    return texts.alias("").cast(pl.String).str.replace(FORMULA_START, "'$1")


def _write_csv(frames: Iterable[pl.DataFrame], path: Path) -> int:
    rows = 0
    with path.open("wb") as file:
        for index, frame in enumerate(frames):
            _defused(frame).write_csv(file, include_header=index == 0)
            rows += len(frame)
    return rows


def _write_parquet(frames: Iterable[pl.DataFrame], path: Path) -> int:
    # Polars cannot append to a Parquet file, so the parts go to disk and are streamed into one.
    rows, parts = 0, []
    for index, frame in enumerate(frames):
        parts.append(path.with_name(f"{index}.part"))
        with _writing():
            frame.write_parquet(parts[-1])
        rows += len(frame)
    if len(parts) == 1:
        parts[0].replace(path)
    else:
        whole = pl.scan_parquet(parts, glob=False, hive_partitioning=False) if parts else pl.LazyFrame()
        with _writing():
            whole.sink_parquet(path)
    return rows


@contextmanager
def _writing() -> Iterator[None]:
    """To Polars, a Parquet file that meets a full disk is "out of specification"."""
    try:
        yield
    except pl.exceptions.ComputeError as error:
        raise OSError(f"cannot write the table: {str(error).rpartition(': ')[2]}") from None


WRITERS = {".parquet": _write_parquet, ".csv": _write_csv}
