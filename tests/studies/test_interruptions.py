"""Studies in real processes, which get killed."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import polars as pl
import psutil
import pytest
from loky.backend.queues import Queue

import bookcast as bc
from bookcast.studies import workers
from tests.support.studies import assert_same_scores, wait_for

pytestmark = [
    pytest.mark.usefixtures("quick"),
    pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals"),
]
STUDY = {"models": "mlp", "horizon": 2, "seeds": 2, "steps": 400, "patience": 0, "batch": 32}

# Dies when it has written a file of the given name, and is about to move it into place.
DIES_WRITING = """
import os, pathlib, sys
import bookcast as bc

def replace(scratch, target):
    if target.name == sys.argv[3]:
        os.kill(os.getpid(), 9)
    os.replace(scratch, target)

pathlib.Path.replace = replace
bc.run(sys.argv[1], out=sys.argv[2], workers=1)
"""

# As in a notebook: no main guard, and no file in which a worker could find the networks.
OWN_NETWORKS = """
import os, sys
from torch import nn
import bookcast as bc

class Sound(nn.Module):
    def __init__(self, features, window):
        super().__init__()
        self.layer = nn.Linear(features, 4)

    def forward(self, x):
        return self.layer(x[:, -1])

def crashing(features, window):
    os.kill(os.getpid(), 9)

def raising(features, window):
    raise KeyError("a slip")

bc.train_moves(*sys.argv[1:], models=[Sound, raising, crashing], horizon=2, steps=20, workers=2)
"""


@pytest.fixture(scope="module")
def local(quick, store, tmp_path_factory):
    return bc.train_moves(store, tmp_path_factory.mktemp("local"), workers=1, **STUDY).folder


@contextmanager
def python(*arguments, **options):
    """A process in a group of its own, which does not outlive the block."""
    options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True} | options
    with subprocess.Popen([sys.executable, *map(str, arguments)], **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


def training(folder):
    """The folder of a job that has a checkpoint."""
    return next((file.parent for file in folder.glob("jobs/*/checkpoint.safetensors")), None)


def running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def test_a_run_killed_as_it_writes_ends_with_the_same_scores(local, tmp_path):
    for name in "run.json", "record.json", "scores.csv":
        with python("-c", DIES_WRITING, local / "study.toml", tmp_path, name) as process:
            assert process.wait() == -signal.SIGKILL, process.stderr.read()
        assert not (tmp_path / "report.html").exists()
    finished = {file: file.stat().st_mtime_ns for file in tmp_path.glob("jobs/*/record.json")}
    bc.run(local / "study.toml", out=tmp_path, workers=1)
    assert_same_scores(tmp_path, local)
    assert len(finished) == 4 and all(file.stat().st_mtime_ns == time for file, time in finished.items())
    assert not list(tmp_path.rglob(".partial-*"))


@contextmanager
def in_training(study, folder, *flags):
    """A run on two workers, and the folder of a job that has begun. No worker may outlive the run."""
    with python("-m", "bookcast", "run", study, "--out", folder, "--workers", 2, *flags) as process:
        job = wait_for(lambda: training(folder) or process.poll() is not None)
        assert process.poll() is None, process.stderr.read()
        children = psutil.Process(process.pid).children(recursive=True)
        yield process, job
        assert len(children) >= 2 and wait_for(lambda: not any(map(running, children)), patience=20)


def test_a_run_killed_in_training_leaves_no_workers_and_resumes(local, tmp_path):
    with in_training(local / "study.toml", tmp_path) as (process, job):
        os.killpg(process.pid, signal.SIGSTOP)
        with pytest.raises(bc.BookcastError, match="still running"):
            bc.run(local / "study.toml", out=tmp_path, workers=1)
        assert not (job / "record.json").exists()
        process.kill()
        os.killpg(process.pid, signal.SIGCONT)
    bc.run(local / "study.toml", out=tmp_path, workers=1)
    assert_same_scores(tmp_path, local)


def test_ctrl_c_stops_jobs_that_would_take_days(local, tmp_path):
    with in_training(local / "study.toml", tmp_path, "--steps", 10**9) as (process, job):
        os.killpg(process.pid, signal.SIGINT)
        said = process.communicate(timeout=20)[1]
    assert process.returncode == 130 and "Traceback" not in said and "Warning" not in said
    assert (job / "checkpoint.safetensors").exists()


def test_no_thread_of_the_workers_is_left_for_the_exit_to_cut_off(monkeypatch):
    feed, earlier = Queue._feed, set(threading.enumerate())
    monkeypatch.setattr(Queue, "_feed", lambda *arguments: (feed(*arguments), time.sleep(0.3)))
    with workers.runner(2) as run:
        assert workers.results(run, "one task", [int]) == [0]
    assert set(threading.enumerate()) <= earlier


def test_jobs_that_fail_or_crash_are_reported_and_the_rest_finish(store, tmp_path):
    with python("-c", OWN_NETWORKS, store, tmp_path) as process:
        said = process.communicate()[1]
    assert process.returncode == 1 and "2 of 4 jobs failed" in said
    assert "raising failed: KeyError: 'a slip'" in said and "crashing failed: its process died" in said
    assert "in raising" in (tmp_path / "jobs/raising/error.txt").read_text()
    assert pl.read_csv(tmp_path / "scores.csv")["model"].to_list() == ["naive", "Sound"]
    assert "The job crashing failed" in (tmp_path / "report.html").read_text("utf-8")
    assert list(tmp_path.glob("figures/*.pdf"))


def test_a_cluster_gives_the_local_scores_even_if_a_worker_is_killed(local, tmp_path):
    file, quiet = tmp_path / "scheduler.json", {"stderr": subprocess.DEVNULL}
    loopback = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    common = *loopback, "--scheduler-file", file
    worker = "-m", "dask", "worker", *common, "--nthreads", 1, "--no-nanny", "--local-directory", tmp_path

    def study(name):
        return bc.run(local / "study.toml", out=tmp_path / name, cluster=address).folder

    def holds(process, job):
        return str(job / "lock") in [file.path for file in psutil.Process(process.pid).open_files()]

    with (
        ThreadPoolExecutor(1) as background,
        python("-m", "dask", "scheduler", *common, "--port", 0, **quiet),
        python(*worker, **quiet) as one,
        python(*worker, **quiet) as other,
    ):
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        with workers._client(address) as client:
            client.wait_for_workers(2, timeout=240)
        assert_same_scores(study("calm"), local)

        disturbed = background.submit(study, "disturbed")
        job = wait_for(lambda: training(tmp_path / "disturbed"))
        [victim] = [process for process in (one, other) if holds(process, job)]
        victim.kill()
        victim.wait()
        assert not (job / "record.json").exists()
        assert_same_scores(disturbed.result(timeout=240), local)


def test_a_scheduler_that_does_not_answer(store, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "CONNECTION_TIMEOUT", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        result = cli("train", "moves", store, "--cluster", address, "--out", tmp_path / "run")
    assert "no Dask scheduler answers" in result.stderr and not (tmp_path / "run").exists()
