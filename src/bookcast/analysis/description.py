"""Market, fill and data-quality statistics of any number of days, read one at a time."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from bookcast.analysis import waits
from bookcast.analysis.activity import (
    STRETCH,
    activity,
    market_table,
    ratio,
    signals,
    stretch_edges,
    trade_rows,
)
from bookcast.labels.orders import Outcome
from bookcast.market.assemble import CROSSED
from bookcast.market.day import Day
from bookcast.market.days import Days
from bookcast.market.orders import ODDITIES, Effect
from bookcast.market.simulator import is_simulated
from bookcast.progress import track
from bookcast.units import SECOND

UNKNOWN = ODDITIES[Effect.UNKNOWN_ID]
MANY_LOST = 0.1  # of the orders
FEW_SAMPLES = 0.5  # of the moments within the hours
FEW_TRADES = 200  # of a symbol
NAMED = 8  # symbols in one note


@dataclass(frozen=True)
class Description:
    """docs/describe.md defines every column. `fills` and `curves` are None if no order could be followed."""

    notes: list[str]  # what the data could not give, or gives poorly, and why
    quality: pl.DataFrame  # a row per day
    market: pl.DataFrame  # a row per symbol
    fills: pl.DataFrame | None  # per symbol and group of orders
    curves: pl.DataFrame | None  # per symbol, group, unit and time
    intraday: pl.DataFrame  # per symbol and five minutes of the day
    signals: pl.DataFrame  # per symbol and trade, on its first day


class _Total:
    """Sums of frames by key, in time linear in what is added and memory linear in the keys."""

    def __init__(self, *keys: str) -> None:
        self.keys = keys
        self.parts: list[pl.DataFrame] = []
        self.merged = self.rows = 0

    def add(self, parts: list[pl.DataFrame]) -> None:
        self.parts += parts
        self.rows += sum(map(len, parts))
        if self.rows > 2 * self.merged:
            self.parts = [self.sum()]
            self.merged = self.rows = len(self.parts[0])

    def sum(self) -> pl.DataFrame:
        return pl.concat(self.parts, how="diagonal").group_by(self.keys, maintain_order=True).sum()


def description(days: Days) -> Description:
    stretches, counts = _Total("symbol", "clock"), _Total(*waits.KEYS)
    quality: list[dict[str, object]] = []
    openings: dict[str, pl.DataFrame] = {}

    def measure(day: Day) -> None:
        edges, trades = stretch_edges(day), trade_rows(day)
        waited = waits.waits(day, edges, trades)
        sums = pl.DataFrame(activity(day, edges, trades) | waited.stretches)
        stretches.add([sums.with_columns(symbol=pl.lit(day.symbol), clock=_clock(day, edges[:-1]))])
        counts.add(waited.counts)
        quality.append(_quality(day, int(sums["trades"].sum()), waited.counts))
        if len(openings.get(day.symbol, ())) == 0:
            openings[day.symbol] = signals(day, trades)

    for source in track(days.sources, "Describing", len(days)):
        measure(source.load())
    checks = pl.DataFrame(quality, schema_overrides={"longest_silence": pl.Float64}).sort("symbol", "date")
    curves = waits.curves(counts.sum()) if counts.parts else None
    return Description(
        notes=_notes(checks),
        quality=checks,
        market=market_table(stretches.sum()),
        fills=None if curves is None else waits.fill_table(counts.sum(), curves),
        curves=curves,
        intraday=_intraday(stretches.sum()),
        signals=pl.concat(openings.values()),
    )


def _clock(day: Day, time: np.ndarray) -> pl.Series:
    """When the stretches that hold `time` begin, on the venue's clock."""
    return day.keys(time, time // STRETCH * STRETCH)["time"].dt.time()


def _intraday(sums: pl.DataFrame) -> pl.DataFrame:
    return (
        sums.drop_nulls("clock")
        .sort("symbol", "clock")
        .select(
            "symbol",
            "clock",
            spread=ratio("spread", "quoted"),
            volatility=ratio("squares", "returns").sqrt(),
            trade_volatility=ratio("trade_squares", "trade_returns").sqrt(),
            volume_per_minute=ratio("volume", "minutes"),
            touch_filled=ratio("touch_filled", "touch"),
            probes_filled=ratio("soon", "probes"),
        )
    )


def _quality(day: Day, trades: int, counts: list[pl.DataFrame]) -> dict[str, object]:
    first, stop = np.searchsorted(day.time, day.hours)
    real = [part.filter(group=waits.ALL, unit="seconds") for part in counts]
    silence = np.diff(day.time[first:stop], prepend=day.hours[0], append=day.hours[1]).max()
    trading = day.trading[max(first - 1, 0) : stop]
    others = {what: count for what, count in day.counts.items() if what not in (UNKNOWN, CROSSED)}
    return {
        "symbol": day.symbol,
        "date": day.date,
        "rows": len(day),
        "levels": day.levels,
        "tick": day.tick_size,
        "has_messages": day.messages is not None,
        "has_clock": day.zone is not None,
        "moments": int(np.count_nonzero(day.moment[first:stop])),
        "samples": len(day.sample_rows),
        "trades": trades,
        "orders": sum(part["orders"].sum() for part in real),
        "lost": sum(part.filter(outcome=Outcome.LOST)["orders"].sum() for part in real),
        "unknown_ids": day.counts.get(UNKNOWN, 0),
        "halts": int(np.count_nonzero(trading[:-1] & ~trading[1:])),
        "crossed": day.counts.get(CROSSED, 0),
        "longest_silence": float(silence / SECOND) if day.zone else None,
        "other": "; ".join(f"{count:,} {what}" for what, count in others.items()),
    }


def _notes(quality: pl.DataFrame) -> list[str]:
    labelled = pl.col("has_messages") & pl.col("has_clock")
    causes = {
        "simulated data.": pl.col("symbol").is_in(list(filter(is_simulated, quality["symbol"]))),
        "books without messages, which show neither trades nor fills.": ~pl.col("has_messages"),
        "no clock, so every row has the same weight, and nothing is timed.": ~pl.col("has_clock"),
        "no orders were added in open trading within the hours.": labelled & (pl.col("orders") == 0),
        f"fewer than {FEW_TRADES} trades in all, so the fill statistics are rough.": (
            labelled & (pl.col("trades").sum().over("symbol") < FEW_TRADES)
        ),
        "most moments within the hours are halted, crossed or one-sided, and so are no samples.": (
            pl.col("samples") <= FEW_SAMPLES * pl.col("moments")
        ),
        f"the book has fewer than {waits.DEPTH} levels, so deeper levels get no fill curves.": (
            labelled & (pl.col("levels") < waits.DEPTH)
        ),
        f"over {MANY_LOST:.0%} of orders left the levels shown and were lost. They are known to be unfilled, "
        "so the cumulative incidence holds, but Kaplan-Meier means little.": (
            pl.col("lost") > MANY_LOST * pl.col("orders")
        ),
        "the inferred tick differs between days; if it should not, set it with --tick.": (
            pl.col("tick").n_unique().over("symbol") > 1
        ),
    }
    found = {cause: quality.filter(applies) for cause, applies in causes.items()}
    return [f"{_name(days, quality)}: {cause}" for cause, days in found.items() if len(days)]


def _name(some: pl.DataFrame, every: pl.DataFrame) -> str:
    """The symbols of some days, and how many of their days those are."""
    symbols = some["symbol"].unique(maintain_order=True).to_list()
    more = f" and {len(symbols) - NAMED:,} more" if len(symbols) > NAMED else ""
    days = every["symbol"].is_in(symbols).sum()
    return (
        ", ".join(symbols[:NAMED]) + more + (f" ({len(some):,} of {days:,} days)" if len(some) < days else "")
    )
