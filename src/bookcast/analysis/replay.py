"""What the backtests of fill and move models share: their settings, period and result."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
from pydantic import Field, field_validator

from bookcast.datasets.split import LAST, Cut, between, extent
from bookcast.decisions.terms import Terms
from bookcast.errors import BookcastError
from bookcast.labels.instants import Instants, clock_times, generator, moments
from bookcast.market.day import Day
from bookcast.market.days import Days
from bookcast.market.simulator import is_simulated
from bookcast.progress import track
from bookcast.scores.blocks import FEWEST_BLOCKS
from bookcast.settings import Span
from bookcast.units import nanoseconds

LATENCIES = tuple(map(nanoseconds, ("0", "100us", "1ms", "10ms", "100ms", "1s")))
NO_IMPACT = (
    "Orders are assumed to have no market impact: the recorded market goes on as if they were not there, and "
    "each is priced alone. Real costs are higher, and the more so for larger orders."
)


class Conditions(Terms):
    at: Literal["clock", "moments"] = "clock"
    per_day: int = Field(20_000, ge=1, le=1_000_000)  # decision times
    seed: int = Field(0, ge=0)
    include_training: bool = False
    markouts: tuple[Span, ...] = Field(("0s", "10ms", "100ms", "1s", "10s"), min_length=1, max_length=12)

    @field_validator("markouts", mode="before")
    @classmethod
    def _listed(cls, spans: object) -> object:
        return [spans] if isinstance(spans, str) else spans

    def instants(self, day: Day) -> Instants:
        """When decisions are made. Data with no clock has only moments."""
        if self.at == "clock" and day.zone:
            return clock_times(day, self.per_day, self.seed)
        every = moments(day)
        return every.take(np.sort(generator(day, self.seed).permutation(len(every.row))[: self.per_day]))


@dataclass(frozen=True)
class Backtest:
    """Means in ticks a share. A column `NAME` has its 95% interval in `NAME_low` and `NAME_high`."""

    job: str  # "fills" or "moves"
    summary: pl.DataFrame  # a row for each symbol; for a move model, also each horizon and least confidence
    by_latency: pl.DataFrame  # the same at each latency, which is in seconds
    facts: dict[str, str]
    notes: list[str]
    by_action: pl.DataFrame | None = None  # this and the next are for fill models
    markouts: pl.DataFrame | None = None


class Replay:
    """Plays the days that some models have not seen."""

    def __init__(self, days: Days, models: dict[str, list[Any]], conditions: Conditions) -> None:
        """`models` are all that have a say on each symbol."""
        self.conditions, self.notes = conditions, dict.fromkeys([NO_IMPACT])
        seen_until = {symbol: max(each.fitted.seen_until for each in own) for symbol, own in models.items()}
        self.days = days if conditions.include_training else _unseen(days, seen_until)
        if extent(self.days)[0] < max(seen_until.values()) and conditions.include_training:
            self.note("This includes data from the period that the model was fitted on, which flatters it.")
        if simulated := list(filter(is_simulated, self.days.symbols)):
            self.note(f"The data of {', '.join(simulated)} is simulated.")
        self.ticks: set[float] = set()
        self.edges: list[pl.Series] = []

    def decisions(self) -> Iterator[pl.DataFrame]:
        """Play every day, and yield its decisions with what came of them."""
        zone = None
        for source in track(self.days.sources, "Backtesting", len(self.days)):
            day = source.load()
            instants = self.conditions.instants(day)
            for table in filter(len, self.play(day, instants) if len(instants.row) else ()):
                zone = zone or table.schema["time"]  # one column has one zone: the first day's
                table = table.cast({"time": zone})
                self.ticks.add(day.tick_size)
                self.edges.append(table["time" if day.zone else "date"].gather([0, -1]))
                yield table
        if not self.edges:
            raise BookcastError(
                f"{self.days.sources[0].origin}: no decision after the model's training period has its "
                "outcome before the close; use more data or a shorter wait"
            )

    def play(self, day: Day, instants: Instants) -> Iterable[pl.DataFrame]:
        raise NotImplementedError

    def result(self) -> Backtest:
        raise NotImplementedError

    def note(self, text: str) -> None:
        self.notes[text] = None

    def facts(self, summary: pl.DataFrame) -> dict[str, str]:
        """Those that both kinds of backtest state. What `summary` lacks or leaves in doubt gets a note."""
        if missing := sorted({*self.days.symbols} - {*summary["symbol"]}):
            self.note(f"There was nothing to decide on for {', '.join(missing)}.")
        if min(summary["blocks"]) < FEWEST_BLOCKS:
            self.note(f"With fewer than {FEWEST_BLOCKS} blocks of time, a mean has no interval: add data.")
        if share := max(summary["beyond_view"]):
            self.note(
                f"Up to {100 * share:.3g}% of orders are larger than the book that the data shows. The rest "
                "is priced one tick beyond the last level, so their cost is a lower bound."
            )
        ends = [str(end)[: len("2024-01-02 09:30:00")] for edges in self.edges for end in edges]
        clock = self.conditions.at == "clock" and self.edges[0].name == "time"
        times = f"{self.conditions.per_day:,} random {'times' if clock else 'moments'}"
        return {"Period": f"{min(ends)} to {max(ends)}", "Decisions": f"at up to {times} a day"}

    def spell_fee(self, fee: float) -> str:
        """With its worth in ticks, so that a fee in the wrong unit stands out."""
        in_ticks = " or ".join(f"{fee / tick:g}" for tick in sorted(self.ticks))
        return f"{fee:g} a share ({in_ticks} ticks)" if fee else "none"


def _unseen(days: Days, seen_until: dict[str, Cut]) -> Days:
    parts = (between(Days([source]), seen_until[source.symbol], LAST) for source in days.sources)
    unseen = Days(source for part in parts for source in part.sources)
    if not unseen:
        raise BookcastError(
            f"{days.sources[0].origin}: the data ends within the training period, which runs to "
            f"{max(seen_until.values()).date}; give later data, or allow it with --include-training"
        )
    return unseen
