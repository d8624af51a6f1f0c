"""The text output of Slurm's `sacct`: piped, fixed-width, or with another delimiter."""

import re
from collections.abc import Iterator
from itertools import islice

from emulator.config.schema import Params
from emulator.support.text import TextFile
from emulator.traces.layout import find_column
from emulator.traces.log import JobLog
from emulator.traces.params import TraceParams
from emulator.traces.spelling import respelled
from emulator.traces.table import (
    DELIMITERS,
    FileFormat,
    Table,
    column_name,
    headers,
    name_set,
    named_table,
)

_OWN_NAMES = name_set(
    "jobid jobidraw jobname ncpus alloccpus reqcpus alloctres reqtres allocgres reqgres nnodes"
    " allocnodes reqnodes reqmem elapsed elapsedraw timelimit timelimitraw exitcode nodelist"
    " maxrss cputime totalcpu"
)
_COMMON_NAMES = name_set("submit eligible start end state user account partition qos")
_XDMOD = (
    "jobid jobidraw cluster partition qos account group gid user uid submit eligible start end"
    " elapsed exitcode state nnodes ncpus reqcpus reqmem reqtres alloctres timelimit nodelist"
    " jobname"
)
"""The export that Open XDMoD documents, which has no header."""
_XDMOD_RECORD = r"\d[^|]*(?:\|[^|]*){9}\|\d{4}-[^|]+(?:\|[^|]*){3}\|[\d:-]+\|\d+:\d+(?:\|[^|]*){10}"


def _is_header(columns: list[str]) -> bool:
    own, common = _OWN_NAMES.intersection(columns), _COMMON_NAMES.intersection(columns)
    known = len(own) + len(common)
    return len(own) > 3 or (bool(own) and known > 1 and known * 2 > len(columns))


def _joined(columns: list[str], settings: TraceParams) -> list[str]:
    """With `Alloc Tres` as `AllocTRES`, unless the user maps the columns of some other table."""
    if set(settings.columns) - {"tenant"}:
        return columns
    return respelled(columns, _OWN_NAMES | {"submitline"})


def _table(file: TextFile, settings: TraceParams) -> Table | None:
    if settings.header:
        table = named_table(file, settings)
        table.columns[:] = _joined(table.columns, settings)
        return table if _is_header(table.columns) else None
    for number, delimiter, names in headers(file, DELIMITERS + " "):
        columns = _joined(names, settings)
        ruled = "".join(file.head[number : number + 3]).lstrip().startswith("--")
        if _is_header(columns) and (delimiter != " " or ruled):
            return Table(file.path, file, delimiter, columns, number, settings)
    for number, line in enumerate(file.head):
        if re.match(_XDMOD_RECORD, line):
            table = Table(file.path, file, "|", _XDMOD.split(), number, settings)
            table.log.note("it has no header; read as the 26 columns of Open XDMoD's export")
            return table
    return None


def read(file: TextFile, params: Params) -> JobLog | None:
    if (opened := open_records(file, params)) is None:
        return None
    from emulator.slurm.jobs import JobReader
    from emulator.slurm.listed_nodes import ListedNodes

    table, records = opened
    tenant = find_column(table, params, "tenant") if table.settings.columns else "account"
    nodes = ListedNodes(params.cluster, table.log)
    JobReader(table, tenant, nodes).read(records)
    nodes.note_untracked_gpus()
    if {"elapsed", "elapsedraw"}.isdisjoint(table.columns):
        table.log.local_dates = table.dates.zoneless
    return table.log


def open_records(
    file: TextFile, params: Params
) -> tuple[Table, Iterator[tuple[int, list[str]]]] | None:
    """The header, and each record with its line. None for a file of another format."""
    if (table := _table(file, params.section(TraceParams))) is None:
        return None
    from emulator.slurm import jobs, records, values

    log, columns, skipped = table.log, table.columns, table.header_line
    log.dated, log.time_unit, log.remedy = True, "dates", values.EXPORT
    columns[:] = ["timelimitraw" if name == "timelimitr" else name for name in columns]
    if missing := jobs.missing_fields(columns):
        raise table.error(
            f"this sacct output cannot be replayed: it lacks {', '.join(missing)}; {values.EXPORT}"
        )
    if set(values.GPU_COLUMNS).isdisjoint(columns):
        log.note("it has no AllocTRES column, so no job asks for GPUs")
    for field in set(table.settings.columns) - {"tenant"}:
        raise params.error(f"trace.columns.{field}", "of sacct's columns, only tenant is chosen")
    lines = islice(file.lines(), skipped, None)
    ruler = next(filter(records.is_ruler, file.head[skipped : skipped + 3]), None)
    if table.delimiter == "|" and not file.head[max(skipped - 1, 0)].startswith('"'):
        found = records.piped(lines, skipped + 1, columns, log)
    elif table.delimiter == " " and ruler:
        cut = records.cutter(file.head[skipped - 1], ruler)
        if [column_name(cell)[:10] for cell in cut(file.head[skipped - 1])] != [
            name[:10] for name in columns
        ]:
            raise table.error("the header does not match the ruler of dashes under it")
        found = records.fixed_width(lines, skipped + 1, cut)
    else:
        found = table.records()
    return table, found


SACCT = FileFormat("sacct", read)
