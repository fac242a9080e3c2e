"""Writes ITCH 5.0 from the specification's layouts, sharing nothing with the reader."""

import numpy as np

from bookcast.market.day import BUY, Kind
from bookcast.market.hours import NEW_YORK, instant

HEADER = "length:u2 type:S1 locate:u2 tracking:u2 time_high:u2 time_low:u4 "
ADD = "ref:u8 side:S1 shares:u4 symbol:S8 price:u4"
BODIES = {
    "S": "code:S1",
    "R": "symbol:S8 attributes:S20",
    "H": "symbol:S8 state:S1 reason:S5",
    "h": "symbol:S8 market:S1 action:S1",
    "A": ADD,
    "F": ADD + " firm:S4",
    "E": "ref:u8 shares:u4 match:u8",
    "C": "ref:u8 shares:u4 match:u8 printable:S1 price:u4",
    "X": "ref:u8 shares:u4",
    "D": "ref:u8",
    "U": "ref:u8 new_ref:u8 shares:u4 price:u4",
    "P": ADD + " match:u8",
    "Q": "shares:u8 symbol:S8 price:u4 match:u8 cross:S1",
    "B": "match:u8",
}
WIDEST = 46
TYPES = {Kind.ADD: "A", Kind.CANCEL: "X", Kind.DELETE: "D", Kind.EXECUTE: "E", Kind.HIDDEN: "P"}


def records(type_, time, **fields):
    """Framed messages of one type. Fields that it does not have are ignored; those not given are zero."""
    layout = [field.split(":") for field in (HEADER + BODIES[type_]).split()]
    time = np.atleast_1d(time)
    array = np.zeros(len(time), [(name, ">" + code) for name, code in layout])
    fields |= {"length": array.itemsize - 2, "type": type_, "time_high": time >> 32, "time_low": time % 2**32}
    fields["symbol"] = fields.get("symbol", "").ljust(8)
    for name in fields.keys() & set(array.dtype.names):
        array[name] = fields[name]
    return array


def message(type_, time=0, locate=1, **fields):
    return records(type_, time, locate=locate, **{"symbol": "ABC", **fields}).tobytes()


def framed(body, symbols=("ABC",), end=20 * 3600 * 10**9):
    """A whole file: the opening events, a directory, every symbol trading, `body`, and the last event."""
    listed = list(enumerate(symbols, 1))
    return b"".join(
        [
            message("S", locate=0, code="O"),
            *(message("R", locate=locate, symbol=symbol) for locate, symbol in listed),
            *(message("H", locate=locate, symbol=symbol, state="T") for locate, symbol in listed),
            body,
            message("S", end, locate=0, code="C"),
        ]
    )


def itch_file(days):
    """The days of one date, interleaved by time."""
    tables, times = zip(*(_table(day, locate, len(days)) for locate, day in enumerate(days, 1)), strict=True)
    table = np.concatenate(tables)[np.argsort(np.concatenate(times), kind="stable")]
    body = table[np.arange(WIDEST) < table[:, 1:2] + 2].tobytes()
    return framed(body, [day.symbol for day in days])


def _table(day, locate, symbols):
    """A row of bytes per message. A delete and an add on one side at one time become a replace."""
    kind, side, order_id, price, size = day.messages
    time = day.time - instant(day.date, NEW_YORK)
    types = np.array([TYPES.get(code, "?") for code in range(len(Kind))])[kind]
    assert "?" not in types
    same = (time[1:] == time[:-1]) & (side[1:] == side[:-1])
    replaces = np.flatnonzero(same & (types[:-1] == "D") & (types[1:] == "A"))
    types[replaces], types[replaces + 1] = "U", "-"
    refs = np.where(kind == Kind.HIDDEN, 0, order_id * symbols + locate - 1)  # unique across symbols
    table = np.zeros((len(day), WIDEST), np.uint8)
    for type_ in (*TYPES.values(), "U"):
        rows = np.flatnonzero(types == type_)
        new = rows + (type_ == "U")
        array = records(
            type_,
            time[rows],
            locate=locate,
            symbol=day.symbol,
            ref=refs[rows],
            new_ref=refs[new],
            side=np.where(side[rows] == BUY, "B", "S"),
            shares=size[new],
            price=price[new] * 10_000 // day.price_scale,
            match=rows * symbols + locate,
        )
        table[rows, : array.itemsize] = array.view(np.uint8).reshape(-1, array.itemsize)
    return table[types != "-"], time[types != "-"]
