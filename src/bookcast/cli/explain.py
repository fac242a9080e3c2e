"""`bookcast explain`."""

from typing import Annotated

from typer import Option, echo

from bookcast.cli.options import Data, Hours, Levels, Model, OutFolder, Symbols, Tick, given, open_data
from bookcast.cli.predict import At


def explain(
    model: Model,
    data: Data,
    out: OutFolder,
    within: Annotated[
        str | None, Option(metavar="10s", help="The span whose fill probability is explained. Default: 10s.")
    ] = None,
    samples: Annotated[
        int | None, Option(help="Predictions to explain. Default: 200; fewer for slow models.")
    ] = None,
    background: Annotated[
        int | None, Option(help="Samples to compare each with. Default: 32; fewer for slow models.")
    ] = None,
    at: At = "moments",
    seed: Annotated[int | None, Option(help="Of the samples and the orders of features. Default: 0.")] = None,
    symbols: Symbols = None,
    hours: Hours = None,
    tick: Tick = None,
    levels: Levels = None,
) -> None:
    """Report what a model leans on: Shapley values by feature and by age, and attention maps."""
    from bookcast.report.explanation import summary
    from bookcast.studies.explain import explain

    effort = given(samples=samples, background=background, at=at, seed=seed)
    echo(summary(explain(model, open_data(data, symbols, hours, tick, levels), out, within=within, **effort)))
    echo(f"report: {out / 'report.html'}")
