"""Records as lines of CSV. Formatting by hand is three times as fast as the csv module here."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from emulator.engine.records import AllocationRecord, JobRecord
from emulator.protocol import Fields

_SPECIAL = re.compile(r'[",\r\n]').search
_FORMATS = ("%s", "%s", "%s", *["%.6f"] * 7, "%d", "%.6f", "%.6f", "%g", "%d", "%s", "%s")
"""For `JOB_COLUMNS`."""
_COMPLETED_ROW = ",".join(_FORMATS)
_ALLOCATION_ROW = "%.6f,%s,%s,%g,%d,%s\n"


def job_lines(jobs: Sequence[JobRecord], extra_columns: Sequence[str]) -> str:
    plain = not _SPECIAL("".join([job.id + job.tenant for job in jobs]))
    lines = [
        _COMPLETED_ROW % job[:-1]
        if plain and job.started is not None and job.jct
        else _any_row(job)
        for job in jobs
    ]
    if extra_columns:
        pairs = zip(lines, jobs, strict=True)
        lines = [line + _extras(job.extras, extra_columns) for line, job in pairs]
    return "\n".join(lines) + "\n"


def _any_row(row: JobRecord) -> str:
    cells = zip(_FORMATS, row, strict=False)
    return ",".join(
        [_cell(value) if form == "%s" or value is None else form % value for form, value in cells]
    )


def _extras(values: Fields | None, columns: Sequence[str]) -> str:
    extras = tuple(map((values or {}).get, columns))
    numbers = _number_formats(*map(type, extras))
    return numbers % extras if numbers else "," + ",".join(map(_cell, extras))


def allocation_lines(rows: Iterable[AllocationRecord]) -> str:
    lines = []
    for time, job, cause, gpus, shape, placement in rows:
        entries = " ".join([f"{node}:{role}:{count}" for node, role, count in placement])
        name = job if job.isalnum() else _cell(job)
        lines.append(
            _ALLOCATION_ROW % (time, name, cause, gpus if placement else 0, shape, entries)
        )
    return "".join(lines)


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
