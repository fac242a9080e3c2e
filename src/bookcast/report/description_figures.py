"""One symbol's figures in `bookcast describe`."""

from collections.abc import Iterable
from itertools import product

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, MultipleLocator

from bookcast.analysis.activity import RETURN_SPAN, STRETCH
from bookcast.analysis.description import Description
from bookcast.analysis.waits import INSIDE, LEVELS, PROBES, SOON, TOUCH, UNITS
from bookcast.report.page import Page
from bookcast.report.style import COLOURS, GREY, duration_ticks, line_styles
from bookcast.units import SECOND

FEWEST = 20  # orders behind a drawn curve
SMOOTHING = 25  # steps
SHORTEST = {"seconds": 1e-4, "trades": 1}  # where the time axes begin
STEP = STRETCH // (60 * SECOND)  # minutes

ESTIMATES = {
    "incidence": "Cumulative incidence",
    "kaplan_meier": "Kaplan-Meier, 1 \N{MINUS SIGN} S(t)",
}
COMPETING = (
    "Above, the share of orders that fill, with cancels competing. Below, cancels count as censoring, and "
    f"a curve stops where fewer than {FEWEST} orders still wait. Groups smaller than that are left out."
)
PATTERNS = {
    "volatility": (f"Volatility over {RETURN_SPAN // SECOND} s", "RMS change of the mid (ticks)"),
    "trade_volatility": ("Volatility from trade to trade", "RMS change of the mid (ticks)"),
    "spread": ("Spread", "Ticks"),
    "volume_per_minute": ("Traded volume", "Shares or contracts a minute"),
    "touch_filled": ("Real orders at the touch", "Filled"),
    "probes_filled": ("Pegged probes", f"Filled within {SOON} s"),
}


def draw_symbol(page: Page, found: Description, symbol: str) -> None:
    page.section(symbol)
    if found.curves is not None:
        curves = found.curves.filter(symbol=symbol)
        _curves(page, f"{symbol}: fills by level", curves, LEVELS, ESTIMATES, COMPETING)
        if _large_enough(curves, INSIDE):
            _curves(
                page, f"{symbol}: fills inside the spread", curves, [TOUCH, *INSIDE], ESTIMATES, COMPETING
            )
        caption = (
            "A pegged probe follows the best price, and a fixed one keeps its first. Neither is cancelled."
        )
        _curves(page, f"{symbol}: fills of probes", curves, PROBES, ["kaplan_meier"], caption)
    _intraday(page, symbol, found.intraday.filter(symbol=symbol))
    _signals(page, symbol, found.signals.filter(symbol=symbol))


def _large_enough(curves: pl.DataFrame, groups: Iterable[str]) -> list[str]:
    return [group for group in groups if (curves.filter(group=group)["waiting"] >= FEWEST).any()]


def _curves(
    page: Page,
    title: str,
    curves: pl.DataFrame,
    groups: Iterable[str],
    estimates: Iterable[str],
    caption: str,
) -> None:
    styles, drawn = line_styles(groups), _large_enough(curves, groups)
    if not drawn:
        page.text(f"{title}: there are too few orders to draw.")
        return
    panels = list(product(estimates, UNITS.categories))
    with page.figure(
        title, title, caption, panels=len(panels), columns=2, sharey="row", sharex="col"
    ) as axes:
        for panel, (estimate, unit) in zip(axes, panels, strict=True):
            for group in drawn:
                curve = curves.filter(group=group, unit=unit)
                curve = curve.filter(pl.col("waiting") >= FEWEST) if estimate == "kaplan_meier" else curve
                curve = curve.filter(pl.col("time") >= SHORTEST[unit])
                panel.plot(curve["time"], curve[estimate], **styles[group])
            panel.set_title(
                f"{ESTIMATES[estimate]}, in {'clock' if unit == 'seconds' else 'transaction'} time"
            )
        for panel, (_, unit) in zip(axes, panels, strict=True):
            longest = curves.filter(pl.col("group").is_in(drawn), unit=unit)["time"].to_numpy().max()
            _wait_axes(panel, unit, max(longest, 10 * SHORTEST[unit]))


