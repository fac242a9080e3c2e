"""Days that are read only when they are used."""

import datetime as dt
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import overload

from bookcast.market import tally
from bookcast.market.day import Day


@dataclass(frozen=True)
class Source:
    """Where one day comes from. It can be pickled, so that another process can read the day."""

    symbol: str
    date: dt.date
    origin: str  # the file, as errors name it
    read: Callable[[], Day]
    digest: Callable[[], str]  # a hash of the bytes and options that decide what `read` returns
    span: tuple[int, int] | None = None  # the instants of this day that belong to one part of a split

    @classmethod
    def holding(cls, day: Day) -> "Source":
        return cls(day.symbol, day.date, day.name, partial(replace, day), day.digest)

    def load(self) -> Day:
        day = self.read()
        tally.note(day)
        return day.between(*self.span) if self.span else day

    def between(self, start: int, stop: int) -> "Source":
        first, last = self.span or (start, stop)
        return replace(self, span=(max(first, start), min(last, stop)))


class Days(Sequence[Day]):
    """Days in order of date, then symbol. Each is read anew when it is asked for."""

    def __init__(self, days: Iterable[Source | Day]) -> None:
        sources = (Source.holding(day) if isinstance(day, Day) else day for day in days)
        self.sources = tuple(sorted(sources, key=lambda source: (source.date, source.symbol)))

    def __len__(self) -> int:
        return len(self.sources)

    @overload
    def __getitem__(self, index: int) -> Day: ...
    @overload
    def __getitem__(self, index: slice) -> "Days": ...
    def __getitem__(self, index: int | slice) -> "Day | Days":
        return Days(self.sources[index]) if isinstance(index, slice) else self.sources[index].load()

    def __iter__(self) -> Iterator[Day]:
        return (source.load() for source in self.sources)

    def __repr__(self) -> str:
        dates = f"{self.dates[0]} to {self.dates[-1]}" if self.sources else "no dates"
        return f"Days({len(self)}: {', '.join(self.symbols)}; {dates})"

    @property
    def symbols(self) -> list[str]:
        return sorted({source.symbol for source in self.sources})

    @property
    def dates(self) -> list[dt.date]:
        return sorted({source.date for source in self.sources})

    def where(self, keep: Callable[[Source], bool]) -> "Days":
        return Days(source for source in self.sources if keep(source))
