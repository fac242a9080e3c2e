"""Writes Databento MBO records from the vendor's description, sharing nothing with the reader."""

import datetime as dt
import io
from types import SimpleNamespace

import databento_dbn as dbn
import numpy as np

from bookcast.market.day import BUY, Kind

CME, NASDAQ = 1, 2
LAST, SNAPSHOT, BAD_RECEIVE_TIME = 128, 32, 8
NO_PRICE = 2**63 - 1
FIELDS = (
    "length:u1 rtype:u1 publisher_id:u2 instrument_id:u4 ts_event:u8 order_id:u8 price:i8 size:u4 flags:u1 "
    "channel_id:u1 action:S1 side:S1 ts_recv:u8 ts_in_delta:i4 sequence:u4"
)
MBO = np.dtype([(name, "<" + code) for name, code in (field.split(":") for field in FIELDS.split())])
DELAY = 20_000  # from the venue's clock to the vendor's


def mbo(rows, publisher=CME, instrument=7):
    """From (time, action, side, order id, price in 1e-9, size, flags). A sequence number is a timestamp."""
    array = np.zeros(len(rows), MBO)
    names = "ts_event", "action", "side", "order_id", "price", "size", "flags"
    for name, column in zip(names, zip(*rows, strict=True), strict=True):
        array[name] = column
    array["length"], array["rtype"] = MBO.itemsize // 4, 160
    array["publisher_id"], array["instrument_id"] = publisher, instrument
    array["ts_recv"] = array["ts_event"] + DELAY
    array["sequence"] = np.unique(array["ts_event"], return_inverse=True)[1]
    return array


def day_as_mbo(day, publisher=NASDAQ, instrument=7):
    """Nasdaq follows each fill with a cancel; CME follows an event's fills with cancels and modifies."""
    rows, later, left = [], [], {}
    columns = (column.tolist() for column in (day.time, day.moment, *day.messages))
    for time, moment, kind, side, order_id, price, size in zip(*columns, strict=True):
        own, other = "BA" if side == BUY else "AB"
        price *= 10**9 // day.price_scale
        if kind == Kind.HIDDEN:
            rows.append([time, "T", "N", 0, price, size, 0])
        elif kind == Kind.ADD:
            left[order_id] = size
            rows += [*later, [time, "A", own, order_id, price, size, 0]]
            later = []
        else:
            left[order_id] -= size
            action, size_sent = ("M", left[order_id]) if publisher == CME and left[order_id] else ("C", size)
            later.append([time, action, own, order_id, price, size_sent, 0])
            if kind == Kind.EXECUTE:
                rows += [[time, "T", other, 0, price, size, 0], [time, "F", own, order_id, price, size, 0]]
        if moment or publisher != CME or kind != Kind.EXECUTE:
            rows += later
            later = []
        if moment:
            rows[-1][-1] = LAST
    return mbo(rows, publisher, instrument)


def metadata(symbols=None, schema=dbn.Schema.MBO, **others):
    """`symbols` maps names to instrument ids."""
    always = {"start_date": dt.date(2000, 1, 1), "end_date": dt.date(2040, 1, 1)}
    mappings = [
        SimpleNamespace(raw_symbol=name, intervals=[SimpleNamespace(symbol=str(instrument), **always)])
        for name, instrument in ({"ABC": 7} if symbols is None else symbols).items()
    ]
    kinds = dbn.SType.RAW_SYMBOL, dbn.SType.INSTRUMENT_ID
    return bytes(dbn.Metadata("TEST", 0, *kinds, schema, mappings=mappings, **others))


def dbn_file(records, symbols=None):
    return metadata(symbols) + records.tobytes()


def csv_file(records, symbols=None, pretty=True):
    """As the vendor's own transcoder writes it."""
    text = io.BytesIO()
    options = {"pretty_px": pretty, "pretty_ts": pretty, "map_symbols": True}
    transcoder = dbn.Transcoder(text, dbn.Encoding.CSV, dbn.Compression.NONE, **options)
    transcoder.write(dbn_file(records, symbols))
    transcoder.flush()
    return text.getvalue()
