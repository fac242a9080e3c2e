"""The page of `bookcast explain`."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from bookcast.analysis.attention import LONGEST_MAP, Attention
from bookcast.analysis.explanation import Explanation
from bookcast.market.simulator import is_simulated
from bookcast.report.page import Page
from bookcast.report.style import COLOURS, GREY, INK

SWARMS, PATHS = 16, 8  # the most features in each figure
MAPS_ACROSS = 4
SWARM_BINS = 80
POINTS = 100  # in a probability of one
VALUE = "Shapley value (percentage points)"
IMPORTANCE = "Mean absolute Shapley value\n(percentage points)"
CAUTION = (
    "Shapley values say what the model leans on, not what moves the market. Features that tell the same "
    "story share the credit, or leave it to the one that the model happened to learn."
)


def explanation_page(explanations: Sequence[Explanation]) -> Page:
    symbols = sorted({symbol for found in explanations for symbol in found.predictions["symbol"]})
    page = Page("What the model looks at", [CAUTION], ", ".join(symbols))
    if any(map(is_simulated, symbols)):
        page.notes.insert(0, "The data is simulated.")
    for found in explanations:
        stem = f"{_title(found)} " if len(explanations) > 1 else ""
        page.section(_title(found))
        page.finding(finding(found))
        _by_feature(page, found, stem)
        if (ages := found.ages) is not None:
            _by_age(page, found, ages, stem)
        if found.window is not None:
            _example(page, found, found.window, stem)
    return page


def summary(explanations: Sequence[Explanation]) -> str:
    return "\n".join(f"{_title(found)}: {finding(found)}" for found in explanations)


def finding(found: Explanation) -> str:
    top = [f"{name} ({POINTS * size:.2g})" for name, size in found.features[:3, :2].rows()]
    return f"{found.output} moves most with {', '.join(top)}, in mean percentage points."


def _title(found: Explanation) -> str:
    symbols, target = found.predictions["symbol"].unique(), found.model.recipe.target
    what = f"{target.orders} orders" if found.model.job == "fills" else f"horizon {target.horizon}"
    return f"{found.model.name}, {what}" + (f", {symbols[0]}" if len(symbols) == 1 else "")


def _by_feature(page: Page, found: Explanation, stem: str) -> None:
    features, samples = found.features, found.predictions
    days = samples.n_unique(["symbol", "date"])
    page.text(
        f"{len(samples):,} predictions were drawn at random from {days} day{'s' * (days > 1)}. The Shapley "
        f"values of each sum to its {found.output} less the baseline of {found.baseline:.3f}, which is the "
        "mean prediction for a random background of the same days."
    )
    shown = features[:SWARMS]
    caption = (
        "A dot is one prediction, and the most important feature is at the top. The colour is the rank of "
        "the feature's value at the decision time. For a feature of several columns, it is that of the "
        "column named on the right, which follows the Shapley values most closely."
    )
    title, height = f"Shapley values of {found.output}, by feature", 0.8 + 0.3 * len(shown)
    with page.figure(f"{stem}beeswarm", title, caption, height=height) as (axes,):
        _beeswarm(axes, found, shown)
    caption = (
        "Importance is the mean absolute Shapley value, as a probability. The correlation is of ranks, "
        "between the feature's values and the column."
    )
    page.table(f"{stem}features", features, caption, digits=4, folded=True)
    page.attach(f"{stem}shapley by feature", _values(found, found.by_feature), "Every value, by feature.")


def _beeswarm(axes: Axes, found: Explanation, shown: pl.DataFrame) -> None:
    colours = ScalarMappable(Normalize(0, 1), "coolwarm")
    values = POINTS * found.by_feature[shown["feature"].to_list()].to_numpy()
    for place, (row, column) in enumerate(zip(values.T, shown["column"], strict=True)):
        rank = (found.inputs[column].rank().to_numpy() - 0.5) / len(row)
        heights = place + _stacked(row, float(np.ptp(values)) or 1)
        axes.scatter(row, heights, 11, colours.to_rgba(rank), linewidths=0.2, edgecolors=GREY)
    axes.axvline(0, color=GREY, linewidth=0.8, zorder=0.9)
    axes.set(xlabel=VALUE, ylim=(len(shown) - 0.4, -0.6))
    axes.set_yticks(range(len(shown)), shown["feature"])
    columns = [column * (column != feature) for feature, column in shown["feature", "column"].rows()]
    right = axes.secondary_yaxis("right")
    right.set_yticks(range(len(shown)), columns)
    right.tick_params(length=0, labelcolor=GREY)
    right.spines[:].set_visible(False)
    bar = axes.figure.colorbar(colours, ax=axes, aspect=35, pad=0.02, label="Feature's value (rank)")
    bar.set_ticks([0, 1], labels=["low", "high"])


def _stacked(values: np.ndarray, width: float) -> np.ndarray:
    """Heights within a swarm: dots that would cover one another go to either side in turn."""
    bins = pl.DataFrame({"bin": np.round(values / width * SWARM_BINS)})
    turn = bins.select(pl.int_range(pl.len()).shuffle(0).over("bin")).to_series().to_numpy()
    layers = (turn + 1) // 2 * (-1.0) ** turn
    return 0.4 * layers / max(np.abs(layers).max(), 5)


def _by_age(page: Page, found: Explanation, ages: pl.DataFrame, stem: str) -> None:
    assert found.by_age is not None
    caption = (
        "The same predictions, shared among bands of the window instead. Age 0 is the decision time, with "
        "every input outside the window: the order, and any sums over the past. Older bands hold more "
        "steps, and each panel has its own scale."
    )
    title = f"Shapley values of {found.output}, by age"
    with page.figure(f"{stem}ages", title, caption, panels=2, width_ratios=[1, 8]) as panels:
        for axes, bands, name in zip(panels, (ages[:1], ages[1:]), ("Present", "Past"), strict=True):
            bars = axes.bar(bands["age"].str.replace("-", "\N{EN DASH}"), POINTS * bands["importance"])
            axes.bar_label(bars, fmt="%.2g", fontsize=8, padding=2)
            axes.set(title=name, xlabel=_age_label(found), ymargin=0.12)
            axes.grid(axis="x", visible=False)
        panels[0].set(ylabel=IMPORTANCE, xmargin=0.2)
    page.table(f"{stem}ages", ages, "The mean absolute Shapley value of each band.", digits=4, folded=True)
    page.attach(f"{stem}shapley by age", _values(found, found.by_age), "Every value, by age.")


def _example(page: Page, found: Explanation, window: pl.DataFrame, stem: str) -> None:
    example, attention = found.predictions.row(found.example, named=True), found.attention
    when = f"{example['time']:%Y-%m-%d %H:%M:%S.%f}" if example["time"] else f"row {example['row']:,}"
    order = f"a {example['side']} order at {example['price']:.12g} in " if "side" in example else ""
    page.subsection("One prediction")
    page.text(
        f"The prediction furthest from the baseline is {found.output} = {example['prediction']:.3f}, for "
        f"{order}{example['symbol']} at {when}."
    )
    age = pl.Series("age", np.arange(len(window))[::-1])
    if attention is not None:
        if attention.example.shape[1] > 1:
            _heatmaps(page, found, attention, stem)
        weights = {
            f"{kind}_head_{head}": row
            for kind, rows in (("example", attention.example[:, -1]), ("mean", attention.mean))
            for head, row in enumerate(rows)
        }
        caption = "The row that predictions use: the example's, and its mean over samples."
        page.attach(f"{stem}attention", pl.DataFrame({"age": age, **weights}), caption)
    elif len(window) > LONGEST_MAP:
        page.note(f"Attention is mapped for windows of up to {LONGEST_MAP:,} steps.")
    _paths(page, found, window, stem)
    page.attach(f"{stem}window", window.select(age, pl.all()), "The example's window, before scaling.")


def _heatmaps(page: Page, found: Explanation, attention: Attention, stem: str) -> None:
    heads, steps = attention.mean.shape
    caption = (
        "Each row is how one step weighs itself and the steps before it. Only the marked row, that of the "
        "decision time, reaches the prediction; it is drawn again, enlarged, below each map."
    )
    if attention.networks > 1:
        caption += f" The model has {attention.networks} such networks, and this is the first."
    title = "Attention weights of each head"
    with page.figure(
        f"{stem}attention", title, caption, panels=heads, columns=MAPS_ACROSS, height=2.4, sharey=True
    ) as panels:
        scale = LogNorm(0.1 / steps, 1, clip=True)
        for head, (axes, weights) in enumerate(zip(panels, attention.example, strict=True)):
            _heatmap(axes, weights, scale)
            axes.set(title=f"Head {head}", xlabel=_age_label(found, "Key's age"))
        for axes in panels[::MAPS_ACROSS]:
            axes.set_ylabel(_age_label(found, "Query's age"))
        panels[0].figure.colorbar(panels[0].images[0], ax=panels, pad=0.02, label="Weight (a row sums to 1)")


def _heatmap(axes: Axes, weights: np.ndarray, scale: LogNorm) -> None:
    """Ages fall to the right and downwards, so the last row is at the bottom, above its enlarged copy."""
    steps = len(weights)
    oldest, newest, strip = steps - 0.5, -0.5, steps / 12
    below = newest - 1.4 * strip
    past = np.ma.masked_where(~np.tri(steps, dtype=bool), weights)
    for rows, bottom, height in (past, newest, steps), (weights[-1:], below, strip):
        extent = oldest, newest, bottom, bottom + height
        axes.imshow(rows, "viridis", scale, aspect="auto", extent=extent)
    for bottom, height in (newest, 1), (below, strip):
        mark = Rectangle((newest, bottom), steps, height, fill=False, edgecolor=COLOURS[1], clip_on=False)
        axes.add_patch(mark).set(linewidth=1.1, zorder=3, label="The row that the prediction uses")
    ticks = [tick for tick in MaxNLocator(4, integer=True).tick_values(0, steps - 1) if 0 <= tick < steps]
    axes.set(xticks=ticks, yticks=ticks, xlim=(oldest, newest), ylim=(below - 0.2 * strip, oldest))
    axes.grid(visible=False)


def _paths(page: Page, found: Explanation, window: pl.DataFrame, stem: str) -> None:
    kept = [
        [name for name in found.columns[feature] if name in window] for feature in found.features["feature"]
    ]
    names = [name for turn in zip_longest(*kept) for name in turn if name][
        :PATHS
    ]  # one of each feature first
    age, attention = np.arange(len(window))[::-1], found.attention
    caption = (
        "Columns of the window, those of the most important features first. The default features are "
        "logarithms of ticks, shares or time, but for the imbalance; the paper's are prices and shares."
    )
    above = 0 if attention is None else 1
    title = "The example's window" + ", and the attention paid to it" * above
    layout: dict[str, Any] = {"columns": 1, "sharex": True, "height_ratios": [2.2] * above + [1] * len(names)}
    with page.figure(
        f"{stem}paths", title, caption, panels=above + len(names), height=0.66, **layout
    ) as panels:
        if attention is not None:
            for head, weights in enumerate(attention.example[:, -1]):
                panels[0].plot(age, weights, drawstyle="steps-mid", linewidth=1.1, label=f"Head {head}")
            panels[0].set_yscale("log")
            panels[0].set_ylim(0.01 / len(window), 1.2)
        for axes, name in zip(panels[above:], names, strict=True):
            axes.plot(age, window[name], color=INK, drawstyle="steps-mid", linewidth=0.9)
            axes.yaxis.set_major_locator(MaxNLocator(2))
        for axes, name in zip(panels, ["attention weight"] * above + names, strict=True):
            axes.set_ylabel(name, rotation=0, ha="right", va="center", fontsize=8.5)
        panels[-1].set(xlabel=_age_label(found), xlim=(len(window) - 0.5, -0.5))
        panels[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
        panels[0].figure.align_ylabels(panels)
        panels[0].figure.supylabel("Value as the model reads it, before scaling")


def _values(found: Explanation, values: pl.DataFrame) -> pl.DataFrame:
    """A feature may have the name of a key, such as `size`."""
    named = values.select(pl.all().name.prefix("shapley_"))
    return found.predictions.with_columns(baseline=found.baseline).hstack(named)


def _age_label(found: Explanation, name: str = "Age") -> str:
    return f"{name} ({found.model.recipe.inputs.window_in})"
