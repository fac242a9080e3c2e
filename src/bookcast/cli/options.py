"""Arguments and flags that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from bookcast.market.days import Days

Data = Annotated[list[Path], Argument(metavar="DATA...", help="Vendor files, archives, folders or stores.")]
Model = Annotated[Path, Argument(metavar="MODEL", help="A model folder, or a run for its selected model.")]
OutFolder = Annotated[Path, Option("--out", metavar="DIR", help="The folder to write.")]
OutTable = Annotated[Path, Option("--out", metavar="FILE", help="The table to write: .parquet or .csv.")]
Symbols = Annotated[str | None, Option(metavar="A,B", help="Read only these symbols.")]
Levels = Annotated[int | None, Option(help="Book levels to keep or rebuild.")]
Tick = Annotated[float | None, Option(help="Tick size in the currency. Default: inferred from the orders.")]
Hours = Annotated[
    str | None, Option(metavar="all|HH:MM-HH:MM", help="When to take samples. Default: regular hours.")
]


def listed(text: str | None) -> list[str] | None:
    """The items of a comma-separated flag."""
    return None if text is None else [item.strip() for item in text.split(",") if item.strip()]


def given(**flags: Any) -> dict[str, Any]:
    """The flags that were set, so that each default stays in one place: the Python interface."""
    return {name: value for name, value in flags.items() if value is not None}


def open_data(
    data: list[Path], symbols: str | None, hours: str | None, tick: float | None, levels: int | None = None
) -> "Days":
    from bookcast.market.read import read

    return read(data, **given(symbols=listed(symbols), hours=hours, tick=tick, levels=levels))
