import html
import re
from dataclasses import replace

import polars as pl
import pytest

import bookcast as bc
from bookcast.errors import BookcastError
from bookcast.report import page
from bookcast.report.headlines import headlines
from bookcast.studies.results import report_fills, report_moves
from tests.support.predictions import context, fill_jobs, move_jobs

LONG = "conv-transformer window=1000 kernel=50 dilation=2 heads=8 layers=3 <b>{$_$}"
TEN = [("", "10")]


@pytest.fixture
def unrendered(monkeypatch):
    """Figures are drawn but not turned into files, which takes most of a report's time."""
    monkeypatch.setattr(page, "render", lambda figure: {"png": b""})


def words(folder):
    return html.unescape(re.sub("<[^>]*>", " ", (folder / "report.html").read_text(encoding="utf-8")))


def figures(folder):
    return {path.stem for path in (folder / "figures").glob("*.pdf")}


def test_a_fill_report_leads_with_the_selected_model(tmp_path):
    jobs = fill_jobs(tmp_path, {"mlp": 0.5, LONG: 1, "marginal": 0}, seeds=2)
    scores = report_fills(jobs, context("marginal", LONG), tmp_path)
    saved = pl.read_csv(tmp_path / "scores.csv")
    assert saved.columns[:5] == ["model", "selected", "rcll", "gain", "gain_clock"]
    assert saved["model", "selected"].rows() == [("marginal", False), ("mlp", False), (LONG, True)]
    assert saved["gain_clock_low"].to_list() == scores["gain_clock_low"].to_list()
    gain, low, high = scores["gain", "gain_low", "gain_high"].row(2)
    assert f"selected {LONG}, which beats marginal in the test period" in words(tmp_path)
    assert f"a gain of {gain:.3f} [{low:.3f}, {high:.3f}] nats" in words(tmp_path)
    assert "Cancels are treated" not in words(tmp_path)
    assert figures(tmp_path) == {
        "gain",
        "mean-curves",
        "calibration",
        "sample-curves",
        "strata",
        "pairs",
        "learning",
    }


@pytest.mark.parametrize(("factor", "gaps"), [(1, []), (0.5, [39])])
def test_probabilities_that_are_too_low_overall_are_named(tmp_path, unrendered, factor, gaps):
    """78% of these orders fill within a minute."""
    jobs = fill_jobs(tmp_path, {"marginal": 0, "mlp": 1}, rows=5000, at=["moment"])
    sample = pl.read_parquet(jobs[1].curves).with_columns(pl.col("^p_fill_.*$") * factor)
    sample.write_parquet(jobs[1].curves)
    report_fills(jobs, context("marginal", "mlp"), tmp_path)
    found = re.findall(r"was on average (\d+) percentage points too low", words(tmp_path))
    assert list(map(int, found)) == pytest.approx(gaps, abs=2)


def test_a_move_report_has_a_row_for_each_model_and_horizon(tmp_path):
    skills = {"naive": 0, "timid": 0.05, LONG: 1}
    jobs = [*move_jobs(tmp_path, skills), *move_jobs(tmp_path, skills, horizon="2000s", span=2000.0)]
    scores = report_moves(jobs, context("naive", LONG, [*TEN, ("", "2000s")], rope=0.03), tmp_path)
    assert scores.columns[:4] == ["model", "selected", "horizon", "mcc"]
    assert scores["horizon", "model"].rows() == [(horizon, m) for horizon in ("10", "2000s") for m in skills]
    assert scores["mcc_low"].is_null().to_list() == [False] * 3 + [True] * 3
    assert "timid never predicts down or up" in words(tmp_path)
    assert "A, 2,000 s ahead: the test period is too short for this horizon" in words(tmp_path)
    assert "too short" in headlines(scores) and "too short" not in headlines(scores.filter(horizon="10"))
    pairs = pl.read_csv(tmp_path / "tables/pairs-mcc.csv", schema_overrides={"horizon": pl.String})
    assert pairs["verdict"].to_list() == ["better", "better", "equivalent"] + ["undecided"] * 3
    assert figures(tmp_path) == {"mcc", "radar", "class-shares", "calibration", "pairs", "groups", "learning"}


