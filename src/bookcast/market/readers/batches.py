"""Days that share a pass over their file, so that a file of many is not decoded again for each."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)  # what a reader needs to decode one day

MOST_VALUES = 1 << 26  # in a batch, unless one day has more
MOST_DAYS = 1_000  # every day carries its batch, to other processes too


def batches(
    days: Iterable[Key], file: Callable[[Key], Hashable], values: Callable[[Key], int]
) -> dict[Key, tuple[Key, ...]]:
    """The batch of each day: a run of those that start in one `file`. Give them in the order of reading."""
    by_file: dict[Hashable, list[list[Key]]] = defaultdict(list)
    held: dict[Hashable, int] = {}
    for day in days:
        runs, size = by_file[file(day)], values(day)
        if not runs or held[file(day)] + size > MOST_VALUES or len(runs[-1]) == MOST_DAYS:
            runs.append([])
            held[file(day)] = 0
        runs[-1].append(day)
        held[file(day)] += size
    return {day: batch for runs in by_file.values() for batch in map(tuple, runs) for day in batch}
