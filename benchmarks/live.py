"""The time from one message to an answer, beside `predict` and `decide` on a day cut down to one window."""

import tempfile
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch

import bookcast as bc
from benchmarks.timing import Row, sample, show
from bookcast.market.day import Book, Messages

MOMENTS = 10_000
REPEATS = 200
TOLERANCES = {"p_fill_10s": 1e-5, "post_cost": 1e-3}  # a cost is a probability times tens of ticks
PERCENTILES = {"median": 50, "99th percentile": 99}


def one_window(day, window):
    """The rows of `window` moments, of which only the last is a sample."""
    rows = slice(day.sample_rows[1000], day.sample_rows[1000 + window - 1] + 1)
    last = int(day.time[rows][-1])
    return replace(
        day,
        **{name: getattr(day, name)[rows] for name in ("time", "moment", "trading")},
        messages=Messages(*(column[rows] for column in day.messages)),
        book=Book(*(part[:, :, rows].copy() for part in day.book)),
        hours=(last, last + 1),
    )


def live_times(live, messages, ask):
    """For each message that ends a moment: the seconds to take it and to answer for a buy, and the answer."""
    times, answers = [], []
    live.new_day()
    for message in messages:
        started = time.perf_counter()
        live.update(*message)
        if answer := ask("buy"):
            times.append(time.perf_counter() - started)
            answers.append(answer)
    return times, answers


def batch_times(ask, window):
    assert len(ask(window)) == 2  # a buy and a sell, which take hardly longer than one
    times = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        ask(window)
        times.append(time.perf_counter() - started)
    return times


def model_rows(model, day, file):
    model.export(file)
    live, stop = bc.Live(file, tick=day.tick_size, zone=day.zone), day.sample_rows[MOMENTS]
    messages, start = list(islice(bc.messages(day), stop)), day.between(day.hours[0], day.time[stop])
    for what, ours, theirs, column, value in (
        ("probabilities", live.fills, model.predict, "p_fill_10s", lambda answer: answer["p_fill_10s"]),
        ("a decision", live.decide, model.decide, "post_cost", lambda answer: answer.post_cost),
    ):
        times, answers = live_times(live, messages, ours)
        expected = theirs(start).filter(side="buy")[column]
        np.testing.assert_allclose(list(map(value, answers)), expected, rtol=0, atol=TOLERANCES[column])
        batch = batch_times(theirs, one_window(day, model.recipe.inputs.window))
        for name, percentile in PERCENTILES.items():
            yield Row(
                f"live `{model.name}`: one message in, {what} out, {name}",
                f"`{theirs.__name__}` on one window",
                np.percentile(times, percentile),
                np.percentile(batch, percentile),
                target=5,
                agreement=f"`{column}` at {MOMENTS:,} moments of GOOG, within {TOLERANCES[column]:g}",
            )


def rows():
    torch.set_num_threads(1)
    days = bc.read(sample("lobster/LOBSTER_SampleFile_GOOG_2012-06-21_10.zip"))
    train, valid, _ = bc.split(days)
    with tempfile.TemporaryDirectory() as folder:
        for name in ("mlp", "trees", "conv-transformer"):
            model = bc.FillModel(name, device="cpu", steps=200, max_samples=40_000).fit(train, valid)
            yield from model_rows(model, days[0], Path(folder) / f"{name}.onnx")


if __name__ == "__main__":
    show(rows())
