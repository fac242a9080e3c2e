import datetime as dt
import gzip
import pickle
import zipfile
from itertools import cycle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bookcast as bc
from bookcast.market.day import BUY, SELL, Kind
from bookcast.market.readers import batches, numeric_csv, table_blocks
from bookcast.market.readers.table_times import iso_times
from tests.support.damage import damaged
from tests.support.days import assert_same_books
from tests.support.table import book_table, event_table, write_table

EVENTS = """\
time,action,order_id,side,price,size
2024-03-15 09:30:00.25,add,a1,buy,100.5,0.3
2024-03-15 09:30:01,add,b2,sell,101,1.5
2024-03-15 09:30:02,add,c3,buy,100.5,0.1
2024-03-15 09:30:03,cancel,a1,,,0.1
2024-03-15 09:30:04,execute,b2,,,0.25
2024-03-15 09:30:05,hidden,,,100.75,2
2024-03-15 09:30:06,modify,c3,,100,0.1
2024-03-15 09:30:07,cancel,a1,,,
"""
FIRST = int(dt.datetime(2024, 3, 15, 9, 30, tzinfo=dt.UTC).timestamp()) * 10**9 + 250_000_000


@pytest.fixture(scope="module")
def market():
    return list(bc.simulate(days=2, events=2_000, levels=3))


@pytest.fixture
def read(tmp_path):
    def from_text(text, name="BTC.csv", **options):
        (tmp_path / name).write_bytes(text.encode())
        return bc.read(tmp_path / name, **options)

    return from_text


def test_one_late_order_far_from_the_touch_sets_the_tick(read):
    prices = [100 - number % 7 for number in range(300)] + [50.25]
    rows = [f"2024-03-15 09:30:00,add,{number},buy,{price},1" for number, price in enumerate(prices)]
    assert read("\n".join([EVENTS.splitlines()[0], *rows]))[0].tick_size == 0.25


def test_events_worked_by_hand(read):
    (day,) = read(EVENTS)
    assert (day.name, day.zone, day.tick_size, day.time[0]) == ("BTC 2024-03-15", "UTC", 0.5, FIRST)
    assert day.messages.kind.tolist() == [1, 1, 1, 2, 4, 5, 3, 1, 3]
    assert day.messages.side[4] == SELL
    assert (day.book.price[BUY, 0] / day.price_scale).tolist() == [100.5] * 8 + [100]
    assert (day.book.size[BUY, 0] / day.size_scale).tolist() == [0.3, 0.3, 0.4, 0.3, 0.3, 0.3, 0.2, 0.2, 0.1]
    assert (day.book.size[SELL, 0] / day.size_scale).tolist() == [0, 1.5, 1.5, 1.5] + [1.25] * 5


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_file_of_events_gives_the_simulated_books(market, tmp_path, suffix):
    (day,) = bc.read(write_table(market[0], tmp_path / f"events{suffix}"), levels=3)
    assert_same_books(day, market[0])


def test_frames_give_the_simulated_books(market):
    for table in (event_table(market[0]), book_table(market[0])):
        indexed = pd.DataFrame(table.drop("zone", "time").to_dict(as_series=False))
        indexed.index = pd.to_datetime(market[0].time, utc=True).tz_convert("America/New_York")
        for frame in (table, table.lazy(), table.drop("zone"), indexed):
            assert_same_books(bc.read(frame, levels=3)[0], market[0])


@pytest.mark.parametrize("as_table", [event_table, book_table])
@pytest.mark.parametrize("most_days", [1, 2, 3])
def test_many_symbols_and_days_across_blocks(market, tmp_path, monkeypatch, as_table, most_days):
    monkeypatch.setattr(numeric_csv, "BLOCK", 50_000)
    monkeypatch.setattr(table_blocks, "BYTES", 200_000)
    monkeypatch.setattr(batches, "MOST_DAYS", most_days)
    monkeypatch.setattr(table_blocks, "ROWS", 2_500)
    days = bc.Days([*market, *bc.simulate(events=1_500, market="large-tick", levels=3)])
    table = pl.concat(map(as_table, days)).sort("time", maintain_order=True)
    (tmp_path / "all.csv.gz").write_bytes(gzip.compress(table.write_csv().encode(), 1))
    table.write_parquet(tmp_path / "all.parquet")
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.write(tmp_path / "all.parquet", "all.parquet")
    for name in ("all.csv.gz", "all.zip"):
        found = pickle.loads(pickle.dumps(bc.read(tmp_path / name, levels=3)))
        for day, truth in zip(found, days, strict=True):
            assert_same_books(day, truth)


