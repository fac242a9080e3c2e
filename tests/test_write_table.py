import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from bookcast.errors import BookcastError
from bookcast.tables import write_table
from tests.support.studies import files_of_at_most

FRAME = pl.DataFrame({"symbol": ["A", "B", "C"], "change": [-0.5, 0.0, 1.5]})


@pytest.mark.parametrize(("name", "read"), [("t[1].parquet", pl.read_parquet), ("t.CSV", pl.read_csv)])
@pytest.mark.parametrize("rows_a_part", [1, 3])
def test_parts_become_one_file(tmp_path, name, read, rows_a_part):
    assert write_table(FRAME.iter_slices(rows_a_part), tmp_path / name) == 3
    assert_frame_equal(read((tmp_path / name).read_bytes()), FRAME)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_failure_leaves_the_earlier_table(tmp_path):
    def failing():
        yield FRAME.head(1)
        raise BookcastError("a bad day")

    path = tmp_path / "t.parquet"
    write_table([FRAME], path)
    with pytest.raises(BookcastError, match="a bad day"):
        write_table(failing(), path)
    assert_frame_equal(pl.read_parquet(path), FRAME)
    assert list(tmp_path.iterdir()) == [path]


def test_an_input_is_never_overwritten(tmp_path):
    path = tmp_path / "messages.csv"
    path.write_text("precious")
    for source in (path, tmp_path):
        with pytest.raises(BookcastError, match="part of the input"):
            write_table([FRAME], path, [source])
    assert path.read_text() == "precious"


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(BookcastError, match="ends in"):
        write_table([FRAME], tmp_path / "t.xlsx")


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    write_table([pl.DataFrame({"symbol": ["=1+1", "A-B"], "change": [-1, -2]})], tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "symbol,change\n'=1+1,-1\nA-B,-2\n"


def test_a_column_whose_name_is_a_pattern_stays_text_too(tmp_path):
    write_table([pl.DataFrame({"^a.*$": ["=1"], "@b": ["c"]})], tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "^a.*$,'@b\n'=1,c\n"


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
@pytest.mark.parametrize("rows_a_part", [2_000, 20_000])
def test_a_full_disk_is_an_error_of_the_system_and_leaves_nothing(tmp_path, name, rows_a_part):
    frame = pl.DataFrame({"noise": np.random.default_rng(0).random(20_000)})
    with pytest.raises(OSError, match="File too large"), files_of_at_most(50_000):
        write_table(frame.iter_slices(rows_a_part), tmp_path / name)
    assert not list(tmp_path.iterdir())
