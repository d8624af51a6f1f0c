"""Times and lengths of time as traces write them. What cannot be read raises ValueError."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, tzinfo

from emulator.support.units import UNITS
from emulator.traces.params import TraceParams

EPOCH = datetime(1970, 1, 1)
DAY = 86400
YEAR = 365 * DAY
UNIX_TIMES = 10 * YEAR
"""A trace whose first job comes later than this counts from 1970."""
NO_TIME = frozenset(("", "none", "unknown", "null", "n/a", "na", "nat", "-"))
"""What a cell holds, in lower case, for something that has not happened."""

_NUMERIC_DATE = re.compile(r"(?<![\d.])(\d{1,4})[-/.](\d{1,2})[-/.](\d{1,4})(?![\d.])")
_NAMED_MONTH = re.compile(r"\b(?:JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[A-Z]*\W{1,2}\d")
_WEEKDAY = re.compile(r"^[A-Z]{3,9},? (?=[A-Z]|\d+\W+(?:[A-Z]|\d+[-/.]))")
_BEFORE_TIME = re.compile(r"(?:,? +|[T_-])(?=\d\d?:\d\d)| (?=[-+]\d)| ?(?=UTC|GMT|Z$)")
_CLOCK = re.compile(r"(?:(\d{1,6})(?:-| days?,? ))?(?:(\d{1,9}):)?(\d{1,9}):(\d\d(?:\.\d+)?)")


class AmbiguousDate(ValueError):
    """Only the user can say which date is meant."""


def looks_like_date(text: str) -> bool:
    return (
        ":" in text
        or "/" in text
        or text.count("-") > 1
        or bool(_NUMERIC_DATE.search(text) or _NAMED_MONTH.search(text.upper()))
    )


def clock_length(text: str) -> float:
    """The seconds in `[D-]HH:MM:SS` or `MM:SS.mmm`."""
    if not (match := _CLOCK.fullmatch(text)):
        raise ValueError("is not a length of time like 1-02:30:00")
    days, hours, minutes, seconds = match.groups()
    if days and hours is None:  # Slurm's D-HH:MM
        hours, minutes, seconds = minutes, seconds, "0"
    return ((int(days or 0) * 24 + int(hours or 0)) * 60 + float(minutes)) * 60 + float(seconds)


def tidy(seconds: float) -> float:
    """Differences of dates carry rounding noise below a microsecond."""
    return round(seconds, 6) if seconds % 1 else seconds


class Dates:
    """Reads dates as seconds since 1970. One with no zone counts as UTC, unless params name one."""

    def __init__(self, settings: TraceParams, evidence: Callable[[], Iterable[str]] = list) -> None:
        """`evidence` gives the file's lines, some date in which may settle the order."""
        self._order: str | None = settings.date_order
        self._evidence = evidence
        self._zone: tzinfo = UTC
        if settings.time_zone:
            from zoneinfo import ZoneInfo

            self._zone = ZoneInfo(settings.time_zone)
        self.plain = settings.time_zone is None
        """Whether an ISO date with no zone needs no more than `EPOCH` taken from it."""
        self.zoneless = self.plain
        """Whether neither the params nor any date so far has named a zone."""

    def read(self, text: str) -> float:
        try:
            if text[4:5] != "-" and text[8:9] not in ("T", "t"):
                raise ValueError
            moment = datetime.fromisoformat(text)
        except ValueError:
            moment = self._spelled(text.strip().upper())
        if moment.tzinfo:
            self.zoneless = False
        return (moment if moment.tzinfo else moment.replace(tzinfo=self._zone)).timestamp()

    def following(self, time: float, earlier: float | None) -> float:
        """In the hour that comes twice when clocks go back, the reading that is not `earlier`."""
        if earlier is None or not 0 < earlier - time < DAY or not 0 < time < 1000 * YEAR:
            return time
        return datetime.fromtimestamp(time, self._zone).replace(fold=1).timestamp()

    def _spelled(self, text: str) -> datetime:
        from emulator.traces.spelled_dates import UNREADABLE, full_year, named_date, time_of_day

        day_text, *clock = _BEFORE_TIME.split(_WEEKDAY.sub("", text), maxsplit=1)
        # dateutil would guess the order of day and month, and take a bare number for a date.
        if match := _NUMERIC_DATE.fullmatch(day_text):
            year, month, day = self._numeric(*match.groups())
            try:
                midnight = datetime(full_year(year), month, day)
            except ValueError:
                raise ValueError("is no date of the calendar") from None
        elif _NAMED_MONTH.search(day_text):
            midnight = named_date(day_text)
        else:
            raise ValueError(UNREADABLE)
        return datetime.combine(midnight, time_of_day(*clock)) if clock else midnight

    def _numeric(self, first: str, second: str, third: str) -> tuple[int, int, int]:
        a, b, c = int(first), int(second), int(third)
        if len(first) == 4:
            return a, b, c
        if self._order is None:
            self._order = self._settle_order(first, second, third)
        return {"dmy": (c, b, a), "mdy": (c, a, b), "ymd": (a, b, c)}[self._order]

    def _settle_order(self, *date: str) -> str:
        orders = _possible_orders(*date)
        for line in self._evidence() if len(orders) > 1 else ():
            for other in _NUMERIC_DATE.findall(line):
                if len(other[0]) <= 2 and len(other[2]) == len(date[2]):
                    orders = orders & _possible_orders(*other) or orders
            if len(orders) == 1:
                break
        if not orders:
            raise ValueError("is no date of the calendar")
        if len(orders) > 1:
            raise AmbiguousDate(
                "has an ambiguous order of day and month; set trace.date_order (--date-order) to "
                + " or ".join(sorted(orders))
            )
        return orders.pop()


def _possible_orders(first: str, second: str, third: str) -> set[str]:
    a, b, c = int(first), int(second), int(third)
    readings = {"dmy": (b, a), "mdy": (a, b), "ymd": (b, c)}
    return {name for name, (month, day) in readings.items() if 0 < month <= 12 and 0 < day <= 31}


def scaler(unit: str) -> Callable[[float], float]:
    """From a number in `unit` to seconds. Dividing keeps 1500 ms at exactly 1.5."""
    factor = UNITS[unit]
    if factor >= 1:
        return lambda number: number * factor
    per_second = round(1 / factor)
    return lambda number: number / per_second
