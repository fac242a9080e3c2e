"""Databento records as columns, whatever their encoding."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple, cast

import numpy as np

from bookcast.errors import BookcastError
from bookcast.market.inputs import File

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Records = dict[str, np.ndarray]  # by the vendor's names; `number` is the record or line in the file

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
PRICE_SCALE = 10**9
NO_PRICE, NO_SIZE = 2**63 - 1, 2**32 - 1
LEVELS = [f"{level:02}" for level in range(10)]
BYTES = "action", "side", "flags"  # these columns are uint8, and the others int64
COMMON = ["publisher_id", "instrument_id", "ts_recv", "ts_event", *BYTES]
MBO = [*COMMON, "order_id", "price", "size"]
MBP_10 = [
    *COMMON,
    *(f"{s}_{field}_{level}" for level in LEVELS for s in ("bid", "ask") for field in ("px", "sz")),
]
SCHEMA_ADVICE = "request the MBO schema, or MBP-10 for price moves only"


class Chunk(NamedTuple):
    records: Records  # at least one
    symbol: Callable[[int], str]  # of a row


class ZstdFile(File):
    """A file with zstd undone. The vendor's package would take a cut-off frame for the end."""

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with super().open() as packed, zstd.ZstdFile(packed) as stream:
                yield cast(IO[bytes], stream)
        except zstd.ZstdError as error:
            raise BookcastError(f"{self}: truncated or corrupt ({error}); fetch the file again") from None


def unpacked(file: File) -> File:
    return ZstdFile(**vars(file)) if file.head().startswith(ZSTD_MAGIC) else file
