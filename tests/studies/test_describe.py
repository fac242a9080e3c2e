import subprocess
import sys
from dataclasses import replace

import polars as pl
import pytest

import bookcast as bc


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    bc.ingest(bc.simulate(2, 5_000), folder, "lobster")
    return folder


def test_the_command_writes_a_report_without_torch(data, tmp_path):
    script = "import sys; sys.modules['torch'] = None; from bookcast.cli import main; main()"
    command = [sys.executable, "-W", "error", "-c", script, "describe", data, "--out", tmp_path / "out"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "SIMSMALL: small-tick" in result.stdout and "simulated" in result.stdout
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert page.count("data:image/png") == len(list((tmp_path / "out/figures").glob("*.pdf"))) == 5
    tables = {file.stem: pl.read_csv(file) for file in (tmp_path / "out/tables").glob("*.csv")}
    assert tables["quality"]["rows"].to_list() == [5_000, 5_000]
    touch = tables["fills"].filter(group="level 1").row(0, named=True)
    by_depth = [
        tables[name]["level 1"].item() for name in ("fill-probability", "fill-time", "inside-activity")
    ]
    assert by_depth == [touch["filled"], touch["fill_time"], touch["orders"]]
    assert {"market", "curves", "intraday", "signals"} < set(tables)


def test_books_alone_give_what_they_can_and_the_symbol_stays_text(tmp_path):
    day = replace(bc.simulate(1, 2_000)[0], messages=None, symbol="=<b>/$x$")
    bc.describe(day, tmp_path / "out")
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "books without messages" in page and "=<b>" not in page
    assert "'=<b>" in (tmp_path / "out/tables/signals.csv").read_text()
    assert len(list((tmp_path / "out/figures").glob("*.png"))) == 2


def test_hours_without_samples_are_explained(cli, data, tmp_path):
    result = cli("describe", data, "--hours", "17:00-18:00", "--out", tmp_path / "out")
    assert result.returncode == 0 and "never quoted within the hours" in result.stdout


def test_a_broken_later_day_leaves_nothing(cli, tmp_path):
    bc.ingest(bc.simulate(2, 1_000), tmp_path / "data", "lobster")
    broken = max((tmp_path / "data").rglob("*message*"))
    broken.write_text(broken.read_text().replace(",", ",x", 40))
    result = cli("describe", tmp_path / "data", "--out", tmp_path / "out")
    assert result.returncode == 1 and broken.name in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


def test_an_occupied_folder_is_refused(cli, data):
    result = cli("describe", data, "--out", data)
    assert result.returncode == 1 and "not an empty folder" in result.stderr


def test_only_the_busiest_symbols_are_drawn(monkeypatch, tmp_path):
    monkeypatch.setattr("bookcast.report.description.DRAWN", 1)
    quiet, busy = bc.simulate(1, 1_000, symbol="SIMA")[0], bc.simulate(1, 2_000, symbol="SIMB")[0]
    bc.describe([quiet, replace(busy, messages=None)], tmp_path / "out")
    assert {file.name[:4] for file in (tmp_path / "out/figures").iterdir()} == {"simb"}
    assert pl.read_csv(tmp_path / "out/tables/market.csv")["symbol"].to_list() == ["SIMA", "SIMB"]
