import datetime as dt
import gzip
import io
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import py7zr
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bookcast as bc
from bookcast.market import assemble
from bookcast.market.day import BUY, SELL
from bookcast.market.readers import numeric_csv
from bookcast.market.readers.plain_lines import integers
from tests.support.damage import damaged
from tests.support.lobster import BOOK, MESSAGES, file_name, write_pair

OPEN = int(dt.datetime(2012, 6, 21, 13, 30, tzinfo=dt.UTC).timestamp()) * 10**9


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return bc.read(write_pair(tmp_path_factory.mktemp("clean")))[0]


def test_a_pair_worked_by_hand(clean):
    assert (clean.name, clean.zone, clean.tick_size) == ("ABC 2012-06-21", "America/New_York", 0.01)
    assert (clean.time[[0, 3, 10]] - OPEN).tolist() == [100_000_000, 400_000_001, 6_088_778_456]
    assert clean.book.price[BUY, :, 3].tolist() == [1_000_000, 999_900]
    assert clean.book.price[SELL, :, 3].tolist() == [1_000_200, 0]
    assert clean.sample_rows.tolist() == [2, 3, 5, 6, 9, 10]  # from the cross on, and not in the halt
    assert clean.counts == {"moments in a halt or auction": 2, "moments with an empty side": 1}


def test_hours_tick_and_levels_can_be_set(tmp_path):
    write_pair(tmp_path)
    assert bc.read(tmp_path, hours="all")[0].sample_rows[0] == 1
    assert bc.read(tmp_path, hours="09:30:01-09:30:03")[0].sample_rows.tolist() == [5, 6]
    day = bc.read(tmp_path, tick=0.005, levels=1)[0]
    assert (day.tick, day.levels) == (50, 1)


def test_winter_opens_an_hour_later_in_utc(tmp_path):
    (day,) = bc.read(write_pair(tmp_path, date="2012-12-21"))
    assert dt.datetime.fromtimestamp(day.time[0] // 10**9, dt.UTC).time() == dt.time(14, 30)


@pytest.mark.parametrize("part", ["message", "orderbook"])
def test_one_file_finds_its_partner(tmp_path, clean, part):
    assert bc.read(write_pair(tmp_path) / file_name(part))[0].digest() == clean.digest()


def test_gzip_zip_and_7z(tmp_path, clean):
    dates = ["2012-06-21", "2012-06-22", "2012-06-25"]
    files = {
        file_name(p, d): t.encode() for d in dates for p, t in (("message", MESSAGES), ("orderbook", BOOK))
    }
    files |= {file_name(part, "2012-07-04"): b"" for part in ("message", "orderbook")}
    (tmp_path / "gz").mkdir()
    with (
        zipfile.ZipFile(tmp_path / "a.zip", "w") as zipped,
        py7zr.SevenZipFile(tmp_path / "a.7z", "w") as solid,
    ):
        for name, content in files.items():
            (tmp_path / "gz" / f"{name}.gz").write_bytes(gzip.compress(content))
            zipped.writestr(f"../../{name}", content)
            solid.writestr(content, f"data/{name}")
    for name in ("gz", "a.zip", "a.7z"):
        days = bc.read(tmp_path / name)
        assert [str(days[index].date) for index in (2, 1, 0)] == dates[::-1]
        assert (len(days), days[0].digest()) == (3, clean.digest())
    assert len(bc.read(tmp_path)) == 3


@pytest.mark.parametrize("name", ["a.zip", "a.7z", f"{file_name('message')}.gz"])
def test_a_truncated_archive_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(gzip.compress(MESSAGES.encode())[:-20])
    with pytest.raises(bc.BookcastError, match=f"{name}: truncated or corrupt"):
        list(bc.read(tmp_path))


def by_pandas(text, **options):
    return pd.read_csv(io.StringIO(text), header=None).to_csv(**options)


@pytest.mark.parametrize(
    "change",
    [
        by_pandas,
        lambda text: by_pandas(text, index=False, sep=";", decimal=","),
        lambda text: by_pandas(text, quoting=1),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "ABC, June\n\n" + text.replace("\n", "\n\n").replace(",", "\t"),
        lambda text: text.replace("1000000", "1e+06").replace(",100,", ",100.0,").rstrip(),
    ],
)
def test_other_ways_of_saving_change_nothing(tmp_path, clean, change):
    assert bc.read(write_pair(tmp_path, change(MESSAGES), change(BOOK)))[0].digest() == clean.digest()


def test_the_firm_column_is_passed_over(tmp_path, clean):
    messages = MESSAGES.replace("\n", ",null\n").replace("null", "UBSS", 2)
    assert bc.read(write_pair(tmp_path, messages))[0].digest() == clean.digest()


def test_either_file_alone(tmp_path, clean):
    assert bc.read(write_pair(tmp_path / "messages", book=None))[0].digest() == clean.digest()
    (day,) = bc.read(write_pair(tmp_path / "book", messages=None))
    assert (day.zone, day.messages) == (None, None)
    np.testing.assert_array_equal(day.book, clean.book)


@pytest.mark.parametrize("block", [1 << 20, 70])
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("11,40", "11,forty", "message_2.csv, line 7: size 'forty' is not a number"),
        ("11,40", "11,40.5", "message_2.csv, line 7: size '40.5' is not a whole number"),
        ("11,40", "11,", "message_2.csv, line 7: size is missing"),
        ("11,40", "11,-40", "message_2.csv, line 7: the size is negative"),
        ("2,11,", "2,1.23457E+11,", "message_2.csv, line 7: order id .* lost digits"),
        ("2,11,", "9,11,", "message_2.csv, line 7: the type"),
        ("34202.5", "34200.5", "message_2.csv, line 7: time runs backwards"),
        ("34202.5", "\n34200.5", "message_2.csv, line 8: time runs backwards"),
        ("11,40", "11,41", "orderbook_2.csv, line 7: the pair contradicts itself"),
        ("34205,7,0,0,1,-1\n", "", "orderbook_2.csv, line 11: the pair is of unequal length"),
        ("34205,7,0,0,1,-1\n", "34205,7,0,0,1,-1\n" * 2, "message_2.csv, line 12: the pair is of unequal"),
        ("1000200,35,", "1000200,x,", "orderbook_2.csv, line 11: ask_size_1 'x' is not a number"),
        ("1000200,35,", "1000200,3-5,", "orderbook_2.csv, line 11: ask_size_1 '3-5' is not a number"),
        ("1000200,35,", f"1000200,{2**64 + 35},", "orderbook_2.csv, line 11: ask_size_1 .* too large"),
        ("1000200,35,", "1000200,", "orderbook_2.csv, line 11: 7 columns"),
        ("0,999900,30", "0,1000100,30", "orderbook_2.csv, line 4: the levels"),
    ],
)
def test_bad_input_is_refused_with_file_and_line(tmp_path, monkeypatch, block, old, new, message):
    monkeypatch.setattr(numeric_csv, "BLOCK", block)
    with pytest.raises(bc.BookcastError, match=message):
        list(bc.read(write_pair(tmp_path, MESSAGES.replace(old, new), BOOK.replace(old, new))))


