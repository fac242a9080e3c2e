"""From data to its statistics and their report."""

import os
from pathlib import Path
from typing import Any

from bookcast.analysis.description import Description, survey
from bookcast.files import refuse_occupied, staged
from bookcast.market.read import read
from bookcast.tables import write_table


def describe(data: Any, out: str | os.PathLike[str] | None = None, **options: Any) -> Description:
    """Market statistics, fill curves, intraday patterns and data quality, pooled over each symbol's days.

    Args:
        out: a new or empty folder for report.html, figures/ and tables/. It appears whole or not at all.
        options: `symbols`, `hours`, `tick` and `levels`, as for `read`.
    """
    if out is None:
        return survey(read(data, **options))
    from bookcast.report.description import description_page  # matplotlib is slow to import

    folder = Path(out).expanduser()
    refuse_occupied(folder)
    days = read(data, **options)
    with staged(folder) as scratch:
        found = survey(days)
        description_page(found).write(scratch / "report.html")
        plotted = {"curves": found.curves, "intraday": found.intraday, "signals": found.signals}
        for name, frame in plotted.items():
            if frame is not None:
                write_table([frame], scratch / "tables" / f"{name}.csv")
    return found
