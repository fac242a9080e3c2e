"""Writing a table that arrives in parts."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from bookcast.errors import BookcastError
from bookcast.files import staged

FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"  # what makes a spreadsheet run a cell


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


def defused(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with an apostrophe before any text that a spreadsheet would take for a formula."""
    text = [name for name, kind in frame.schema.items() if kind in (pl.String, pl.Categorical, pl.Enum)]
    names = pl.Series(frame.columns, dtype=pl.String).str.replace(FORMULA_START, "'$1")
    frame = frame.with_columns(pl.col(text).cast(pl.String).str.replace(FORMULA_START, "'$1"))
    return frame.rename(dict(zip(frame.columns, names, strict=True)))


def _write_csv(frames: Iterable[pl.DataFrame], path: Path) -> int:
    rows = 0
    with path.open("wb") as file:
        for index, frame in enumerate(frames):
            defused(frame).write_csv(file, include_header=index == 0)
            rows += len(frame)
    return rows


def _write_parquet(frames: Iterable[pl.DataFrame], path: Path) -> int:
    # Polars cannot append to a Parquet file, so the parts go to disk and are streamed into one.
    rows, parts = 0, []
    for index, frame in enumerate(frames):
        parts.append(path.with_name(f"{index}.part"))
        frame.write_parquet(parts[-1])
        rows += len(frame)
    if len(parts) == 1:
        parts[0].replace(path)
    else:
        (
            pl.scan_parquet(parts, glob=False, hive_partitioning=False) if parts else pl.LazyFrame()
        ).sink_parquet(path)
    return rows


WRITERS = {".parquet": _write_parquet, ".csv": _write_csv}
