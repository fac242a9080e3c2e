"""Reading LOBSTER's GOOG sample at ten levels, beside `pandas.read_csv` of the same two files."""

import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import bookcast as bc
from benchmarks.timing import Row, race, sample, show
from bookcast.features.inputs import Coverage, Inputs
from bookcast.features.tape import Tape
from bookcast.labels.moves import price_moves


def parse(folder):
    return [pd.read_csv(*folder.glob(f"*_{part}_*.csv"), header=None) for part in ("message", "orderbook")]


def prepare(folder):
    """A checked day, the `micro` features of every moment, and its move labels."""
    day = bc.read(folder)[0]
    inputs, rows = Inputs().shrunk_to(Coverage.of(day)), day.sample_rows
    return day, Tape(day, inputs).read(rows, day.time[rows], inputs.layout.current), price_moves(day, 10)


def agreement(day, messages, book):
    kind, side, order_id, price, size = day.messages
    np.testing.assert_array_equal(
        np.column_stack([kind, order_id, size, price, 1 - 2 * side]), messages.iloc[:, 1:]
    )
    np.testing.assert_array_equal(np.column_stack(list(day.book.columns().values())), book)
    np.testing.assert_array_equal(np.diff(day.time), np.diff(np.rint(messages[0] * 1e9)))
    return f"{len(day):,} messages and books"


def rows():
    with tempfile.TemporaryDirectory() as scratch:
        pair, store = Path(scratch, "pair"), Path(scratch, "store")
        with zipfile.ZipFile(sample("lobster/LOBSTER_SampleFile_GOOG_2012-06-21_10.zip")) as archive:
            archive.extractall(pair)
        bc.ingest(pair, store)
        prepared, opened, decoded, parsed = race(
            lambda: prepare(pair),
            lambda: bc.read(store)[0],
            lambda: pl.read_parquet(*store.glob("*.parquet")),
            lambda: parse(pair),
            rounds=15,
        )
        tables, peer = parse(pair), "pandas.read_csv of the two files"
        work = "LOBSTER pair to checked day, features and move labels"
        yield Row(work, peer, prepared, parsed, 1, agreement(prepare(pair)[0], *tables))
        floor = f"; polars.read_parquet alone takes {decoded * 1e3:.3g} ms, or {parsed / decoded:.1f}x"
        yield Row(
            "open a stored day", peer, opened, parsed, 20, agreement(bc.read(store)[0], *tables) + floor
        )


if __name__ == "__main__":
    show(rows())
