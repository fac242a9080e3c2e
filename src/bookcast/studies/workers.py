"""Where a study's tasks run: in this process, in local processes, or on a Dask cluster."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from queue import Empty, LifoQueue, SimpleQueue
from typing import Any

import loky
from pydantic import Field

from bookcast.errors import BookcastError, require
from bookcast.progress import say, track
from bookcast.settings import Settings

THREAD_LIMITS = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"
CONNECTION_TIMEOUT = 15  # seconds
POLL = 0.1  # seconds
WORKER_MEMORY = 1.5e9  # bytes to allow for each process

Task = Callable[[], Any]
# Runs tasks, and yields each one's index with its future as it finishes.
Runner = Callable[[Sequence[Task]], Iterator[tuple[int, Future]]]


class Resources(Settings):
    """Where a study runs, which is no part of what it is."""

    workers: int | None = Field(None, ge=1, le=1024)
    cluster: str | None = None
    device: str = "auto"


@contextmanager
def runner(workers: int | None, cluster: str | None = None) -> Iterator[Runner]:
    workers = workers or _default_workers()
    if cluster:
        with _client(cluster) as client:
            yield partial(_completed, client.get_executor(pure=False).submit)
    elif workers == 1:
        yield _inline
    else:
        with _processes(workers) as submit:
            yield partial(_completed, submit)


def results(run: Runner, title: str, tasks: Sequence[Task]) -> list[Any]:
    """In the order of the tasks. The first failure is raised."""
    found = {index: future.result() for index, future in track(run(tasks), title, len(tasks))}
    return [found[index] for index in range(len(tasks))]


def _default_workers() -> int:
    if sys.platform == "win32":
        return loky.cpu_count()
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return max(min(loky.cpu_count(), int(memory / WORKER_MEMORY)), 1)


def _inline(tasks: Sequence[Task]) -> Iterator[tuple[int, Future]]:
    for index, task in enumerate(tasks):
        future: Future = Future()
        try:
            future.set_result(task())
        except Exception as error:
            future.set_exception(error)
        yield index, future


def _completed(submit: Callable[[Task], Future], tasks: Sequence[Task]) -> Iterator[tuple[int, Future]]:
    indices = {submit(task): index for index, task in enumerate(tasks)}
    finished: SimpleQueue[Future] = SimpleQueue()
    for future in indices:
        future.add_done_callback(finished.put)
    while indices:
        try:
            # Polars installs a signal handler under which Ctrl-C does not end a wait, so waits are short.
            future = finished.get(timeout=POLL)
        except Empty:
            continue
        if future.cancelled():
            raise BookcastError(
                "the Dask scheduler was lost, or cancelled a job; repeat the command to resume"
            )
        yield indices.pop(future), future


def _client(address: str) -> Any:
    distributed = require("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=CONNECTION_TIMEOUT, set_as_default=False)
    except (OSError, ValueError):
        raise BookcastError(
            f"no Dask scheduler answers at {address}; start one with `dask scheduler`"
        ) from None
    if not client.nthreads():
        say(f"Waiting for workers; start one with `dask worker {address} --nthreads 1`.")
    return client


@contextmanager
def _processes(workers: int) -> Iterator[Callable[[Task], Future]]:
    """Each process is a pool of its own, so that one that dies takes only its own task with it."""
    limits = dict.fromkeys(THREAD_LIMITS, str(max(loky.cpu_count() // workers, 1)))
    limits["LOKY_MAX_MEMORY_LEAK_SIZE"] = "1e15"  # or it takes importing PyTorch for a leak, and restarts
    idle: LifoQueue[loky.ProcessPoolExecutor] = LifoQueue()  # so that no more start than are needed
    with ExitStack() as stack:
        stack.callback(_await_feeders, earlier=set(threading.enumerate()))
        threads = stack.enter_context(ThreadPoolExecutor(workers))

        def start() -> loky.ProcessPoolExecutor:
            pool = loky.ProcessPoolExecutor(1, initializer=_serve, initargs=(os.getpid(),), env=limits)
            stack.callback(pool.shutdown, kill_workers=True)
            return pool

        def call(task: Task) -> Any:
            pool = idle.get()
            try:
                return pool.submit(task).result()
            except loky.BrokenProcessPool:
                pool = start()
                raise BookcastError(
                    "its process died, perhaps for lack of memory; try fewer workers"
                ) from None
            finally:
                idle.put(pool)

        for _ in range(workers):
            idle.put(start())
        try:
            yield lambda task: threads.submit(call, task)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)


def _await_feeders(earlier: set[threading.Thread]) -> None:
    """Loky's daemon threads may be the last to hold its semaphores. An exit that cuts them off warns."""
    for thread in set(threading.enumerate()) - earlier:
        if thread.name == "QueueFeederThread":
            thread.join(timeout=1)  # one that was writing to a killed worker never ends


def _serve(parent: int) -> None:
    """Ctrl-C is for the parent to act on. One that is killed outright cannot stop its workers."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(POLL)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
