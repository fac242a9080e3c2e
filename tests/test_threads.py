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


@pytest.mark.parametrize("in_turn", [False, True])
def test_only_a_few_items_are_taken_ahead(allowed, in_turn):
    items = count()
    assert list(islice(threads.map_ahead(str, items, in_turn), 20)) == list(map(str, range(20)))
    assert next(items) == 20 + allowed
