"""The papers' study files, on simulated days that are far too small to rank anything."""

import re
from pathlib import Path

import polars as pl
import pytest

import bookcast as bc
from bookcast.studies.study import Study, read_study_file

pytestmark = pytest.mark.usefixtures("quick")
EXAMPLES = Path(__file__).parents[2] / "examples"
CUT = {"steps": 2, "batch": 8, "seeds": 1, "workers": 1}


def labels(name):
    settings = read_study_file(EXAMPLES / name, {})
    return list(Study.of(settings.pop("job"), settings).resolved()["models"])


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    """One day with over 1,000 trades in its training part."""
    return bc.ingest(bc.simulate(1, 60_000, levels=5), tmp_path_factory.mktemp("busy") / "data").folder


@pytest.mark.parametrize("name", sorted(file.name for file in EXAMPLES.glob("fills-*.toml")))
def test_the_fill_papers_tables(name, busy, tmp_path):
    run = bc.run(EXAMPLES / name, data=busy, out=tmp_path, **CUT)
    for table in "rcll-clock", "improvement-clock":
        found = pl.read_csv(tmp_path / f"tables/{table}.csv")
        assert found["model"].to_list() == labels(name) and found["SIMSMALL"].is_finite().all()
        assert (tmp_path / f"tables/{table}.tex").exists()
    assert str(run).split()[:4] == ["model", "RCLL", "gain", "at"]
    page = run.report.read_text("utf-8")
    assert "not bookcast&#39;s default method" in page
    if name == "fills-pegged.toml":
        paper, default = map(float, re.search(r"([\d.]+)% in all.*and ([\d.]+)%", page).groups())
        assert paper >= default > 0


def test_the_price_papers_tables(tmp_path):
    run = bc.run(EXAMPLES / "moves.toml", data=bc.simulate(5, 1_500), out=tmp_path, **CUT)
    assert run.scores.select("horizon", "model").n_unique() == 3 * len(labels("moves.toml")) == 24
    for table in "tiers-mcc", "tiers-weighted-f-measure", "scores-simsmall-100":
        assert (tmp_path / f"tables/{table}.tex").exists()
    assert "cut to 2 steps, from the paper&#39;s 480,000" in run.report.read_text("utf-8")
