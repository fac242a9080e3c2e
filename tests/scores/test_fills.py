import numpy as np
import polars as pl
import pytest
from lifelines.utils import concordance_index
from polars.testing import assert_frame_equal

from bookcast.errors import BookcastError
from bookcast.scores import period
from bookcast.scores.curves import CurveFile, Sample
from bookcast.scores.fills import score_fills
from bookcast.scores.period import SeedRun
from bookcast.scores.strata import Strata
from tests.support.predictions import fill_jobs

SKILLS = {"marginal": 0, "true": 1}


def score(jobs, competing=False):
    runs = [SeedRun(job.model, job.seed, [job.predictions]) for job in jobs]
    return score_fills(
        runs, [[CurveFile(job.curves, job.curve_times)] for job in jobs], "marginal", competing
    )


def test_scores_equal_those_of_the_whole_files_however_they_are_read(tmp_path, monkeypatch):
    jobs = fill_jobs(tmp_path, SKILLS, symbols="AB", days=2, rows=500, seeds=2)
    whole = score(jobs)
    monkeypatch.setattr(period, "CHUNK", 333)
    results = score(jobs)
    assert [(each.symbol, each.setting) for each in results] == [
        (s, at) for s in "AB" for at in ("moment", "clock")
    ]
    for result, expected in zip(results, whole, strict=True):
        assert_frame_equal(result.overall, expected.overall)
        files = [pl.read_parquet(job.predictions).filter(symbol=result.symbol) for job in jobs]
        base, *seeds = (file.filter(at=result.setting) for file in files)
        losses = [-seed["log_likelihood"].mean() for seed in seeds]
        briers = [((s["p_fill_10s"] - (s["duration"] <= 10).cast(pl.Float64)) ** 2).mean() for s in seeds]
        row = result.row("true")
        assert row["rcll"] == pytest.approx(np.mean(losses))
        assert row["rcll_sd"] == pytest.approx(np.std(losses, ddof=1))
        assert row["gain"] == pytest.approx(-base["log_likelihood"].mean() - np.mean(losses))
        assert 0 < row["gain_low"] < row["gain"] < row["gain_high"]
        assert row["brier_10s"] == pytest.approx(np.mean(briers))
        assert (row["orders"], row["blocks"], row["seeds"]) == (len(base), 20, 2)
        assert row["distinct_fills"] == files[0].filter(outcome="filled").n_unique(["date", "end_row"])


def test_strata_and_concordance_match_a_direct_computation(tmp_path):
    jobs = fill_jobs(tmp_path, SKILLS, at=["moment"])
    (result,) = score(jobs)
    base, true = (pl.read_parquet(job.predictions) for job in jobs)
    expected = concordance_index(true["duration"], -true["p_fill_1s"], true["outcome"] == "filled")
    assert result.row("true")["concordance"] == pytest.approx(expected, abs=1e-4)
    strata = result.by_stratum.filter(model="true")
    assert strata.group_by("by").agg(pl.sum("orders"))["orders"].to_list() == [2000] * 3
    gains = true["log_likelihood"] - base["log_likelihood"]
    for by, rows in [
        ("spread", true["spread"] <= 2),
        ("time of day", true["time"].dt.time().cast(str) < "11:22"),
    ]:
        first = strata.filter(by=by).row(0, named=True)
        assert first["within"] in ("≤ 2 ticks", "before 11:22")
        assert first["gain"] == pytest.approx(gains.filter(rows).mean())


def test_a_model_of_competing_risks_is_calibrated_only_when_scored_as_one(tmp_path):
    jobs = fill_jobs(tmp_path, SKILLS, rows=8000, at=["moment"], cancel_rate=0.05)
    assert score(jobs, competing=True)[0].row("true")["calibration_error_60s"] < 0.02
    assert score(jobs)[0].row("true")["calibration_error_60s"] > 0.2


def test_ties_leave_a_variable_fewer_parts():
    values = {
        "spread": np.r_[np.ones(90), np.full(10, 2.0)],
        "queue": np.ones(100),
        "time of day": np.empty(0),
    }
    assert [part[:2] for part in Strata.fit(values)] == [
        ("all", ""),
        ("spread", "≤ 1 tick"),
        ("spread", "> 1 tick"),
    ]


def test_curves_on_other_times_are_interpolated(tmp_path):
    (job,) = fill_jobs(tmp_path, {"true": 1}, rows=5)
    files, (first, second) = [CurveFile(job.curves, job.curve_times)], job.curve_times[-2:]
    ends = Sample.read(files, job.curve_times, competing=False).curves[:, -2:]
    assert Sample.read(files, [(first + second) / 2], competing=False).curves[:, 0] == pytest.approx(
        ends.mean(axis=1)
    )


def test_files_of_unequal_length_are_refused(tmp_path):
    jobs = fill_jobs(tmp_path, SKILLS, rows=100)
    pl.read_parquet(jobs[1].predictions).head(99).write_parquet(jobs[1].predictions)
    with pytest.raises(BookcastError, match="differ in length"):
        score(jobs)
