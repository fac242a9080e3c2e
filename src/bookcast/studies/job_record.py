"""What a finished job leaves for the scores and the report.

A job's `predictions` file holds its test period in order of date, symbol and time. Jobs that share
`group`, `fold` and `horizon` have the same rows. Each has `symbol`, `date`, `time`, `row`, `model`,
`seed` and `end_row`, and then:

- fills: `side`, `at`, `duration` (s), `outcome`, `log_likelihood`, one `p_fill_*` for each time asked,
  `spread` (ticks) and `queue` (shares ahead);
- moves: `horizon`, `p_down`, `p_flat`, `p_up`, `predicted`, `label`, `change` (ticks) and `span`
  (seconds to `end_row`; rows if the data has no clock).

A fill job also leaves `curves`: the same columns for an even sample of at most 50,000 of those rows, and
`curve`, an array of the fill probabilities at `curve_times`.
"""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class JobRecord:
    model: str  # as scores and predictions name it, such as "mlp" or "conv-transformer window=500"
    name: str  # the entry in the catalogue, such as "conv-transformer"
    window: int  # 1 for a model of the current book alone
    seed: int
    group: str  # the symbol that it was fitted on alone, or "" if symbols are pooled
    fold: int  # of a walk-forward study; else 0
    horizon: str  # of a move model; else ""
    validation_loss: float
    history: list[tuple[int, float, float]]  # step, training loss, validation loss
    parameters: int
    seconds: float
    predictions: Path
    curves: Path | None = None
    curve_times: list[float] = field(default_factory=list)  # seconds, rising
    class_edges: list[float] = field(default_factory=list)  # down is at most the first, up at least the last
    training_shares: list[float] = field(default_factory=list)  # of down, flat and up


@dataclass(frozen=True)
class StudyContext:
    """What the report says besides the scores."""

    baseline: str  # "marginal" or "naive"; always among the jobs
    selected: dict[tuple[str, str], str]  # (group, horizon) -> the model with the lowest validation loss
    facts: dict[str, str]  # the data, the split and the settings, as a table
    notes: list[str]  # what the reader must know first: simulated data, skipped models, failed jobs
    rope: float
    paper: bool = False  # the paper's protocol: folds of 500,000 rows and r = 1/n
    competing: bool = False  # cancelled and lost orders compete with fills; else they are censored