@pytest.mark.parametrize("files", [1, 5])
def test_days_share_one_pass_over_their_tables_even_when_sent_one_by_one(tmp_path, monkeypatch, files):
    rows = [f"S{row % 5},2024-03-{10 + row // 10} 09:30:00,1,{row + 1},2,1\n" for row in range(30)]
    for file in range(files):
        (tmp_path / f"{file}.csv").write_text(
            "symbol,time,bid,bid_size,ask,ask_size\n" + "".join(rows[file::files])
        )
    sources, parses, parse = bc.read(tmp_path).sources, [], pl.read_csv
    monkeypatch.setattr(pl, "read_csv", lambda *given, **named: parses.append(1) or parse(*given, **named))
    days = [pickle.loads(pickle.dumps(source)).load() for source in sources]
    assert [day.book.size[BUY, 0].tolist() for day in days] == [
        [first, first + 5] for date in range(3) for first in range(10 * date + 1, 10 * date + 6)
    ]
    assert len(parses) == files


def test_a_bad_day_does_no_harm_to_the_others_of_its_table(read):
    days = read("symbol,bid,bid_size,ask,ask_size\nA,1,1,2,1\nB,x,1,2,1\nC,1,1,2,1\n")
    assert (days[0].symbol, days[2].symbol) == ("A", "C")
    with pytest.raises(bc.BookcastError, match="line 3: bid_price_1 'x'"):
        days[1]


def test_a_table_that_is_cut_after_it_was_opened(read, tmp_path):
    days = read(EVENTS)
    (tmp_path / "BTC.csv").write_text(EVENTS[: EVENTS.index("2024-03-15 09:30:05")])
    with pytest.raises(bc.BookcastError, match="rows have gone"):
        days[0]


@pytest.mark.parametrize(("rows", "end"), [(1, "\n"), (3, "\n"), (30, "\n\n")])
def test_two_stray_quotes_do_not_swallow_the_rows_between_them(read, rows, end):
    notes = ["", '"about', *[""] * (rows - 1), 'that"', ""]
    with pytest.raises(bc.BookcastError, match=f"line {2 + len(end)}: a quote is out of place"):
        read("bid,bid_size,ask,ask_size,note\n" + "".join(f"1,1,2,1,{note}{end}" for note in notes))


def test_a_day_may_span_files(market, tmp_path):
    table = event_table(market[0])
    table[900:].write_csv(tmp_path / "a.csv")
    table[:900].write_parquet(tmp_path / "b.parquet")
    assert_same_books(*bc.read(tmp_path, levels=3), market[0])
    table[800:].write_csv(tmp_path / "a.csv")
    with pytest.raises(bc.BookcastError, match="given twice with different content"):
        bc.read(tmp_path)


@pytest.mark.parametrize("most_days", [1, 2, 4])
def test_orders_rest_across_midnight_where_a_day_refers_to_them(read, monkeypatch, most_days):
    monkeypatch.setattr(batches, "MOST_DAYS", most_days)
    later = """\
2024-03-16 00:00:01,cancel,b2,,,0.25
2024-03-16 00:00:02,add,d4,buy,100,2
2024-03-17 00:00:01,execute,c3,,,0.05
2024-03-18 00:00:01,add,c3,buy,90,1
2024-03-18 00:00:02,cancel,c3,,,0.5
"""
    days = read(EVENTS + later)
    third, second, fourth = days[2], days[1], days[3]
    assert third.messages.kind.tolist() == [Kind.SEED] * 3 + [Kind.EXECUTE]
    assert (third.book.size[:, 0, -1] / third.size_scale).tolist() == [2.05, 1]
    assert (second.book.size[:, 0, -1] / second.size_scale).tolist() == [2.1, 1]
    assert len(fourth) == 2


