"""Instants and dates, as tables spell them."""

import re
from functools import cache, partial
from zoneinfo import available_timezones

import polars as pl

from bookcast.errors import BookcastError
from bookcast.market.assemble import Place
from bookcast.market.readers.numerals import EXACT, ROUNDED, refuse_values
from bookcast.units import SECOND

NAIVE = pl.Datetime("ns")
YEARS = 1971, 2200
EPOCH_UNITS = {10: SECOND, 13: 1_000_000, 16: 1_000, 19: 1}  # nanoseconds, by the digits of a count from 1970
DATES = (
    *(
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y.%m.%d",
        "%Y%m%d",
        "%d.%m.%Y",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d-%m-%Y",
        "%m-%d-%Y",
    ),
    *("%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y"),
)
CLOCKS = "%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"
STAMP = (
    r"^(?<date>.*?)[T ]*(?<clock>\d?\d:\d\d[\d:.]*(?: ?[AP]M)?) ?(?<offset>Z|UTC|GMT|[-+]\d\d:?(?:\d\d)?)?$"
)
ISO = re.compile(r"[\d-]{10}(?P<gap>[T ])[\d:]{8}(\.(?P<fraction>\d+))?(?P<offset> ?Z| ?[-+][\d:]{2,5}|)")
FIXED_FRACTIONS = {0: "", 3: ".%3f", 6: ".%6f", 9: ".%9f"}  # by digits
NUMBER = r"^\d+([.,]\d*)?([eE]\+?\d+)?$"
NO_TIME = "is not a time; write it like 2024-01-02 09:30:00.123, or as a count from 1970"


_zone_names = cache(available_timezones)


def zone_of(block: pl.DataFrame, place: Place) -> str:
    """That of the `zone` column, else that of the times' type, else UTC."""
    if "zone" not in block:
        return getattr(block["time"].dtype, "time_zone", None) or "UTC"
    zones = block["zone"].cast(pl.String)
    refuse_values(zones, zones.ne_missing(zones[0]), place, "differs from the first; give each zone a file")
    known = pl.Series([zones[0] in _zone_names()])
    refuse_values(zones, ~known, place, "is not the name of a time zone, such as America/New_York")
    return zones[0]


def dates(column: pl.Series, place: Place) -> pl.Series:
    if column.dtype in (pl.Date, pl.Datetime):
        days = column.dt.date()
    else:
        text = column.cast(pl.String).str.replace(r"[T ]00:00(:00(\.0*)?)?$", "")
        days = _spelt_dates(text, place)
    known = days.dt.year().is_between(*YEARS).fill_null(False)
    refuse_values(column, ~known, place, "is not a date; write it like 2024-01-02")
    return days


def instants(column: pl.Series, days: pl.Series | None, zone: str, place: Place) -> pl.Series:
    """Datetimes in `zone`. A time of day takes its date from `days`."""
    if column.dtype == pl.Datetime:
        known = column.dt.year().is_between(*YEARS).fill_null(False)
        refuse_values(column, ~known, place, NO_TIME)
        stamps = column.dt.cast_time_unit("ns")
    elif column.dtype == pl.Time:
        stamps = _on(days, column.to_physical(), column, place)
    elif column.dtype == pl.Duration:
        stamps = _on(days, column.dt.total_nanoseconds(), column, place)
    elif (text := column.cast(pl.String)).head(1).str.contains(NUMBER).all():
        stamps = _counted(text, days, place)
    else:
        stamps = _spelt(text, days, place)
    refuse_values(column, stamps.is_null(), place, NO_TIME)
    if stamps.dtype == NAIVE:
        stamps = stamps.dt.replace_time_zone(zone, ambiguous="null", non_existent="null")
        refuse_values(column, stamps.is_null(), place, "falls in a change of the clocks; add its UTC offset")
    return stamps.dt.convert_time_zone(zone)


def iso_times(text: pl.Series) -> pl.Series:
    """ISO times spelt like the first: in UTC if it has an offset, else naive. Any others are null."""
    first = ISO.fullmatch(text.drop_nulls().head(1).str.join().item())
    if not first:
        return pl.repeat(None, len(text), dtype=NAIVE, eager=True)
    parse = partial(storable(text).str.to_datetime, time_unit="ns", strict=False, cache=False)
    seconds, offset = f"%Y-%m-%d{first['gap']}%H:%M:%S", first["offset"]
    fraction = FIXED_FRACTIONS.get(len(first["fraction"] or ""))
    if fraction is not None:  # polars reads one width and one offset seven times sooner
        stamps = parse(seconds + fraction + offset)
        if stamps.null_count() == text.null_count():
            return _in_utc(stamps, pl.Series([offset.strip()])) if offset else stamps
    return parse(seconds + ("%.f%#z" if offset else "%.f"))


