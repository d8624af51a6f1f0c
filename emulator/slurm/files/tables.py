"""What `sacctmgr show` prints, as rows of settings."""

from collections.abc import Iterator
from pathlib import Path

from emulator.slurm.files.settings import Setting, Settings
from emulator.support.errors import InputError
from emulator.support.text import TextFile
from emulator.traces.table import DELIMITERS, Table, headers, split_line
from emulator.traces.times import Dates

_FREE_TEXT = "reason"


def read_rows(path: Path, needed: tuple[str, ...], command: str) -> Iterator[Settings]:
    """Each row, without its empty cells. `command` is one that prints the `needed` columns."""
    file = TextFile(path)
    for number, delimiter, columns in headers(file, DELIMITERS + " "):
        if {name.lower() for name in needed} <= {each.replace("_", "") for each in columns}:
            table = Table(path, file, delimiter, columns, number)
            break
    else:
        raise InputError(
            f"{path}: line 1: there is no header with {', '.join(needed)}; save `{command}`"
        )
    if delimiter == " ":
        raise table.error(f"without -P, sacctmgr cuts values short; save `{command}`")
    keys = [
        "".join(cell.replace("_", " ").split())
        for cell in split_line(file.head[number - 1], delimiter)
    ]
    width = max(index for index, key in enumerate(keys, 1) if key)
    for line, cells in table.records():
        where = f"{path}: line {line}"
        too_wide = _FREE_TEXT not in columns and "".join(cells[width:]).strip()
        if len(cells) < width or too_wide:
            raise InputError(f"{where}: {len(cells)} values, but the header has {width} columns")
        if not table.is_header(cells):
            pairs = zip(keys, map(str.strip, cells), strict=False)
            yield Settings(Setting(key, cell, where) for key, cell in pairs if key and cell)


def required(row: Settings, key: str) -> Setting:
    if pair := row.get(key):
        return pair
    raise InputError(f"{next(iter(row)).where}: {key} is missing")


def of_cluster(rows: Iterator[Settings], name: str) -> list[Settings]:
    """One database may serve several clusters. If none has this name, it was renamed."""
    every = list(rows)
    return [row for row in every if row.text("Cluster").lower() == name.lower()] or every


def date_of(pair: Setting, dates: Dates) -> float:
    if pair.value.isascii() and pair.value.isdecimal() and len(pair.value) < 12:
        return float(pair.value)  # as under SLURM_TIME_FORMAT=%s
    try:
        return dates.read(pair.value)
    except ValueError as error:
        raise pair.error(str(error)) from None
