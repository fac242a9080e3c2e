"""When a venue trades, and from when samples are taken."""

import datetime as dt
from zoneinfo import ZoneInfo

import numpy as np

from bookcast.errors import BookcastError
from bookcast.market.day import CLOSING_CROSS, OPENING_CROSS, Day, Kind, Messages
from bookcast.market.options import clock_range
from bookcast.units import SECOND

NEW_YORK = "America/New_York"
US_EQUITY_HOURS = "09:30-16:00"


def instant(date: dt.date, zone: str, clock: dt.timedelta = dt.timedelta()) -> int:
    """When the venue's clocks show `clock` on `date`; by default, its midnight."""
    return round((dt.datetime.combine(date, dt.time(), ZoneInfo(zone)) + clock).timestamp()) * SECOND


def us_equity_hours(date: dt.date, time: np.ndarray, messages: Messages | None) -> tuple[int, int]:
    """09:30 to 16:00, narrowed to the crosses: a stock may open late, and some days close at 13:00."""
    start, stop = (instant(date, NEW_YORK, clock) for clock in clock_range(US_EQUITY_HOURS))
    if messages is None:
        return start, stop
    crosses = np.flatnonzero(messages.kind == Kind.AUCTION.value)
    when = dict(zip(messages.order_id[crosses].tolist(), time[crosses].tolist(), strict=True))
    return max(start, when.get(OPENING_CROSS, start)), min(stop, when.get(CLOSING_CROSS, stop))


def hours_and_close(day: Day, hours: str | None) -> tuple[tuple[int, int], int]:
    """`Day.hours` and `Day.close` for the `hours` option, kept within the rows that the day has."""
    everything = int(day.time[0]), int(day.time[-1]) + 1
    regular = day.regular or everything
    if hours is None:
        start, stop = regular
    elif hours == "all":
        start, stop = everything
    elif day.zone is None:
        raise BookcastError(f"{day.name} has no clock, so hours cannot be chosen; leave out --hours")
    else:
        start, stop = (instant(day.date, day.zone, clock) for clock in clock_range(hours))
    close = min(max(regular[1], stop), everything[1]) - 1
    start = max(start, everything[0])
    return (start, max(start, min(stop, everything[1]))), close