def test_halts_and_clears(read):
    more = "2024-03-15 09:31:00,halt\n2024-03-15 09:32:00,clear\n2024-03-15 09:33:00,resume\n"
    (day,) = read(EVENTS + more)
    assert day.trading[-4:].tolist() == [True, False, False, True]
    assert not day.book.size[:, :, -1].any()


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t").upper(),
        lambda text: "Orders, exported\n\n" + text.replace("\n", "\n\n,,,,,\n"),
        lambda text: text.replace(",", " , "),
        lambda text: text.replace(",,,", ",NA,NA,").replace("1.5", "1.5e+00"),
        lambda text: text.replace("0.3", "0.30000000000000004"),
        lambda text: text.replace("a1", "7.0").replace("b2", "1e+05").replace("c3", "9"),
        lambda text: "Timestamp,Event Type,Order ID,Side,Px,Qty" + text[text.index("\n") :],
        lambda text: "".join(
            f'"{row or ""}","x\ny",{line}\n' for row, line in enumerate(text.splitlines())
        ).replace('"x\ny"', "note", 1),
    ],
)
def test_other_ways_of_saving_change_nothing(read, change):
    truth = read(EVENTS)[0]
    assert_same_books(read(change(EVENTS))[0], truth)


@pytest.mark.parametrize(
    "time",
    [
        "2024-03-15T09:30:00.250Z",
        "2024-03-15 05:30:00.25-04:00",
        "2024-03-15T15:00:00.250+0530",
        "2024-03-15 09:30:00.25 UTC",
        "2024/03/15 9:30:00.25",
        "15.03.2024 09:30:00.25",
        "3/15/2024 9:30:00.25 AM",
        "15/03/2024 10:30:00.25 +01",
        "15 Mar 2024 09:30:00.25",
        "15 OCT 2024 09:30:00.25",
        '"March 15, 2024 09:30:00.25"',
        "1710495000.25",
        "1710495000250",
        "1710495000250000.0",
        "1710495000250000000",
    ],
)
def test_time_spellings(read, time):
    (day,) = read(f"time,bid,bid_size,ask,ask_size\n{time},1,1,2,1\n")
    assert day.time.tolist() == [FIRST + ("OCT" in time) * 214 * 86_400 * 10**9]


