import math
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import pytest

import bookcast as bc
from bookcast.live.messages import Message
from tests.support.live import scorer

OPEN = 1_704_205_800 * 10**9  # 2024-01-02 09:30 in New York
SECOND = 10**9
BOOK = [100.02, 200, 100.0, 300]


def opened(*files, **settings):
    """300 bid at 100.00, and 200 offered at 100.02."""
    live = bc.Live(*files, tick=0.01, zone="America/New_York", **settings)
    live.update(OPEN, "add", "buy", 1, 100.0, 300)
    live.update(OPEN, "add", "sell", 2, 100.02, 200)
    return live


def test_a_process_that_scores_never_imports_torch(fitted):
    script = f"""
import sys, bookcast
live = bookcast.Live(*sys.argv[1:], tick=0.01)
live.update({OPEN}, "add", "buy", 1, 100.0, 300)
live.update({OPEN}, "add", "sell", 2, 100.02, 200)
print(live.decide("buy").cross_cost, "torch" in sys.modules)
"""
    command = [sys.executable, "-c", script, fitted("trees").file, fitted("logistic").file]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("1.0 False\n", "")


def test_status_says_why_there_is_no_answer(fitted):
    live = opened(fitted("mlp").file, fitted("logistic").file)
    steps = [
        (Message(0, "status", trading=False), "halted"),
        (Message(0, "add", "buy", 3, 100.02, 5), "halted"),
        (Message(0, "status", trading=True), "crossed"),
        (Message(0, "modify", None, 3, 100.01, 5, last=False), "mid-event"),
        (Message(0, "execute", None, 2, None, 200), "empty side"),
    ]
    for second, (message, status) in enumerate(steps, 1):
        live.update(*message._replace(time=OPEN + second * SECOND))
        assert live.status == status
        assert live.fills("buy") is live.moves() is live.decide("sell") is None
    live.update(OPEN + 9 * SECOND, "add", "sell", 4, 100.04, 10)
    assert live.status == "warming"
    assert live.decide("sell").cross_cost == 1.5
    assert live.decide("sell", size=10).cross_cost == 2  # half at 100.01, half at 100.00


def test_warm_needs_both_a_full_window_and_time(fitted):
    live = opened(fitted("conv-transformer").file)  # a window of 8
    for moment in range(2, 9):
        assert not live.warm
        live.update(OPEN + moment * 1000 * SECOND, "none")
    assert live.status == "ready"
    live.new_day(keep_book=True)
    for moment in range(100):
        live.update(OPEN + moment, "none")
    assert live.status == "warming"


def test_a_day_does_not_run_into_the_next(fitted):
    live, tomorrow = opened(fitted("mlp").file), OPEN + 24 * 3600 * SECOND
    first = live.fills("buy")
    live.update(OPEN + SECOND, "execute", order_id=1, size=100)
    with pytest.raises(bc.BookcastError, match="after 2024-01-02 in America/New_York; call new_day"):
        live.update(tomorrow, "add", "buy", 1, 100.0, 300)
    live.new_day()
    assert live.fills("buy") is None
    live.update(tomorrow, "add", "buy", 7, 100.0, 300)
    live.update(tomorrow, "add", "sell", 8, 100.02, 200)
    assert live.fills("buy") == first


def test_the_book_grows_with_the_orders_that_rest(fitted):
    live = opened(fitted("mlp").file)
    for order in range(5000):
        live.update(OPEN, "add", "sell", 2**63 + order, 100.03, 1)
        live.update(OPEN, "fill", "sell", 2**63 + order, 100.03, 0.5)
    for order in range(5000):
        live.update(OPEN, "cancel", order_id=2**63 + order, size=0.5)  # takes off the fill, and no more
    assert live.decide("buy", size=200 + 2500).cross_cost == pytest.approx(1 + 2500 / 2700)


def test_memory_is_constant(fitted):
    live = opened(fitted("conv-transformer").file)
    tracemalloc.start()
    for order in range(10, 10_000):
        live.update(OPEN + order, "add", "buy", order, 99.99, 1)
        live.update(OPEN + order, "delete", order_id=order)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000


BAD = [
    ({"time": OPEN}, "time cannot run backwards"),
    ({"time": 34_200.5}, "an integer of nanoseconds"),
    ({"time": 2**70}, "call new_day"),
    ({"kind": "trade"}, "no kind of message 'trade'"),
    ({"kind": 1}, "no kind of message 1"),
    ({"side": "B"}, "'buy' or 'sell'"),
    ({"side": None}, "has no side"),
    ({"order_id": "a7"}, "an order id is an integer"),
    ({"order_id": 2**64}, "an order id is an integer"),
    ({"price": math.nan}, "a price is a number"),
    ({"price": 1e300}, "a price is a number"),
    ({"price": None}, "has no price"),
    ({"size": -1}, "a size is a number"),
    ({"size": "many"}, "a size is a number"),
    ({"size": 0}, "size 0"),
    ({"trading": "no"}, "True or False"),
    ({"book": [1, 2, 3]}, "four numbers for each level"),
]
BAD_ON_A_FULL_FEED = [
    ({"book": BOOK * 10}, "with every message, or with none"),
    ({"order_id": None}, "has no order_id"),
    ({"kind": None}, "kind, the book, or both"),
]
BAD_WITH_A_BOOK = [
    ({"book": None}, "with every message, or with none"),
    ({"book": BOOK}, "book levels; this has 1"),
    ({"book": BOOK * 10, "trading": False}, "from the best price outwards"),
    ({"book": [math.nan, 1, 1, 1] + [0] * 36}, "not sound"),
    ({"book": [2, -1, 1, 1] + [0] * 36}, "not sound"),
    ({"kind": None}, "has no messages"),
    ({"kind": "modify"}, "needs a full feed"),
]