def test_the_papers_tables_have_symbols_across_and_models_down(tmp_path, unrendered):
    skills = {"marginal": 0, "mlp": 0.5, "lstm": 1}
    jobs = [
        job
        for symbol, rows in [("A", 500), ("B", 700)]
        for job in fill_jobs(
            tmp_path, skills, [symbol], rows=rows, at=["clock"], group=symbol, cancel_rate=0.01
        )
    ]
    settings = replace(context("marginal", ""), selected={("A", ""): "lstm", ("B", ""): "mlp"}, paper=True)
    scores = report_fills(jobs, settings, tmp_path)
    assert scores.filter("selected")["symbol", "model"].rows() == [("A", "lstm"), ("B", "mlp")]
    assert scores["gain"].to_list() == scores["gain_clock"].to_list()
    rcll, percent = (pl.read_csv(tmp_path / f"tables/{name}-clock.csv") for name in ("rcll", "improvement"))
    assert rcll["B"].to_list() == scores.filter(symbol="B")["rcll"].to_list()
    assert percent["B"][2] == pytest.approx(100 * (1 - rcll["B"][2] / rcll["B"][1]))
    assert percent["on average"][2] == pytest.approx((percent["A"][2] + percent["B"][2]) / 2)
    assert rf"\textbf{{{rcll['B'].min():.3f}}} \\" in (tmp_path / "tables/rcll-clock.tex").read_text()
    assert "Cancels are treated as censoring" in words(tmp_path)


def test_walk_forward_steps_are_pooled_and_a_model_that_missed_one_is_left_out(tmp_path, unrendered):
    first = fill_jobs(tmp_path, {"marginal": 0, "mlp": 1, "cnn": 0.5}, rows=300, at=["moment"])
    second = fill_jobs(tmp_path, {"marginal": 0, "mlp": 1}, rows=600, at=["moment"], fold=1)
    empty = fill_jobs(tmp_path, {"marginal": 0, "mlp": 1}, rows=0, at=["moment"], fold=2)
    jobs, settings = [*empty, *second, *first], context("marginal", "mlp")
    scores = report_fills(jobs, settings, tmp_path)
    assert scores["model", "orders", "gain_clock"].rows() == [("marginal", 900, None), ("mlp", 900, None)]
    steps = pl.read_csv(tmp_path / "tables/walk-forward.csv").filter(model="mlp")
    assert scores["gain"][1] == pytest.approx(steps["gain"].dot(steps["rows"]) / 900)
    assert "cnn with seed 0 is not scored" in words(tmp_path)
    before = (tmp_path / "scores.csv").read_bytes()
    report_fills(jobs, settings, tmp_path)
    assert (tmp_path / "scores.csv").read_bytes() == before


@pytest.mark.parametrize("value", [None, float("-inf")])
def test_one_unusable_prediction_is_reported_and_spoils_no_other_model(tmp_path, unrendered, value):
    jobs = fill_jobs(tmp_path, {"marginal": 0, "mlp": 1, "broken": 1}, rows=300, at=["moment"])
    spoiled = pl.read_parquet(jobs[2].predictions)
    spoiled[7, "log_likelihood"] = value
    spoiled.write_parquet(jobs[2].predictions)
    scores = report_fills(jobs, context("marginal", "broken"), tmp_path)
    assert scores["gain_low"].is_null().to_list() == [False, False, True]
    assert "broken has no finite score" in words(tmp_path)
    assert "selected broken, which has no finite score" in words(tmp_path)


def test_three_orders_give_scores_and_no_intervals(tmp_path, unrendered):
    jobs = fill_jobs(tmp_path, {"marginal": 0}, rows=3, seconds=1)
    scores = report_fills(jobs, context("marginal", "marginal"), tmp_path)
    assert scores["gain", "gain_low"].rows() == [(0, None)]
    assert "which is the baseline" in words(tmp_path)


def test_a_horizon_with_no_labels_is_named_and_alone_is_an_error(tmp_path, unrendered):
    empty, settings = move_jobs(tmp_path, {"naive": 0}, rows=0, horizon="500"), context("naive", "naive", TEN)
    with pytest.raises(BookcastError, match="holds no label"):
        report_moves(empty, settings, tmp_path)
    assert len(report_moves([*empty, *move_jobs(tmp_path, {"naive": 0})], settings, tmp_path)) == 1
    assert "no scores for 500 price changes ahead" in words(tmp_path)


def test_good_guesses_with_overconfident_probabilities_are_called_that(tmp_path, unrendered):
    jobs = move_jobs(tmp_path, {"naive": 0, "bold": 3})
    report_moves(jobs, context("naive", "bold", TEN), tmp_path)
    assert "which beats naive" in words(tmp_path)
    assert "its probabilities scored below the class shares" in words(tmp_path)


def test_a_symbol_may_have_the_name_of_a_heading(quick, tmp_path):
    days = [replace(day, symbol="model") for day in bc.simulate(5, 2_000)]
    bc.train_fills(days, tmp_path, models="marginal", workers=1)
    assert pl.read_csv(tmp_path / "tables/rcll-moment.csv").columns == ["model", "symbol model"]
