"""The step per message and the read-out that batch and live scoring share."""

from enum import IntEnum

import numpy as np

from bookcast.compiled import step
from bookcast.features import books, micro, order_flow, paper
from bookcast.features.state import MARKET, Record, remember
from bookcast.market.day import BUY, Kind


class Code(IntEnum):
    """Names a feature set inside compiled code, which cannot cache a function passed as a value."""

    MICRO = 0
    PAPER = 1
    ORDER_FLOW = 2
    BOOK = 3
    RAW_BOOK = 4


STATE = np.dtype(
    [
        ("code", np.int64),
        ("in_trades", np.bool_),  # a window steps at moments with a trade, not at every moment
        ("traded", np.bool_),  # since the last quoted moment
        ("stepped", np.bool_),  # the last quoted moment was a step of the window
        ("market", MARKET),
        ("micro", micro.STATE),
        ("paper", paper.STATE),
        ("order_flow", order_flow.STATE),
        ("books", books.STATE),
    ],
    align=True,
)


@step
def on_message(state: Record, time: int, kind: int, side: int, price: int, size: int) -> None:
    state.traded |= kind == Kind.EXECUTE or kind == Kind.HIDDEN
    if state.code == Code.MICRO and state.market.moments:
        micro.on_message(state.micro, state.market, time, kind, side, price, size)


@step
def on_moment(state: Record, time: int, price: np.ndarray, size: np.ndarray) -> None:
    """Take in the book, (side, level), of a quoted moment whose messages have been seen."""
    if state.market.moments == 0:
        state.books.origin, state.micro.start = price[BUY, 0], time
    elif state.code == Code.MICRO:
        micro.on_moment(state.micro, state.market, time, price, size)
    elif state.code == Code.ORDER_FLOW:
        order_flow.on_moment(state.order_flow, state.market, state.stepped, price, size)
    remember(state.market, price, size)
    if state.code == Code.PAPER and state.traded:
        paper.on_trade(state.paper, state.market)
    state.stepped = state.traded or not state.in_trades
    state.traded = False


@step
def read(state: Record, now: int, values: np.ndarray) -> None:
    """Write the set's values, as they stand at `now`, into a float32 row of its full width."""
    if state.code == Code.MICRO:
        micro.read(state.micro, state.market, now, values)
    elif state.code == Code.PAPER:
        paper.read(state.paper, state.market, now, values.view(paper.VALUES)[0])
    elif state.code == Code.ORDER_FLOW:
        order_flow.read(state.order_flow, state.market, values.view(order_flow.VALUES)[0])
    elif state.code == Code.BOOK:
        books.read_ticks(state.books, state.market, values.view(books.VALUES)[0])
    else:
        books.read_raw(state.market, values.view(books.VALUES)[0])
