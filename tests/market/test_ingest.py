import errno
import json
import os
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import bookcast as bc
from bookcast.market import day as day_module
from bookcast.market import store
from bookcast.market.day import Kind
from tests.support.lobster import BOOK, MESSAGES, file_name, write_pair
from tests.support.table import book_table

DATES = "2012-06-21", "2012-06-22", "2012-06-25"
FORMATS = pytest.mark.parametrize("format", ["store", "lobster"])

# Forks once for each change to the file system, and kills the fork just before it.
KILLER = """
import os, signal, sys, itertools
from bookcast.market.ingest import ingest
data, root, format = sys.argv[1:]
for last in itertools.count():
    if not os.fork():
        changes = itertools.count()
        def kill(event, arguments):
            if event in ("os.rename", "shutil.rmtree") and root in str(arguments) and next(changes) == last:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(kill)
        ingest(data, f"{root}/{last}", format, workers=1)
        os._exit(0)
    if os.waitstatus_to_exitcode(os.wait()[1]) != -signal.SIGKILL:
        break
"""


@pytest.fixture
def data(tmp_path):
    for date in DATES:
        write_pair(tmp_path / "data", date=date)
    return tmp_path / "data"


def digests(data):
    return [day.digest() for day in bc.read(data)]


def finished(folder):
    try:
        days = bc.read(folder)
    except bc.BookcastError as error:
        assert "no data" in str(error) or "no day" in str(error) or "no such" in str(error)
        return []
    return digests(days)


@FORMATS
def test_round_trip_and_repeat(data, tmp_path, format):
    out = tmp_path / "out"
    assert bc.ingest(data, out, format)[1:] == (3, 0)
    assert digests(out) == digests(data)
    assert bc.ingest(data, out, format)[1:] == (0, 3)


def test_a_simulated_day_survives_both_formats(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "BLOCK", 700)
    days = bc.simulate(events=2_000)
    bc.ingest(days, tmp_path / "store")
    bc.ingest(tmp_path / "store", tmp_path / "pairs", "lobster")
    assert digests(tmp_path / "pairs") == digests(tmp_path / "store") == digests(days)


def messages_alone(folder, *lines):
    path = folder / "ABC_2012-06-21_34200000_57600000_message_50.csv"
    path.write_text("".join(f"{34200 + second},{line}\n" for second, line in enumerate(lines)))
    return path


def test_messages_of_orders_older_than_a_rebuilt_book_are_exported_to_agree_with_it(tmp_path):
    quotes = "1,1,10,1000000,1", "1,2,10,1000100,-1"
    path = messages_alone(tmp_path, *quotes, "3,77,5,1000000,1", "4,78,4,1000100,-1", "3,1,99,1000000,1")
    bc.ingest(path, tmp_path / "pairs", "lobster")
    day = bc.read(tmp_path / "pairs")[0]
    assert day.messages.kind.tolist() == [Kind.ADD, Kind.ADD, Kind.HIDDEN, Kind.DELETE]
    assert day.messages.size.tolist() == [10, 10, 4, 10]
    assert day.book.size[:, 0].tolist() == [[10, 10, 10, 0], [0, 10, 10, 10]]


def test_a_pair_that_would_contradict_itself_is_not_written(tmp_path):
    path = messages_alone(tmp_path, "1,1,10,1000000,1", "1,1,10,1000100,1")
    with pytest.raises(bc.BookcastError, match="two prices"):
        bc.ingest(path, tmp_path / "pairs", "lobster")


def is_mapped(array):
    return isinstance(array, np.memmap) or (array is not None and is_mapped(array.base))


def test_a_large_book_is_backed_by_disk(data, tmp_path, monkeypatch):
    expected = digests(data)
    assert not is_mapped(bc.read(data)[0].book.price)
    monkeypatch.setattr(day_module, "LARGEST_IN_MEMORY", 8)
    bc.ingest(data, tmp_path / "out")
    assert is_mapped(bc.read(data)[0].book.price)
    assert digests(tmp_path / "out") == expected


def test_books_alone_are_stored_but_not_exported(tmp_path):
    books = bc.read(book_table(bc.simulate(events=1_000)[0]))
    bc.ingest(books, tmp_path / "store")
    assert digests(tmp_path / "store") == digests(books)
    with pytest.raises(bc.BookcastError, match="no messages"):
        bc.ingest(books, tmp_path / "pairs", "lobster")
    assert not (tmp_path / "pairs").exists()


@pytest.mark.parametrize(("odd_rows", "keyframes"), [([], [0]), ([700], [0, 700, 701]), ([5, 700, 900], [])])
def test_a_store_holds_books_that_do_not_follow_from_their_messages(tmp_path, odd_rows, keyframes):
    day = bc.simulate(events=3_000)[0]
    day.book.size[0, 3, odd_rows] += 1
    bc.ingest(day, tmp_path)
    stored = json.loads(pl.read_parquet_metadata(*tmp_path.glob("*.parquet"))[store.KEYFRAMES])
    assert list(map(int, stored)) == keyframes
    for levels in (1, 4, 10):
        assert digests(bc.read(tmp_path, levels=levels)) == digests(bc.read(day, levels=levels))