def test_what_cannot_be_found_is_explained(tmp_path):
    (tmp_path / "renamed.csv").write_text(MESSAGES)
    with pytest.raises(bc.BookcastError, match="must keep their names"):
        bc.read(tmp_path / "renamed.csv")
    with pytest.raises(bc.BookcastError, match="absent: no such file"):
        bc.read(tmp_path / "absent")
    with pytest.raises(bc.BookcastError, match="did you mean ABC"):
        bc.read(write_pair(tmp_path), symbols="abd")
    with pytest.raises(bc.BookcastError, match="given twice with different content"):
        bc.read([tmp_path, write_pair(tmp_path / "other", MESSAGES.replace("34203", "34203.5"))])


def test_limits(tmp_path, monkeypatch):
    with pytest.raises(bc.BookcastError, match="1,001 levels is over the limit"):
        list(bc.read(write_pair(tmp_path, book=",".join(["1"] * 4004))))
    monkeypatch.setattr(assemble, "MAX_ROWS", 10)
    with pytest.raises(bc.BookcastError, match="more rows than the limit"):
        list(bc.read(write_pair(tmp_path)))


@settings(max_examples=150)
@given(damaged(MESSAGES), damaged(BOOK))
def test_damage_ends_in_a_day_or_one_line(tmp_path_factory, messages, book):
    try:
        (day,) = bc.read(write_pair(tmp_path_factory.mktemp("damaged"), messages, book))
    except bc.BookcastError as error:
        assert "\n" not in str(error)
    else:
        assert (np.diff(day.time) >= 0).all() and (day.book.size >= 0).all() and day.tick > 0
        with suppress(bc.BookcastError):
            assert (bc.label_fills(day)["duration"] >= 0).all()


@given(
    st.lists(
        st.lists(st.sampled_from([0, 1, 10, 11, -1, 1234567, 12345678, 10**17]), min_size=3, max_size=3),
        min_size=1,
    )
)
def test_lines_that_resemble_the_last_are_parsed_exactly(rows):
    text = "\n".join(",".join(map(str, row)) for row in rows).encode()
    assert integers(text, 3).T.tolist() == rows
    assert integers(text, 2) is None


@pytest.mark.parametrize(
    ("time", "expected"),
    [
        ("7", 7000),
        ("7.", 7000),
        ("7.05", 7050),
        ("-0.125", -125),
        ("7.1255", None),
        ("7.1.2", None),
        (".5", None),
    ],
)
def test_only_the_first_field_may_have_decimals(time, expected):
    parsed = integers(f"{time},2\n{time},3\n".encode(), 2, decimals=3)
    assert parsed is None if expected is None else parsed.tolist() == [[expected] * 2, [2, 3]]
    assert integers(f"{time},2.5\n".encode(), 2, decimals=3) is None


@pytest.mark.parametrize(("levels", "rows"), [(1, 49_482), (5, 112_673), (10, 147_916)])
def test_goog(goog, levels, rows):
    (day,) = bc.read(goog(levels))
    assert (len(day), day.levels, day.tick_size) == (rows, levels, 0.01)


def test_a_book_rebuilt_from_deep_messages_is_the_vendors(sample_data):
    (rebuilt,) = bc.read(sample_data / "lobster/MSFT_first_hour_messages_only.zip")
    (vendor,) = bc.read(sample_data / "lobster/MSFT_1000_rows.zip", levels=10)
    np.testing.assert_array_equal(rebuilt.book.price[:, :, 66_912:67_912], vendor.book.price)
    np.testing.assert_array_equal(rebuilt.book.size[:, 0, 66_912:67_912], vendor.book.size[:, 0])


def test_shallow_messages_alone_are_refused(goog, tmp_path):
    with zipfile.ZipFile(goog()) as archive:
        archive.extract(next(name for name in archive.namelist() if "message" in name), tmp_path)
    with pytest.raises(bc.BookcastError, match=r"crossed at 9.% of moments, so they are too shallow"):
        list(bc.read(tmp_path))
