import datetime as dt
import gzip
import tracemalloc
from itertools import count

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bookcast.errors import BookcastError
from bookcast.labels.fills import label_fills
from bookcast.market.day import BUY, SELL, Kind
from bookcast.market.read import read
from bookcast.market.readers import itch, itch_stream
from bookcast.market.simulator import simulate
from bookcast.units import SECOND
from tests.support.itch import framed, itch_file, message

NAME = "01022024.NASDAQ_ITCH50"
TEN = 10 * 3600 * SECOND
QUOTES = [
    ("A", {"ref": 1, "side": "B", "shares": 100, "price": 10_0000}),
    ("F", {"ref": 2, "side": "S", "shares": 200, "price": 10_0300, "firm": "ABCD"}),
]
EVERY_TYPE = [
    *QUOTES,
    ("E", {"ref": 1, "shares": 10}),
    ("C", {"ref": 2, "shares": 20, "price": 10_0200, "printable": "N"}),
    ("X", {"ref": 1, "shares": 30}),
    ("P", {"side": "B", "shares": 5, "price": 10_0150}),
    ("U", {"ref": 2, "new_ref": 3, "shares": 50, "price": 10_0100}),
    ("B", {"match": 1}),
    ("Q", {"shares": 900, "price": 10_0000, "cross": "H"}),
    ("D", {"ref": 1}),
    ("D", {"ref": 99}),
]


def messages(script):
    """One a second from 10:00."""
    return [message(type_, TEN + n * SECOND, **fields) for n, (type_, fields) in enumerate(script)]


def file_of(script):
    return framed(b"".join(messages(script)))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    root, folders = tmp_path_factory.mktemp("itch"), count()

    def save(content, name=NAME):
        path = root / str(next(folders)) / name
        path.parent.mkdir()
        path.write_bytes(content)
        return path

    return save


@pytest.fixture(scope="module")
def market():
    return [simulate(1, 3000, symbol=f"SIM{name}")[0] for name in "ABC"]


def test_every_message_type_by_hand(saved):
    day = read(saved(file_of(EVERY_TYPE)))[0]
    kind, side, order_id, price, size = day.messages
    assert list(zip(kind, side, order_id, price, size, strict=True))[2:10] == [
        (Kind.EXECUTE, BUY, 1, 10_0000, 10),
        (Kind.EXECUTE, SELL, 2, 10_0300, 20),
        (Kind.CANCEL, BUY, 1, 10_0000, 30),
        (Kind.HIDDEN, BUY, 0, 10_0150, 5),
        (Kind.DELETE, SELL, 2, 10_0300, 180),
        (Kind.ADD, SELL, 3, 10_0100, 50),
        (Kind.AUCTION, BUY, -3, 10_0000, 900),
        (Kind.DELETE, BUY, 1, 10_0000, 60),
    ]
    assert day.book.size[BUY, 0].tolist() == [100, 100, 90, 90, 60, 60, 60, 60, 60, 0, 0]
    assert day.book.size[SELL, 0].tolist() == [0, 200, 200, 180, 180, 180, 0, 50, 50, 50, 50]
    assert np.flatnonzero(~day.moment).tolist() == [6]
    assert day.time[0] == dt.datetime(2024, 1, 2, 15, tzinfo=dt.UTC).timestamp() * SECOND
    assert day.tick_size == 0.01
    assert day.counts == {"unknown order ids": 1, "broken trades": 1, "moments with an empty side": 3}


def test_unknown_types_are_skipped_and_counted(saved):
    parts = messages(EVERY_TYPE)
    strangers = [b"\x00\x03z12", b"\xff\xff!" + b"A" * 0xFFFE, b"\x00\x34O" + bytes(51)]
    day = read(saved(framed(b"".join([*parts[:3], *strangers, *parts[3:]]))))[0]
    assert day.digest() == read(saved(file_of(EVERY_TYPE)))[0].digest()
    assert day.counts["messages of unknown type in the file"] == 2


def test_zero_length_prefixes_and_padding_change_nothing(saved):
    content = framed(b"".join(bytes(2) + part[2:] for part in messages(EVERY_TYPE))) + bytes(100)
    assert read(saved(content))[0].digest() == read(saved(file_of(EVERY_TYPE)))[0].digest()


@pytest.mark.parametrize(
    ("halt", "resume"),
    [
        (("H", {"state": "P"}), ("H", {"state": "T"})),
        (("h", {"market": "Q", "action": "H"}), ("h", {"market": "Q", "action": "T"})),
    ],
)
def test_a_halt_ends_probes_and_orders_still_apply(saved, halt, resume):
    elsewhere = "h", {"market": "B", "action": "H"}
    cancel, trade = ("X", {"ref": 1, "shares": 1}), ("P", {"side": "B", "shares": 1, "price": 9_0000})
    path = saved(file_of([*QUOTES, elsewhere, halt, cancel, resume, trade]))
    day = read(path)[0]
    assert day.trading.tolist() == [True, True, False, False, True, True]
    assert day.book.size[BUY, 0, -1] == 99
    buys = label_fills(path).filter(side="buy")
    assert buys.select("row", "outcome", "duration").rows()[:2] == [(1, "open", 2.0), (4, "filled", 1.0)]


