"""Dates and times as Iceberg counts them, from 1970."""

import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta, timezone

from calve import _core, _values
from calve.exceptions import InvalidError

__all__ = [
    "EPOCH_DATE",
    "EPOCH_TIMESTAMP",
    "EPOCH_TIMESTAMPTZ",
    "date_str_to_days",
    "date_to_days",
    "datetime_to_micros",
    "datetime_to_millis",
    "datetime_to_nanos",
    "days_to_date",
    "days_to_months",
    "days_to_years",
    "micros_to_days",
    "micros_to_hours",
    "micros_to_months",
    "micros_to_time",
    "micros_to_timestamp",
    "micros_to_timestamptz",
    "micros_to_years",
    "millis_to_datetime",
    "nanos_to_days",
    "nanos_to_hours",
    "nanos_to_micros",
    "nanos_to_months",
    "nanos_to_time",
    "nanos_to_timestamp",
    "nanos_to_years",
    "time_str_to_micros",
    "time_str_to_nanos",
    "time_to_micros",
    "time_to_nanos",
    "timestamp_to_micros",
    "timestamp_to_nanos",
    "timestamptz_to_micros",
    "timestamptz_to_nanos",
    "to_human_day",
    "to_human_hour",
    "to_human_month",
    "to_human_time",
    "to_human_timestamp",
    "to_human_timestamptz",
    "to_human_year",
]

EPOCH_DATE = date(1970, 1, 1)
EPOCH_TIMESTAMP = datetime(1970, 1, 1)
EPOCH_TIMESTAMPTZ = EPOCH_TIMESTAMP.replace(tzinfo=timezone.utc)


def date_to_days(date_val: date) -> int:
    return _values.nanos_of(date_val) // _values.NANOS_PER_DAY


def time_to_micros(t: time) -> int:
    return _values.nanos_of(t) // 1000


def time_to_nanos(t: time) -> int:
    return _values.nanos_of(t.replace(tzinfo=None))


def datetime_to_millis(dt: datetime) -> int:
    return _values.nanos_of(dt) // 1_000_000


def datetime_to_micros(dt: datetime) -> int:
    return _values.nanos_of(dt) // 1000


def datetime_to_nanos(dt: datetime) -> int:
    return _values.nanos_of(dt)


def nanos_to_micros(nanos: int) -> int:
    return nanos // 1000


def days_to_date(days: int) -> date:
    return EPOCH_DATE + timedelta(days=days)


def micros_to_time(micros: int) -> time:
    return micros_to_timestamp(micros).time()


def millis_to_datetime(millis: int) -> datetime:
    return micros_to_timestamp(millis * 1000)


def micros_to_timestamp(micros: int) -> datetime:
    return EPOCH_TIMESTAMP + timedelta(microseconds=micros)


def micros_to_timestamptz(micros: int) -> datetime:
    return EPOCH_TIMESTAMPTZ + timedelta(microseconds=micros)


def nanos_to_timestamp(nanos: int) -> datetime:
    return micros_to_timestamp(nanos // 1000)


def nanos_to_time(nanos: int) -> time:
    return micros_to_time(nanos // 1000)


def time_str_to_nanos(time_str: str) -> int:
    # A time of day has no zone, so an offset is dropped.
    return timestamp_to_nanos("1970-01-01T" + re.split("[Z+-]", time_str)[0])


def _parser(type_name: str) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if "tz" in type_name and not _values.has_offset(text):
            raise InvalidError(f"'{text}' needs an offset such as +00:00")
        return int(_core.as_value(type_name, text))

    return parse


def _counter(period: str, type_name: str) -> Callable[[int], int]:
    return lambda ticks: int(_core.Transform(period).apply(type_name, ticks))


def _formatter(period: str, type_name: str) -> Callable[[int], str]:
    return lambda count: _core.Transform(period).to_text(type_name, count)


date_str_to_days = _parser("date")
time_str_to_micros = _parser("time")
timestamp_to_micros = _parser("timestamp")
timestamptz_to_micros = _parser("timestamptz")
timestamp_to_nanos = _parser("timestamp_ns")
timestamptz_to_nanos = _parser("timestamptz_ns")
days_to_months = _counter("month", "date")
days_to_years = _counter("year", "date")
micros_to_hours = _counter("hour", "timestamp")
micros_to_days = _counter("day", "timestamp")
micros_to_months = _counter("month", "timestamp")
micros_to_years = _counter("year", "timestamp")
nanos_to_hours = _counter("hour", "timestamp_ns")
nanos_to_days = _counter("day", "timestamp_ns")
nanos_to_months = _counter("month", "timestamp_ns")
nanos_to_years = _counter("year", "timestamp_ns")
to_human_year = _formatter("year", "timestamp")
to_human_month = _formatter("month", "timestamp")
to_human_day = _formatter("day", "timestamp")
to_human_hour = _formatter("hour", "timestamp")
to_human_time = _formatter("identity", "time")
to_human_timestamp = _formatter("identity", "timestamp")
to_human_timestamptz = _formatter("identity", "timestamptz")
