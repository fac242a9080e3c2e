"""`bookcast backtest`."""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

from bookcast.cli.options import (
    Data,
    Hours,
    Levels,
    Model,
    OutFolder,
    Symbols,
    Tick,
    given,
    listed,
    open_data,
)

Deadline = Annotated[
    str | None, Option(metavar="SPAN", help="How long a posted order waits before it crosses. Default: 10s.")
]
Latency = Annotated[
    str | None, Option(metavar="SPAN", help="Delay of every order, such as 1ms. Default: as in training.")
]
Size = Annotated[int | None, Option(metavar="SHARES", help="Of each order. Default: as in training.")]
MakerFee = Annotated[
    float | None, Option(metavar="X", help="In the currency a share; -0.002 is a rebate. Default: 0.")
]
TakerFee = Annotated[float | None, Option(metavar="X", help="In the currency a share, as 0.003. Default: 0.")]
Moves = Annotated[Path | None, Option(metavar="MODEL", help="A move model whose forecast the policy adds.")]
At = Annotated[str | None, Option(metavar="clock|moments", help="When to decide. Default: clock.")]
PerDay = Annotated[int | None, Option(metavar="N", help="Decision times a day. Default: 20000.")]
Seed = Annotated[int | None, Option(help="Of the decision times. Default: 0.")]
Markouts = Annotated[
    str | None, Option(metavar="SPANS", help="Times after a fill. Default: 0s,10ms,100ms,1s,10s.")
]
IncludeTraining = Annotated[
    bool, Option("--include-training", help="Also use the period that the model was fitted on.")
]


def backtest(
    model: Model,
    data: Data,
    out: OutFolder,
    deadline: Deadline = None,
    latency: Latency = None,
    size: Size = None,
    maker_fee: MakerFee = None,
    taker_fee: TakerFee = None,
    moves: Moves = None,
    markouts: Markouts = None,
    at: At = None,
    per_day: PerDay = None,
    seed: Seed = None,
    include_training: IncludeTraining = False,
    symbols: Symbols = None,
    hours: Hours = None,
    tick: Tick = None,
    levels: Levels = None,
) -> None:
    """Replay what acting on a model would have cost or earned.

    A fill model chooses between posting and crossing; a move model trades the way that it points. Only data
    after the model's training period is used. Orders are assumed to have no market impact.
    """
    from bookcast.report.backtest import summary
    from bookcast.studies.backtest import backtest

    terms = given(deadline=deadline, latency=latency, size=size, maker_fee=maker_fee, taker_fee=taker_fee)
    others = given(
        markouts=listed(markouts), at=at, per_day=per_day, seed=seed, include_training=include_training
    )
    days = open_data(data, symbols, hours, tick, levels)
    echo(summary(backtest(model, days, out, moves=moves, **terms, **others)))
    echo(f"report: {out / 'report.html'}")
