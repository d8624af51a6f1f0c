"""Dates that are not ISO, read by dateutil with nothing left to the day or the machine."""

import re
from datetime import datetime, time
from functools import lru_cache

from dateutil import parser

UNREADABLE = "is neither a number nor a date like 2024-01-31 09:30:00"
_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 3))
_CLOCK = re.compile(r"\d\d?:\d\d")
_UTC_BEFORE_OFFSET = re.compile(r"(?:UTC|GMT|Z) ?(?=[-+])")
"""dateutil takes UTC+02:00 for two hours behind UTC, as POSIX does and no trace means."""


def full_year(year: int) -> int:
    return year if year >= 100 else year + (1900 if year >= 70 else 2000)


def parse_date(text: str) -> datetime:
    """A date that lacks its year or its day comes out differently for each default."""
    first, second = (_parse(text, default) for default in _DEFAULTS)
    if first != second:
        raise ValueError(UNREADABLE)
    return first


def parse_time(midnight: datetime, text: str) -> datetime:
    return datetime.combine(midnight, _time_of_day(text)) if text else midnight


@lru_cache(maxsize=1 << 17)
def _time_of_day(text: str) -> time:
    """Cached, because dateutil is slow and a day has only 86,400 seconds."""
    moment = _parse(text if _CLOCK.match(text) else f"00:00 {text}", _DEFAULTS[0])
    if moment.date() != _DEFAULTS[0].date() or (text[0].isdigit() and not _CLOCK.match(text)):
        raise ValueError(UNREADABLE)
    return moment.timetz()


class _Conventions(parser.parserinfo):
    def convertyear(self, year: int, century_specified: bool = False) -> int:
        return full_year(year)

    def month(self, name: str) -> int | None:
        return super().month(name[:3])

    def weekday(self, name: str) -> int | None:
        return super().weekday(name[:3])


_PARSER = parser.parser(_Conventions())


def _parse(text: str, default: datetime) -> datetime:
    try:
        return _PARSER.parse(_UTC_BEFORE_OFFSET.sub("", text), default, tzinfos=_offset)
    except (ValueError, ArithmeticError):
        raise ValueError(UNREADABLE) from None


def _offset(name: str | None, seconds: int | None) -> int | None:
    """A name such as CST stands for several zones."""
    if name not in (None, "UTC", "GMT") or abs(seconds or 0) >= 86400:
        raise ValueError(name)
    return seconds
