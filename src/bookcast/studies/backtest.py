"""From a model and data to a backtest and its report."""

import os
from collections import deque
from typing import Any

from bookcast.analysis.post_or_cross import PostOrCross
from bookcast.analysis.replay import Backtest, Conditions, Replay
from bookcast.analysis.round_trips import RoundTrips
from bookcast.errors import BookcastError
from bookcast.files import staged_folder
from bookcast.market.days import Days
from bookcast.market.options import Options
from bookcast.market.read import read
from bookcast.models.selection import Selection
from bookcast.tables import write_table


def backtest(
    model: Any, data: Any, out: str | os.PathLike[str] | None = None, *, moves: Any = None, **settings: Any
) -> Backtest:
    """What acting on a model would have cost or earned, on data after its training and validation parts.

    A fill model chooses between posting and crossing. A move model trades the way that it points.
    Orders are assumed to have no market impact.

    Args:
        model: a fitted model, its folder, or a run.
        out: a new or empty folder for report.html, decisions.parquet, figures/ and tables/. It appears
            whole or not at all.
        moves: a move model, its folder or a run, whose forecast a fill model's policy also uses.
        settings: `deadline`, `latency`, `size`, `maker_fee`, `taker_fee`, `markouts`, `at`, `per_day`,
            `seed` and `include_training`; and `symbols`, `hours`, `tick` and `levels`, as for `read`.
    """
    days = read(data, **dict(Options.taken_from(settings)))
    replay = _replay(Selection(model), moves and Selection(moves), days, Conditions(**settings))
    if out is None:
        deque(replay.decisions(), maxlen=0)
        return replay.result()
    from bookcast.report.backtest import backtest_page  # matplotlib is slow to import

    with staged_folder(out) as folder:
        write_table(replay.decisions(), folder / "decisions.parquet")
        found = replay.result()
        backtest_page(found).write(folder / "report.html")
    return found


def _replay(models: Selection, moves: Selection | None, days: Days, conditions: Conditions) -> Replay:
    if moves and (models.job, moves.job) != ("fills", "moves"):
        raise BookcastError(
            f"--moves adds a move model to a fill model, but {models.origin} predicts {models.job} and "
            f"{moves.origin} predicts {moves.job}"
        )
    if models.job == "moves":
        return RoundTrips(days, models.by_symbol(days), conditions)
    return PostOrCross(days, models.by_symbol(days), moves.by_symbol(days) if moves else {}, conditions)
