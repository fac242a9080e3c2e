"""Quotes and trades, as sums over stretches of five minutes that add up across days."""

import numpy as np
import polars as pl

from bookcast.labels.instants import at_times
from bookcast.market.day import BUY, SELL, Day, Kind
from bookcast.units import SECOND

STRETCH = 300 * SECOND
RETURN_SPAN = 10 * SECOND
SIGNAL_STEPS = 1000
LARGE_TICK = 1.3  # the mean spread, in ticks, below which a market is large-tick
CHUNK = 1_000_000  # moments at a time


def stretch_edges(day: Day) -> np.ndarray:
    """The day's hours, cut at every fifth minute. Data without a clock is one stretch."""
    start, stop = day.hours
    cuts = range(start // STRETCH * STRETCH + STRETCH, stop, STRETCH) if day.zone else ()
    return np.array([start, *cuts, stop], np.int64)


def by_stretch(edges: np.ndarray, time: np.ndarray, weight: np.ndarray | None = None) -> np.ndarray:
    """How many of `time`, or how much of `weight`, falls between each two edges."""
    return np.bincount(np.searchsorted(edges, time, "right"), weight, len(edges) + 1)[1:-1].astype(float)


def trade_rows(day: Day) -> np.ndarray:
    """The first row of each trade: all the executions, visible or hidden, up to one moment."""
    rows = _execution_rows(day)
    moment = np.searchsorted(np.flatnonzero(day.moment), rows)
    return rows[np.diff(moment, prepend=-1) > 0]


def activity(day: Day, edges: np.ndarray, trades: np.ndarray) -> dict[str, np.ndarray]:
    """Sums by stretch. A sum that the data cannot give is 0, and so is the one that it is divided by."""
    executions = _execution_rows(day)
    shares = day.messages.size[executions] / day.size_scale if day.messages else np.empty(0)
    hidden = day.messages.kind[executions] == Kind.HIDDEN if day.messages else np.empty(0)
    samples = at_times(day, np.arange(*day.hours, RETURN_SPAN) if day.zone else np.empty(0))[0]
    unbroken = np.diff(samples.time) == RETURN_SPAN
    after_trades = _samples_after(day, trades)
    return {
        **_quotes(day, edges),
        "minutes": np.diff(edges) / (60 * SECOND) * bool(day.messages and day.zone),
        "trades": by_stretch(edges, day.time[trades]),
        "executions": by_stretch(edges, day.time[executions]),
        "volume": by_stretch(edges, day.time[executions], shares),
        "hidden_volume": by_stretch(edges, day.time[executions], shares * hidden),
        "returns": by_stretch(edges, samples.time[:-1], unbroken),
        "squares": by_stretch(edges, samples.time[:-1], unbroken * _moves(day, samples.row) ** 2),
        "trade_returns": by_stretch(edges, day.time[after_trades[1:]]),
        "trade_squares": by_stretch(edges, day.time[after_trades[1:]], _moves(day, after_trades) ** 2),
    }


def ratio(part: str, whole: str) -> pl.Expr:
    """Null where there is nothing to divide by."""
    return pl.when(pl.col(whole) > 0).then(pl.col(part) / pl.col(whole))


def market_table(sums: pl.DataFrame) -> pl.DataFrame:
    """A row per symbol, from the sums of its stretches."""
    totals = sums.drop("clock").group_by("symbol").sum().sort("symbol")
    return totals.select(
        "symbol",
        **{name: ratio(name, "quoted") for name in ("spread", "one_tick", "ask_size", "bid_size", "mid")},
        large_tick=ratio("spread", "quoted") < LARGE_TICK,
        trades_per_minute=ratio("trades", "minutes"),
        executions_per_minute=ratio("executions", "minutes"),
        hidden_share=ratio("hidden_volume", "volume"),
    )


def signals(day: Day, trades: np.ndarray) -> pl.DataFrame:
    """The touch after the day's first trades or, if it has none, at its first moments."""
    after_trades = _samples_after(day, trades)
    rows = (after_trades if len(after_trades) else day.sample_rows)[:SIGNAL_STEPS]
    bid, ask = day.book.price[:, 0, rows] / day.price_scale
    bid_size, ask_size = day.book.size[:, 0, rows]
    imbalance = (bid_size - ask_size) / (bid_size + ask_size)
    mid = (bid + ask) / 2
    return pl.DataFrame(
        {"row": rows, "mid": mid, "microprice": mid + imbalance * (ask - bid) / 2, "imbalance": imbalance}
    ).select(
        pl.lit(day.symbol).alias("symbol"),
        pl.lit(day.date).alias("date"),
        pl.lit("trade" if len(after_trades) else "moment").alias("step"),
        pl.all(),
    )


def _execution_rows(day: Day) -> np.ndarray:
    if day.messages is None:
        return np.empty(0, np.int64)
    kind = day.messages.kind
    return np.flatnonzero(((kind == Kind.EXECUTE.value) | (kind == Kind.HIDDEN.value)) & day.trading)


def _samples_after(day: Day, trades: np.ndarray) -> np.ndarray:
    """The distinct samples that first show the book after the trades within the day's hours."""
    following = np.unique(np.searchsorted(day.sample_rows, trades[day.time[trades] >= day.hours[0]]))
    return day.sample_rows[following[following < len(day.sample_rows)]]


def _moves(day: Day, rows: np.ndarray) -> np.ndarray:
    """The change of the mid, in ticks, from each of `rows` to the next."""
    return np.diff(day.book.price[:, 0, rows].sum(axis=0)) / (2 * day.tick)


def _quotes(day: Day, edges: np.ndarray) -> dict[str, np.ndarray]:
    """The time that the book was quoted, and integrals of the touch over that time."""
    moments = np.flatnonzero(day.moment)
    sums = {
        name: np.zeros(len(edges) - 1)
        for name in ("quoted", "spread", "one_tick", "ask_size", "bid_size", "mid")
    }
    for first in range(0, len(moments), CHUNK):
        rows, stop = moments[first : first + CHUNK], first + CHUNK
        end = day.time[moments[stop]] if stop < len(moments) else max(edges[-1], day.time[rows[-1]])
        knots = np.append(day.time[rows], end) - edges[0]
        stood = np.diff(knots) * day.quoted[rows] / SECOND
        for name, value in _touch(day, rows).items():
            integral = np.append(0, np.cumsum(stood * value))
            sums[name] += np.diff(np.interp(edges - edges[0], knots, integral))
    return sums


def _touch(day: Day, rows: np.ndarray) -> dict[str, np.ndarray]:
    price, size = day.book.price[:, 0, rows], day.book.size[:, 0, rows] / day.size_scale
    spread = (price[SELL] - price[BUY]) / day.tick
    return {
        "quoted": np.ones(len(rows)),
        "spread": spread,
        "one_tick": spread <= 1,
        "ask_size": size[SELL],
        "bid_size": size[BUY],
        "mid": (price[SELL] + price[BUY]) / (2 * day.price_scale),
    }
