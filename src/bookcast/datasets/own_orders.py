"""The user's own times and orders, placed in the books that stood then."""

import datetime as dt
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from bookcast.datasets.order_table import OrderTable
from bookcast.datasets.questions import Placed, Questions
from bookcast.datasets.targets import FillTarget, Target
from bookcast.errors import BookcastError
from bookcast.labels.instants import Instants, need_clock, quoted_at
from bookcast.labels.placement import directions
from bookcast.labels.probes import probe_prices
from bookcast.market.day import BUY, SELL, Day, Kind
from bookcast.market.days import Days, Source

RECENT_ADDS = 101  # an order of no given size has their median size
FARTHEST = 50  # a price of this many times the touch is in another unit

NO_DATA = "outside the data or its hours"
NO_BOOK = "with no quoted book"
NO_PLACE = "for which the book had no place"
MARKETABLE = "priced at or through the opposite quote"


class OwnOrders:
    """`rows` has a `number` for each order to score, and the `given` row of the table that it comes from."""

    def __init__(self, orders: Any, days: Days, job: str) -> None:
        self.table, self.days = OrderTable(orders, days, terms=job == "fills"), days
        rows = self.table.rows.select(pl.col("^(symbol|side|price|size)$")).with_row_index("given")
        hints = (column for column in self.table.extras if column.name == "row" and column.dtype.is_integer())
        rows = rows.with_columns(row=next(hints, pl.lit(-1)).cast(pl.Int64, strict=False).fill_null(-1))
        if job == "fills":
            sides = [rows.filter(pl.col("side").fill_null(side) == side) for side in (BUY, SELL)]
            rows = pl.concat(part.with_columns(side=pl.lit(side, pl.Int8)) for side, part in enumerate(sides))
        self.rows = rows.sort("given", maintain_order=True).with_row_index("number")
        self.zones: dict[str, str] = {}  # of each symbol, once one of its days is read
        self.unscored: Counter[str] = Counter()  # by cause, of the orders within a day's hours

    def sources(self) -> Iterator[Source]:
        """The days that may hold an order, and at least one of each symbol, which tells its time zone."""
        dates = self.table.rows.select("symbol", date=self.table.instants("UTC").dt.date()).unique()
        near = {(symbol, date + dt.timedelta(off)) for symbol, date in dates.rows() for off in (-1, 0, 1)}
        for symbol in sorted(set(dates["symbol"])):
            own = [source for source in self.days.sources if source.symbol == symbol]
            yield from [source for source in own if (symbol, source.date) in near] or own[:1]

    def within(self, day: Day) -> pl.DataFrame:
        """The orders within the day's hours, in order of `time`."""
        need_clock(day, "your own times")
        zone = self.zones.setdefault(day.symbol, day.zone or "")
        times = self.table.instants(zone).to_physical().gather(self.rows["given"])
        inside = pl.col("time").is_between(*day.hours, closed="left")
        return self.rows.with_columns(time=times).filter(inside, symbol=day.symbol).sort("time", "row")

    def questions(self, day: Day, target: Target, levels: int, orders: pl.DataFrame) -> Questions:
        """For those of a day's `orders` that the model can answer. The keys end with their `number`."""
        tracked = isinstance(target, FillTarget) and target.tracked
        orders = _with_books(day, orders, tracked).sort("known_row", "time")
        orders = self._keep(orders, orders["known_row"] >= 0, NO_BOOK)
        if isinstance(target, FillTarget):
            orders = self._sized(day, target, self._priced(day, target, orders))
            placed = Placed(*(orders[name].to_numpy(writable=True) for name in Placed._fields))
            keys, queries = Questions.of_orders(day, min(target.depth, levels), placed)
        else:
            instants = Instants(*(orders[name].to_numpy(writable=True) for name in Instants._fields))
            keys, queries = Questions.of_moments(day, instants)
        return Questions(keys.with_columns(orders["number"]), queries)

    def _priced(self, day: Day, target: FillTarget, orders: pl.DataFrame) -> pl.DataFrame:
        """Prices in the day's units. An order with none rests where the model's orders do."""
        row, side = (orders[name].to_numpy(writable=True) for name in ("known_row", "side"))
        usual, possible = probe_prices(day.book, row, side, target.level, target.inside, day.tick)
        orders = self._keep(orders.with_columns(usual=usual), pl.Series(possible) | orders["real"], NO_PLACE)
        price = (orders["price"] * day.price_scale).fill_null(orders["usual"])
        ticks = (price - orders["usual"]) / day.tick
        far = (price.abs() > FARTHEST * (orders["usual"].abs() + day.tick)) & ~orders["real"]
        self._refuse(day, orders, far, "price", "is far from the market; give prices in the currency")
        if not target.tracked or target.level or target.inside:
            cause = (
                f"is not where the model's {target.orders} orders rest, at {{usual:.12g}} then; leave the "
                "price out, or train with --orders tracked and no --level, which takes any price"
            )
            self._refuse(day, orders, (ticks.abs() > 1e-3) & ~orders["real"], "price", cause)
        between = ((ticks - ticks.round()).abs() > 1e-3) & ~orders["real"]
        self._refuse(day, orders, between, "price", f"is between two ticks of {day.tick_size:g}; round it")
        orders = orders.with_columns(price=price.round().cast(pl.Int64))
        row, side, units = (orders[name].to_numpy() for name in ("known_row", "side", "price"))
        passive = directions(side) * (day.book.price[1 - side, 0, row] - units) > 0
        return self._keep(orders, pl.Series(passive) | orders["real"], MARKETABLE)

    def _sized(self, day: Day, target: FillTarget, orders: pl.DataFrame) -> pl.DataFrame:
        """Sizes in the day's units."""
        size = orders["size"] * day.size_scale
        usual = pl.repeat(target.size * day.size_scale, len(orders), dtype=pl.Int64, eager=True)
        if target.tracked:
            usual = _recent_size(day, orders["known_row"].to_numpy()).fill_null(usual)
        else:
            cause = (
                f"is not the size of the model's probes, {target.size}; leave the size out, train with "
                "that --size, or train with --orders tracked, which takes any size"
            )
            self._refuse(day, orders, size != usual, "size", cause)
        return orders.with_columns(size=size.round().clip(1).cast(pl.Int64).fill_null(usual))

    def _keep(self, orders: pl.DataFrame, kept: pl.Series, cause: str) -> pl.DataFrame:
        self.unscored[cause] += len(orders) - int(kept.sum())
        return orders.filter(kept)

    def _refuse(self, day: Day, orders: pl.DataFrame, bad: pl.Series, name: str, cause: str) -> None:
        if bad.any():
            first = orders.filter(bad).sort("given").row(0, named=True)
            cause = cause.format(usual=first["usual"] / day.price_scale)
            raise BookcastError(f"{self.table.place(first['given'])}: {name} {first[name]:.12g} {cause}")


