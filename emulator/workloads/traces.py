"""Recognising a trace by its content, and reading it."""

import csv
from hashlib import file_digest
from pathlib import Path

from emulator.config.schema import Params
from emulator.support.discovery import modules
from emulator.support.errors import InputError
from emulator.support.text import read_text
from emulator.workloads.table import DELIMITERS, Table, TableFormat, column_name
from emulator.workloads.workload import Workload

_MOST_BYTES = 2 << 30
_MOST_TITLE_LINES = 50


def read_trace(path: Path, params: Params) -> Workload:
    formats = [module.FORMAT for module in modules("emulator.workloads.formats")]
    found, table = _recognise(path, read_text(path, _MOST_BYTES), formats)
    specs = found.read(table, params)
    if not specs:
        raise InputError(f"{path}: no jobs follow the header on line {table.header_line}")
    workload = Workload.of(specs)
    workload.notes += table.notes
    with path.open("rb") as file:
        workload.trace_hash = file_digest(file, "sha256").hexdigest()
    return workload


def _recognise(path: Path, text: str, formats: list[TableFormat]) -> tuple[TableFormat, Table]:
    lines = text.split("\n", _MOST_TITLE_LINES)
    nearest = (0, 1, "")
    for number, line in enumerate(lines[:_MOST_TITLE_LINES], 1):
        for delimiter in DELIMITERS:
            cells = next(csv.reader([line[:65536]], delimiter=delimiter, skipinitialspace=True), [])
            columns = [column_name(cell) for cell in cells]
            if matching := [each for each in formats if each.columns <= set(columns)]:
                for column in columns:
                    if column and columns.count(column) > 1:
                        raise InputError(f"{path}: line {number}: column {column} appears twice")
                table = Table(path, "\n".join(lines[number:]), delimiter, columns, number)
                return max(matching, key=lambda each: len(each.columns)), table
            for each in formats:
                if (shared := len(each.columns & set(columns))) > nearest[0]:
                    missing = ", ".join(sorted(each.columns - set(columns)))
                    nearest = (shared, number, f"; this header lacks {missing} ({each.name})")
    raise InputError(
        f"{path}: line {nearest[1]}: no known header; the project's CSV has"
        f" id,submit,gpus,duration{nearest[2]}"
    )