def storable(text: pl.Series) -> pl.Series:
    """Null for ISO times beyond 64 bits of nanoseconds, which polars would wrap around to other years."""
    return text.set(~text.str.contains(r"^(19[0-9]|2[01][0-9]|22[0-5])[0-9]-"), None)


def _in_utc(local: pl.Series, offsets: pl.Series) -> pl.Series:
    midnight = ("1970-01-01 00:00" + offsets.str.replace("UTC|GMT", "Z")).str.to_datetime(
        "%Y-%m-%d %H:%M%#z", time_unit="ns", strict=False
    )
    return (local.to_physical() + midnight.to_physical()).cast(pl.Datetime("ns", "UTC"))


def _on(days: pl.Series | None, clock: pl.Series, column: pl.Series, place: Place) -> pl.Series:
    if days is None:
        raise BookcastError(f"{place(0)}: time {str(column[0])[:40]!r} has no date; add a date column")
    return (days.cast(NAIVE).to_physical() + clock).cast(NAIVE)


def _counted(text: pl.Series, days: pl.Series | None, place: Place) -> pl.Series:
    """Counts from 1970 in any unit, or seconds after midnight. Floats would lose their last digits."""
    refuse_values(text, ~text.str.contains(NUMBER).fill_null(False), place, NO_TIME)
    count = text.str.replace(",", ".", literal=True).cast(pl.Decimal(38, 9), strict=False)
    mantissa = text.str.extract(r"^(.*)[eE]").str.len_bytes()
    refuse_values(
        text, mantissa.is_not_null() & ((count > EXACT) | mantissa.is_between(4, 9)), place, ROUNDED
    )
    billionths = count.to_physical()
    if (count.head(1) < 2 * 86_400).all(ignore_nulls=False):
        return _on(days, billionths.set(count >= 2 * 86_400, None).cast(pl.Int64), text, place)
    digits = len(str((billionths[0] or 0) // SECOND))
    usable = (
        (count >= 10 ** (digits - 1)) & (count < 7 * 10 ** (digits - 1)) if digits in EPOCH_UNITS else None
    )
    refuse_values(text, pl.Series([True]) if usable is None else ~usable.fill_null(False), place, NO_TIME)
    return (billionths // (SECOND // EPOCH_UNITS[digits])).cast(pl.Int64).cast(pl.Datetime("ns", "UTC"))


def _spelt(text: pl.Series, days: pl.Series | None, place: Place) -> pl.Series:
    stamps = iso_times(text)
    extremes = stamps.gather([stamps.arg_min() or 0, stamps.arg_max() or 0])
    if not stamps.has_nulls() and extremes.dt.year().is_between(*YEARS).all():
        return stamps
    parts = text.str.to_uppercase().str.replace(r"(:\d\d),", "$1.").str.extract_groups(STAMP).struct.unnest()
    clock = parts.select(pl.coalesce(pl.col("clock").str.to_time(one, strict=False) for one in CLOCKS))[
        "clock"
    ]
    refuse_values(text, clock.is_null(), place, NO_TIME)
    if (parts["date"] != "").any():
        days = dates(parts["date"].str.strip_chars(", ").alias(text.name), place)
    stamps = _on(days, clock.to_physical(), text, place)
    if parts["offset"].is_null().all():
        return stamps
    refuse_values(text, parts["offset"].is_null(), place, "has no UTC offset, and other rows have one")
    return _in_utc(stamps, parts["offset"])


def _spelt_dates(text: pl.Series, place: Place) -> pl.Series:
    """The reading that fits most rows. Two that fit equally well must agree."""
    distinct = text.unique()
    readings = [distinct.str.to_date(spelling, strict=False) for spelling in DATES]
    fits = [reading.dt.year().is_between(*YEARS).sum() for reading in readings]
    best, *rivals = (reading for reading, fit in zip(readings, fits, strict=True) if fit == max(fits))
    for rival in rivals if max(fits) else ():
        unclear = text.is_in(distinct.filter(best.ne_missing(rival)).implode())
        refuse_values(text, unclear, place, "may have the day or the month first; write it like 2024-01-02")
    return text.replace_strict(distinct, best)
