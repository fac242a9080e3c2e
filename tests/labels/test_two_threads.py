import numpy as np
import pytest

import bookcast as bc
from bookcast import threads
from bookcast.labels.fills import label_orders
from bookcast.labels.orders import Orders
from bookcast.market.modifies import replay


@pytest.mark.parametrize(
    "orders", [Orders(), Orders(orders="fixed", latency="1ms", size=300, event="complete")]
)
def test_books_and_probes_do_not_depend_on_the_threads(orders, monkeypatch):
    def made_with(count):
        monkeypatch.setattr(threads, "allowed", lambda: count)
        return replay(day.messages, 10)[0], label_orders(day, orders)

    day = bc.simulate(events=3 * threads.FEWEST_ROWS)[0]
    np.testing.assert_equal(made_with(2), made_with(1))
