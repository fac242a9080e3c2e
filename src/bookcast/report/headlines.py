"""A study's main scores, for a terminal."""

import polars as pl

from bookcast.report.cells import spell_estimate, spell_number
from bookcast.scores.blocks import FEWEST_BLOCKS

SCORES = {
    "mcc": "MCC",
    "log_loss": "log loss",
    "rcll": "RCLL",
    "gain": "gain",
    "gain_clock": "gain at clock times",
}


def headlines(scores: pl.DataFrame) -> str:
    """`scores` is the table of scores.csv. Its symbols and horizons are named only if there are several."""
    keys = [name for name in ("symbol", "horizon") if name in scores and scores[name].n_unique() > 1]
    if "at" in scores and (scores["at"] == "clock").all():
        scores = scores.drop("gain")  # which repeats the gain at clock times
    rows = scores.to_dicts()
    columns = [_aligned([name, *(str(row[name]) for row in rows)]) for name in keys]
    columns.append(
        _aligned(["  model", *(f"{'*' if row['selected'] else ' '} {row['model']}" for row in rows)])
    )
    for name, heading in SCORES.items():
        if name in scores and scores[name].count():
            columns.append(_aligned([f" {heading}", *(_estimate(row, name) for row in rows)]))
    lines = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
    lines.append("Scores are of the test period. Validation selected *. Brackets hold 95% intervals.")
    if (scores["blocks"] < FEWEST_BLOCKS).any():
        lines.append("Where there are none, the period is too short for the horizon; add data or shorten it.")
    return "\n".join(lines)


def _estimate(row: dict, name: str) -> str:
    """With room for a sign. Only scores against the baseline have their interval, if it has any width."""
    low, high = row.get(f"{name}_low"), row.get(f"{name}_high")
    if name in ("rcll", "log_loss") or spell_number(low) == spell_number(high):
        low = high = None
    text = spell_estimate(row[name], low, high)
    return text if text.startswith("-") else f" {text}"


def _aligned(cells: list[str]) -> list[str]:
    width = max(map(len, cells))
    return [cell.ljust(width) for cell in cells]
