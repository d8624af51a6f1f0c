"""Quantities in words."""


def duration(seconds: float) -> str:
    for unit, length, from_count in (("d", 86400, 2), ("h", 3600, 2), ("min", 60, 2)):
        if seconds >= length * from_count:
            return f"{seconds / length:.1f} {unit}"
    return f"{seconds:.1f} s"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
