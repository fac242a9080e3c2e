"""The live scorer gives what the batch path gives. All data here is simulated."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bookcast as bc
from bookcast.live.book import Keeper, keep
from bookcast.market.day import BUY, SELL, Kind
from bookcast.market.engine import read_top
from bookcast.market.modifies import NO_SIDE, FeedKind, last_of_source, rebuild
from tests.market.test_engine import messages_of
from tests.support.live import answers, largest_gap, scorer
from tests.support.toy_markets import random_day

TOLERANCE = 1e-5


@pytest.mark.parametrize("whole_book", [False, True], ids=["book given", "book kept"])
def test_every_moment_equals_predict(each, day, whole_book):
    model, file = each
    day, table = replace(day, whole_book=whole_book), model.predict(day)
    live, rows = scorer(day, file), None

    def ask(order):
        return live.moves() if model.job == "moves" else live.fills(order["side"])

    if getattr(model.recipe.target, "every_row", False):
        day = replace(day, moment=np.ones(len(day), bool))
    if getattr(model.recipe.target, "tracked", False):
        table = table.filter(day.quoted[table["row"] - 1])  # a real order is scored just before its add
        rows = table["row"] - 1

        def ask(order):
            return live.fills(order["side"], order["time"], price=order["price"], size=order["size"])

    found = answers(live, day, table, ask, rows)
    assert len(found) > 500
    assert largest_gap(found, table) < TOLERANCE
    if model.recipe.inputs.only != ():
        assert table[list(found[0])[-1]].std() > 10 * TOLERANCE


@pytest.mark.parametrize("case", ["mlp", "conv-transformer", "trade window"])
def test_clock_times_equal_predict(fitted, day, case):
    model, file = fitted(case)
    table, live = model.predict(day, ["500ms", "30s"], at="clock"), scorer(day, file, within=["500ms", "30s"])
    found = answers(live, day, table, lambda order: live.fills(order["side"], order["time"]))
    assert list(found[0]) == ["p_fill_500ms", "p_fill_30s"]
    assert largest_gap(found, table) < TOLERANCE


def test_decisions_equal_those_of_the_batch(fitted, day):
    fills, moves = fitted("mlp"), fitted("logistic")
    terms = {"deadline": "20s", "maker_fee": 0.02, "taker_fee": 0.003}
    table = fills.model.decide(day, at="clock", moves=moves.model, size=300, **terms)
    live = scorer(day, moves.file, fills.file, **terms)
    found = answers(live, day, table, lambda order: live.decide(order["side"], order["time"], size=300))
    table = table.with_columns(post=pl.col("action") == "post")
    assert table["post"].n_unique() == 2 and table["shift"].std() > 0
    assert largest_gap([advice._asdict() for advice in found], table) < 1e-3  # ticks


def test_books_alone_feed_a_move_model(fitted, day):
    model, file = fitted("imbalance")
    books = replace(day, messages=None)
    live, table = scorer(books, file), model.predict(books)
    assert largest_gap(answers(live, books, table, lambda _: live.moves()), table) < TOLERANCE


def test_halts_crossed_books_modifies_and_new_days(fitted):
    model, file = fitted("conv-transformer")
    days = [replace(random_day(seed), price_scale=200) for seed in range(12)]  # the model's tick is a cent
    live, seen = scorer(days[0], file), set()
    for day in days:
        table, found = model.predict(day), []
        live.new_day(day.date)
        for message in bc.messages(day):
            live.update(*message)
            seen.add(live.status)
            found += filter(None, [live.fills("buy"), live.fills("sell")])
        assert largest_gap(found, table) < TOLERANCE
    assert seen >= {"halted", "empty side", "mid-event", "warming"}


def test_a_later_time_ends_a_moment_and_asking_changes_nothing(fitted, day):
    model, file = fitted("conv-transformer")
    live, found = scorer(day, file), []
    assert not day.moment.all()
    for message in bc.messages(day):
        live.update(*message._replace(last=True))
        live.fills("sell", message.time + 10**9)
        found += filter(None, [live.fills("buy")] if message.last else [])
    assert largest_gap(found, model.predict(day).filter(side="buy")) < TOLERANCE


def test_an_event_can_span_several_times(fitted, day):
    model, file = fitted("conv-transformer")
    day = replace(day, moment=day.moment & (np.arange(len(day)) % 3 > 0))
    live, table = scorer(day, file), model.predict(day)
    assert largest_gap(answers(live, day, table, lambda order: live.fills(order["side"])), table) < TOLERANCE


@given(st.integers(0, 2**32))
def test_any_feed_is_read_as_a_day_of_it_would_be(seed):
    random, kinds = np.random.default_rng(seed), [*Kind, *FeedKind]
    weights = np.array([1, 30, 10, 5, 5, 1, 1, 1, 2, 0.3, 15, 10, 3])
    kind = random.choice(kinds, 200, p=weights / weights.sum())
    side = random.choice([BUY, SELL, NO_SIDE], 200)
    side[np.isin(kind, [Kind.ADD, Kind.SEED]) & (side == NO_SIDE)] = BUY
    rows = np.column_stack([kind, side, *random.integers([0, 1, 1], [25, 5, 9], (200, 3)).T]).tolist()
    (resolved, source, _), book = rebuild(messages_of(rows), 4)
    keeper, top, plain = Keeper.empty(), np.empty((2, 2, 4), np.int64), []
    for row, expected in zip(rows, np.stack(book).T[last_of_source(source)], strict=True):
        plain += keep(keeper, tuple(row))
        read_top(keeper.resting, *top)
        np.testing.assert_array_equal(top.T, expected)

    def of_orders(messages):
        return [tuple(map(int, each)) for each in messages if Kind.ADD <= each[0] <= Kind.EXECUTE]

    assert of_orders(plain) == of_orders(zip(*resolved, strict=True))
