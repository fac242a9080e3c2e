import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from bookcast.scores import period
from bookcast.scores.moves import score_moves
from bookcast.scores.period import SeedRun
from tests.support.predictions import SHARES, move_jobs


def score(jobs, paper=False):
    return score_moves(
        [SeedRun(job.model, job.seed, [job.predictions]) for job in jobs], "10", [SHARES], paper
    )


def mcc(rows):
    return metrics.matthews_corrcoef(rows["label"], rows["predicted"])


def test_streamed_scores_match_scikit_learn_for_each_symbol_and_day(tmp_path, monkeypatch):
    monkeypatch.setattr(period, "CHUNK", 777)
    jobs = move_jobs(tmp_path, {"naive": 0, "good": 0.9}, symbols="AB", days=10, rows=150, seeds=2)
    result = score(jobs)[1]
    seeds = [pl.read_parquet(job.predictions).filter(symbol="B") for job in jobs[1:]]
    losses = [metrics.log_loss(each["label"], each["p_down", "p_flat", "p_up"].to_numpy()) for each in seeds]
    row, naive = result.row("good"), result.row("naive")
    assert row["mcc"] == pytest.approx(np.mean(list(map(mcc, seeds))))
    assert row["mcc_sd"] == pytest.approx(np.std(list(map(mcc, seeds)), ddof=1))
    assert row["log_loss"] == pytest.approx(np.mean(losses))
    assert row["gain"] == pytest.approx(naive["log_loss"] - row["log_loss"])
    assert (row["rows"], row["blocks"], row["distinct_ends"]) == (1500, 10, 150)
    assert (row["never_predicted"], naive["never_predicted"]) == (None, "down up")
    last_day = [mcc(each.tail(150)) for each in seeds]
    assert result.by_fold.filter(model="good")["mcc"][-1] == pytest.approx(np.mean(last_day))


def test_the_papers_folds_count_rows_and_the_last_takes_the_remainder(tmp_path, monkeypatch):
    monkeypatch.setattr(period, "CHUNK", 450)
    monkeypatch.setattr(period, "PAPER_FOLD", 600)
    jobs = move_jobs(tmp_path, {"good": 1})
    (result,) = score(jobs, paper=True)
    assert result.by_fold["rows"].to_list() == [600, 600, 800]
    assert result.by_fold["mcc"][1] == pytest.approx(mcc(pl.read_parquet(jobs[0].predictions)[600:1200]))
    assert result.row("good")["blocks"] == 20


def test_with_no_clock_blocks_are_measured_in_rows(tmp_path):
    (result,) = score(move_jobs(tmp_path, {"good": 1}, clock=False, span=50.0))
    assert result.by_fold["rows"].to_list() == [250] * 8
