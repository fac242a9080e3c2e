"""From a model and data to explanations and their report."""

import os
from pathlib import Path
from typing import Any

from bookcast.analysis.explanation import Effort, Explanation, explanation
from bookcast.errors import require
from bookcast.files import refuse_occupied, staged
from bookcast.market.read import read
from bookcast.models.selection import Selection


def explain(
    model: Any,
    data: Any,
    out: str | os.PathLike[str] | None = None,
    *,
    within: str | None = None,
    **effort: Any,
) -> list[Explanation]:
    """Shapley values by feature and by age, and attention maps, for a random sample of predictions.

    Args:
        model: a fitted model, its folder, or a run. Each of a run's models gives one explanation.
        out: a new or empty folder for report.html, figures/ and tables/. It appears whole or not at all.
        within: the span whose fill probability is explained. Default: 10s, or the horizon if that is shorter.
            For a move model, `p_up - p_down` is.
        effort: `samples` (200) and `background` (32), fewer for long windows or the whole book;
            `at` ("moments" or "clock") and `seed`.
    """
    require("captum", "explain")
    chosen, folder = Effort(**effort), None if out is None else Path(out).expanduser()
    if folder:
        refuse_occupied(folder)
    selection, days = Selection(model), read(data)
    served: dict[Any, list[str]] = {}
    for symbol, models in selection.by_symbol(days).items():
        for each in models:
            served.setdefault(each, []).append(symbol)
    found = [
        explanation(each, read(days, symbols=symbols), within, chosen) for each, symbols in served.items()
    ]
    if folder:
        from bookcast.report.explanation import explanation_page  # matplotlib is slow to import

        with staged(folder) as scratch:
            explanation_page(found).write(scratch / "report.html")
    return found