@given(
    st.lists(st.integers(4 * 10**16, 7 * 10**18), min_size=1, max_size=4),
    st.sampled_from("T "),
    st.lists(st.sampled_from([0, 2, 3, 6, 7, 9]), min_size=1, max_size=2),
    st.just([""])
    | st.lists(st.sampled_from(["Z", "+05", "-0500", "+05:30", " -04:00"]), min_size=1, max_size=2),
)
def test_iso_times_keep_every_digit(instants, gap, digits, offsets):
    texts, expected = [], []
    for instant, width, offset in zip(instants, cycle(digits), cycle(offsets)):
        shift = dt.datetime.fromisoformat(f"1970-01-01T00:00{offset.strip() or 'Z'}").utcoffset()
        local = dt.datetime(1970, 1, 1) + dt.timedelta(seconds=instant // 10**9) + shift
        texts.append(local.isoformat(gap) + f".{instant % 10**9:09}"[: width + bool(width)] + offset)
        expected.append(instant - instant % 10 ** (9 - width))
    assert iso_times(pl.Series(texts)).to_physical().to_list() == expected


@pytest.mark.parametrize(("first", "second"), [("", "Z"), ("+05", "+05:30"), (".250", ".2509"), ("", ".5")])
def test_a_time_is_not_cut_to_the_width_of_the_first(first, second):
    stamps = iso_times(pl.Series([f"2024-03-15 09:30:00{ending}" for ending in (first, second)]))
    assert stamps[0] is not None
    assert stamps[0] != stamps[1]


@pytest.mark.parametrize("time", ["05:30:00.25", "19800.25"])
def test_a_time_of_day_with_a_date_and_a_zone(read, time):
    (day,) = read(f"date,time,zone,bid,bid_size,ask,ask_size\n20240315,{time},America/New_York,1,1,2,1\n")
    assert (day.time[0], day.zone) == (FIRST, "America/New_York")


def test_books_counted_from_zero_and_with_no_clock(read):
    header = ",".join(
        f"{q}s[{n}].{part}" for n in (0, 1) for q in ("ask", "bid") for part in ("price", "amount")
    )
    (day,) = read(f"{header}\n2.5,1,2,3,3,1,,\n", "ETH-USD_2024-03-15.csv")
    assert (day.name, day.zone, day.messages) == ("ETH-USD 2024-03-15", None, None)
    assert day.book.price[:, :, 0].tolist() == [[20, 0], [25, 30]]


def test_a_symbol_may_be_called_na(read):
    assert read("symbol,bid,bid_size,ask,ask_size\nNA,1,1,2,1\n")[0].symbol == "NA"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("101,", "abc,", "line 3: price 'abc' is not a number"),
        ("101,", "inf,", "line 3: price 'inf' is not a number"),
        ("101,", ",", "line 3: price is missing"),
        ("101,", '"1,010.5",', "line 3: price '1,010.5' has a comma"),
        ("101,", "101.33333333333333,", "line 3: price .* more than 12 decimals"),
        ("101,", "1e17,", "line 3: price .* over 15 digits"),
        ("101,", "1,01,", "line 3: more columns"),
        ("101,", '"101,', "line 3: a quote"),
        ("101,", "99,", "crossed at"),
        ("1.5", "-1.5", "line 3: size '-1.5' is negative"),
        ("sell", "short", "line 3: side 'short' is not one of buy, sell"),
        ("execute,b2", "swap,b2", "line 6: action 'swap' is not one of add, cancel"),
        ("execute,b2", "trade,", "line 6: order_id is missing"),
        ("c3", "1.23457E+11", "line 4: order_id .* lost digits"),
        ("09:30:02", "09:29:02", "line 4: time runs backwards"),
        ("09:30:02", "25:30:02", "line 4: time .* is not a time"),
        ("09:30:02", "09:30:02Z", "line 2: time .* has no UTC offset"),
        ("2024-03-15 09:30:02", "", "line 4: time is missing"),
        ("2024-03-15", "03/04/2024", "line 2: time .* the day or the month first"),
        ("2024-03-15", "2567-03-15", "line 2: time .* is not a date"),  # a Thai year, too late for 64 bits
        ("2024-03-15 09:30:02", "21-03-15 09:30:02", "line 4: time .* is not a date"),
        ("2024-03-15 09:30:00.25", "1960-03-15 09:30:00.25", "line 2: time .* is not a date"),
        ("2024-03-15 ", "", "line 2: time .* has no date"),
        ("2024-03-15 09:30:00.25", "1.7105E+18", "line"),
        ("order_id", "ref", "lacks the column order_id"),
        ("size", "size,Size", "two columns are called"),
    ],
)
def test_bad_events_are_refused_with_the_line(read, old, new, message):
    with pytest.raises(bc.BookcastError, match=f"BTC.csv.*{message}"):
        list(read(EVENTS.replace(old, new)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,bid,bid_size,ask,ask_size\n1.7105E+12,1,1,2,1", "line 2: time .* lost digits"),
        ("time,bid,bid_size,ask,ask_size\n45366000,1,1,2,1", "line 2: time .* is not a time"),
        ("time,zone,bid,bid_size,ask,ask_size\n1710495000,Mars,1,1,2,1", "not the name of a time zone"),
        ("time,zone,bid,bid_size,ask,ask_size\n2024-11-03 01:30,EST5EDT,1,1,2,1", "change of the clocks"),
        ("bid,bid_size,ask,ask_size,ask_price_2\n1,1,2,1,3", "ask_size_2 is missing"),
        ("bid,bid_size,ask,ask_size\n1,1,2,1\n,1,2,1", "line 3: bid_price_1 is missing"),
        ("bid,bid_size,ask,ask_size\n1,-1,2,1", "line 2: the levels do not run"),
        ("symbol,bid,bid_size,ask,ask_size\nAB,1,1,2,1\nab,1,1,2,1", "look like one"),
        ("bid,bid_size,ask,ask_size\n", "no day with any rows"),
    ],
)
def test_bad_books_are_refused(read, text, message):
    with pytest.raises(bc.BookcastError, match=message):
        list(read(text))


def test_fills_are_refused_from_books_and_moves_are_not(market):
    days = bc.read(book_table(market[0]))
    np.testing.assert_array_equal(
        bc.label_moves(days, horizon=2)["change"], bc.label_moves(market[0], horizon=2)["change"]
    )
    with pytest.raises(bc.BookcastError, match="messages"):
        bc.label_fills(days)


@given(
    damaged(EVENTS)
    | damaged("date,time,bid,bid_size,ask,ask_size\n" + "2024-03-15,1710495000.25,1.5,1,2,1\n" * 2)
)
def test_damage_ends_in_days_or_one_line(tmp_path_factory, content):
    path = tmp_path_factory.mktemp("damaged") / "BTC.csv"
    path.write_bytes(content or b"")
    try:
        assert all((np.diff(day.time) >= 0).all() and day.tick > 0 for day in bc.read(path))
    except bc.BookcastError as error:
        assert "\n" not in str(error)
