"""The figures of `bookcast backtest`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from bookcast.analysis.round_trips import CONFIDENCES
from bookcast.report.charts import few_ticks
from bookcast.report.page import Page
from bookcast.report.style import GREY, INK, line_styles, spell_seconds
from bookcast.units import seconds

FEWEST = 10  # distinct trades or exits behind a drawn point
DRAWN = pl.col("distinct") >= FEWEST
TRADED = DRAWN | (pl.col("confidence") == 0)  # so that no panel is empty
ENDS = "", "_low", "_high"
STRATEGIES = {"policy": "policy", "cross": "always cross", "post": "always post"}
SAVINGS = {"saving_over_cross": "always cross", "saving_over_post": "always post"}
RETURNS = {"gross": "gross: the break-even cost", "net": "net of the spread and fees"}
GROUPINGS = {"reason": "By fill reason", "p_fill": "By predicted probability"}


def spell_delay(delay: float) -> str:
    return spell_seconds(delay) if delay else "0"


def costs_by_latency(page: Page, table: pl.DataFrame, symbols: Sequence[str]) -> None:
    styles = line_styles(STRATEGIES.values())
    styles["policy"] |= {"linestyle": "--", "zorder": 3}  # it may lie on one of the others
    caption = "The same decisions, with every order, re-peg and crossing delayed. Bands are 95% intervals."
    with page.figure("latency", "Value against latency", caption, panels=2 * len(symbols), columns=2) as axes:
        for symbol, costs, savings in zip(symbols, axes[::2], axes[1::2], strict=True):
            own = table.filter(symbol=symbol)
            for name, label in STRATEGIES.items():
                costs.plot(own[name], marker="o", **styles[label])
            for name, label in SAVINGS.items():
                _banded(savings, own, name, styles[label])
            savings.axhline(0, color=GREY, linewidth=0.8)
            costs.set(title=f"{symbol}: cost", ylabel="ticks a share")
            savings.set(title=f"{symbol}: the policy's saving over each", ylabel="ticks a share")
            for panel in costs, savings:
                _steps(panel, list(map(spell_delay, own["latency"])), "latency")


def markout_spans(table: pl.DataFrame) -> list[str]:
    return [name.removeprefix("after_") for name in table.select("^after_[^_]+$").columns]


def markouts(page: Page, table: pl.DataFrame) -> None:
    """One symbol's."""
    if table.is_empty():
        return
    symbol, spans = table["symbol"][0], markout_spans(table)
    columns = ["placed", *(f"after_{span}" for span in spans)]
    overall = table.row(0, named=True)
    every = pl.DataFrame({f"all{end}": [overall[name + end] for name in columns] for end in ENDS})
    caption = (
        f"The band is the 95% interval for all fills. A group is drawn from {FEWEST} distinct trades on."
    )
    options: dict[str, Any] = {"panels": 2, "legend": False, "sharey": True, "height": 3.2}
    with page.figure(f"markouts-{symbol}", f"{symbol}: markouts", caption, **options) as axes:
        for panel, (by, title) in zip(axes, GROUPINGS.items(), strict=True):
            panel.axhline(0, color=GREY, linewidth=0.8)
            _banded(panel, every, "all", {"color": INK, "label": "all"})
            groups = table.filter(DRAWN, by=by)
            styles = line_styles(groups["group"]).values()
            for row, style in zip(groups[columns].to_numpy(), styles, strict=True):
                panel.plot(row, marker="o", markersize=3, linewidth=1.1, **style)
            _steps(panel, ["placed", *(spell_delay(seconds(span)) for span in spans)], "time after the fill")
            panel.set(title=title)
            panel.legend(ncols=3, loc="upper center", bbox_to_anchor=(0.5, -0.2))
        axes[0].set(ylabel="ticks better than the mid")


def returns_by_confidence(page: Page, table: pl.DataFrame) -> None:
    """One symbol's."""
    symbol, horizons = table["symbol"][0], table.partition_by("horizon")
    caption = f"Bands are 95% intervals. A threshold above 0 is drawn from {FEWEST} distinct exits on."
    title, styles = f"{symbol}: return by confidence", line_styles(RETURNS.values())
    with page.figure(f"returns-{symbol}", title, caption, panels=len(horizons)) as axes:
        for panel, rows in zip(axes, horizons, strict=True):
            own = rows.filter(TRADED)
            for name, label in RETURNS.items():
                _banded(panel, own, name, styles[label])
            panel.axhline(0, color=GREY, linewidth=0.8)
            _steps(panel, [f"{least:g}" for least in own["confidence"]], "least confidence")
            panel.set(title=f"horizon {rows['horizon'][0]}", ylabel="ticks a trade")


def returns_by_latency(page: Page, table: pl.DataFrame) -> None:
    """One symbol's."""
    symbol, horizons = table["symbol"][0], table.partition_by("horizon")
    styles = dict(
        zip(
            CONFIDENCES,
            line_styles(f"confidence from {least:g}" for least in CONFIDENCES).values(),
            strict=True,
        )
    )
    title, caption = f"{symbol}: value against latency", "Gross returns, with both orders of a trade delayed."
    with page.figure(f"latency-{symbol}", title, caption, panels=len(horizons)) as axes:
        for panel, rows in zip(axes, horizons, strict=True):
            latencies = rows["latency"].unique().sort()
            for own in rows.filter(TRADED).partition_by("confidence"):
                panel.plot(
                    latencies.search_sorted(own["latency"]),
                    own["gross"],
                    marker="o",
                    **styles[own["confidence"][0]],
                )
            panel.axhline(0, color=GREY, linewidth=0.8)
            _steps(panel, list(map(spell_delay, latencies)), "latency")
            panel.set(title=f"horizon {rows['horizon'][0]}", ylabel="ticks a trade")


def _banded(axes: Axes, rows: pl.DataFrame, name: str, style: Mapping[str, Any]) -> None:
    value, low, high = (rows[name + end].cast(float).to_numpy() for end in ENDS)
    axes.fill_between(np.arange(len(rows)), low, high, color=style["color"], alpha=0.13, linewidth=0)
    axes.plot(value, marker="o", **style)


def _steps(axes: Axes, labels: Sequence[str], name: str) -> None:
    """Evenly spaced ticks, since the steps start at zero and then grow by factors."""
    axes.set_xticks(range(len(labels)), labels)
    axes.set(xlabel=name)
    few_ticks(axes, "y")
