"""A DataFrame of jobs, read as a CSV file so that it meets the same checks."""

import re
import tempfile
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from emulator.config.schema import Params
from emulator.engine.workload import Workload
from emulator.support.errors import InputError, excerpt
from emulator.support.escaping import escaped_unless_number
from emulator.traces.table import ESCAPED
from emulator.traces.trace import read_trace

_NAME = "DataFrame"
_LINES = re.compile(r"\bline(s?) (\d+(?:, \d+)*)")


def frame_csv(frame: object) -> bytes:
    """Lengths of time become seconds, and lists are joined by `|`. An index named `id` is kept."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"workload: should be a DataFrame of jobs, not {excerpt(frame)}")
    if frame.empty:
        raise InputError(f"{_NAME}: it has no jobs")
    if frame.index.name == "id" and "id" not in frame.columns:
        frame = frame.reset_index()
    cells = frame.astype(object).map(_cell)
    if ESCAPED not in cells.columns and not (safe := cells.map(_escaped)).equals(cells):
        cells = safe.assign(**{ESCAPED: "true"})
    return cells.to_csv(index=False, lineterminator="\n").encode(errors="replace")


def read_frame(frame: pd.DataFrame, params: Params) -> Workload:
    """Messages name a row by its label in the index, where for a file they name the line."""
    content = frame_csv(frame)
    with tempfile.TemporaryDirectory(prefix="emulator-") as folder:
        path = Path(folder, _NAME)
        path.write_bytes(content)
        try:
            workload = read_trace(path, params)
        except InputError as error:
            raise InputError(_by_row(str(error).replace(str(path), _NAME), frame)) from None
    return replace(workload, notes=[_by_row(note, frame) for note in workload.notes])


def _cell(value: Any) -> Any:
    if isinstance(value, pd.Timedelta):
        return value.total_seconds()
    if isinstance(value, list | tuple | np.ndarray):
        return "|".join(map(str, value))
    # A column of whole numbers becomes one of floats once a value is missing, ids included.
    return str(int(value)) if isinstance(value, float) and value.is_integer() else value


def _escaped(value: Any) -> Any:
    return escaped_unless_number(value) if isinstance(value, str) else value


def _by_row(message: str, frame: pd.DataFrame) -> str:
    if not _LINES.search(message):
        return message
    heights = (1 + "".join(map(str, row)).count("\n") for row in frame.to_numpy(object))
    labels = dict(zip(accumulate(heights, initial=2), frame.index, strict=False))

    def rows(found: re.Match[str]) -> str:
        if found[2] == "1":
            return "its columns"
        named = (str(labels.get(int(line), "?")) for line in found[2].split(", "))
        return f"row{found[1]} {', '.join(named)}"

    return _LINES.sub(rows, message)
