"""Quantities in words."""

import math
import re

UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0}
"""The seconds in each unit of time."""
_SUFFIXES = UNITS | {"m": UNITS["min"], "": 1.0}


def parse_duration(text: str) -> float | None:
    """The seconds in `90`, `30m`, `30min` or `2d`; None for anything else."""
    number, unit, _ = re.split(r"([a-z]*)$", text.strip().lower(), maxsplit=1)
    try:
        seconds = float(number) * _SUFFIXES[unit]
    except (ValueError, KeyError):
        return None
    return seconds if 0 <= seconds < math.inf else None


def duration(seconds: float) -> str:
    for unit, length, from_count in (("d", 86400, 2), ("h", 3600, 2), ("min", 60, 2)):
        if seconds >= length * from_count:
            return f"{seconds / length:.1f} {unit}"
    return f"{seconds:.1f} s"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
