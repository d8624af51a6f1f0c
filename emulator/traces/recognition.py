"""Telling a trace's format by its content, and reading it."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from emulator.config.schema import Params
from emulator.plugins import Registry
from emulator.protocol import JobSpec
from emulator.support.data import Data
from emulator.support.errors import InputError, excerpt
from emulator.support.text import HEAD_LINES, TextFile
from emulator.support.units import UNITS
from emulator.traces.columns import why_not_columns
from emulator.traces.json_stream import JsonStream, json_start
from emulator.traces.layout import Layout
from emulator.traces.log import JobLog, labelled, rigid_request
from emulator.traces.outside import why_not_a_spec
from emulator.traces.params import FIELDS, LABEL_FIELDS, LATER_FIELDS, MAPPED_FIELDS, TraceParams
from emulator.traces.spelling import letters, respelled
from emulator.traces.table import (
    DELIMITERS,
    FileFormat,
    Table,
    TableFormat,
    TraceFormat,
    column_name,
    headers,
    named_table,
)
from emulator.traces.times import scaler

_MAPPING = (
    "for any other table, say which column holds what with trace.columns (--columns), as in"
    " submit=arrival,duration=run_time,gpus=3, and give trace.time_unit (--time-unit)"
)
_UNMAPPED = {
    "workers": (
        re.compile(
            r"(?:num|n)(?:workers|replicas|inst(?:ances)?)|(?:worker|replica|inst)(?:num|count)"
            r"|workers|replicas"
        ),
        "if GPUs, cores and memory are given for each of them; they are now read as totals",
    ),
    "suspended": (
        re.compile(r".*suspend.*"),
        "to take that time off the durations, which now include it",
    ),
}
"""For a field, the columns that look like it, and when to map them."""


class UnknownFormat(InputError):
    """The file is no trace of a known format. It may be a node list."""


def read_log(path: Path, params: Params) -> JobLog:
    file, settings = TextFile(path), params.section(TraceParams)
    if "submit" in settings.columns:
        return _read_mapped(file, params)
    formats = [_format(name, params.registry) for name in params.registry.formats]
    tables = [each for each in formats if isinstance(each, TableFormat)]
    if settings.header:
        named = named_table(file, settings)
        candidates = iter([(named.header_line, named.delimiter, named.columns)])
    else:
        candidates = headers(file, DELIMITERS + " ")
    for number, delimiter, columns in candidates:
        spelled = set(map(letters, columns))
        matching = [each for each in tables if spelled.issuperset(map(letters, each.columns))]
        # Words in a title are no header.
        if matching and (delimiter != " " or not any("," in line for line in file.head[number:])):
            found = max(matching, key=lambda each: len(each.columns))
            if settings.columns and not isinstance(getattr(found.read, "__self__", None), Layout):
                break
            return _read_table(
                found, Table(path, file, delimiter, columns, number, settings), params
            )
    for each in formats:
        if isinstance(each, FileFormat) and (log := _read_file(each, file, params)):
            if settings.columns and each.name != "sacct":
                raise params.error("trace.columns", f"has no meaning for {each.name} files")
            log.format = each.name
            return log
    if settings.columns or settings.header:
        return _read_mapped(file, params)
    raise _unknown(file, tables)


def _format(name: str, registry: Registry) -> TraceFormat:
    """A plug-in's format comes back checked, with a reader whose failures name the plug-in."""
    formats = registry.formats
    found: TraceFormat = formats[name]
    if not formats.source(name):
        return found

    def refuse(cause: str) -> InputError:
        return InputError(f"{formats.source(name)}: the format {name} {cause}")

    if not isinstance(found, TableFormat | FileFormat):
        raise refuse("should be a TableFormat or a FileFormat")
    unchecked: Callable[[Any, Params], Any] = found.read

    def read(source: Table | TextFile, params: Params) -> Any:
        with formats.running(name):
            given = unchecked(source, params)
            if isinstance(given, JobLog) or (given is None and isinstance(found, FileFormat)):
                return given
            if not isinstance(given, Iterable):
                raise refuse(f"gave {excerpt(given)}, not job specs")
            specs = list(given)
        for spec in specs:
            if cause := why_not_a_spec(spec, registry.kinds):
                raise refuse(f"gave {cause}")
        return specs

    if isinstance(found, FileFormat):
        return replace(found, read=read)
    if cause := why_not_columns(found.columns):
        raise refuse(f"has columns that {cause}")
    return replace(found, read=read, columns=frozenset(found.columns))


def _read_table(found: TableFormat, table: Table, params: Params) -> JobLog:
    for column, count in Counter(table.columns).items():
        if column and count > 1:
            raise table.error(f"column {column} appears twice")
    table.columns[:], table.number_columns = respelled(table.columns, found.columns), found.columns
    log, read = table.log, found.read(table, params)
    log.format = found.name
    if not isinstance(read, JobLog):
        _add_specs(log, read, table.row_lines, table.settings)
    return log


def _read_file(found: FileFormat, file: TextFile, params: Params) -> JobLog | None:
    read = found.read(file, params)
    if read is None or isinstance(read, JobLog):
        return read
    log = JobLog(file.path)
    log.rows = len(read)
    _add_specs(log, read, [], params.section(TraceParams))
    return log


