"""One pass over a Nasdaq TotalView-ITCH 5.0 file, keeping the messages of some symbols."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from enum import IntEnum
from itertools import repeat, takewhile
from typing import NamedTuple

import numpy as np

from bookcast.compiled import inlined, step
from bookcast.errors import BookcastError
from bookcast.market.day import BUY, CLOSING_CROSS, OPENING_CROSS, OTHER_CROSS, SELL, Kind
from bookcast.market.inputs import File
from bookcast.market.modifies import NO_SIDE, FeedKind
from bookcast.threads import map_ahead

CHUNK = 1 << 19  # bytes
PREFIX = 2  # bytes of length before each message
LONGEST = PREFIX + 0xFFFF


class Type(IntEnum):
    SYSTEM = ord("S")
    DIRECTORY = ord("R")
    TRADING_ACTION = ord("H")
    VENUE_HALT = ord("h")
    ADD = ord("A")
    ADD_WITH_FIRM = ord("F")
    EXECUTED = ord("E")
    EXECUTED_AT_PRICE = ord("C")
    CANCEL = ord("X")
    DELETE = ord("D")
    REPLACE = ord("U")
    HIDDEN_TRADE = ord("P")
    CROSS = ord("Q")
    BROKEN_TRADE = ord("B")
    DIRECT_LISTING = ord("O")  # parsers disagree on its length, so its prefix is trusted


LENGTHS = np.zeros(256, np.int64)  # by type; 0 for an unknown one
LENGTHS[list(b"SRHhAFECXDUPQB")] = 12, 39, 25, 21, 36, 40, 31, 36, 23, 19, 35, 44, 40, 19
LENGTHS[list(b"YLVWKJINO")] = 20, 26, 35, 12, 28, 35, 50, 20, 48

# Fields, as (offset from the type byte, bytes).
LOCATE, TIME, REFERENCE, SUBJECT = (1, 2), (5, 6), (11, 8), (11, 8)  # the subject is a symbol
SYSTEM_CODE, STATE, HALTED_MARKET, HALT_ACTION = (11, 1), (19, 1), (19, 1), (20, 1)
SIDE, SHARES, SYMBOL, PRICE = (19, 1), (20, 4), (24, 8), (32, 4)  # of adds and hidden trades
REMOVED = 19, 4
NEW_REFERENCE, NEW_SHARES, NEW_PRICE = (19, 8), (27, 4), (31, 4)
CROSS_SHARES, CROSS_PRICE, CROSS_KIND = (11, 8), (27, 4), (39, 1)
SHORTEST_EVENT = sum(REFERENCE)  # shorter messages concern no order

BUYS, SELLS, TRADING, OPENS, CLOSES, LAST_MESSAGE = b"BSTOCC"
BAD_SIDE = 2
HALTED, RESUMED = -1, 1  # the price of a `STATUS` event
EVENT = np.dtype(
    [
        *((field, np.int64) for field in ("number", "time", "order_id", "price", "size")),
        ("locate", np.uint16),
        ("type", np.uint8),
        ("kind", np.int8),
        ("side", np.int8),
    ],
    align=True,
)


class Progress(NamedTuple):
    """What a pass has learnt so far."""

    symbols: np.ndarray  # int64 by stock locate: the symbol's eight bytes, or 0
    kept: np.ndarray  # bool by stock locate
    types: np.ndarray  # int64: how many messages of each type
    system_codes: np.ndarray  # bool: which system events have come

    @classmethod
    def at_start(cls) -> "Progress":
        locates = 1 << 16
        by_byte = np.zeros(256, np.int64), np.zeros(256, bool)
        return cls(np.zeros(locates, np.int64), np.zeros(locates, bool), *by_byte)

    def directory(self) -> dict[int, str]:
        """The symbol of each stock locate."""
        locates = np.flatnonzero(self.symbols != 0)
        codes = zip(locates.tolist(), self.symbols[locates].astype(">i8").view("S8"), strict=True)
        return {locate: code.decode("ascii", "replace").rstrip() for locate, code in codes}


class Stop(IntEnum):
    NEEDS_MORE = 0
    NO_LENGTH = 1
    WRONG_LENGTH = 2
    WRONG_SYMBOL = 3


FAULTS = {
    Stop.NO_LENGTH: "it has neither a length nor a known type",
    Stop.WRONG_LENGTH: "its length does not fit its type",
    Stop.WRONG_SYMBOL: "its stock locate belongs to another symbol",
}


def scan(file: File, symbols: Sequence[str] | None, market: str, progress: Progress) -> Iterator[np.ndarray]:
    """Yield `EVENT`s a chunk at a time. `None` keeps every symbol; `market` is the venue's letter."""
    padded = [name.encode().ljust(8) for name in symbols or ()]
    wanted = np.frombuffer(b"".join(name for name in padded if len(name) == 8), ">i8").astype(np.int64)
    events = np.empty((LONGEST + CHUNK) // 16, EVENT)  # a replace gives two events in 37 bytes
    rest = np.empty(0, np.uint8)
    with file.open() as stream, closing(map_ahead(stream.read, repeat(CHUNK), in_turn=True)) as reads:
        chunks = (np.frombuffer(chunk, np.uint8) for chunk in takewhile(len, reads))
        for chunk in chunks:
            data = np.concatenate([rest, chunk])
            stop, used, rows = _scan(data, wanted, symbols is None, ord(market), progress, events)
            rest = data[used:]
            yield joined([events[:rows]])
            if stop == Stop.NO_LENGTH and not rest.any() and not any(map(np.any, chunks)):
                return  # only padding is left
            if stop != Stop.NEEDS_MORE:
                raise _fault(file, progress, f"corrupt, or not ITCH 5.0: {FAULTS[stop]}")
    if rest.tobytes() not in (b"", bytes(PREFIX)):
        raise _fault(file, progress, "the file is truncated within this message")


def joined(parts: list[np.ndarray]) -> np.ndarray:
    """A copy of `EVENT`s, made as plain bytes, which numpy copies many times faster than records."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(EVENT)


def _fault(file: File, progress: Progress, cause: str) -> BookcastError:
    return BookcastError(f"{file}, message {progress.types.sum() + 1:,}: {cause}; fetch the file again")


@step
def _scan(
    data: np.ndarray, wanted: np.ndarray, want_all: bool, market: int, progress: Progress, events: np.ndarray
) -> tuple[Stop, int, int]:
    """Returns why it stopped, the bytes used and the events written."""
    number = used = rows = 0
    for count in progress.types:
        number += count
    while used + PREFIX < len(data):
        start = used + PREFIX
        type_ = data[start]
        length, expected = _field(data, used, (0, PREFIX)), LENGTHS[type_]
        if length == 0:
            length = expected
            if length == 0:
                return Stop.NO_LENGTH, used, rows
        elif length != expected and expected and type_ != Type.DIRECT_LISTING:
            return Stop.WRONG_LENGTH, used, rows
        if start + length > len(data):
            break
        number += 1
        if length == expected:
            locate = _field(data, start, LOCATE)
            if type_ == Type.SYSTEM:
                progress.system_codes[_field(data, start, SYSTEM_CODE)] = True
            elif not progress.symbols[locate]:
                _meet(data, start, wanted, want_all, progress)
            if progress.kept[locate] and length >= SHORTEST_EVENT:
                symbol = _symbol(data, start)
                if symbol and symbol != progress.symbols[locate]:
                    return Stop.WRONG_SYMBOL, used, rows
                rows = _decode(data, start, number, market, events, rows)
        progress.types[type_] += 1
        used = start + length
    return Stop.NEEDS_MORE, used, rows


@inlined
def _field(data: np.ndarray, start: int, field: tuple[int, int]) -> int:
    offset, width = field
    value = 0
    for byte in range(width):
        value = value << 8 | data[np.uint64(start + offset + byte)]  # unsigned: no test for a negative index
    return value


@inlined
def _symbol(data: np.ndarray, start: int) -> int:
    """The symbol that a message names, or 0."""
    type_ = data[start]
    if type_ == Type.DIRECTORY or type_ == Type.TRADING_ACTION:
        return _field(data, start, SUBJECT)
    if type_ == Type.ADD or type_ == Type.ADD_WITH_FIRM or type_ == Type.HIDDEN_TRADE:
        return _field(data, start, SYMBOL)
    return 0


@inlined
def _meet(data: np.ndarray, start: int, wanted: np.ndarray, want_all: bool, progress: Progress) -> None:
    """Learn from a message whose stock locate has no symbol yet."""
    symbol, locate = _symbol(data, start), _field(data, start, LOCATE)
    if symbol:
        progress.symbols[locate], progress.kept[locate] = symbol, want_all
        for one in wanted:
            progress.kept[locate] |= one == symbol


@inlined
def _decode(data: np.ndarray, start: int, number: int, market: int, events: np.ndarray, rows: int) -> int:
    """Append a message's events, if it has any. Returns the new number of rows."""
    type_, event = data[start], events[rows]
    event.number, event.type = number, type_
    event.locate, event.time = _field(data, start, LOCATE), _field(data, start, TIME)
    event.side, event.order_id, event.price, event.size = NO_SIDE, _field(data, start, REFERENCE), 0, 0
    if type_ == Type.ADD or type_ == Type.ADD_WITH_FIRM or type_ == Type.HIDDEN_TRADE:
        side = _field(data, start, SIDE)
        event.kind = Kind.HIDDEN.value if type_ == Type.HIDDEN_TRADE else Kind.ADD.value
        event.side = BUY if side == BUYS else SELL if side == SELLS else BAD_SIDE
        event.price, event.size = _field(data, start, PRICE), _field(data, start, SHARES)
    elif type_ == Type.EXECUTED or type_ == Type.EXECUTED_AT_PRICE or type_ == Type.CANCEL:
        event.kind = Kind.CANCEL.value if type_ == Type.CANCEL else Kind.EXECUTE.value
        event.size = _field(data, start, REMOVED)
    elif type_ == Type.DELETE:
        event.kind = Kind.DELETE.value
    elif type_ == Type.REPLACE:
        event.kind = Kind.DELETE.value
        rows += 1
        events[rows] = event
        new = events[rows]
        new.kind, new.order_id = FeedKind.REPLACEMENT.value, _field(data, start, NEW_REFERENCE)
        new.price, new.size = _field(data, start, NEW_PRICE), _field(data, start, NEW_SHARES)
    elif type_ == Type.CROSS:
        cross = _field(data, start, CROSS_KIND)
        event.kind = Kind.AUCTION.value
        event.order_id = (
            OPENING_CROSS if cross == OPENS else CLOSING_CROSS if cross == CLOSES else OTHER_CROSS
        )
        event.price, event.size = _field(data, start, CROSS_PRICE), _field(data, start, CROSS_SHARES)
    elif type_ == Type.TRADING_ACTION or (
        type_ == Type.VENUE_HALT and _field(data, start, HALTED_MARKET) == market
    ):
        state = _field(data, start, STATE if type_ == Type.TRADING_ACTION else HALT_ACTION)
        event.kind, event.order_id = Kind.STATUS.value, 0
        event.price = RESUMED if state == TRADING else HALTED
    elif type_ == Type.BROKEN_TRADE:
        event.kind = Kind.NONE.value
    else:
        return rows
    return rows + 1
