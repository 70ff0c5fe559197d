"""Arrow's counts of days, seconds or nanoseconds as Python's values, or as exact text where those cannot hold them."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import partial
from struct import unpack
from typing import Any

_NANOSECONDS_IN = {"s": 10**9, "ms": 10**6, "us": 1000, "ns": 1}
_SECOND = _NANOSECONDS_IN["s"]
_DAY = 86_400 * _SECOND
_EPOCH = datetime(1970, 1, 1)
_DAYS_IN_400_YEARS = 146_097  # After which the calendar repeats.
_END_OF_SECONDS = len("2026-01-31 14:30:00")

# DuckDB stores these as the largest counts.
_ENDLESS_DAYS = {2**31 - 1: "infinity", -(2**31 - 1): "-infinity"}
_ENDLESS_MOMENTS = {2**63 - 1: "infinity", -(2**63 - 1): "-infinity"}


def time_reader(kind: Any) -> Callable[[int], object]:
    """For the counts in an array of dates, timestamps, times or durations."""
    from pyarrow import types

    if types.is_date32(kind):
        return _date
    if types.is_date64(kind):
        return lambda milliseconds: _date(milliseconds // 86_400_000)
    unit = _NANOSECONDS_IN[kind.unit]
    if types.is_timestamp(kind):
        return partial(_timestamp, unit, _zone(kind.tz))
    return partial(_time if types.is_time(kind) else _duration, unit)


def interval_text(stored: bytes) -> str:
    """Parquet's INTERVAL, for which Arrow has no type, in ISO 8601."""
    months, days, milliseconds = unpack("<3I", stored)
    return f"P{months}M{days}DT{milliseconds // 1000}.{milliseconds % 1000:03}S"


def _zone(name: str | None) -> tzinfo | None:
    import pyarrow

    if name is None:
        return None
    try:
        moment: datetime = pyarrow.scalar(0, pyarrow.timestamp("s", name)).as_py()
    except (ValueError, KeyError):
        return UTC  # This system does not know the zone. The moment is the same.
    return moment.tzinfo


def _date(days: int) -> date | str:
    if days in _ENDLESS_DAYS:
        return _ENDLESS_DAYS[days]
    try:
        return _EPOCH.date() + timedelta(days)
    except OverflowError:
        return _date_text(days)


def _date_text(days: int) -> str:
    """As in ISO 8601, the year before 1 is 0."""
    cycles, rest = divmod(days, _DAYS_IN_400_YEARS)
    alike = _EPOCH + timedelta(rest)
    year = alike.year + 400 * cycles
    sign = "-" if year < 0 else ""
    return f"{sign}{abs(year):04}-{alike:%m-%d}"


def _timestamp(unit: int, zone: tzinfo | None, count: int) -> datetime | str:
    if count in _ENDLESS_MOMENTS:
        return _ENDLESS_MOMENTS[count]
    nanoseconds = count * unit
    try:
        moment = _EPOCH + timedelta(microseconds=nanoseconds // 1000)
        if zone is not None:
            moment = moment.replace(tzinfo=UTC).astimezone(zone)
    except OverflowError:
        days, rest = divmod(nanoseconds, _DAY)
        offset = "" if zone is None else "+00:00"
        return f"{_date_text(days)} {_clock_text(rest)}{offset}"
    if nanoseconds % 1000 == 0:
        return moment
    text = moment.isoformat(" ", "seconds")
    return text[:_END_OF_SECONDS] + _fraction(nanoseconds) + text[_END_OF_SECONDS:]


def _time(unit: int, count: int) -> time | str:
    nanoseconds = count * unit
    if nanoseconds % 1000 == 0 and 0 <= nanoseconds < _DAY:
        return (_EPOCH + timedelta(microseconds=nanoseconds // 1000)).time()
    return _clock_text(nanoseconds)


def _duration(unit: int, count: int) -> timedelta | str:
    nanoseconds = count * unit
    if nanoseconds % 1000 == 0:
        with suppress(OverflowError):
            return timedelta(microseconds=nanoseconds // 1000)
    days, rest = divmod(nanoseconds, _DAY)
    clock = _clock_text(rest).removeprefix("0")  # As Python spells the others.
    noun = "day" if abs(days) == 1 else "days"
    return f"{days} {noun}, {clock}" if days else clock


def _clock_text(nanoseconds: int) -> str:
    minutes, seconds = divmod(nanoseconds // _SECOND, 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours:02}:{minutes:02}:{seconds:02}{_fraction(nanoseconds)}"


def _fraction(nanoseconds: int) -> str:
    part = nanoseconds % _SECOND
    return f".{part:09}".removesuffix("000") if part else ""
