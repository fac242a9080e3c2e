"""One line on what a command has read: the rows, the tick, and whatever was skipped or odd."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:  # the command line imports this module before it knows whether it will read anything
    from bookcast.market.day import Day


class Seen(NamedTuple):
    rows: int
    tick: float
    counts: Mapping[str, int]


class Tally(dict[str, Seen]):
    """By the day's name, so that loading a day again adds nothing."""

    def __str__(self) -> str:
        title = next(iter(self)) if len(self) == 1 else f"{len(self):,} days"
        ticks = " or ".join(f"{tick:g}" for tick in sorted({day.tick for day in self.values()}))
        counts: Counter[str] = sum((Counter(day.counts) for day in self.values()), Counter())
        oddities = "".join(f"; {count:,} {what}" for what, count in counts.items())
        return f"read {title}: {sum(day.rows for day in self.values()):,} rows, tick {ticks}{oddities}"


_open: list[Tally] = []


@contextmanager
def tallying() -> Iterator[Tally]:
    """Collect the days that this process loads within the block."""
    _open.append(Tally())
    try:
        yield _open[-1]
    finally:
        _open.pop()


def note(day: "Day") -> None:
    note_all({day.name: Seen(len(day), day.tick_size, day.counts)})


def note_all(days: Mapping[str, Seen]) -> None:
    """Also for days that another process has read."""
    for tally in _open:
        tally.update(days)
