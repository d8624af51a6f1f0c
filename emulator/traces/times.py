"""Times and lengths of time as traces write them. What cannot be read raises ValueError."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from emulator.traces.params import TraceParams

UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0}
EPOCH = datetime(1970, 1, 1)
NO_TIME = frozenset(("", "none", "unknown", "null", "n/a", "na", "nat", "-"))
"""What a cell holds, in lower case, for something that has not happened."""

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NUMERIC = r"(\d{1,4})[-/.](\d{1,2})[-/.](\d{1,4})"
_NUMERIC_DATE = re.compile(rf"(?<![\d.]){_NUMERIC}(?![\d.])")
_DATE = re.compile(
    rf"(?:[a-z]{{3,9}},? )??(?:{_NUMERIC}"
    r"|(\d{1,2})[-. ]{1,2}([a-z]{3,9})[-., ]{1,2}(\d{4}|\d\d)"
    r"|([a-z]{3,9})\.? (\d{1,2}),? (\d{4}))"
    r"(?:(?:,? +|[t_-])(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([ap]m)?)?"
    r" ?(z|utc|gmt)? ?([-+]\d\d:?\d\d)?"
)
_CLOCK = re.compile(r"(?:(\d{1,6})(?:-| days?,? ))?(?:(\d{1,9}):)?(\d{1,9}):(\d\d(?:\.\d+)?)")
_LENGTH = re.compile(r"(\d{1,15}(?:\.\d+)?) ?(ns|us|ms|s|min|h|d)?")


class AmbiguousDate(ValueError):
    """Only the user can say which date is meant."""


def looks_like_date(text: str) -> bool:
    return (
        ":" in text
        or "/" in text
        or text.count("-") > 1
        or _DATE.fullmatch(text.lower()) is not None
    )


def clock_length(text: str) -> float:
    """The seconds in `[D-]HH:MM:SS` or `MM:SS.mmm`."""
    if not (match := _CLOCK.fullmatch(text)):
        raise ValueError("is not a length of time like 1-02:30:00")
    days, hours, minutes, seconds = match.groups()
    if days and hours is None:  # Slurm's D-HH:MM
        hours, minutes, seconds = minutes, seconds, "0"
    return ((int(days or 0) * 24 + int(hours or 0)) * 60 + float(minutes)) * 60 + float(seconds)


def spoken_length(text: str) -> float | None:
    """The seconds in `90`, `30min` or `7d`; None for anything else."""
    match = _LENGTH.fullmatch(text.strip().lower())
    return float(match[1]) * UNITS[match[2] or "s"] if match else None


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

    def read(self, text: str) -> float:
        try:
            if text[4:5] != "-" and text[8:9] not in ("T", "t"):
                raise ValueError
            moment = datetime.fromisoformat(text)
        except ValueError:
            moment = self._spelled(text.strip().lower())
        return (moment if moment.tzinfo else moment.replace(tzinfo=self._zone)).timestamp()

    def _spelled(self, text: str) -> datetime:
        unreadable = ValueError("is neither a number nor a date like 2024-01-31 09:30:00")
        if not (match := _DATE.fullmatch(text)):
            raise unreadable
        parts = match.groups()
        if parts[0]:
            year, month, day = self._numeric(*parts[:3])
        else:
            day_text, name, year_text = parts[3:6] if parts[3] else (parts[7], parts[6], parts[8])
            if name[:3] not in _MONTHS:
                raise unreadable
            year, month, day = int(year_text), _MONTHS.index(name[:3]) + 1, int(day_text)
        if year < 100:
            year += 1900 if year >= 70 else 2000
        hours, minutes, seconds, half, utc, offset = parts[9:]
        hour = int(hours or 0)
        if half:
            hour = hour % 12 + (12 if half == "pm" else 0)
        try:
            zone = UTC if utc else None
            if offset:
                shift = timedelta(hours=int(offset[1:3]), minutes=int(offset[-2:]))
                zone = timezone(-shift if offset[0] == "-" else shift)
            moment = datetime(year, month, day, hour, int(minutes or 0), tzinfo=zone)
            return moment + timedelta(seconds=float((seconds or "0").replace(",", ".")))
        except (ValueError, OverflowError):
            raise ValueError("is no date of the calendar") from None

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
