"""Single panels of the figures in a study's report."""

import textwrap
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.ticker import MaxNLocator

from bookcast.report.cells import spell_number
from bookcast.report.style import COLOURS, FAINT, GREY, INK, duration_ticks, line_styles
from bookcast.scores.brier import Calibration
from bookcast.scores.comparison import Ranking

Style = Mapping[str, Any]
NAME_WIDTH = 40  # characters in one line of a label
VERDICTS = {"better": "#7db8dc", "equivalent": "#a9dcc9", "worse": "#f0b083", "undecided": FAINT}


def wrapped(name: str) -> str:
    return textwrap.fill(name, NAME_WIDTH, break_on_hyphens=False)


def list_height(names: Collection[str]) -> float:
    """Inches for a panel that lists `names`."""
    lines = max(wrapped(name).count("\n") + 1 for name in names)
    return max(1.9, 0.7 + (0.08 + 0.13 * lines) * len(names))


def few_ticks(axes: Axes, *which: str) -> None:
    """Ticks take most of the time that a figure costs."""
    for name in which:
        getattr(axes, f"{name}axis").set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))


def forest(
    axes: Axes,
    names: Sequence[str],
    series: Mapping[str, pl.DataFrame],
    key: str,
    score: str,
    styles: Mapping[str, Style],
) -> None:
    """Each series' `score` and interval, on the line of `names` that its column `key` gives."""
    axes.axvline(0, color=GREY, linewidth=0.8)
    for index, (label, frame) in enumerate(series.items()):
        shift = (index - (len(series) - 1) / 2) * 0.6 / len(series)
        place = np.array([names.index(name) for name in frame[key]]) + shift
        value, low, high = (frame[score + end].to_numpy() for end in ("", "_low", "_high"))
        colour = styles[label]["color"]
        axes.hlines(place, low, high, color=colour, linewidth=1.2)
        axes.plot(value, place, "o", color=colour, label=label)
    axes.set_yticks(range(len(names)), map(wrapped, names))
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.yaxis.grid(False)
    few_ticks(axes, "x")


def verdicts(axes: Axes, models: Sequence[str], ranking: Ranking, numbers: bool) -> None:
    """A matrix of every pair. Columns go by number, since names are long."""
    colours = np.zeros((len(models), len(models), 4))
    for (first, second), pair in ranking.pairs.items():
        row, column = models.index(first), models.index(second)
        colours[row, column] = to_rgba(VERDICTS[pair.verdict])
        if numbers:
            axes.text(column, row, spell_number(pair.difference), ha="center", va="center", fontsize=7.5)
    edges = np.arange(len(models) + 1) - 0.5
    axes.pcolormesh(edges, edges, colours, edgecolors="white", linewidth=1)
    for word, colour in VERDICTS.items():
        axes.plot([], [], "s", color=colour, markersize=9, label=word)
    counted = [str(number) for number in range(1, len(models) + 1)]
    axes.set_xticks(range(len(models)), counted, fontsize=7)
    axes.set_yticks(
        range(len(models)), [f"{wrapped(model)}  {n}" for model, n in zip(models, counted, strict=True)]
    )
    axes.set(xlim=(edges[0], edges[-1]), ylim=(edges[-1], edges[0]), frame_on=False, xlabel="against model")
    axes.tick_params(length=0)
    axes.grid(False)


def learning(axes: Axes, histories: Sequence[tuple[np.ndarray, Style]]) -> None:
    """Each history has a row of step and loss for each validation."""
    for history, style in histories:
        axes.plot(*history.T, **style)
    axes.set(xlabel="training step or tree", ylabel="loss (nats)")
    few_ticks(axes, "x", "y")


def reliability(axes: Axes, lines: Mapping[str, Calibration], least_samples: int = 1) -> None:
    axes.axline((0, 0), slope=1, color=GREY, linewidth=0.8, linestyle="--")
    for (samples, predicted, observed), style in zip(
        lines.values(), line_styles(lines).values(), strict=True
    ):
        shown = samples >= least_samples
        axes.plot(predicted[shown], observed[shown], marker="o", markersize=3, linewidth=1.2, **style)
    top = min(max(axes.get_xlim()[1], axes.get_ylim()[1]), 1.02)
    axes.set(xlim=(0, top), ylim=(0, top), xlabel="predicted probability", ylabel="observed share")
    few_ticks(axes, "x", "y")


def over_time(axes: Axes, times: np.ndarray, label: str) -> None:
    """Axes for curves against the time since an order was placed."""
    shortest, longest = times[times > 0][[0, -1]]
    axes.set(xscale="log", xlabel="time since the order was placed", ylabel=label)
    duration_ticks(axes.xaxis, shortest, longest, most=4)
    few_ticks(axes, "y")


def radar(axes: Axes, spokes: Sequence[str], shapes: Sequence[tuple[np.ndarray, Style]], top: float) -> None:
    """A closed line through each shape's values, on spokes that run from 0 to `top`."""
    angle = np.pi / 2 - 2 * np.pi * np.arange(len(spokes) + 1) / len(spokes)
    x, y = np.cos(angle), np.sin(angle)
    for ring in (0.5, 1):
        axes.plot(ring * x, ring * y, color=GREY, linewidth=0.5)
        axes.text(0.04, ring, f"{ring * top:g}", color=GREY, fontsize=7.5, va="bottom")
    for spoke, across, up in zip(spokes, x, y, strict=False):
        axes.plot([0, across], [0, up], color=GREY, linewidth=0.5)
        axes.text(0.9 * across, up + 0.2 * np.sign(up), spoke, ha="center", va="center", fontsize=8)
    for values, style in shapes:
        reach = np.r_[values, values[0]].clip(min=0) / top
        axes.plot(reach * x, reach * y, **style, linewidth=1.2)
    axes.set(xlim=(-1.3, 1.3), ylim=(y.min() - 0.35, 1.35), aspect="equal")
    axes.set_axis_off()


def bands(axes: Axes, groups: Sequence[Sequence[str]]) -> None:
    """Names in shaded bands, darkest first."""
    line = 0.0
    for index, names in enumerate(groups):
        shade = 0.45 - 0.37 * index / max(len(groups) - 1, 1)
        axes.axhspan(line, line + len(names) + 0.3, color=COLOURS[0], alpha=shade, linewidth=0)
        for place, name in enumerate(names):
            axes.text(
                0.5, line + place + 0.65, wrapped(name), ha="center", va="center", color=INK, fontsize=8.5
            )
        line += len(names) + 0.5
    axes.set(xlim=(0, 1), ylim=(max(line, 1), 0))
    axes.set_axis_off()
