"""Which times belong to the day being scored."""

import datetime as dt
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from bookcast.errors import BookcastError
from bookcast.features.inputs import midnight
from bookcast.units import SECOND

EARLIEST = 10**17  # in 1973: today's time in seconds, milliseconds or microseconds is below it
ONE_DAY = dt.timedelta(days=1)


class Calendar:
    """A day ends at the venue's midnight. It may begin on the evening before, as futures sessions do."""

    def __init__(self, zone: str, clock: bool) -> None:
        """Without a `clock` among the models' inputs, times may be any rising numbers."""
        try:
            self.zone, self.clock = ZoneInfo(zone), clock
        except (ZoneInfoNotFoundError, ValueError, TypeError, OSError):
            raise BookcastError(f"{zone!r} is not a time zone; give one such as America/New_York") from None

    def date_of(self, time: int) -> dt.date:
        if not EARLIEST * self.clock <= time < 2**62:
            raise BookcastError(
                f"{time} is not a time in nanoseconds since 1970 UTC; convert it, or give the date"
            )
        return dt.datetime.fromtimestamp(time // SECOND, self.zone).date()

    def midnight(self, date: dt.date) -> int:
        return midnight(date, self.zone.key)

    def span(self, date: dt.date) -> tuple[int, int]:
        """The first time that a message may have, and the first that it may not."""
        return self.midnight(date - ONE_DAY) if self.clock else 0, self.midnight(date + ONE_DAY)
