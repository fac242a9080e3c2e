import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bookcast.scores.blocks import Blocks, ratio_estimate


def test_ten_days_or_more_are_a_block_each():
    day = np.datetime64("2024-01-01") + np.arange(12).repeat(100)
    time = np.tile(np.arange(100), 12)
    blocks = Blocks.cut(day, time, span=1)
    assert len(blocks) == 12
    assert blocks.index(day, time).tolist() == np.arange(12).repeat(100).tolist()


@pytest.mark.parametrize(("span", "expected"), [(0, 20), (10, 20), (25, 8), (500, 1)])
def test_one_day_has_as_many_stretches_as_the_labels_allow(span, expected):
    day, time = np.zeros(1000), 1_700_000_000 * 10**9 + np.arange(1000)
    blocks = Blocks.cut(day, time, span)
    assert np.bincount(blocks.index(day, time)).tolist() == [1000 // expected] * expected


@given(lengths=st.lists(st.integers(1, 3000), min_size=1, max_size=9), span=st.integers(0, 100))
def test_stretches_are_in_order_long_enough_and_within_a_day(lengths, span):
    day, time = np.arange(len(lengths)).repeat(lengths), np.concatenate([np.arange(n) for n in lengths])
    blocks = Blocks.cut(day, time, span)
    index = blocks.index(day, time)
    assert len(blocks) == index[-1] + 1 <= 20
    assert set(np.diff(index)) <= {0, 1}
    for block in range(len(blocks)):
        (own_day,) = set(day[index == block])
        assert (index == block).sum() >= min(5 * span, lengths[own_day])


@pytest.mark.parametrize("blocks", [5, 20])
def test_intervals_cover_95_percent_when_samples_share_their_blocks_luck(blocks):
    rng = np.random.default_rng(0)
    block = np.arange(blocks).repeat(30)
    draws = rng.normal(size=(1500, blocks))[:, block] + rng.normal(size=(1500, len(block)))
    estimates = [ratio_estimate(np.bincount(block, values), np.bincount(block)) for values in draws]
    assert np.mean([low < 0 < high for _, low, high in estimates]) == pytest.approx(0.95, abs=0.02)


def test_four_blocks_with_samples_give_a_value_and_no_interval():
    value, low, high = ratio_estimate(np.array([1.0, 0, 2, 3, 4, 0]), np.array([1, 0, 1, 1, 2, 0]))
    assert value == 2
    assert np.isnan([low, high]).all()