def _add_specs(
    log: JobLog, specs: Sequence[JobSpec], lines: list[int], settings: TraceParams
) -> None:
    """Split each spec as the built-in readers do, so that `[trace]` applies to it in full."""
    log.time_unit = settings.time_unit or "s"
    seconds, length = scaler(log.time_unit), scaler(settings.duration_unit or log.time_unit)
    for number, spec in enumerate(specs):
        line = lines[number] if len(lines) == len(specs) else 0
        spec["submit"] = seconds(spec["submit"])
        if spec["kind"] != "rigid":
            log.add_spec(line, spec)
            continue
        rest: Data = dict(spec)
        labels = labelled(**{field: rest.pop(field, "") for field in LABEL_FIELDS})
        if after := rest.pop("after", None):
            labels["after"], log.linked = "|".join(after), True
        name, submit, duration = rest.pop("id"), rest.pop("submit"), length(rest.pop("duration"))
        extras = {
            argument: convert(value)
            for argument, field, convert in (
                ("start", "recorded_start", seconds),
                ("eligible", "eligible", seconds),
                ("estimate", "estimate", length),
                ("priority", "priority", float),
            )
            if (value := rest.pop(field, None)) is not None
        }
        log.add(line, name, submit, duration, rigid_request(**rest), labels, **extras)


def _read_mapped(file: TextFile, params: Params) -> JobLog:
    settings = params.section(TraceParams)
    table = named_table(file, settings) if settings.header else _mapped_table(file, settings)
    fields = {*settings.columns, *table.columns}
    if "submit" not in fields:
        raise params.error("trace.columns", f"should say which column of {file.path} is submit")
    if not ("duration" in fields or ("end" in fields and fields & {"start", "wait"})):
        raise params.error("trace.columns", "should name duration, or start and end")
    if not fields & {"gpus", "cpus"}:
        raise params.error("trace.columns", "should name gpus or cpus")
    # A column that is named as a field needs no mapping, unless it is mapped to another.
    taken = set(map(letters, (*settings.columns.values(), *LATER_FIELDS, *MAPPED_FIELDS)))
    if {"start", "end"} <= set(settings.columns):
        taken.add("duration")
    layout = Layout(
        {name: name for name in FIELDS if letters(name) not in taken},
        time_unit=None,
    )
    log = _read_table(layout.format("mapped"), table, params)
    unit = settings.duration_unit or settings.time_unit
    column = column_name(settings.columns.get("duration", ""))
    if (suffix := column.rpartition("_")[2]) in UNITS and unit not in (suffix, None):
        log.note(f"{column} is read in {unit}, against its name; see trace.duration_unit")
    _note_unmapped(table)
    return log


def _note_unmapped(table: Table) -> None:
    mapped = table.settings.columns
    moot = set(mapped)
    if "end" not in {*mapped, *table.columns} or "duration" in mapped:
        moot.add("suspended")
    for field, (pattern, when) in _UNMAPPED.items():
        alike = [column for column in table.columns if pattern.fullmatch(letters(column))]
        if alike and field not in moot:
            table.log.note(f"map {field}={alike[0]} {when}")


def _mapped_table(file: TextFile, settings: TraceParams) -> Table:
    """The header is the line that has most of the mapped names. Numbers need no header."""
    names = {letters(given) for given in settings.columns.values() if not given.isdecimal()}
    lines = [found for found in headers(file, DELIMITERS + " ") if any(found[2])]
    if not lines:
        raise InputError(f"{file.path}: line 1: no columns are to be seen")
    if names:
        number, delimiter, columns = max(
            lines, key=lambda found: len(names.intersection(map(letters, found[2])))
        )
        if names.isdisjoint(map(letters, columns)):
            number, delimiter, columns = _widest(lines)
        return Table(file.path, file, delimiter, columns, number, settings)
    number, delimiter, cells = _widest(lines)
    if not any(cell[:1].isdecimal() for cell in cells):
        return Table(file.path, file, delimiter, cells, number, settings)
    return Table(file.path, file, delimiter, [""] * len(cells), number - 1, settings)


def _widest(lines: list[tuple[int, str, list[str]]]) -> tuple[int, str, list[str]]:
    """The first line that splits as most do. Blanks count as the delimiter only if no other can."""
    shapes = Counter((delimiter, len(cells)) for _, delimiter, cells in lines)
    shape = max(shapes, key=lambda s: (shapes[s] * (1 if s[0] == " " else 3), s[0] != " ", s[1]))
    alike = [found for found in lines if (found[1], len(found[2])) == shape]
    return next((found for found in alike if sum(map(bool, found[2])) > 1), alike[0])


def _unknown(file: TextFile, formats: list[TableFormat]) -> InputError:
    if (start := json_start(file)) is not None:
        count = sum(1 for _ in JsonStream(file, start).jobs())
        what = "jobs of no known format" if count else "no jobs"
        return UnknownFormat(
            f"{file.path}: this JSON holds {what}; the known ones are Philly's, Batsim's and that"
            " of sacct --json"
        )
    for _ in islice(file.lines(), HEAD_LINES):
        # Reading the lines refuses one that is too long, which is the better cause to name.
        pass
    lines = list(headers(file))
    nearest = max(
        ((each, number, set(columns)) for number, _, columns in lines for each in formats),
        key=lambda near: (len(near[0].columns & near[2]) / len(near[0].columns), -near[1]),
        default=None,
    )
    if nearest and len(nearest[0].columns & nearest[2]) * 2 >= len(nearest[0].columns):
        found, number, columns = nearest
        missing = ", ".join(sorted(found.columns - columns))
        return UnknownFormat(
            f"{file.path}: line {number}: no known header; as {found.name} it lacks {missing};"
            f" {found.remedy or _MAPPING}"
        )
    number = _widest(lines)[0] if lines else 1
    return UnknownFormat(
        f"{file.path}: line {number}: no known header in {excerpt(file.head[number - 1], 200)};"
        f" the project's CSV has id,submit,gpus,duration; {_MAPPING}; name the columns of sacct"
        " output that has no header with trace.header (--header)"
    )
