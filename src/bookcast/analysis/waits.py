"""How long orders wait and how the wait ends, as counts on a fine grid that add up across days."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from bookcast.analysis.activity import by_stretch, ratio
from bookcast.labels.daily import batches
from bookcast.labels.fills import label_orders
from bookcast.labels.instants import clock_times
from bookcast.labels.orders import Fills, Orders, Outcome
from bookcast.labels.tracked import label_tracked, tracked_adds
from bookcast.market.day import Day
from bookcast.scores.nonparametric import aalen_johansen, kaplan_meier
from bookcast.units import SECOND

DEPTH = 5  # levels, and ticks inside the spread
PROBE_TIMES = 10_000  # a day, each with a buy and a sell
SOON = 10  # seconds: the wait for which the probes' fill rate is followed through the day
WITHIN = 1, 10, 60  # seconds

REAL = Orders(orders="tracked", horizon="none")
ALL, TOUCH = "all orders", "level 1"
LEVELS = {f"level {level}": REAL.replace(level=level) for level in range(1, DEPTH + 1)}
INSIDE = {f"{n} tick{'s' * (n > 1)} inside": REAL.replace(inside=n) for n in range(1, DEPTH + 1)}
PROBES = {f"{kind} probes": Orders(orders=kind, horizon="none") for kind in ("pegged", "fixed")}
PEGGED = next(iter(PROBES))
GROUPS = pl.Enum([ALL, *LEVELS, *INSIDE, *PROBES])
UNITS = pl.Enum(["seconds", "trades"])
KEYS = "symbol", "group", "unit", "knot", "outcome"


def _grid(per_decade: int) -> np.ndarray:
    """Whole nanoseconds, or trades, up to 11 days."""
    powers = np.round(10 ** (np.arange(15 * per_decade + 1) / per_decade)).astype(np.int64)
    return np.union1d(powers, [0, *(seconds * SECOND for seconds in WITHIN)])


KNOTS = _grid(200)  # a wait is rounded up to one of these, by 1.2% at most
READ_AT = np.intersect1d(_grid(10), KNOTS)


class Waits(NamedTuple):
    counts: list[pl.DataFrame]  # by `KEYS`: the `orders`, and the exact sum of their waits as `total`
    stretches: dict[str, np.ndarray]  # how many orders were placed in each stretch, and how many filled


def waits(day: Day, edges: np.ndarray, trades: np.ndarray) -> Waits:
    """Real orders are followed to their end and probes to the close. A day without labels gives zeros."""
    counts = []
    stretches = {name: np.zeros(len(edges) - 1) for name in ("touch", "touch_filled", "probes", "soon")}
    for group, fills in _labelled(day):
        counts.append(_counts(group, fills, trades).with_columns(symbol=pl.lit(day.symbol)))
        filled = fills.outcome == Outcome.FILLED.value
        if group == TOUCH:
            stretches["touch"] += by_stretch(edges, fills.time)
            stretches["touch_filled"] += by_stretch(edges, fills.time, filled)
        elif group == PEGGED:
            in_time = fills.time + SOON * SECOND <= day.close
            soon = in_time & filled & (fills.duration <= SOON * SECOND)
            stretches["probes"] += by_stretch(edges, fills.time, in_time)
            stretches["soon"] += by_stretch(edges, fills.time, soon)
    return Waits([part for part in counts if len(part)], stretches)


def _labelled(day: Day) -> Iterator[tuple[str, Fills]]:
    if day.messages is None or day.zone is None:
        return
    adds = tracked_adds(day, REAL)
    members = {
        group: np.isin(adds, tracked_adds(day, orders), assume_unique=True, kind="table")
        for group, orders in (LEVELS | INSIDE).items()
        if orders.level <= day.levels
    }
    for batch in batches(day, adds):
        fills = label_tracked(day, REAL, adds[batch])
        yield ALL, fills
        for group, member in members.items():
            yield group, fills.take(np.flatnonzero(member[batch]))
    instants = clock_times(day, PROBE_TIMES)
    for group, orders in PROBES.items():
        yield group, label_orders(day, orders, instants)


def _counts(group: str, fills: Fills, trades: np.ndarray) -> pl.DataFrame:
    traded = np.searchsorted(trades, fills.end_row, "right") - np.searchsorted(trades, fills.row, "right")
    parts = []
    for unit, wait in zip(UNITS.categories, (fills.duration, traded), strict=True):
        cell = np.searchsorted(KNOTS, wait) * len(Outcome) + fills.outcome
        orders, total = np.bincount(cell), np.bincount(cell, wait).astype(float)
        used = np.flatnonzero(orders)
        knot, outcome = np.divmod(used, len(Outcome))
        part = {"knot": KNOTS[knot], "outcome": outcome, "orders": orders[used], "total": total[used]}
        parts.append(pl.DataFrame(part).with_columns(group=pl.lit(group, GROUPS), unit=pl.lit(unit, UNITS)))
    return pl.concat(parts)


def curves(counts: pl.DataFrame) -> pl.DataFrame:
    """For each symbol, group and unit, the chance of a fill by each `time`, up to the longest wait."""
    names = ["symbol", "group", "unit"]
    parts = [
        _curve(part, SECOND if part["unit"][0] == "seconds" else 1).join(part[:1, names], how="cross")
        for part in counts.sort(names).partition_by(names, maintain_order=True)
    ]
    return pl.concat(parts).select(*names, pl.exclude(names))


def _curve(counts: pl.DataFrame, scale: int) -> pl.DataFrame:
    knot, outcome, orders = (counts[name].to_numpy() for name in ("knot", "outcome", "orders"))
    times = READ_AT[: np.searchsorted(READ_AT, knot.max()) + 1]
    return pl.DataFrame(
        {
            "time": times / scale,
            "waiting": orders @ (knot[:, None] >= times),
            "incidence": aalen_johansen(knot, outcome, times, orders, of=Outcome.FILLED),
            "kaplan_meier": 1 - kaplan_meier(knot, outcome == Outcome.FILLED.value, times, orders),
        }
    )


def fill_table(counts: pl.DataFrame, curves: pl.DataFrame) -> pl.DataFrame:
    """By symbol and group: each outcome's share, the mean wait for a fill, and the curves at `WITHIN`."""
    names, outcome = ["symbol", "group"], pl.col("outcome")
    shares = [kind.name.lower() for kind in (Outcome.FILLED, Outcome.CANCELLED, Outcome.LOST, Outcome.OPEN)]
    sums = (
        counts.filter(unit="seconds")
        .group_by(names)
        .agg(
            pl.sum("orders"),
            pl.col("total").filter(outcome == Outcome.FILLED).sum() / SECOND,
            **{name: pl.col("orders").filter(outcome == Outcome[name.upper()]).sum() for name in shares},
        )
    )
    within = (
        curves.filter(unit="seconds")
        .group_by(names)
        .agg(
            pl.col(estimate).filter(pl.col("time") <= seconds).last().alias(f"{estimate}_{seconds}s")
            for estimate in ("incidence", "kaplan_meier")
            for seconds in WITHIN
        )
    )
    outcomes = {name: ratio(name, "orders") for name in shares}
    table = sums.select(*names, "orders", **outcomes, fill_time=ratio("total", "filled"))
    return table.join(within, on=names).sort(names)
