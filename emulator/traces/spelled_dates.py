"""Dates that are not ISO, read by dateutil with nothing left to the day or the machine.

The day and the time are parsed apart and cached, because dateutil is slow and both repeat.
"""

import re
from datetime import datetime, time
from functools import lru_cache

from dateutil import parser

UNREADABLE = "is neither a number nor a date like 2024-01-31 09:30:00"
_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 3))
_TWO_NUMBERS = re.compile(r"\D*\d+\D+\d\d+")
_UTC_BEFORE_OFFSET = re.compile(r"(?:UTC|GMT|Z) ?(?=[-+])")
"""dateutil takes UTC+02:00 for two hours behind UTC, as POSIX does and no trace means."""


def full_year(year: int) -> int:
    return year if year >= 100 else year + (1900 if year >= 70 else 2000)


@lru_cache(maxsize=1 << 12)
def named_date(text: str) -> datetime:
    """A date that lacks its year or its day comes out differently for each default."""
    first, second = (_parse(text, default) for default in _DEFAULTS)
    if first != second or not _TWO_NUMBERS.fullmatch(text):
        raise ValueError(UNREADABLE)
    return first


@lru_cache(maxsize=1 << 17)
def time_of_day(text: str) -> time:
    """From a time, a zone, or both."""
    moment = _parse(text if text[0].isdigit() else f"00:00 {text}", _DEFAULTS[0])
    if moment.date() != _DEFAULTS[0].date():
        raise ValueError(UNREADABLE)
    return moment.timetz()


class _Conventions(parser.parserinfo):
    def convertyear(self, year: int, century_specified: bool = False) -> int:
        return full_year(year)

    def month(self, name: str) -> int | None:
        return super().month(name[:3])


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
