"""From a model and data to explanations and their report."""

import os
from typing import Any

from bookcast.analysis.explanation import Effort, Explanation, explanation
from bookcast.errors import require
from bookcast.files import staged_folder
from bookcast.market.days import Days
from bookcast.market.options import Options
from bookcast.market.read import read
from bookcast.models.selection import Selection


def explain(
    model: Any,
    data: Any,
    out: str | os.PathLike[str] | None = None,
    *,
    within: str | None = None,
    **settings: Any,
) -> list[Explanation]:
    """Shapley values by feature and by age, and attention maps, for a random sample of predictions.

    Args:
        model: a fitted model, its folder, or a run. Each of a run's models gives one explanation.
        out: a new or empty folder for report.html, figures/ and tables/. It appears whole or not at all.
        within: the span whose fill probability is explained. Default: 10s, or the horizon if that is shorter.
            For a move model, `p_up - p_down` is.
        settings: `samples` (200) and `background` (32), fewer for long windows or the whole book;
            `at` ("moments" or "clock") and `seed`; and `symbols`, `hours`, `tick` and `levels`, as for
            `read`.
    """
    require("captum", "explain")
    days = read(data, **dict(Options.taken_from(settings)))
    effort, selection = Effort(**settings), Selection(model)
    if out is None:
        return _explanations(selection, days, within, effort)
    from bookcast.report.explanation import explanation_page  # matplotlib is slow to import

    with staged_folder(out) as folder:
        found = _explanations(selection, days, within, effort)
        explanation_page(found).write(folder / "report.html")
    return found


def _explanations(selection: Selection, days: Days, within: str | None, effort: Effort) -> list[Explanation]:
    """Each model is explained on the symbols that it serves."""
    served: dict[Any, list[str]] = {}
    for symbol, models in selection.by_symbol(days).items():
        for model in models:
            served.setdefault(model, []).append(symbol)
    return [explanation(model, read(days, symbols=own), within, effort) for model, own in served.items()]
