"""Records as lines of CSV. Formatting by hand is three times as fast as the csv module here."""

import re
from collections.abc import Iterable, Sequence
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
            extras = row[-1] or {}
            line += "".join(["," + _cell(extras.get(column)) for column in extra_columns])
        lines.append(line)
    return "\n".join(lines) + "\n"


def allocation_lines(rows: Iterable[Sequence[Any]]) -> str:
    lines = []
    for time, job, cause, gpus, shape, placement in rows:
        name = _cell(job) if _SPECIAL(job) else job
        if placement:
            nodes = " ".join([f"{node}:{role}:{count}" for node, role, count in placement])
            lines.append(f"{time:.6f},{name},{cause},{gpus:g},{shape},{nodes}\n")
        else:
            lines.append(f"{time:.6f},{name},{cause},0,{shape},\n")
    return "".join(lines)


def _cell(value: object) -> str:
    if value is None:
        return ""
    text = f"{value:.6f}" if isinstance(value, float) else str(value)
    return '"' + text.replace('"', '""') + '"' if _SPECIAL(text) else text