def _with_books(day: Day, orders: pl.DataFrame, tracked: bool) -> pl.DataFrame:
    """With the `known_row` that each order sees, or -1, and whether it is a `real` add of the data.

    A tracked order sees only earlier times: it may be in the data itself, and must not queue behind itself.
    Several moments can share a time. A `row` that has the order's time then says which is meant.
    """
    time, row = orders["time"].to_numpy(), orders["row"].to_numpy().clip(0, len(day) - 1)
    named = (row == orders["row"].to_numpy()) & (day.time[row] == time)
    known, real = quoted_at(day, time - tracked), np.zeros(len(row), bool)
    if not tracked:
        known = np.where(named & day.quoted[row], row, known)
    elif (adds := day.messages) is not None:
        price = (orders["price"] * day.price_scale).round().to_numpy()
        same = (adds.side[row] == orders["side"].to_numpy()) & (adds.price[row] == price)
        real, quoted = named & same & (adds.kind[row] == Kind.ADD), np.flatnonzero(day.quoted)
        known = np.where(real, np.append(-1, quoted)[np.searchsorted(quoted, row)], known)
    return orders.with_columns(row=np.where(real, row, known), known_row=known, real=real)


def _recent_size(day: Day, rows: np.ndarray) -> pl.Series:
    """The median size of the last adds up to each row; null before the first."""
    if day.messages is None:
        return pl.repeat(None, len(rows), dtype=pl.Int64, eager=True)
    adds = np.flatnonzero(day.messages.kind == Kind.ADD)
    medians = pl.Series(day.messages.size[adds]).rolling_quantile(0.5, "lower", RECENT_ADDS, min_samples=1)
    return pl.Series([None], dtype=pl.Int64).append(medians.cast(pl.Int64))[
        np.searchsorted(adds, rows, "right")
    ]
