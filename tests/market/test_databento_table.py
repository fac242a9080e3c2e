import io
import re

import pandas as pd
import polars as pl
import pytest

from bookcast.errors import BookcastError
from bookcast.market.read import read
from tests.market.test_databento import QUOTES, events
from tests.support.dbn import NO_PRICE, csv_file, dbn_file

RECORDS = events("R N 0 0 0", *QUOTES, "A A 6412777162248 102 100000", "C B 1 100 3")
RECORDS["price"][0] = NO_PRICE
RECORDS["ts_recv"] += 1
PRETTY, RAW = (csv_file(RECORDS, pretty=pretty).decode() for pretty in (True, False))


def through_pandas(text, dates=None, **saving):
    return pd.read_csv(io.StringIO(text), parse_dates=dates).to_csv(**saving)


SAME = {
    "pretty": PRETTY,
    "raw": RAW,
    "an index column": through_pandas(PRETTY),
    "raw through pandas": through_pandas(RAW),
    "times parsed by pandas": through_pandas(PRETTY, ["ts_recv", "ts_event"]),
    "decimal commas": through_pandas(PRETTY, sep=";", decimal=","),
    "quotes and NA": through_pandas(PRETTY, quoting=1, na_rep="NA"),
    "whole prices and 1e+05": re.sub(r"\.0{9},", ",", PRETTY).replace(",100000,", ",1e+05,"),
    "a title, CRLF and blank rows": "\ufeffABC orders\n\n" + PRETTY.replace("\n", "\r\n,,,\r\n\r\n"),
    "headers in words": PRETTY.replace("ts_event", "Ts Event").replace("publisher_id", "Publisher Id"),
    "times spelt two ways": re.sub(r"T(\S{18})Z", r" \1+00:00", PRETTY, count=4),
    "times in UTC": re.sub(r"T(\S{18})Z", r" \1 UTC", PRETTY),
    "joined files": PRETTY + PRETTY.splitlines()[0],
}
REFUSED = {
    "line 2: ts_recv .* has lost its nanoseconds": re.sub(r"(\.\d{6})\d{3}Z", r"\1Z", PRETTY),
    "line 2: ts_recv '1.70429E.18' has lost": re.sub(r"\b1704\d{15}\b", "1.70429E+18", RAW),
    "line 6: order_id .* has lost digits": PRETTY.replace("6412777162248", "6.41278E+12"),
    "line 7: .* is missing": PRETTY[:-40],
    "ts_recv, which pandas keeps in the index": re.sub(r"(?m)^[^,]*,", "", PRETTY),
    "neither orders nor ten levels; request the MBO": PRETTY.replace("order_id", "depth"),
    "line 2: ts_recv '2567.* is neither": PRETTY.replace("2024-", "2567-"),
    "CR alone": PRETTY.replace("\n", "\r"),
}


@pytest.fixture
def clean(tmp_path):
    (tmp_path / "a.dbn").write_bytes(dbn_file(RECORDS))
    return read(tmp_path / "a.dbn")[0].digest()


@pytest.mark.parametrize("saving", SAME)
def test_a_file_saved_again_gives_the_same_day(tmp_path, clean, saving):
    (tmp_path / "a.csv").write_bytes(SAME[saving].encode())
    assert read(tmp_path / "a.csv")[0].digest() == clean


@pytest.mark.parametrize("text", [PRETTY, RAW], ids=["pretty", "raw"])
def test_parquet_gives_the_same_day(tmp_path, clean, text):
    times = dict.fromkeys(["ts_recv", "ts_event"], pl.Datetime("ns", "UTC") if text is PRETTY else pl.UInt64)
    pl.read_csv(text.encode(), schema_overrides=times).write_parquet(tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet")[0].digest() == clean


@pytest.mark.parametrize(
    "undefined", ["", "1970-01-01T00:00:00.000000000Z", "2554-07-21T23:34:33.709551615Z"]
)
def test_an_undefined_event_time_gives_way_to_the_time_received(tmp_path, undefined):
    (tmp_path / "a.csv").write_text(re.sub(r"Z,[^,]*Z,", f"Z,{undefined},", PRETTY))
    assert read(tmp_path / "a.csv")[0].time.tolist() == RECORDS["ts_recv"].tolist()


@pytest.mark.parametrize("cause", REFUSED)
def test_a_file_that_lost_something_gets_its_cause(tmp_path, cause):
    (tmp_path / "a.csv").write_bytes(REFUSED[cause].encode())
    with pytest.raises(BookcastError, match=cause):
        list(read(tmp_path / "a.csv"))


def test_a_symbol_may_be_called_na(tmp_path):
    (tmp_path / "a.csv").write_bytes(csv_file(RECORDS, {"NA": 7}))
    assert read(tmp_path / "a.csv").symbols == ["NA"]
