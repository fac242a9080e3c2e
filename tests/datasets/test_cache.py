import os
import shutil

import numpy as np
import pytest

import bookcast as bc
from bookcast.datasets import cache
from bookcast.datasets.daily import pinned
from bookcast.datasets.survey import survey
from tests.support.studies import files_of_at_most

ARRAYS = {
    "odd": np.arange(3, dtype=np.int8),
    "empty": np.zeros((4, 0), np.float32),
    "strided": np.arange(2_000.0).reshape(40, 50).T,
    "flags": np.array([True, False]),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("BOOKCAST_CACHE", str(tmp_path / "cache"))
    cache._trim_once.cache_clear()
    return tmp_path / "cache"


def builds(key="key"):
    """How many times the entry had to be built; it must come back right either way."""
    calls = []
    np.testing.assert_equal(cache.cached((key,), lambda: calls.append(key) or ARRAYS), ARRAYS)
    return len(calls)


def test_an_entry_is_built_once_for_each_key_and_version_of_the_code(monkeypatch):
    assert [builds(), builds(), builds("other")] == [1, 0, 1]
    monkeypatch.setattr(cache, "_code", lambda: "a later version")
    assert builds() == 1


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:3],
        lambda content: content[:-1],
        lambda content: content + b"\0",
        lambda content: bytes(4),
        lambda content: bytes(len(content)),
        lambda content: content.replace(b"<f8", b"<i8"),
        lambda content: content[:9_000] + b"\x01" + content[9_001:],
    ],
)
def test_a_damaged_entry_is_rebuilt(damage):
    builds()
    [file] = cache.entries()
    file.write_bytes(damage(file.read_bytes()))
    assert [builds(), builds()] == [1, 0]


@pytest.mark.parametrize("clear", [lambda: cache.trim(0), lambda: shutil.rmtree(cache.folder())])
def test_clearing_disturbs_neither_a_reader_nor_a_writer(clear, monkeypatch):
    held, write = cache.cached(("held",), lambda: ARRAYS), cache._write
    monkeypatch.setattr(cache, "_write", lambda *arguments: (write(*arguments), clear()))
    assert builds() == 1
    np.testing.assert_equal(held, ARRAYS)


def test_a_full_disk_leaves_nothing_and_names_the_remedy(folder):
    with (
        files_of_at_most(1_000),
        pytest.raises(bc.BookcastError, match=r"cannot write to the cache.*--clear"),
    ):
        builds()
    assert not list(folder.iterdir())
    assert builds() == 1


def test_a_folder_that_cannot_be_written(folder):
    folder.touch()
    with pytest.raises(bc.BookcastError, match="set BOOKCAST_CACHE"):
        builds()


def test_the_least_recently_used_entries_go_first(monkeypatch):
    builds("used"), builds("unused")
    for file in cache.entries():
        os.utime(file, (0, 0))
    builds("used")
    monkeypatch.setenv("BOOKCAST_CACHE_GB", str(0.75 * cache.size() / 1e9))
    cache._trim_once.cache_clear()
    assert [builds("new"), builds("used"), builds("unused")] == [1, 0, 1]


@pytest.mark.parametrize("limit", ["many", "nan", "-1"])
def test_a_limit_that_is_no_size(limit, monkeypatch):
    monkeypatch.setenv("BOOKCAST_CACHE_GB", limit)
    with pytest.raises(bc.BookcastError, match="BOOKCAST_CACHE_GB"):
        builds()


def test_the_command_shows_and_clears_only_its_own_files(cli, folder):
    builds()
    (folder / ".partial-killed").mkdir()
    (folder / ".partial-killed/half.arrays").touch()
    (folder / "notes.txt").touch()
    assert cli("cache").stdout.startswith(f"{folder}: 2 entries")
    assert "0 entries" in cli("cache", "--clear").stdout
    assert [file.name for file in folder.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize("format", ["store", "lobster"])
def test_changed_data_is_never_served_old_entries(format, tmp_path):
    data = tmp_path / "data"
    bc.ingest(bc.simulate(events=1_000), data, format)
    [source], [fixed] = bc.read(data).sources, pinned(bc.read(data)).sources
    assert survey(source).rows == 1_000
    bc.ingest(bc.simulate(events=1_001), data, format, overwrite=True)
    assert survey(source).rows == survey(bc.read(data).sources[0]).rows == 1_001
    assert survey(bc.read(data, levels=2).sources[0]).levels == 2
    with pytest.raises(bc.BookcastError, match="changed during the study"):
        fixed.load()
