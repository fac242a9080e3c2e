"""Compiled loops side by side. `POLARS_MAX_THREADS` limits them too, as it does in a study's workers."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from itertools import islice
from typing import Any, TypeVar

import polars as pl

Item = TypeVar("Item")
Result = TypeVar("Result")
MOST = 4  # beyond this many, the thread that uses their results cannot keep up
FEWEST_ROWS = 10_000  # of work that repays waking a thread


def allowed() -> int:
    return min(pl.thread_pool_size(), MOST)


def together(*calls: Callable[[], Any], rows: int = FEWEST_ROWS) -> list[Any]:
    """The results in order. If several calls fail, the error is that of the first."""
    if allowed() == 1 or rows < FEWEST_ROWS:
        return [call() for call in calls]
    handed = [(call, _helpers(os.getpid()).submit(call)) for call in calls[1:]]
    try:  # what no helper has begun is done here, so that calls within calls cannot deadlock
        return [calls[0](), *(call() if future.cancel() else future.result() for call, future in handed)]
    finally:
        wait([future for _, future in handed if not future.cancel()])


@cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """A fork has none of its parent's threads, so each process has its own."""
    return ThreadPoolExecutor(allowed() - 1)


def map_ahead(
    function: Callable[[Item], Result], items: Iterable[Item], in_turn: bool = False
) -> Generator[Result, None, None]:
    """`map`, with the next few results being made while this one is used: `in_turn`, or side by side."""
    with ThreadPoolExecutor(1 if in_turn else allowed()) as pool:
        started = (pool.submit(function, item) for item in items)
        coming: deque[Future[Result]] = deque(islice(started, allowed()))
        try:
            while coming:
                coming.extend(islice(started, 1))
                yield coming.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
