"""The inputs of Arroyo et al.: time of day, volatility, imbalance, microprice and five raw levels."""

import numpy as np

from bookcast.compiled import inlined
from bookcast.features.columns import Group, by_level, record
from bookcast.features.state import Record, imbalance, level_price, mid
from bookcast.market.day import BUY, SELL
from bookcast.units import SECOND

LEVELS = 5
TRADES = 1000  # volatility is the mean squared return of the mid over this many trades

GROUPS = (
    Group("time_of_day", clock=True),
    Group("volatility", messages=True),
    Group("imbalance"),
    Group("microprice"),
    by_level("price", LEVELS),
    by_level("size", LEVELS),
)
VALUES = record(GROUPS)
STATE = np.dtype(
    [("trades", np.int64), ("mid", np.float64), ("total", np.float64), ("squares", np.float64, (TRADES,))],
    align=True,
)


@inlined
def on_trade(state: Record, market: Record) -> None:
    """Called once the market holds the book after the trade."""
    if state.mid > 0 and mid(market) > 0:
        square = (1e4 * np.log(mid(market) / state.mid)) ** 2  # basis points squared
        state.total += square - state.squares[state.trades % TRADES]
        state.squares[state.trades % TRADES] = square
        state.trades += 1
    state.mid = mid(market)


@inlined
def read(state: Record, market: Record, now: int, out: Record) -> None:
    spread = market.price[SELL, 0] - market.price[BUY, 0]
    out.time_of_day = (now - market.midnight) / (3600 * SECOND)
    out.volatility = state.total / max(1, min(state.trades, TRADES))
    out.imbalance = imbalance(market, 1)
    out.microprice = (mid(market) + imbalance(market, 1) * spread / 2) / market.price_scale
    for side in (BUY, SELL):
        for level in range(market.levels):
            out.price[side, level] = level_price(market, side, level) / market.price_scale
            out.size[side, level] = market.size[side, level] / market.size_scale
