"""Days that are decoded together, so that a file of many is not decoded again for each."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Protocol, TypeVar

MOST_DAYS = 1_000  # every day carries its batch, to other processes too


class Piece(Protocol):
    """The part of a day that one file holds."""

    @property
    def origin(self) -> Hashable: ...
    @property
    def values(self) -> int: ...


Pieces = TypeVar("Pieces", bound=tuple[Piece, ...])  # of one day


def batches(days: Sequence[Pieces], most_values: int) -> dict[Pieces, tuple[Pieces, ...]]:
    """The batch of each day that shares a file. Only one is kept at a time, so each is a run of `days`."""
    sharers = Counter(piece.origin for day in days for piece in day)
    runs: list[list[Pieces]] = []
    held = 0
    for day in days:
        if any(sharers[piece.origin] > 1 for piece in day):
            values = sum(piece.values for piece in day)
            if not runs or held + values > most_values or len(runs[-1]) == MOST_DAYS:
                runs.append([])
                held = 0
            runs[-1].append(day)
            held += values
    return {day: batch for batch in map(tuple, runs) if len(batch) > 1 for day in batch}
