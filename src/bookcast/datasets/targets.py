"""What a model learns: the fate of an order, or the move of the mid."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from bookcast.datasets.cache import Arrays
from bookcast.datasets.queries import Queries
from bookcast.datasets.survey import Survey
from bookcast.errors import BookcastError
from bookcast.features.columns import unsquash
from bookcast.features.orders import QUEUE
from bookcast.features.state import DEPTH
from bookcast.labels.fills import Sampling, sample_orders
from bookcast.labels.instants import Instants, generator, moments
from bookcast.labels.moves import Horizon, price_moves
from bookcast.labels.orders import Fills, Orders
from bookcast.market.day import BUY, SELL, Day
from bookcast.settings import Settings
from bookcast.units import SECOND, nanoseconds

MOMENTS_PER_CLOCK_TIME = 2
NEXT_CHANGES = 1, 2, 5  # the horizons that a move model also learns, whatever its own
WITHIN = "1s", "10s", "60s"


class FillTarget(Orders):
    at: Literal["moments", "clock", "both"] = "both"  # tracked orders have their own times, unless "clock"
    per_day: int = Field(0, ge=0, le=50_000_000)  # decision times of each kind, or tracked orders; 0: all
    cancels: Literal["compete", "censor"] = "compete"

    @property
    def competing(self) -> bool:
        return self.tracked and self.cancels == "compete"

    @property
    def depth(self) -> int:
        """The book levels in which its orders can rest."""
        return min(self.level or (DEPTH if self.tracked else 1), DEPTH)

    def view(self, day: Day) -> Day:
        return day

    def spans(self, within: str | Sequence[str] | None) -> list[str]:
        """Those asked for, checked against the horizon. Default: 1s, 10s and 60s, or up to the horizon."""
        horizon, limit = self.horizon, self.horizon_ns or np.inf
        if within is None:
            within = [span if nanoseconds(span) <= limit else horizon for span in WITHIN]
        spans = [str(span).replace(" ", "").lower() for span in np.ravel(within)]
        if not spans:
            raise BookcastError("give at least one span of time, such as 10s")
        for span in spans:
            if nanoseconds(span) > limit:
                raise BookcastError(
                    f"{span} is beyond the model's horizon of {horizon}; fit one with a longer horizon"
                )
        return list(dict.fromkeys(spans))

    def count(self, day: Survey) -> int:
        """About how many orders a day has."""
        return sum(self._draws(day).values()) * (1 if self.tracked else 2)

    def place(self, day: Day, thinning: int = 1) -> tuple[Fills, np.ndarray]:
        """One in `thinning` of the day's orders, with their fates, and which are at clock times."""
        parts = {
            at: sample_orders(day, self, at, Sampling(per_day=max(count // thinning, 1)))
            for at, count in self._draws(Survey.of(day)).items()
        }
        fills = Fills(*map(np.concatenate, zip(*parts.values(), strict=True)))
        clock = np.repeat([at == "clock" for at in parts], [len(part.row) for part in parts.values()])
        order = np.lexsort((fills.time, fills.known_row))
        order = order[fills.known_row[order] >= 0]
        return fills.take(order), clock[order]

    def label(self, day: Day, thinning: int, levels: int) -> Arrays:
        fills, clock = self.place(day, thinning)
        instants = Instants(fills.known_row, fills.time)
        queries = Queries.of_orders(day, levels, instants, fills.side, fills.price, fills.size)
        touch = day.book.price[:, 0, fills.known_row]
        return queries._asdict() | {
            "row": fills.row,
            "time": fills.time,
            "end_row": fills.end_row,
            "clock": clock,
            "duration": fills.duration / SECOND,
            "outcome": fills.outcome,
            "spread": ((touch[SELL] - touch[BUY]) / day.tick).astype(np.float32),
            "queue": unsquash(queries.order[:, QUEUE]).round(2),
        }

    def _draws(self, day: Survey) -> dict[str, int]:
        if self.tracked:
            return {"clock" if self.at == "clock" else "moments": self.per_day or day.adds}
        draws = {
            "moments": min(self.per_day or day.samples, day.samples),
            "clock": self.per_day or day.samples // MOMENTS_PER_CLOCK_TIME,
        }
        return draws if self.at == "both" else {self.at: draws[self.at]}


class MoveTarget(Settings):
    horizon: Annotated[str, BeforeValidator(lambda horizon: str(Horizon.parse(horizon)))] = "10"
    classes: Literal["quartiles", "log-returns"] = "quartiles"  # of the change in ticks, or of its log return
    threshold: float | None = Field(None, ge=0)  # ticks that a move must exceed; replaces the quartiles
    every_row: bool = False  # count the rows inside a sweep or a replace as moments

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.threshold is not None and self.classes == "log-returns":
            raise ValueError("a threshold is in ticks, so it does not go with classes of log returns")
        return self

    @property
    def depth(self) -> int:
        return 1

    def view(self, day: Day) -> Day:
        return replace(day, moment=np.ones(len(day), bool)) if self.every_row else day

    def count(self, day: Survey) -> int:
        return day.rows_in_hours if self.every_row else day.samples

    def label(self, day: Day, thinning: int, levels: int) -> Arrays:
        instants = moments(day)
        if thinning > 1:
            instants = instants.take(generator(day, 0).random(len(instants.row)) * thinning < 1)
        moves = price_moves(day, self.horizon, instants.row)
        value = moves.log_return if self.classes == "log-returns" else moves.change
        known = np.isfinite(value)
        row, end_row = moves.row[known], moves.end_row[known]
        # Unresolved moments stay among the decision times, so that all horizons share one set of features.
        return Queries.of_moments(instants, np.searchsorted(instants.row, row))._asdict() | {
            "row": row,
            "time": day.time[row],
            "end_row": end_row,
            "change": moves.change[known],
            "value": value[known],
            "next": np.column_stack([_changes(day, count, row) for count in NEXT_CHANGES]),
            "span": (day.time[end_row] - day.time[row]) / (SECOND if day.zone else 1),
        }

    def edges(self, values: np.ndarray) -> tuple[float, float]:
        """Down is at most the first, and up at least the second."""
        if self.threshold is not None:
            edge = float(np.nextafter(self.threshold, np.inf))
            return -edge, edge
        if self.classes == "log-returns":
            low, high = np.quantile(values, [0.25, 0.75])
            return float(low), float(np.nextafter(high, np.inf))
        return quartile_edges(values)


def _changes(day: Day, count: int, rows: np.ndarray) -> np.ndarray:
    """In ticks; zero for the last rows, which the day does not resolve."""
    changes = price_moves(day, count, rows).change
    return np.pad(changes.astype(np.float32), (0, len(rows) - len(changes)))


def quartile_edges(changes: np.ndarray) -> tuple[float, float]:
    return -_quartile_edge(-changes), _quartile_edge(changes)


def _quartile_edge(changes: np.ndarray) -> float:
    """The rise that is reached most nearly a quarter of the time. Ties make the exact quartile arbitrary."""
    rises, counts = np.unique(changes[changes > 0], return_counts=True)
    reached = np.cumsum(counts[::-1])[::-1] / len(changes)
    return float(rises[np.argmin(np.abs(reached - 0.25))]) if len(rises) else 0.5


Target = FillTarget | MoveTarget