@pytest.mark.parametrize(
    ("rows", "width"), [([1], 40), (["first"], 40), ([0, -1], 40), ([0, 10**6], 40), ([0], 36)]
)
def test_keyframes_that_do_not_fit_are_refused(tmp_path, monkeypatch, rows, width):
    monkeypatch.setattr(store, "_flat_keyframes", lambda day: {row: [1] * width for row in rows})
    bc.ingest(bc.simulate(events=1_000), tmp_path)
    with pytest.raises(bc.BookcastError, match="truncated or corrupt"):
        bc.read(tmp_path)[0]


OPEN_TWICE = """
import sys
import bookcast as bc
from bookcast import compiled
from bookcast.market import keyframes

print(bc.read(sys.argv[1])[0].digest(), compiled.has_started())
bc.simulate(events=1_000)[0]
print(bc.read(sys.argv[1])[0].digest(), bool(keyframes._unfold.signatures))
"""


def test_a_store_uses_compiled_code_only_once_that_has_started(tmp_path):
    day = bc.simulate(events=3_000)[0]
    bc.ingest(day, tmp_path)
    printed = subprocess.check_output([sys.executable, "-c", OPEN_TWICE, tmp_path], text=True)
    assert printed.split() == [day.digest(), "False", day.digest(), "True"]


def test_a_store_can_be_queried_as_it_is(data, tmp_path):
    bc.ingest(data, tmp_path / "out")
    trades = pl.scan_parquet(tmp_path / "out/*.parquet").filter(kind="execute")
    found = trades.select("symbol", "side", pl.col("price") / pl.col("price_scale"), "ask_size_1").collect()
    assert found.rows() == [("ABC", "sell", pytest.approx(100.02), 30)] * 3


@FORMATS
def test_different_data_is_replaced_only_when_asked(data, tmp_path, format):
    out = tmp_path / "out"
    bc.ingest(data, out, format)
    before = digests(out)
    write_pair(data, MESSAGES.replace("34203", "34203.5"))
    with pytest.raises(bc.BookcastError, match="holds different data for ABC 2012-06-21; --overwrite"):
        bc.ingest(data, out, format)
    assert digests(out) == before
    assert bc.ingest(data, out, format, overwrite=True).written == 1
    assert digests(out) == digests(data) != before


@FORMATS
@pytest.mark.parametrize("symbol", ["../../up", "/root", ".hidden", "A*B [x]", "BTC/USD"])
def test_symbols_do_not_steer_paths(data, tmp_path, format, symbol):
    out = tmp_path / "a/b/out"
    bc.ingest(replace(bc.read(data)[0], symbol=symbol), out, format)
    assert {path.parent for path in (tmp_path / "a").rglob("*") if path.is_file()} == {out}
    assert bc.read(out).symbols == [symbol]


def test_member_names_do_not_steer_paths(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(f"../{file_name('message')}", MESSAGES)
        archive.writestr(f"../{file_name('orderbook')}", BOOK)
    bc.ingest(tmp_path / "a.zip", tmp_path / "out")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["ABC_2012-06-21.parquet", "a.zip", "out"]


def test_any_damage_to_a_store_is_noticed(data, tmp_path):
    bc.ingest(data, tmp_path / "out")
    path = tmp_path / "out/ABC_2012-06-21.parquet"
    whole = path.read_bytes()
    for at in range(4, len(whole), len(whole) // 20):
        for content in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            path.write_bytes(content)
            with pytest.raises(bc.BookcastError):
                list(bc.read(path))
    assert bc.ingest(data, tmp_path / "out", overwrite=True).written == 1


def test_another_version_is_refused(data, tmp_path, monkeypatch):
    bc.ingest(data, tmp_path / "out")
    monkeypatch.setattr(store, "VERSION", 2)
    with pytest.raises(bc.BookcastError, match="store format is 1"):
        bc.read(tmp_path / "out")


def test_a_bad_day_stops_the_command_and_keeps_the_others(data, tmp_path, cli):
    expected = digests(data)
    write_pair(data, MESSAGES.replace("11,40", "11,x"), date=DATES[2])
    result = cli("ingest", data, "--out", tmp_path / "out")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "line 7" in result.stderr
    assert digests(tmp_path / "out") == expected[:2]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@FORMATS
def test_killed_at_any_point(data, tmp_path, format):
    bc.ingest(bc.read(data)[:2], tmp_path / "two")
    data, expected, counts = tmp_path / "two", digests(data)[:2], []
    subprocess.run([sys.executable, "-c", KILLER, data, tmp_path / "out", format], check=True, timeout=250)
    for out in sorted((tmp_path / "out").iterdir()):
        counts.append(len(kept := finished(out)))
        assert kept == expected[: len(kept)]
        assert bc.ingest(data, out, format).skipped == len(kept)
        assert digests(out) == expected
        assert not [*out.glob(".*/*"), *out.glob(".unfinished*")]
    assert counts == sorted(counts) and set(counts) == {0, 1, 2}


@FORMATS
def test_a_full_disk(data, tmp_path, format):
    resource = pytest.importorskip("resource")
    out, days = tmp_path / "out", bc.read(data)
    expected = digests(days)
    bc.ingest(days[:1], out, format)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (450, limits[1]))  # a message file fits, and its book does not
    try:
        with pytest.raises(OSError) as failure:
            bc.ingest(days[1:], out, format)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert failure.value.errno == errno.EFBIG
    assert digests(out) == expected[:1]
    assert not list(out.glob(".*"))
    assert bc.ingest(days, out, format)[1:] == (2, 1)
