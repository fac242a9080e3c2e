"""Means with block-bootstrap intervals, from samples that arrive a day at a time and are not kept."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from bookcast.market.day import Day
from bookcast.market.days import Days
from bookcast.scores.blocks import ENOUGH_DAYS, Blocks, ratio_estimate

CELLS = 100  # stretches of a day that are summed apart, so that blocks can be cut once all days are in


@dataclass
class _Group:
    parts: list[dict[str, np.ndarray]] = field(default_factory=list)  # a day's cells each
    span: float = 0.0
    distinct: int | None = None


class Ledger:
    """Each group of a symbol's samples is summed under its own keys."""

    def __init__(self, days: Days) -> None:
        dates = Counter(source.symbol for source in days.sources)
        self._cells = {symbol: CELLS if count < ENOUGH_DAYS else 1 for symbol, count in dates.items()}
        self._groups: dict[tuple, _Group] = {}

    def add(
        self,
        day: Day,
        keys: dict[str, Any],
        span: float,
        time: np.ndarray,
        values: Mapping[str, np.ndarray],
        ends: np.ndarray | None = None,
    ) -> None:
        """Samples at rising `time`, whose outcomes take about `span`. A value of NaN is left out.

        Given the rows at which the samples end, a column `distinct` counts those.
        """
        group = self._groups.setdefault((("symbol", day.symbol), *keys.items()), _Group())
        group.span = max(group.span, span)
        if ends is not None:
            group.distinct = (group.distinct or 0) + len(np.unique(ends))
        if not len(time):
            return
        cell = (time - time[0]) * self._cells[day.symbol] // (time[-1] - time[0] + 1)
        starts = np.flatnonzero(np.diff(cell, prepend=-1))
        part = {"date": np.full(len(starts), day.date.toordinal()), "time": time[starts]}
        for name, column in {"count": np.ones(len(time)), **values}.items():
            known = ~np.isnan(column)
            part[name] = np.add.reduceat(np.column_stack([np.where(known, column, 0.0), known]), starts)
        group.parts.append(part)

    def means(self, count: str) -> pl.DataFrame:
        """A row for each group that has samples: its keys, their `count`, its blocks, and each value's mean.

        The ends of the 95% intervals are in `NAME_low` and `NAME_high`; null with too few blocks.
        """
        rows = list(self._rows())
        if not rows:
            return pl.DataFrame()
        table = pl.DataFrame(rows, infer_schema_length=None).fill_nan(None)
        return table.rename({"count": count}).sort("symbol", maintain_order=True)

    def _rows(self) -> Iterator[dict[str, Any]]:
        for keys, group in self._groups.items():
            if not group.parts:
                continue
            sums = {name: np.concatenate([part[name] for part in group.parts]) for name in group.parts[0]}
            date, time, count = sums.pop("date"), sums.pop("time"), sums.pop("count")
            block = Blocks.cut(date, time, group.span).index(date, time)
            row = dict(keys) | {"count": int(count[:, 0].sum()), "blocks": len(np.unique(block))}
            if group.distinct is not None:
                row["distinct"] = group.distinct
            for name, cells in sums.items():
                mean = ratio_estimate(*(np.bincount(block, column) for column in cells.T))
                row |= dict(zip((name, f"{name}_low", f"{name}_high"), mean, strict=True))
            yield row
