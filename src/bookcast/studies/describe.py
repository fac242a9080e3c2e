"""From data to its statistics and their report."""

import os
from typing import Any

from bookcast.analysis.description import Description, description
from bookcast.files import staged_folder
from bookcast.market.read import read
from bookcast.tables import write_table


def describe(data: Any, out: str | os.PathLike[str] | None = None, **options: Any) -> Description:
    """Market statistics, fill curves, intraday patterns and data quality, pooled over each symbol's days.

    Args:
        out: a new or empty folder for report.html, figures/ and tables/. It appears whole or not at all.
        options: `symbols`, `hours`, `tick` and `levels`, as for `read`.
    """
    if out is None:
        return description(read(data, **options))
    from bookcast.report.description import description_page  # matplotlib is slow to import

    with staged_folder(out) as folder:
        found = description(read(data, **options))
        description_page(found).write(folder / "report.html")
        plotted = {"curves": found.curves, "intraday": found.intraday, "signals": found.signals}
        for name, frame in plotted.items():
            if frame is not None:
                write_table([frame], folder / "tables" / f"{name}.csv")
    return found