@pytest.mark.parametrize(("whole_book", "bad"), [(True, BAD_ON_A_FULL_FEED), (False, BAD_WITH_A_BOOK)])
def test_a_refused_message_changes_nothing(fitted, day, whole_book, bad):
    day, file = replace(day, whole_book=whole_book), fitted("conv-transformer").file
    live, twin, cases = scorer(day, file), scorer(day, file), BAD + bad
    for message in bc.messages(day):
        if cases and live.warm:
            change, cause = cases.pop()
            good = message._replace(time=message.time + SECOND, kind="add", size=100)
            with pytest.raises(bc.BookcastError, match=cause):
                live.update(*good._replace(**change))
            assert (live.status, live.fills("buy")) == (twin.status, twin.fills("buy"))
        live.update(*message)
        twin.update(*message)
    assert not cases
    assert live.fills("buy") == twin.fills("buy") is not None


def test_a_first_time_in_another_unit_is_refused(fitted):
    live = bc.Live(fitted("mlp").file, tick=0.01)
    for time in (OPEN // SECOND, OPEN // 1000, 34_200 * SECOND):
        with pytest.raises(bc.BookcastError, match="not a time in nanoseconds"):
            live.update(time, "add", "buy", 1, 100.0, 300)


@pytest.mark.parametrize(
    ("cases", "settings", "cause"),
    [
        ([], {}, "one of each"),
        (["mlp", "trees"], {}, "one of each"),
        (["mlp"], {"tick": 0}, "the tick is a positive"),
        (["mlp"], {"zone": "Eastern"}, "not a time zone"),
        (["mlp"], {"date": "2/1/24"}, "not a date"),
        (["mlp"], {"within": "61s"}, "beyond the model's horizon"),
        (["mlp"], {"deadline": "2min"}, "beyond the model's horizon"),
        (["mlp"], {"maker_fee": math.nan}, "maker_fee"),
        (["trade window"], {}, "give the venue's zone"),
    ],
)
def test_settings_are_checked(fitted, cases, settings, cause):
    with pytest.raises(bc.BookcastError, match=cause):
        bc.Live(*(fitted(case).file for case in cases), **{"tick": 0.01, **settings})


@pytest.mark.parametrize(
    ("case", "ask", "cause"),
    [
        ("mlp", lambda live: live.moves(), "no move model"),
        ("naive", lambda live: live.decide("buy"), "no fill model"),
        ("mlp", lambda live: live.fills("buy", OPEN - 1), "time cannot run backwards"),
        ("mlp", lambda live: live.fills("buy", price=99.0), "sets its own price"),
        ("mlp", lambda live: live.fills("buy", size=500), "knows one size"),
        ("mlp", lambda live: live.resting("buy", age="55s", ahead=0, within="6s"), "beyond the model's"),
        ("tracked", lambda live: live.fills("buy"), "give the order's size"),
        ("tracked", lambda live: live.decide("buy"), "no cost models"),
    ],
)
def test_questions_are_checked(fitted, case, ask, cause):
    with pytest.raises(bc.BookcastError, match=cause):
        ask(opened(fitted(case).file))


def test_an_order_that_would_trade_at_once_has_no_answer(fitted):
    assert opened(fitted("inside").file).fills("buy") is None
    live = opened(fitted("tracked").file)
    assert live.fills("buy", price=100.02, size=1) is None
    assert live.fills("buy", price=100.01, size=1) is not None


@pytest.mark.parametrize(("case", "order"), [("mlp", {}), ("tracked", {"size": 100})])
def test_a_resting_order_is_scored_given_that_it_still_waits(fitted, case, order):
    live = opened(fitted(case).file, within=["4s", "10s"])
    new = live.fills("buy", **order)
    waiting = 1 - new["p_fill_4s"] - new.get("p_cancel_4s", 0)

    def again(**facts):
        return live.resting("buy", **facts, **order)

    assert again(age="0", ahead=300, within="10s") == pytest.approx(new["p_fill_10s"], abs=1e-6)
    expected = (new["p_fill_10s"] - new["p_fill_4s"]) / waiting
    assert again(age="4s", ahead=300, within="6s") == pytest.approx(expected, abs=1e-6)
    assert again(age="4s", ahead=0, within="6s") != pytest.approx(expected, rel=1e-3)
    assert live.fills("buy", **order) == new
