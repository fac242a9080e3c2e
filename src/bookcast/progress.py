"""Progress on standard error: a bar in a terminal, and a line now and then in a log."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

Item = TypeVar("Item")
Update = Callable[[float, str], None]  # the amount done, and what is running

LOG_EVERY = 15.0  # seconds

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    console.print(message)


@contextmanager
def progress(title: str, total: float, steady: bool = True) -> Iterator[Update]:
    """The time left is shown only for `steady` work, whose pace so far tells it."""
    if not console.is_terminal:
        yield _logger(title, total, steady)
        return
    columns = TextColumn(title), BarColumn(), MofNCompleteColumn(), *[TimeRemainingColumn()] * steady
    detail = TextColumn("{task.description}", markup=False)
    with Progress(*columns, detail, console=console, transient=True) as bar:
        task = bar.add_task("", total=total)
        yield lambda done, running: bar.update(task, completed=done, description=running)


def track(items: Iterable[Item], title: str, total: int) -> Iterator[Item]:
    with progress(title, total) as update:
        for done, item in enumerate(items, 1):
            yield item
            update(done, "")


def _logger(title: str, total: float, steady: bool) -> Update:
    logged = time.monotonic()
    first: tuple[float, float] | None = None  # the pace counts from here, leaving out start-up and compiling

    def update(done: float, running: str) -> None:
        nonlocal logged, first
        now = time.monotonic()
        first = first or (now, done)
        if now - logged < LOG_EVERY:
            return
        logged, state = now, f"{done:,.0f} of {total:,.0f} done"
        if steady and done > first[1]:
            left = (now - first[0]) * (total - done) / (done - first[1])
            state += f", about {timedelta(seconds=round(left))} left"
        say(f"{title}: {state}. {running}".rstrip())

    return update
