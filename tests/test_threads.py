import threading
import time
from functools import partial
from itertools import count, islice

import pytest

from bookcast import threads


@pytest.fixture(autouse=True, params=[1, 3])
def allowed(request, monkeypatch):
    monkeypatch.setattr(threads, "allowed", lambda: request.param)
    return request.param


def test_results_and_errors_come_in_order():
    assert threads.together(*(partial(int, text) for text in "123")) == [1, 2, 3]
    with pytest.raises(ValueError, match="'x'"):
        threads.together(*(partial(int, text) for text in "1xy"))


def test_calls_may_hold_calls():
    inner = partial(threads.together, *(partial(int, text) for text in "12345"))
    assert threads.together(*[inner] * 5) == [[1, 2, 3, 4, 5]] * 5


def test_nothing_is_still_running_after_an_error(allowed):
    begun, ended = threading.Event(), threading.Event()

    def fail():
        begun.wait(allowed - 1)
        raise ValueError("early")

    def linger():
        begun.set()
        time.sleep(0.05)
        ended.set()

    with pytest.raises(ValueError, match="early"):
        threads.together(fail, linger)
    assert ended.is_set() == begun.is_set() == (allowed > 1)


@pytest.mark.parametrize("in_turn", [False, True])
def test_only_a_few_items_are_taken_ahead(allowed, in_turn):
    items = count()
    assert list(islice(threads.map_ahead(str, items, in_turn), 20)) == list(map(str, range(20)))
    assert next(items) == 20 + allowed
