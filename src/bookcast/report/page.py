"""A page that opens offline as one file, with its figures and tables also saved for use in a paper.

    page = Page("Spreads", notes=["The data is simulated."])
    page.section("By time of day")
    page.table("spreads", frame, "Median spread, in ticks.")
    with page.figure("spreads", "Spread through the day", "Medians of five minutes.") as axes:
        axes[0].plot(hour, spread)
    page.write(folder / "report.html")

All text is taken literally: none of it is read as HTML, LaTeX, mathtext or a path.
"""

import base64
import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import polars as pl
from matplotlib.axes import Axes

from bookcast.files import staged
from bookcast.report.cells import Cells
from bookcast.report.style import WIDTH, legend_below, render, styled_figure
from bookcast.tables import write_table


class Page:
    """Parts appear in the order of the calls. Nothing is written before `write`."""

    def __init__(self, title: str, notes: Iterable[str] = (), subtitle: str = "") -> None:
        self.title = title
        self.subtitle = subtitle
        self.notes = list(notes)  # what the reader must know first; shown at the top, whenever added
        self._parts: list[dict[str, Any]] = []
        self._files: dict[str, bytes | pl.DataFrame] = {}
        self._stems: set[str] = set()

    def section(self, title: str) -> None:
        self._parts.append({"kind": "section", "text": title})

    def subsection(self, title: str) -> None:
        self._parts.append({"kind": "subsection", "text": title})

    def text(self, paragraph: str) -> None:
        self._parts.append({"kind": "text", "text": paragraph})

    def finding(self, sentence: str) -> None:
        """A main result, in larger type."""
        self._parts.append({"kind": "finding", "text": sentence})

    def note(self, warning: str) -> None:
        """A paragraph that stands out, in place."""
        self._parts.append({"kind": "note", "text": warning})

    def facts(self, facts: Mapping[str, object]) -> None:
        self._parts.append({"kind": "facts", "facts": facts})

    def table(
        self,
        name: str,
        frame: pl.DataFrame,
        caption: str = "",
        *,
        shown: pl.DataFrame | None = None,
        digits: int = 3,
        bold: Collection[tuple[int, str]] = (),
        folded: bool = False,
    ) -> None:
        """Show a table and save it as tables/NAME.csv, unrounded, and tables/NAME.tex.

        `shown` stands in for `frame` on the page and in LaTeX. `bold` holds pairs of row and column name.
        A `folded` table opens on a click.
        """
        stem = self._stem("tables", name)
        cells = Cells.of(frame if shown is None else shown, digits, bold)
        self._files |= {f"{stem}.csv": frame, f"{stem}.tex": cells.latex().encode()}
        self._parts.append({"kind": "table", "text": caption, "cells": cells, "stem": stem, "folded": folded})

    def attach(self, name: str, frame: pl.DataFrame, caption: str) -> None:
        """Save a table that is too long to show as tables/NAME.csv, and say where it is."""
        stem = self._stem("tables", name)
        self._files[f"{stem}.csv"] = frame
        self._parts.append({"kind": "attachment", "text": caption, "stem": stem})

    @contextmanager
    def figure(
        self,
        name: str,
        title: str,
        caption: str = "",
        *,
        panels: int = 1,
        columns: int = 3,
        height: float = 2.8,
        width: float = WIDTH,
        legend: bool = True,
        **subplots: Any,
    ) -> Iterator[list[Axes]]:
        """Yield a list of `panels` axes, then show the figure and save it as figures/NAME.png and .pdf.

        `height` is in inches for each row of panels. Whatever has a label joins one legend below them.
        Other keywords, such as `sharey`, go to `Figure.subplots`.
        """
        columns = min(columns, panels)
        rows = math.ceil(panels / columns)
        with styled_figure((width, rows * height + 0.7)) as figure:
            grid = list(figure.subplots(rows, columns, squeeze=False, **subplots).flat)
            for spare in grid[panels:]:
                spare.remove()
            figure.suptitle(title)
            yield grid[:panels]
            if legend:
                legend_below(figure)
            images = render(figure)
        stem = self._stem("figures", name)
        self._files |= {f"{stem}.{suffix}": image for suffix, image in images.items()}
        png = base64.b64encode(images["png"]).decode()
        part = {"text": caption, "title": title, "png": png, "stem": stem, "share": min(width / WIDTH, 1)}
        self._parts.append({"kind": "figure", **part})

    def html(self) -> str:
        source = files("bookcast.report").joinpath("page.html.jinja").read_text(encoding="utf-8")
        template = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(source)
        return template.render(title=self.title, subtitle=self.subtitle, notes=self.notes, parts=self._parts)

    def write(self, path: Path) -> None:
        """Write figures/ and tables/ beside `path`, and then the page."""
        for name, content in [*self._files.items(), (path.name, self.html().encode())]:
            if isinstance(content, pl.DataFrame):
                write_table([content], path.parent / name)
            else:
                with staged(path.parent / name) as scratch:
                    scratch.write_bytes(content)

    def _stem(self, folder: str, name: str) -> str:
        """A relative path without a suffix that is safe on any file system and not yet taken."""
        plain = stem = f"{folder}/{re.sub('[^a-z0-9]+', '-', name.lower()).strip('-')[:80] or 'unnamed'}"
        copies = 1
        while stem in self._stems:
            copies += 1
            stem = f"{plain}-{copies}"
        self._stems.add(stem)
        return stem
