"""The look that all figures share. Nothing here touches pyplot or leaves a setting changed."""

import io
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter, LogFormatter, NullLocator

from bookcast.units import SECOND, UNITS

INK, GREY, FAINT = "#1c2430", "#78828f", "#e4e8ed"
# Okabe and Ito's colours come first, since they stay apart for colour-blind readers.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5d3a9b", "#8c6d31"]
DASHES = ["-", "--", "-.", ":"]
WIDTH = 9.0  # inches; the page's column
LEGEND_LINE = 0.18  # inches
STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.labelcolor": INK,
    "axes.prop_cycle": f"cycler(color={COLOURS})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9.5,
    "axes.titley": 1.0,  # a fixed place spares measuring every tick to find one
    "figure.labelsize": 9,
    "figure.titlesize": 11,
    "figure.titleweight": "bold",
    "font.size": 9,
    "grid.color": FAINT,
    "legend.fontsize": 8.5,
    "legend.frameon": False,
    "lines.linewidth": 1.5,
    "lines.markersize": 4,
    "text.color": INK,
    "text.parse_math": False,  # a dollar sign in a symbol or a model's name is only that
    "xtick.color": GREY,
    "xtick.labelcolor": INK,
    "xtick.labelsize": 8,
    "ytick.color": GREY,
    "ytick.labelcolor": INK,
    "ytick.labelsize": 8,
}
_UNLABELLED = re.compile(r"_(child\d+|container\d+|nolegend_)|")


@contextmanager
def styled_figure(size: tuple[float, float]) -> Iterator[Figure]:
    """An empty figure. Draw and render it inside the block, since matplotlib reads its settings late."""
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update(STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(figsize=size, dpi=180, layout="constrained")
        FigureCanvasAgg(figure)
        yield figure


def render(figure: Figure) -> dict[str, bytes]:
    """The figure as a PNG for screens and a PDF for papers, by suffix. The layout is worked out once."""
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            if isinstance(axis.get_major_formatter(), LogFormatter):  # it writes mathtext, which is off
                axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
                axis.set_minor_locator(NullLocator())
    if layout := figure.get_layout_engine():
        layout.execute(figure)
    figure.set_layout_engine(None)
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", pil_kwargs={"compress_level": 3})
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}


def line_styles(names: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Keyword arguments of `plot` that give each name its own colour and dashes, and label it."""
    return {
        name: {
            "color": COLOURS[index % len(COLOURS)],
            "linestyle": DASHES[index // len(COLOURS) % len(DASHES)],
            "label": name,
        }
        for index, name in enumerate(names)
    }


def legend_below(figure: Figure) -> None:
    """One legend under all panels, with each label once."""
    artists: list[Any] = [
        artist
        for axes in figure.axes
        for artist in (*axes.lines, *axes.collections, *axes.patches, *axes.containers)
    ]
    labelled: dict[str, Any] = {}
    for artist in artists:
        if not _UNLABELLED.fullmatch(label := str(artist.get_label() or "")):
            labelled.setdefault(label, artist)
    if labelled:
        columns = max(1, int(figure.get_figwidth() * 13) // (max(map(len, labelled)) + 8))
        figure.set_figheight(figure.get_figheight() + LEGEND_LINE * ((len(labelled) - 1) // columns))
        # Labels are set afterwards because matplotlib drops any that starts with an underscore.
        legend = figure.legend(
            labelled.values(), ["-"] * len(labelled), loc="outside lower center", ncols=columns
        )
        for text, label in zip(legend.get_texts(), labelled, strict=True):
            text.set_text(label)


def spell_seconds(seconds: float) -> str:
    """A duration as people say it, such as `100 ms`."""
    unit = next((unit for unit in ("s", "ms", "us") if seconds * SECOND >= UNITS[unit] * 0.9995), "ns")
    return f"{seconds * SECOND / UNITS[unit]:,.5g} {unit.replace('u', 'µ')}"


def duration_ticks(axis: Axis, shortest: float, longest: float, most: int = 5) -> None:
    """Label a logarithmic axis of seconds at up to `most` powers of ten."""
    powers = [10.0**power for power in range(6, -10, -1) if shortest <= 10.0**power <= longest]
    axis.set_major_locator(FixedLocator(powers[:: len(powers) // (most + 1) + 1] or [shortest, longest]))
    axis.set_major_formatter(FuncFormatter(lambda seconds, _: spell_seconds(seconds)))
    axis.set_minor_locator(NullLocator())
