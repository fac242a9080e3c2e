"""`bookcast export`."""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

from bookcast.cli.options import Model


def export(
    model: Model,
    out: Annotated[Path, Option("--out", metavar="FILE", help="The .onnx file to write.")],
    symbol: Annotated[str | None, Option(help="Which, if a run has a model for each symbol.")] = None,
    horizon: Annotated[str | None, Option(help="Which, if a run has a model for each horizon.")] = None,
) -> None:
    """Write a model as one ONNX file, for live scoring and for other languages."""
    from bookcast.models.export import export
    from bookcast.models.selection import load

    chosen = load(model, symbol=symbol, horizon=horizon, device="cpu")
    export(chosen, out, [model])
    echo(f"{chosen.name}, for {chosen.job} at a horizon of {chosen.recipe.target.horizon}: {out}")