def _wait_axes(panel: Axes, unit: str, longest: float) -> None:
    panel.set(xscale="log", xlim=(SHORTEST[unit], longest), ylim=(0, None), ylabel="Probability of a fill")
    panel.set_xlabel("Time since placement" if unit == "seconds" else "Trades since placement")
    panel.yaxis.set_major_formatter(_percent)
    panel.label_outer()
    if unit == "seconds":
        duration_ticks(panel.xaxis, SHORTEST[unit], longest)


def _percent(share: float, _position: float) -> str:
    return f"{100 * share:.3g}%"


def _intraday(page: Page, symbol: str, intraday: pl.DataFrame) -> None:
    columns = [column for column in PATTERNS if intraday[column].is_not_null().any()]
    if not columns or len(intraday) < 2:
        page.text("The data does not cover enough of a day to show a pattern.")
        return
    starts = (intraday["clock"].to_physical() // (60 * SECOND)).to_numpy()
    minutes = np.arange(starts.min(), starts.max() + 1, STEP)
    title, caption = f"{symbol} through the day", f"Means over all days, in stretches of {STEP} minutes."
    with page.figure(f"{symbol} intraday", title, caption, panels=len(columns), height=2.5) as axes:
        for panel, column in zip(axes, columns, strict=True):
            values = np.full(len(minutes), np.nan)  # a stretch without data is a gap in the line
            values[(starts - minutes[0]) // STEP] = intraday[column].to_numpy()
            panel.plot(minutes + STEP / 2, values, marker=".", markersize=3, linewidth=1)
            panel.set(title=PATTERNS[column][0], ylabel=PATTERNS[column][1], ylim=(0, None))
            _clock_axis(panel, minutes[0], minutes[-1] + STEP)
            if column.endswith("filled"):
                panel.yaxis.set_major_formatter(_percent)


def _clock_axis(panel: Axes, first: int, last: int) -> None:
    step = next(step for step in (5, 15, 30, 60, 120, 240, 360) if (last - first) / step <= 4)
    panel.set(xlim=(first, last), xlabel="Time at the venue")
    panel.xaxis.set_major_locator(MultipleLocator(step))
    panel.xaxis.set_major_formatter(
        FuncFormatter(lambda minute, _: f"{minute // 60:02.0f}:{minute % 60:02.0f}")
    )


def _signals(page: Page, symbol: str, signals: pl.DataFrame) -> None:
    if len(signals) < 2:
        return
    step, number = signals["step"][0], np.arange(1, len(signals) + 1)
    title = f"{symbol}: the first {len(signals):,} {step}s of {signals['date'][0]}"
    caption = (
        "Imbalance is positive if the best bid's queue is the longer. The microprice then leans to the ask."
    )
    with page.figure(f"{symbol} signals", title, caption, panels=2) as (prices, imbalance):
        prices.plot(number, signals["microprice"], label="microprice", color=COLOURS[1], linewidth=0.6)
        prices.plot(number, signals["mid"], label="mid", color=COLOURS[0], linewidth=1)
        prices.set(title="Mid and microprice", ylabel="Price (currency)")
        imbalance.plot(number, signals["imbalance"], ".", color=GREY, markersize=2, label="imbalance")
        smooth = signals["imbalance"].rolling_mean(SMOOTHING, min_samples=1)
        imbalance.plot(number, smooth, color=COLOURS[2], label=f"mean of the last {SMOOTHING}")
        imbalance.set(
            title="Queue imbalance", ylabel="(bid size \N{MINUS SIGN} ask size) / total", ylim=(-1, 1)
        )
        for panel in (prices, imbalance):
            panel.set_xlabel(f"{step.capitalize()} number")
            panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
