"""What the tests of datasets and studies share."""

import time
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from bookcast.market.day import Book, Kind


def with_other_future(day, instant):
    """From `instant` on, prices are three ticks higher, sizes are doubled and deletes are executions."""
    later, messages = day.time >= instant, day.messages
    book = Book(day.book.price + 3 * day.tick * later * (day.book.size > 0), day.book.size * (1 + later))
    kind = np.where(later & (messages.kind == Kind.DELETE), np.int8(Kind.EXECUTE), messages.kind)
    changed = {
        "kind": kind,
        "price": messages.price + 3 * day.tick * later,
        "size": messages.size * (1 + later),
    }
    return replace(day, book=book, messages=messages._replace(**changed))


@contextmanager
def files_of_at_most(size):
    """Writing more fails, as on a full disk."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def assert_same_scores(folder, reference):
    assert_frame_equal(
        *(pl.read_csv(run / "scores.csv", glob=False) for run in (folder, reference)), rel_tol=1e-9
    )


def wait_for(condition, patience=240):
    """The condition's first true value."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return value
