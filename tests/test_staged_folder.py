from pathlib import Path

import pytest

from bookcast.errors import BookcastError
from bookcast.files import STAGING_PREFIX, staged_folder


def write(target):
    with staged_folder(target) as folder:
        (folder / "tables").mkdir()
        (folder / "report.html").write_text("whole")


def test_the_working_folder_and_a_link_are_filled_and_not_replaced(tmp_path, monkeypatch):
    for name in "here", "linked":
        (tmp_path / name).mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "linked")
    monkeypatch.chdir(tmp_path / "here")
    for target, seen in (".", Path()), (tmp_path / "link", tmp_path / "linked"):
        write(target)
        assert sorted(entry.name for entry in seen.iterdir()) == ["report.html", "tables"]


@pytest.mark.parametrize("name", [".", "new"])
def test_a_failure_leaves_nothing(tmp_path, name):
    with pytest.raises(KeyboardInterrupt), staged_folder(tmp_path / name) as folder:
        (folder / "report.html").write_text("half")
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_what_a_killed_process_left_is_no_obstacle_but_a_result_is(tmp_path):
    (tmp_path / f"{STAGING_PREFIX}killed").mkdir()
    write(tmp_path)
    for target in tmp_path, tmp_path / "report.html":
        with pytest.raises(BookcastError, match="not an empty folder"):
            write(target)
    assert (tmp_path / "report.html").read_text() == "whole"
