"""Comparing days that came from different formats."""

import numpy as np


def assert_same_books(day, truth):
    """The same clock and the same books, in the currency and in shares."""
    assert (day.name, day.zone, day.tick_size) == (truth.name, truth.zone, truth.tick_size)
    np.testing.assert_array_equal(day.time, truth.time)
    np.testing.assert_array_equal(day.book.price / day.price_scale, truth.book.price / truth.price_scale)
    np.testing.assert_array_equal(day.book.size / day.size_scale, truth.book.size / truth.size_scale)
