"""Tables as people read them: rounded numbers, and LaTeX."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

MISSING = "\N{EN DASH}"
_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        **{chr(code): " " for code in [*range(32), 127]},
        **{character: f"{{{character}}}" for character in "[]*"},  # these would extend the line break before
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "µ": r"$\mu$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        MISSING: "--",
    }
)


def spell_number(value: float | None, digits: int = 3) -> str:
    """`digits` decimals, or fewer from 100 up. What is missing is a dash."""
    if value is None or math.isnan(value):
        return MISSING
    decimals = 0 if abs(value) >= 1000 else min(digits, 1) if abs(value) >= 100 else digits
    return f"{value:z,.{decimals}f}"


def spell_estimate(value: float | None, low: float | None, high: float | None, digits: int = 3) -> str:
    """A value with its interval, if it has one."""
    centre, start, end = (spell_number(number, digits) for number in (value, low, high))
    return centre if start == MISSING else f"{centre} [{start}, {end}]"


def spell_cell(value: Any, digits: int) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None or isinstance(value, float):
        return spell_number(value, digits)
    return f"{value:,}" if isinstance(value, int) else str(value)


class Cell(NamedTuple):
    text: str
    bold: bool


@dataclass(frozen=True)
class Cells:
    header: list[str]
    rows: list[list[Cell]]
    numeric: list[bool]  # by column; numbers align to the right

    @classmethod
    def of(cls, frame: pl.DataFrame, digits: int, bold: Collection[tuple[int, str]]) -> "Cells":
        rows = [
            [Cell(spell_cell(value, digits), (index, column) in bold) for column, value in row.items()]
            for index, row in enumerate(frame.iter_rows(named=True))
        ]
        numeric = [
            not any(character.isalpha() for row in rows for character in row[column].text)
            for column in range(frame.width)
        ]
        return cls(frame.columns, rows, numeric)

    def latex(self) -> str:
        """A `tabular` for the booktabs package."""
        return "\n".join(
            [
                rf"\begin{{tabular}}{{{''.join('r' if right else 'l' for right in self.numeric)}}}",
                r"\toprule",
                _latex_row([Cell(name, bold=False) for name in self.header]),
                r"\midrule",
                *map(_latex_row, self.rows),
                r"\bottomrule",
                "\\end{tabular}\n",
            ]
        )


def _latex_row(row: list[Cell]) -> str:
    texts = [(cell.text.translate(_LATEX), cell.bold) for cell in row]
    return " & ".join(rf"\textbf{{{text}}}" if bold else text for text, bold in texts) + r" \\"


def with_companions(frame: pl.DataFrame, scores: Iterable[str]) -> list[str]:
    """Those columns, each followed by its interval and its deviation over seeds."""
    names = (score + suffix for score in scores for suffix in ("", "_low", "_high", "_sd"))
    return [name for name in names if name in frame.columns]


def spell_score(row: Mapping[str, Any], score: str, digits: int = 3) -> str:
    """Such as `0.210 [0.150, 0.270] ± 0.012`, where the last is the deviation over seeds."""
    text = spell_estimate(row[score], row.get(f"{score}_low"), row.get(f"{score}_high"), digits)
    deviation = spell_number(row.get(f"{score}_sd"), digits)
    return text if deviation == MISSING else f"{text} ± {deviation}"


def spelled(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with each score and its companions as one column of text."""
    scores = [name for name in frame.columns if len(with_companions(frame, [name])) > 1]
    rows = frame.to_dicts()
    texts = [pl.Series(score, [spell_score(row, score) for row in rows], pl.String) for score in scores]
    return frame.drop(set(with_companions(frame, scores)) - set(scores)).with_columns(texts)
