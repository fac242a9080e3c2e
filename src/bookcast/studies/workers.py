"""Where a study's tasks run: in this process, in local processes, or on a Dask cluster."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from functools import partial
from queue import SimpleQueue
from typing import Any

import loky

from bookcast.errors import BookcastError, require

THREAD_LIMITS = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"
CONNECTION_TIMEOUT = 15  # seconds

Task = Callable[[], Any]
# Runs tasks, and yields each one's index with its future as it finishes.
Runner = Callable[[Iterable[Task]], Iterator[tuple[int, Future]]]


@contextmanager
def runner(workers: int, cluster: str | None) -> Iterator[Runner]:
    if cluster:
        with _client(cluster) as client:
            yield partial(_completed, client.get_executor(pure=False).submit)
    elif workers == 1:
        yield _inline
    else:
        with _processes(workers) as submit:
            yield partial(_completed, submit)


def _inline(tasks: Iterable[Task]) -> Iterator[tuple[int, Future]]:
    for index, task in enumerate(tasks):
        future: Future = Future()
        try:
            future.set_result(task())
        except Exception as error:
            future.set_exception(error)
        yield index, future


def _completed(submit: Callable[[Task], Future], tasks: Iterable[Task]) -> Iterator[tuple[int, Future]]:
    indices = {submit(task): index for index, task in enumerate(tasks)}
    return ((indices[future], future) for future in as_completed(indices))


def _client(address: str) -> Any:
    distributed = require("distributed", "cluster")
    try:
        return distributed.Client(address, timeout=CONNECTION_TIMEOUT, set_as_default=False)
    except (OSError, ValueError):
        raise BookcastError(
            f"no Dask scheduler answers at {address}; start one with `dask scheduler`"
        ) from None


@contextmanager
def _processes(workers: int) -> Iterator[Callable[[Task], Future]]:
    """Each process is a pool of its own, so that one that dies takes only its own task with it."""
    limits = dict.fromkeys(THREAD_LIMITS, str(max(loky.cpu_count() // workers, 1)))
    limits["LOKY_MAX_MEMORY_LEAK_SIZE"] = "1e15"  # or it takes importing PyTorch for a leak, and restarts
    idle: SimpleQueue[loky.ProcessPoolExecutor] = SimpleQueue()
    with ExitStack() as stack:
        threads = stack.enter_context(ThreadPoolExecutor(workers))

        def start() -> loky.ProcessPoolExecutor:
            pool = loky.ProcessPoolExecutor(1, initializer=_die_with, initargs=(os.getpid(),), env=limits)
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
            yield partial(threads.submit, call)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)


def _die_with(parent: int) -> None:
    """A parent that is killed outright cannot stop its workers."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