def test_a_symbol_with_no_morning_action_starts_halted(saved):
    listed = message("R", locate=2, symbol="NEW")
    script = [
        (type_, {"locate": 2, "symbol": "NEW", **fields})
        for type_, fields in [*QUOTES, ("H", {"state": "T"})]
    ]
    day = read(saved(framed(listed + b"".join(messages(script)))), symbols="NEW")[0]
    assert day.trading.tolist() == [False, False, True]


def test_the_crosses_bound_regular_hours(saved):
    cancel = "X", {"ref": 1, "shares": 1}
    opens, closes = (("Q", {"price": 10_0000, "cross": cross}) for cross in "OC")
    path = saved(file_of([*QUOTES, opens, cancel, closes, cancel]))
    assert read(path)[0].sample_rows.tolist() == [2, 3]
    assert read(path, hours="all")[0].sample_rows.tolist() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    "name",
    ["07302019.NASDAQ_ITCH50.gz", "S073019-v50.txt.gz", "20190730.BX_ITCH_50.gz", "day 2019-07-30.bin"],
)
def test_the_date_comes_from_the_name(saved, name):
    assert read(saved(gzip.compress(file_of(QUOTES)), name)).dates == [dt.date(2019, 7, 30)]


def test_symbols_share_one_pass_over_many_chunks(saved, market, monkeypatch):
    passes = []
    monkeypatch.setattr(itch_stream, "CHUNK", 1001)
    monkeypatch.setattr(itch, "scan", lambda *given: passes.append(given[1]) or itch_stream.scan(*given))
    days = list(read(saved(gzip.compress(itch_file(market), 1), NAME + ".gz"), symbols="SIMA,SIMC"))
    assert passes == [(), ("SIMA", "SIMC")]  # the first stops at the directory's end
    for day, truth in zip(days, market[::2], strict=True):
        np.testing.assert_array_equal(day.time, truth.time)
        np.testing.assert_array_equal(np.stack(day.book), np.stack(truth.book))


def test_memory_does_not_grow_with_other_symbols(saved):
    other = message("A", TEN, locate=2, symbol="BIG", ref=9, side="B", shares=1, price=1)
    path = saved(framed(b"".join(messages(QUOTES)) + other * 1_000_000, ["ABC", "BIG"]))
    read(saved(file_of(QUOTES)))[0]  # compiles
    tracemalloc.start()
    day = read(path, symbols="ABC")[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(day) == 2
    assert peak < path.stat().st_size / 3


GOOD = file_of(QUOTES)
FAULTS = {
    "message 6: the file is truncated": (GOOD[:-3], NAME),
    "truncated or corrupt": (gzip.compress(GOOD)[:-9], NAME + ".gz"),
    "message 4: corrupt.*length does not fit": (GOOD.replace(b"\x00\x24A", b"\x00\x25A"), NAME),
    "message 4: corrupt.*neither a length": (GOOD.replace(b"\x00\x24A", b"\x00\x00?"), NAME),
    "message 4: the side": (file_of([("A", {**QUOTES[0][1], "side": "?"})]), NAME),
    "message 4: corrupt.*another symbol": (file_of([("A", {**QUOTES[0][1], "symbol": "XYZ"})]), NAME),
    "message 5: time runs backwards": (framed(b"".join(messages(QUOTES)[::-1])), NAME),
    "date only in the name": (GOOD, "today.itch"),
    "no day with any rows": (file_of([]), NAME),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_bad_file_gets_its_cause(saved, cause):
    with pytest.raises(BookcastError, match=cause):
        list(read(saved(*FAULTS[cause])))


def test_an_unknown_symbol_names_near_ones(saved):
    with pytest.raises(BookcastError, match="did you mean ABC"):
        read(saved(GOOD), symbols="abd")


def test_a_file_cut_between_messages_is_counted(saved):
    assert read(saved(GOOD[:-14]))[0].counts["missing end-of-messages events"] == 1


def test_a_symbol_may_share_its_locate_with_system_events(saved):
    quotes = messages((type_, {**fields, "locate": 0}) for type_, fields in QUOTES)
    day = read(saved(framed(b"".join(quotes), symbols=[])))[0]
    assert len(day) == 2
    assert "missing end-of-messages events" not in day.counts


WHOLE = file_of([*EVERY_TYPE, ("H", {"state": "H"}), ("h", {"market": "Q", "action": "T"})])
POSITION = st.integers(0, len(WHOLE) - 1)


@settings(max_examples=100)
@given(
    st.dictionaries(POSITION, st.sampled_from(b"\x00\x01\x7f\xffAUQRSO") | st.integers(0, 255), max_size=4),
    POSITION,
)
def test_damage_ends_in_a_result_or_a_clear_error(saved, changes, cut):
    content = bytes(changes.get(at, byte) for at, byte in enumerate(WHOLE))
    for path in (saved(content), saved(content[:cut])):
        try:
            labels = [label_fills(day, orders=kind) for day in read(path) for kind in ("pegged", "tracked")]
        except BookcastError as error:
            assert "\n" not in str(error)
        else:
            assert all((table["duration"] >= 0).all() for table in labels)


def test_the_sample_with_zero_prefixes(sample_data):
    days = list(read(sample_data / "itch/ex20101224.TEST_ITCH_50.gz"))
    assert [day.name for day in days] == ["ALC 2010-12-24", "BOB 2010-12-24", "CHAR 2010-12-24"]
    hidden = sum(np.count_nonzero(day.messages.kind == Kind.HIDDEN) for day in days)
    assert hidden == 5000
