"""Seeded days of a simulated stock."""

import datetime as dt
import re
from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, field_validator

from bookcast.market.assemble import RawDay, assemble, check_size
from bookcast.market.day import Day
from bookcast.market.days import Days, Source
from bookcast.market.hours import NEW_YORK, us_equity_hours
from bookcast.market.options import DEFAULT_LEVELS, MAX_LEVELS, Options
from bookcast.market.traders import TICK, Market, trade_day
from bookcast.settings import Settings
from bookcast.units import SECOND

PREFIX = "SIM"  # of every simulated symbol
LISTED = re.compile(r"SIM([OS]|\d\d?)?")  # real symbols with that prefix: three securities, and June silver
FIRST_DATE = np.datetime64("2024-01-02")
REACTION = 1e-3  # seconds: this much of a wait is the time to react, however busy or quiet the day

MarketName = Literal["small-tick", "large-tick"]
MARKETS = {
    "small-tick": Market(
        price=50_000.0,
        volatility=1.8,
        impact=0.5,
        value_weight=0.014,
        imbalance_weight=0.24,
        quote_rate=0.47,
        haste=0.0,
        trade_rate=0.046,
        quotes_per_quote=(0.03, 0.38, 0.26, 0.1, 0.05),
        quotes_per_trade=(0.05, 0.9, 0.6, 0.3, 0.0),
        trades_per_trade=(0.02, 0.32, 0.14, 0.09, 0.07),
        trades_per_improvement=(0.0, 0.025, 0.015, 0.015, 0.0),
        resting=11.6,
        retreat=0.75,
        fleeting=1.65,
        flight=0.175,
        partial=0.001,
        replaced=0.07,
        improve=0.0127,
        opening_caution=2.0,
        join=0.22,
        inside=0.23,
        behind=16.6,
        gap=4.0,
        reach=220.0,
        order_size=(68.0, 0.9),
        trade_size=(33.0, 1.0),
        hidden=0.43,
        walk=0.12,
    ),
    "large-tick": Market(
        price=3_000.0,
        volatility=0.1,
        impact=0.02,
        value_weight=0.37,
        imbalance_weight=0.35,
        quote_rate=2.1,
        haste=150.0,
        trade_rate=0.16,
        quotes_per_quote=(0.42, 0.27, 0.1, 0.04, 0.02),
        quotes_per_trade=(1.5, 1.0, 0.3, 0.1, 0.0),
        trades_per_trade=(0.03, 0.38, 0.18, 0.115, 0.07),
        trades_per_improvement=(0.0, 0.09, 0.09, 0.0, 0.0),
        resting=145.0,
        retreat=1.6,
        fleeting=2.2,
        flight=0.052,
        partial=0.014,
        replaced=0.08,
        improve=0.038,
        opening_caution=1.0,
        join=0.58,
        inside=0.6,
        behind=8.0,
        gap=1.0,
        reach=60.0,
        order_size=(325.0, 0.9),
        trade_size=(480.0, 1.4),
        hidden=0.2,
        walk=0.07,
    ),
}


class Simulation(Settings):
    days: Annotated[int, Field(ge=1, le=10_000)]
    events: Annotated[int, Field(ge=1_000)]
    market: MarketName
    seed: Annotated[int, Field(ge=0)]
    levels: Annotated[int, Field(ge=1, le=MAX_LEVELS)]
    symbol: str

    @field_validator("symbol")
    @classmethod
    def _check(cls, symbol: str) -> str:
        if LISTED.fullmatch(symbol):
            raise ValueError(f"{symbol} is a real symbol; choose another, such as {PREFIX}A")
        if not is_simulated(symbol):
            raise ValueError(f"give up to 16 letters and digits that start with {PREFIX}, not {symbol!r}")
        return symbol


def simulate(
    days: int = 1,
    events: int = 100_000,
    market: MarketName = "small-tick",
    seed: int = 0,
    levels: int = DEFAULT_LEVELS,
    symbol: str | None = None,
) -> Days:
    """Simulate a stock from 09:30 to 16:00 on consecutive weekdays. Each day is made when it is used.

    Args:
        days: how many. A day does not depend on how many follow it.
        events: the exact number of rows in each day, 1,000 or more.
        market: "small-tick" (a wide spread and short queues) or "large-tick" (one tick and long queues).
        seed: with the symbol and the date, decides every draw.
        levels: of the book. The messages cover every depth.
        symbol: starts with SIM. Default: SIMSMALL or SIMLARGE.
    """
    if symbol is None:
        symbol = PREFIX + ("LARGE" if market == "large-tick" else "SMALL")
    run = Simulation(days=days, events=events, market=market, seed=seed, levels=levels, symbol=symbol)
    check_size("the simulation", run.events, run.levels)
    dates = np.busday_offset(FIRST_DATE, np.arange(run.days)).tolist()
    return Days(
        Source(
            symbol, date, f"simulated {symbol} {date}", partial(_day, run, date), partial(_digest, run, date)
        )
        for date in dates
    )


def is_simulated(symbol: str) -> bool:
    """Whether `simulate` could have made this symbol. A LOBSTER pair carries no other mark."""
    return bool(re.fullmatch(rf"{PREFIX}[A-Za-z0-9]{{1,13}}", symbol)) and not LISTED.fullmatch(symbol)


def _day(run: Simulation, date: dt.date) -> Day:
    random = np.random.default_rng([date.toordinal(), *run.symbol.encode().ljust(16), run.seed])
    messages, wait = trade_day(MARKETS[run.market], run.events, random)
    start, stop = us_equity_hours(date, wait, None)
    raw = RawDay(
        symbol=run.symbol,
        date=date,
        zone=NEW_YORK,
        place=lambda row: f"simulated {run.symbol} {date}, row {row}",
        time=start + _elapsed(wait, stop - start),
        messages=messages,
        price_scale=100 * TICK,
        us_equity=True,
    )
    return assemble(raw, Options(levels=run.levels))


def _digest(run: Simulation, date: dt.date) -> str:
    return Options(levels=run.levels).digest(run.symbol, date, run.events, run.seed, MARKETS[run.market])


def _elapsed(wait: np.ndarray, length: int) -> np.ndarray:
    """Nanoseconds since the open. Lulls stretch or shrink to fill the day, and are longest at midday."""
    reaction = np.minimum(wait, REACTION)
    progress = np.linspace(-1, 1, len(wait))
    lull = (wait - reaction) / (1 + progress**2)
    seconds = (length - len(wait)) / SECOND  # leaves room to round every wait up to a whole nanosecond
    reaction *= min(1, seconds / 2 / reaction.sum())
    lull *= (seconds - reaction.sum()) / lull.sum()
    return np.ceil((reaction + lull) * SECOND).astype(np.int64).cumsum()
