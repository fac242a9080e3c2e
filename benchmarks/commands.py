"""Every command and its Python equivalent, each in a new process: wall time and peak memory.

A cold run starts with no compiled code and an empty cache of samples. A warm run has both, and a
compiled run only the code. Memory is as in benchmarks/processes.py.
"""

import argparse
import shutil
import subprocess
import tempfile
from itertools import product
from pathlib import Path
from typing import NamedTuple

from benchmarks.processes import python_cost
from benchmarks.timing import machine, sample

GOOG = "lobster/LOBSTER_SampleFile_GOOG_2012-06-21_10.zip"
DAYS, SEED = 5, 81
MODEL = "fills/models/mlp"
STUDY = 'job = "moves"\ndata = ["data"]\nmodels = ["imbalance", "logistic"]\n'
EMPTIED = {"cold": ("code", "samples"), "compiled": ("samples",), "warm": ()}


class Run(NamedTuple):
    size: str
    interface: str
    state: str


EVERY_RUN = [Run(*run) for run in product(("small", "large"), ("shell", "Python"), ("cold", "warm"))]
USUAL_RUNS = [  # compiling takes as long for any input and either interface
    Run("small", "shell", "cold"),
    Run("small", "shell", "warm"),
    Run("small", "Python", "warm"),
    Run("large", "shell", "compiled"),
    Run("large", "Python", "compiled"),
]


class Command(NamedTuple):
    """It runs in a folder that holds what the commands before it wrote."""

    out: str
    shell: str
    python: str


COMMANDS = {
    "simulate": Command(
        "data",
        "--days {days} --events {events} --seed {seed}",
        "bc.ingest(bc.simulate({days}, {events}, seed={seed}), out, 'lobster')",
    ),
    "ingest": Command("store", "data", "bc.ingest('data', out)"),
    "describe": Command("description", "data", "bc.describe('data', out)"),
    "label fills": Command("fills.parquet", "data", "bc.label_fills('data').write_parquet(out)"),
    "label moves": Command("moves.parquet", "data", "bc.label_moves('data').write_parquet(out)"),
    "train fills": Command(
        "fills",
        "data --models trees,mlp --steps {steps}",
        "bc.train_fills('data', out, models=['trees', 'mlp'], steps={steps})",
    ),
    "train moves": Command(
        "moves",
        "data --models trees,mlp --steps {steps}",
        "bc.train_moves('data', out, models=['trees', 'mlp'], steps={steps})",
    ),
    "run": Command("study", "study.toml", "bc.run('study.toml', out=out)"),
    "predict": Command("p.parquet", "{model} data", "bc.load('{model}').predict('data').write_parquet(out)"),
    "explain": Command("explanation", "{model} data", "bc.explain('{model}', 'data', out)"),
    "backtest": Command("backtest", "{model} data", "bc.backtest('{model}', 'data', out)"),
    "export": Command("model.onnx", "{model}", "bc.load('{model}').export(out)"),
}


def cell(arguments, state, folder):
    """Run Python in `folder`, whose parent holds the caches."""
    for cache in EMPTIED[state]:
        shutil.rmtree(folder.parent / cache, ignore_errors=True)
    caches = {"NUMBA_CACHE_DIR": f"{folder.parent}/code", "BOOKCAST_CACHE": f"{folder.parent}/samples"}
    seconds, peak = python_cost(arguments, caches, cwd=folder, stdout=subprocess.DEVNULL)
    return f"{seconds:.2f} s, {peak / 1e6:,.0f} MB"


def command_cell(name, run, folder, **settings):
    out, shell, python = (
        text.format(days=DAYS, seed=SEED, model=MODEL, **settings) for text in COMMANDS[name]
    )
    shutil.rmtree(folder / out, ignore_errors=True)  # finished work would be skipped
    if run.interface == "Python":
        return cell(["-c", f"import bookcast as bc; out = {out!r}; {python}"], run.state, folder)
    return cell(["-m", "bookcast", *name.split(), *shell.split(), "--out", out], run.state, folder)


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_heading(*titles):
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")


def on_simulated_days(scratch, runs, events, steps):
    for size in events:
        (scratch / size).mkdir()
        (scratch / size / "study.toml").write_text(STUDY)
    print_heading("command", *(", ".join(run) for run in runs))
    for name in COMMANDS:
        cells = (
            command_cell(name, run, scratch / run.size, events=events[run.size], steps=steps) for run in runs
        )
        print_row(f"`{name}`", *cells)


def on_fixed_inputs(folder):
    folder.mkdir()
    print_heading("command", "state", "time and memory")
    goog = ["label", "fills", sample(GOOG).absolute(), "--out", "goog.parquet"]
    for title, arguments, states in (
        ("`--help`", ["--help"], ["warm"]),
        ("`cache`", ["cache"], ["warm"]),
        ("`label fills` on the GOOG zip", goog, ["cold", "warm"]),
        ("`demo`, with the default models", ["demo"], ["cold"]),
    ):
        for state in states:
            print_row(title, state, cell(["-m", "bookcast", *arguments], state, folder))


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.commands", description=__doc__)
    parser.add_argument("--small", type=int, default=10_000, help="events in each day")
    parser.add_argument("--large", type=int, default=100_000, help="events in each day")
    parser.add_argument("--steps", type=int, default=100, help="the training budget of each network")
    parser.add_argument("--all", action="store_true", help="both sizes and interfaces, each cold and warm")
    given = parser.parse_args()
    sample(GOOG)  # fail now, not at the end
    print(
        f"{machine()}. {DAYS} simulated days of {given.small:,} (small) or {given.large:,} (large) events, "
        f"as LOBSTER pairs. `train` fits `trees` and `mlp`, cut to `--steps {given.steps}`; `run` fits "
        "`imbalance` and `logistic`; the commands after it use the `mlp` fill model."
    )
    with tempfile.TemporaryDirectory() as scratch:
        events = {"small": given.small, "large": given.large}
        on_simulated_days(Path(scratch), EVERY_RUN if given.all else USUAL_RUNS, events, given.steps)
        on_fixed_inputs(Path(scratch, "fixed"))


if __name__ == "__main__":
    main()
