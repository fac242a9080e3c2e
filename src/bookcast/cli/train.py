"""`bookcast train`, `run` and `demo`: studies."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer, echo

from bookcast.cli import order_flags as flags
from bookcast.cli.options import Data, Hours, Levels, OutFolder, Symbols, Tick, given

app = Typer(help="Fit, score and compare models, and write a report.", no_args_is_help=True)

Models = Annotated[
    str | None, Option(metavar="A,B", help="Names, each perhaps with settings: 'trees,lstm window=100'.")
]
Preset = Annotated[
    str | None, Option(metavar="paper", help="The paper's labels, inputs, sizes and protocol.")
]
Features = Annotated[
    str | None, Option(metavar="micro|paper|order-flow|book|raw-book", help="Default: each model's own.")
]
Window = Annotated[
    int | None, Option(metavar="STEPS", help="Of the sequence models. Default: each model's own.")
]
WindowIn = Annotated[str | None, Option(metavar="moments|trades", help="A window's step. Default: moments.")]
Steps = Annotated[int | None, Option(help="The training budget: the most batches that a network is given.")]
MaxSamples = Annotated[
    int | None,
    Option(metavar="N", help="Thin each part to at most N samples; 0 keeps all. Default: 4000000."),
]
Seeds = Annotated[int | None, Option(metavar="N", help="Fit each model with N seeds. Default: 1.")]
Seed = Annotated[int | None, Option(help="The first seed. Default: 0.")]
ValidFrom = Annotated[str | None, Option(metavar="DATE", help="The first validation date. Default: at 60%.")]
TestFrom = Annotated[str | None, Option(metavar="DATE", help="The first test date. Default: at 80%.")]
Folds = Annotated[int | None, Option(metavar="N", help="Walk forward, refitting for each of N test periods.")]
PerSymbol = Annotated[
    bool | None, Option("--per-symbol/--pooled", help="A model for each symbol, or one for all.")
]
TestSymbols = Annotated[str | None, Option(metavar="A,B", help="Test on these, and train on the others.")]
Rope = Annotated[
    float | None,
    Option(help="A difference too small to matter. Default: 0.01 nats of gain, or 0.03 of a score."),
]
Workers = Annotated[int | None, Option(help="Jobs at once. Default: one for each core, or one on a GPU.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="Run the jobs on this Dask scheduler.")]
Device = Annotated[str | None, Option(metavar="auto|cpu|cuda", help="Default: a GPU if there is one.")]


@app.command()
def fills(
    data: Data,
    out: OutFolder,
    models: Models = None,
    preset: Preset = None,
    head: Annotated[str | None, Option(metavar="hazard|monotone", help="Default: each model's own.")] = None,
    within: Annotated[
        str | None,
        Option(metavar="SPANS", help="The times to predict and calibrate at. Default: 1s,10s,60s."),
    ] = None,
    orders: flags.Orders = None,
    horizon: flags.Horizon = None,
    at: Annotated[
        str | None, Option(metavar="moments|clock|both", help="When orders are placed. Default: both.")
    ] = None,
    per_day: flags.PerDay = None,
    cancels: Annotated[
        str | None,
        Option(metavar="compete|censor", help="Of tracked orders. Default: they compete with fills."),
    ] = None,
    hidden: flags.Hidden = None,
    cross: flags.Cross = None,
    rule: flags.Rule = None,
    level: flags.Level = None,
    inside: flags.Inside = None,
    size: flags.Size = None,
    latency: flags.Latency = None,
    event: flags.Event = None,
    features: Features = None,
    window: Window = None,
    window_in: WindowIn = None,
    steps: Steps = None,
    max_samples: MaxSamples = None,
    seeds: Seeds = None,
    seed: Seed = None,
    valid_from: ValidFrom = None,
    test_from: TestFrom = None,
    folds: Folds = None,
    per_symbol: PerSymbol = None,
    test_symbols: TestSymbols = None,
    rope: Rope = None,
    workers: Workers = None,
    cluster: Cluster = None,
    device: Device = None,
    symbols: Symbols = None,
    hours: Hours = None,
    tick: Tick = None,
    levels: Levels = None,
) -> None:
    """When will a limit order fill? Repeat the command to resume a run that was stopped."""
    settings = given(**locals())
    from bookcast.studies.run import train_fills

    echo(train_fills(**settings))


@app.command()
def moves(
    data: Data,
    out: OutFolder,
    models: Models = None,
    preset: Preset = None,
    horizon: Annotated[
        str | None,
        Option(
            metavar="10,50moments,2s", help="Changes of the mid, moments or time; one or more. Default: 10."
        ),
    ] = None,
    threshold: Annotated[
        float | None,
        Option(metavar="TICKS", help="A move of at most this is flat. Default: the training quartiles."),
    ] = None,
    features: Features = None,
    window: Window = None,
    window_in: WindowIn = None,
    steps: Steps = None,
    max_samples: MaxSamples = None,
    seeds: Seeds = None,
    seed: Seed = None,
    valid_from: ValidFrom = None,
    test_from: TestFrom = None,
    folds: Folds = None,
    per_symbol: PerSymbol = None,
    test_symbols: TestSymbols = None,
    rope: Rope = None,
    workers: Workers = None,
    cluster: Cluster = None,
    device: Device = None,
    symbols: Symbols = None,
    hours: Hours = None,
    tick: Tick = None,
    levels: Levels = None,
) -> None:
    """Where does the mid price go next? Repeat the command to resume a run that was stopped."""
    settings = given(**locals())
    from bookcast.studies.run import train_moves

    echo(train_moves(**settings))


def run(
    study: Annotated[Path, Argument(metavar="STUDY.toml", help="The flags of `train`, and `job`.")],
    data: Annotated[list[Path] | None, Argument(metavar="[DATA...]", help="Default: the file's.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: the file's.")] = None,
    steps: Steps = None,
    seeds: Seeds = None,
    symbols: Symbols = None,
    workers: Workers = None,
    cluster: Cluster = None,
    device: Device = None,
) -> None:
    """Run either kind of study from a file."""
    settings = given(**locals())
    from bookcast.studies.run import run

    echo(run(**settings))


def demo(out: OutFolder = Path("runs/demo"), workers: Workers = None) -> None:
    """Simulate a market, and run both studies on it."""
    from bookcast.market.ingest import ingest
    from bookcast.market.simulator import simulate
    from bookcast.studies.run import train_fills, train_moves

    ingest(simulate(days=5, events=20_000, market="large-tick"), out / "data")
    settings = given(steps=1_000, workers=workers)
    echo("When will an order fill? (simulated data)")
    echo(train_fills(out / "data", out / "fills", **settings))
    echo("\nWhere does the mid price go next? (simulated data)")
    echo(train_moves(out / "data", out / "moves", horizon=2, **settings))
