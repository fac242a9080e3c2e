"""Finished jobs whose predictions come from known distributions, for the evaluators and the reports."""

import datetime as dt
from pathlib import Path

import numpy as np
import polars as pl

from bookcast.studies.job_record import JobRecord, StudyContext

HORIZON = 60.0
CURVE_TIMES = np.geomspace(1e-3, HORIZON, 24).round(6).tolist()
SHARES = [0.25, 0.5, 0.25]


def context(baseline, selected, keys=(("", ""),), **settings):
    settings = {"facts": {"data": "made up"}, "notes": ["The data is simulated."], "rope": 0.01} | settings
    return StudyContext(baseline, dict.fromkeys(keys, selected), **settings)


def keys(symbols, days, rows, fold, seconds):
    """`rows` a day for each symbol, evenly over `seconds` from 09:30."""
    frames = []
    for day in range(fold * days, (fold + 1) * days):
        start = dt.datetime(2024, 1, 1, 9, 30) + dt.timedelta(days=day)
        since = pl.duration(nanoseconds=pl.col("row") * int(seconds * 1e9 / max(rows, 1)))
        time = (pl.lit(start, pl.Datetime("ns")) + since).dt.replace_time_zone("America/New_York")
        frames += [
            pl.DataFrame({"row": np.arange(rows)}).with_columns(
                symbol=pl.lit(symbol), date=start.date(), time=time
            )
            for symbol in symbols
        ]
    return pl.concat(frames).with_columns(end_row=pl.col("row") // 10 * 10 + 10)


def record(folder, frame, model, skill, seed, fold, group="", horizon="", **more):
    path = Path(folder) / f"{len(list(Path(folder).glob('*.parquet')))}.parquet"
    frame.with_columns(model=pl.lit(model), seed=seed).write_parquet(path)
    history = [
        (step, 3 - skill * step / 500, 3 - skill * step / (400 + step)) for step in range(100, 600, 100)
    ]
    history = history if skill else []
    return JobRecord(
        model, model.split()[0], 1, seed, group, fold, horizon, 3 - skill, history, 99, 1.0, path, **more
    )


def fill_jobs(
    folder, skills, symbols=("A",), days=1, rows=2000, seeds=1, fold=0, at=("moment", "clock"), **how
):
    """Fills come at a rate of exp(signal) / 30 a second. A model takes the signal times its skill."""
    rng = np.random.default_rng(fold)
    frame = keys(symbols, days, rows, fold, how.get("seconds", 20_000))
    count, cancel_rate = len(frame), how.get("cancel_rate", 1e-9)
    signal = rng.normal(size=count)
    ends = np.stack([np.full(count, HORIZON), *rng.exponential(size=(2, count))])
    ends[1:] /= [np.exp(signal) / 30, np.full(count, cancel_rate)]
    duration, cause = ends.min(axis=0), ends.argmin(axis=0)
    frame = frame.with_columns(
        at=pl.Series(rng.choice(at, count), dtype=pl.Enum(["moment", "clock"])),
        duration=duration,
        outcome=pl.Series(np.array(["open", "filled", "cancelled"])[cause], dtype=pl.String),
        spread=rng.integers(1, 7, count),
        queue=100 * rng.integers(1, 30, count),
    )
    jobs = []
    for model, skill in skills.items():
        for seed in range(seeds if skill else 1):
            rate = np.exp(skill * signal + 0.1 * seed) / 30
            total = (rate + cancel_rate)[:, None]
            chances = rate[:, None] / total * -np.expm1(-total * np.array([1, 10, 60, *CURVE_TIMES]))
            log_rate = np.choose(cause, [0, np.log(rate), np.log(cancel_rate)])
            own = frame.with_columns(
                log_likelihood=log_rate - total[:, 0] * duration,
                **{f"p_fill_{time}": chances[:, index] for index, time in enumerate(["1s", "10s", "60s"])},
            )
            curves = Path(folder) / f"{how.get('group', '')}-{len(jobs)}-{fold}.curves"
            sample = own.with_columns(curve=pl.Series(chances[:, 3:].astype(np.float32)))
            sample.sample(min(count, 50_000), seed=0).write_parquet(curves)
            more = {"curves": curves, "curve_times": CURVE_TIMES, "group": how.get("group", "")}
            jobs.append(record(folder, own, model, skill, seed, fold, **more))
    return jobs


def move_jobs(folder, skills, symbols=("A",), days=1, rows=2000, seeds=1, fold=0, horizon="10", **how):
    """The odds of up to down are exp(2 signal). A model takes the signal times its skill."""
    rng = np.random.default_rng(fold)
    frame = keys(symbols, days, rows, fold, 20_000)
    signal = rng.normal(size=len(frame))

    def chances(tilt):
        weights = SHARES * np.exp(np.outer(tilt, [-1, 0, 1]))
        return weights / weights.sum(axis=1, keepdims=True)

    label = (rng.random((len(frame), 1)) > chances(signal).cumsum(axis=1)[:, :2]).sum(axis=1) - 1
    frame = frame.with_columns(label=label.astype(np.int8), span=how.get("span", 30.0))
    if not how.get("clock", True):
        frame = frame.with_columns(time=pl.lit(None, pl.Datetime("ns")))
    jobs = []
    for model, skill in skills.items():
        for seed in range(seeds if skill else 1):
            own = chances(skill * (signal + (1 - skill + 0.2 * seed) * rng.normal(size=len(frame))))
            predictions = frame.with_columns(
                p_down=own[:, 0],
                p_flat=own[:, 1],
                p_up=own[:, 2],
                predicted=own.argmax(axis=1).astype(np.int8) - 1,
            )
            more = {"class_edges": [-1.5, 1.5], "training_shares": SHARES}
            jobs.append(record(folder, predictions, model, skill, seed, fold, horizon=horizon, **more))
    return jobs
