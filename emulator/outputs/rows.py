"""Records as lines of CSV. Formatting by hand is three times as fast as the csv module here."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any

from emulator.engine.records import JOB_COLUMNS
from emulator.support.data import Data

_SPECIAL = re.compile(r'[",\r\n]').search
_FORMATS = ("%s", "%s", "%s", *["%.6f"] * 7, "%d", "%.6f", "%.6f", "%g", "%d", "%s", "%s")
"""For `JOB_COLUMNS`."""
_COMPLETED_ROW = ",".join(_FORMATS)
_ALLOCATION_ROW = "%.6f,%s,%s,%g,%d,%s\n"
_STARTED, _JCT = JOB_COLUMNS.index("started"), JOB_COLUMNS.index("jct")
_id, _tenant = itemgetter(JOB_COLUMNS.index("id")), itemgetter(JOB_COLUMNS.index("tenant"))


def job_lines(rows: Sequence[Sequence[Any]], extra_columns: Sequence[str]) -> str:
    plain = not _SPECIAL("".join([*map(_id, rows), *map(_tenant, rows)]))
    lines = [
        _COMPLETED_ROW % tuple(row[:-1])
        if plain and row[_STARTED] is not None and row[_JCT]
        else _any_row(row)
        for row in rows
    ]
    if extra_columns:
        lines = [
            line + _extras(row[-1], extra_columns) for line, row in zip(lines, rows, strict=True)
        ]
    return "\n".join(lines) + "\n"


def _any_row(row: Sequence[Any]) -> str:
    cells = zip(_FORMATS, row, strict=False)
    return ",".join(
        [_cell(value) if form == "%s" or value is None else form % value for form, value in cells]
    )


def _extras(values: Data | None, columns: Sequence[str]) -> str:
    extras = tuple(map((values or {}).get, columns))
    numbers = _number_formats(*map(type, extras))
    return numbers % extras if numbers else "," + ",".join(map(_cell, extras))


def allocation_lines(rows: Iterable[Sequence[Any]]) -> str:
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
