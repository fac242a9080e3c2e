"""Dates and spans of time as people write them. A span is held as integer nanoseconds."""

import datetime as dt
import re
from decimal import Decimal

from bookcast.errors import BookcastError

SECOND = 1_000_000_000
UNITS = {"h": 3600 * SECOND, "min": 60 * SECOND, "s": SECOND, "ms": 1_000_000, "us": 1_000, "ns": 1}
LONGEST = 7 * 24 * UNITS["h"]


def nanoseconds(span: str) -> int:
    """Read a span such as `500us`, `1.5s` or `2min`. The unit is required, except for zero."""
    text = str(span).strip().lower().replace("µ", "u")
    if text == "0":
        return 0
    match = re.fullmatch(rf"(\d+\.?\d*|\.\d+) ?({'|'.join(UNITS)})", text)
    if not match:
        raise BookcastError(f"{span!r} is not a span of time; give a number and a unit, such as 10s or 500us")
    value = round(Decimal(match[1]) * UNITS[match[2]])
    if value > LONGEST:
        raise BookcastError(f"{span!r} is longer than a week; nothing reaches across a day's edge")
    return value


def seconds(span: str) -> float:
    return nanoseconds(span) / SECOND


def spell(span: int) -> str:
    """Write nanoseconds in the largest unit, up to seconds, that keeps the number whole."""
    unit = next(unit for unit in ("s", "ms", "us", "ns") if span % UNITS[unit] == 0)
    return f"{span // UNITS[unit]}{unit}"


def as_date(date: dt.date | str) -> dt.date:
    try:
        return dt.date.fromisoformat(str(date))
    except ValueError:
        raise BookcastError(f"{date!r} is not a date; write it as 2024-03-15") from None
