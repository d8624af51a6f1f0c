"""Records as lines of CSV. Formatting by hand is three times as fast as the csv module here."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import starmap
from typing import Any

from emulator.cluster.records import COMPLETED

_SPECIAL = re.compile(r'[",\r\n]').search
_COMPLETED_ROW = "%s,%s,%s,%.6f,%.6f,%.6f,%.6f,%.6f,%.6f,%.6f,%d,%.6f,%.6f,%g,%d,%s,%s"


def job_lines(rows: Iterable[Sequence[Any]], extra_columns: Sequence[str]) -> str:
    lines = []
    for row in rows:
        values = tuple(row[:-1])
        if row[2] == COMPLETED and row[4] is not None and not _SPECIAL(row[0] + row[15]):
            line = _COMPLETED_ROW % values
        else:
            times = [None if value is None else float(value) for value in values[3:10]]
            rest = (
                values[10],
                float(values[11]),
                float(values[12]),
                f"{values[13]:g}",
                *values[14:],
            )
            line = ",".join(map(_cell, (*values[:3], *times, *rest)))
        if extra_columns:
            extras = tuple(map((row[-1] or {}).get, extra_columns))
            numbers = _number_formats(*map(type, extras))
            line += numbers % extras if numbers else "," + ",".join(map(_cell, extras))
        lines.append(line)
    return "\n".join(lines) + "\n"


def allocation_lines(rows: Iterable[Sequence[Any]]) -> str:
    return "".join(
        [
            f"{time:.6f},{job if job.isalnum() else _cell(job)},"
            f"{_middle(cause, gpus if placement else 0, shape)}"
            f"{' '.join(starmap(_entry, placement))}\n"
            for time, job, cause, gpus, shape, placement in rows
        ]
    )


@lru_cache(maxsize=4096)
def _middle(cause: str, gpus: float, shape: int) -> str:
    return f"{cause},{gpus:g},{shape},"


@lru_cache(maxsize=16384)
def _entry(node: int, role: str, count: int) -> str:
    return f"{node}:{role}:{count}"


@lru_cache(maxsize=256)
def _number_formats(*types: type) -> str | None:
    """One format for all of these cells, if they are plain numbers."""
    formats = [{int: ",%d", float: ",%.6f"}.get(each) for each in types]
    return None if None in formats else "".join(filter(None, formats))


def _cell(value: object) -> str:
    if value is None:
        return ""
    text = f"{value:.6f}" if isinstance(value, float) else str(value)
    return '"' + text.replace('"', '""') + '"' if _SPECIAL(text) else text
