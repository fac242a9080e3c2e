"""How data is to be read, and how much of it may be."""

import datetime as dt
import hashlib
import re
from typing import Annotated, Any

from pydantic import Field, field_validator

from bookcast.settings import Settings

DEFAULT_LEVELS = 10  # of a book that is rebuilt from messages
MAX_LEVELS = 1_000
MAX_ROWS = 200_000_000  # in one day
MAX_BOOK_CELLS = 1_000_000_000  # rows times levels, which take 32 bytes each


class Options(Settings):
    """`None` leaves a choice to the data."""

    symbols: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    hours: str | None = None
    tick: Annotated[float, Field(gt=0)] | None = None
    levels: Annotated[int, Field(ge=1, le=MAX_LEVELS)] | None = None

    @field_validator("symbols", mode="before")
    @classmethod
    def _split(cls, symbols: Any) -> Any:
        return [name.strip() for name in symbols.split(",")] if isinstance(symbols, str) else symbols

    @field_validator("hours")
    @classmethod
    def _check(cls, hours: str | None) -> str | None:
        if hours not in (None, "all"):
            clock_range(str(hours))
        return hours

    def digest(self, *fingerprints: object) -> str:
        """A `Source.digest`: these options, and whatever identifies the day and its bytes."""
        return hashlib.sha256(repr((self.hours, self.tick, self.levels, fingerprints)).encode()).hexdigest()


def clock_range(hours: str) -> tuple[dt.timedelta, dt.timedelta]:
    """Clock times from the date's midnight. A range across midnight starts on the evening before."""
    clock = r"(\d?\d):([0-5]\d)(?::([0-5]\d))?"
    match = re.fullmatch(rf"{clock} ?- ?{clock}", hours.strip())
    parts = [int(part) for part in match.groups("0")] if match else [0] * 6
    start, stop = (dt.timedelta(hours=h, minutes=m, seconds=s) for h, m, s in (parts[:3], parts[3:]))
    whole_day = dt.timedelta(days=1)
    if start == stop or max(start, stop) > whole_day:
        raise ValueError(f"{hours!r} is neither 'all' nor a range such as 09:45-15:45")
    return (start - whole_day if stop < start else start), stop
