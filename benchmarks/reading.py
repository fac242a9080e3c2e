"""Reading LOBSTER pairs at ten levels, stores and a plain table, beside `pandas.read_csv`."""

import os
import tempfile
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import bookcast as bc
from benchmarks.timing import Row, race, sample, show
from bookcast.features.inputs import Coverage, Inputs
from bookcast.features.tape import Tape
from bookcast.labels.moves import price_moves
from bookcast.market.readers.lobster import EMPTY_LEVEL
from tests.support.days import assert_same_books
from tests.support.table import event_table

PANDAS = f"pandas {pd.__version__} `read_csv`"  # 3.1 is over twice as fast as 3.0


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
    np.testing.assert_array_equal(
        np.column_stack(list(day.book.columns().values())), book.mask(book.abs() == EMPTY_LEVEL, 0)
    )
    np.testing.assert_array_equal(np.diff(day.time), np.diff(np.rint(messages[0] * 1e9)))
    return f"{len(day):,} messages and books"


def pair_and_store(name, pair, rounds):
    store = pair.with_name(f"{pair.name}-store")
    bc.ingest(pair, store)
    prepared, opened, decoded, filled, parsed = race(
        lambda: prepare(pair),
        lambda: bc.read(store)[0],
        lambda: pl.read_parquet(*store.glob("*.parquet")),
        partial(np.ones, 2 * bc.read(store)[0].book.price.size, np.int64),
        lambda: parse(pair),
        rounds=rounds,
    )
    tables = parse(pair)
    work = f"LOBSTER pair to checked day, features and move labels: {name}"
    yield Row(work, PANDAS, prepared, parsed, 1, agreement(prepare(pair)[0], *tables))
    floors = f"; read_parquet alone takes {decoded * 1e3:.3g} ms, and a book of ones {filled * 1e3:.3g} ms"
    checked = agreement(bc.read(store)[0], *tables)
    yield Row(f"open a stored day: {name}", PANDAS, opened, parsed, 20, checked + floors)


def plain_table(path, symbols=40, events=25_000):
    days = bc.Days(bc.simulate(1, events, symbol=f"SIMN{number}")[0] for number in range(symbols))
    pl.concat(map(event_table, days)).sort("time", maintain_order=True).write_csv(path)

    def ours():
        os.utime(path)  # a file that has not changed would be answered from memory
        return list(bc.read(path))

    for day, truth in zip(ours(), days, strict=True):
        assert_same_books(day, truth)
    work = f"CSV table to checked days: a million simulated events of {symbols} symbols"
    return Row(work, PANDAS, *race(ours, lambda: pd.read_csv(path), rounds=3), None, "books")


def rows():
    with tempfile.TemporaryDirectory() as scratch:
        real, simulated = Path(scratch, "real"), Path(scratch, "simulated")
        with zipfile.ZipFile(sample("lobster/LOBSTER_SampleFile_GOOG_2012-06-21_10.zip")) as archive:
            archive.extractall(real)
        yield from pair_and_store("GOOG", real, rounds=15)
        bc.ingest(bc.simulate(1, 1_000_000, "large-tick"), simulated, "lobster")
        yield from pair_and_store("a million simulated messages", simulated, rounds=8)
        yield plain_table(Path(scratch, "table.csv"))


if __name__ == "__main__":
    show(rows())
