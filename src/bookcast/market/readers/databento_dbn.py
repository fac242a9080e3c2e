"""Databento's binary encoding, decoded by the vendor's package."""

import datetime as dt
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from itertools import islice
from typing import IO, Any

import numpy as np

from bookcast.errors import BookcastError, require
from bookcast.market.inputs import File
from bookcast.market.readers.databento_records import (
    BYTES,
    MBO,
    MBP_10,
    SCHEMA_ADVICE,
    Chunk,
    Records,
)
from bookcast.progress import say
from bookcast.units import SECOND

CHUNK = 1 << 16  # records
SCHEMAS = {"mbo": (160, MBO), "mbp-10": (10, MBP_10)}  # the record type, and the fields that are used
WORD = 4  # bytes in a unit of a record's length


@dataclass
class _Rewinding:
    """A stream as the vendor's package takes it: from its start each time."""

    stream: IO[bytes]
    name: str

    @property
    def reader(self) -> IO[bytes]:
        self.stream.seek(0)
        return self.stream


def recognises(file: File) -> bool:
    head = file.head()
    return (head[:3] == b"DBN" and head[3:4] < b" ") or file.name.endswith((".dbn", ".dbn.zst"))


def unit(file: File) -> str:
    return "record"


def chunks(file: File) -> Iterator[Chunk]:
    vendor = require("databento", "databento")
    with file.open() as stream:
        with _decoding(file):
            store = vendor.DBNStore(_Rewinding(stream, str(file)))
            symbols = vendor.InstrumentMap()
            symbols.insert_metadata(store.metadata)
            if store.schema is not None and str(store.schema) not in SCHEMAS:
                raise BookcastError(f"{file}: the schema is {store.schema}; {SCHEMA_ADVICE}")
            if store.schema is None or store.metadata.ts_out:
                arrays = _recorded_live(file, store, symbols, vendor)
            else:
                arrays = store.to_ndarray(count=CHUNK)
        done = 0
        while True:
            with _decoding(file):
                array = next(arrays, None)
            if array is None:
                return
            if len(array):
                _check_headers(file, array, done, store.metadata.ts_out)
                records = columns(array, done)
                yield Chunk(records, partial(_symbol, symbols, records))
                done += len(array)


def columns(array: np.ndarray, done: int = 0) -> Records:
    """From the vendor's array of records, which `done` others came before."""
    names = MBO if "order_id" in (array.dtype.names or ()) else MBP_10
    records = {
        name: array[name].view(np.uint8).copy() if name in BYTES else array[name].astype(np.int64)
        for name in names
    }
    return records | {"number": np.arange(done + 1, done + 1 + len(array))}


def _check_headers(file: File, array: np.ndarray, done: int, ts_out: bool) -> None:
    rtype, _ = SCHEMAS["mbo" if "order_id" in (array.dtype.names or ()) else "mbp-10"]
    bad = (array["rtype"] != rtype) | (array["length"] != (array.itemsize + 8 * ts_out) // WORD)
    if bad.any():
        number = done + bad.argmax() + 1
        raise BookcastError(f"{file}, record {number}: corrupt (wrong type or length); fetch the file again")


def _recorded_live(file: File, store: Any, symbols: Any, vendor: Any) -> Iterator[np.ndarray]:
    """Records of mixed types, one at a time. The first type that holds a book is the one that is read."""
    others: Counter[str] = Counter()

    def books() -> Iterator[Any]:
        chosen = None
        for record in store:
            if chosen is None and type(record) in (vendor.MBOMsg, vendor.MBP10Msg):
                chosen = type(record)
            if type(record) is chosen:
                yield record
            elif isinstance(record, vendor.SymbolMappingMsg):
                symbols.insert_symbol_mapping_msg(record)
            else:
                others[type(record).__name__] += 1
        if chosen is None:
            raise BookcastError(f"{file}: there are no order book records; {SCHEMA_ADVICE}")

    records = books()
    while batch := list(islice(records, CHUNK)):
        layout = np.dtype(type(batch[0])._dtypes)
        yield np.frombuffer(b"".join(bytes(record)[: layout.itemsize] for record in batch), layout)
    if others:
        say(f"{file}: passed over {', '.join(f'{count:,} {name}' for name, count in others.items())}")


def _symbol(symbols: Any, records: Records, row: int) -> str:
    instrument = int(records["instrument_id"][row])
    date = dt.datetime.fromtimestamp(records["ts_recv"][row] // SECOND, dt.UTC).date()
    return symbols.resolve(instrument, date) or str(instrument)


@contextmanager
def _decoding(file: File) -> Iterator[None]:
    """The vendor's package only warns of a record that is cut off."""
    errors = import_module("databento.common.error")
    known = errors.BentoError, errors.BentoWarning, import_module("databento_dbn").DBNError, ValueError
    try:
        with warnings.catch_warnings(action="error", category=errors.BentoWarning):
            yield
    except BookcastError:
        raise
    except BaseException as error:
        panic = type(error).__name__ == "PanicException"  # from its Rust core; the class cannot be imported
        if not (panic or isinstance(error, known)):
            raise
        cause = " ".join(str(error).split())
        raise BookcastError(
            f"{file}: cannot be decoded ({cause}); fetch the file again, or upgrade the databento package"
        ) from None
