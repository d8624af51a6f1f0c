"""The project's own CSV, which may mix kinds of job."""

from collections.abc import Mapping
from typing import cast

from emulator.config.schema import Params
from emulator.support.errors import InputError, excerpt, suggest
from emulator.traces.columns import Columns, RowReader
from emulator.traces.layout import Layout
from emulator.traces.log import JobLog, Request
from emulator.traces.params import LABEL_FIELDS, LATER_FIELDS, NETWORK_FIELDS
from emulator.traces.spelling import letters, respelled
from emulator.traces.table import ESCAPED, Row, Table, TableFormat

COMMON = (
    "id",
    "submit",
    "kind",
    *LABEL_FIELDS,
    "priority",
    "estimate",
    "eligible",
    "after",
    "cancel",
    "limit",
    "deadline",
    "think_time",
)
_FIELDS = {name: name for name in (*COMMON, "duration")} | {"start": "recorded_start"}


def kind_columns(params: Params) -> dict[str, Columns]:
    """By the name of the kind, in alphabetical order, which settles a tie between two kinds."""
    columns = params.registry.columns
    return {name: columns[name] for name in sorted(columns)}


def read(table: Table, params: Params) -> JobLog:
    kinds = kind_columns(params)
    names = [name for kind in kinds.values() for name in (*kind.required, *kind.optional)]
    table.columns[:] = respelled(table.columns, names)
    possible = _possible_kinds(table, kinds)
    readers: dict[str, RowReader] = {}

    def request(row: Row) -> Request:
        kind = _kind(row, kinds, possible)
        if kind not in readers:
            readers[kind] = _reader(kind, params)
        if kind == "rigid":
            row.required("duration")
        return cast(Request, {"kind": kind, **readers[kind](row)})

    def columns_of(names: list[str]) -> set[str]:
        return {c for name in names for c in (*kinds[name].required, *kinds[name].optional)}

    telling = ("kind", *columns_of(possible) - {"duration", "recorded_start"})
    log = Layout(_FIELDS, request, telling, strict=True, states_tell=False).read(table, params)
    _refuse_repeats(log)
    log.ids_are_distinct = True
    used = {*COMMON, *columns_of(list(readers))}
    if table.topology is None:
        used -= {*NETWORK_FIELDS}
    known = set(map(letters, (*used, ESCAPED, *table.settings.keep)))
    if unused := [
        excerpt(column) for column in table.columns if column and letters(column) not in known
    ]:
        log.note(f"ignored the columns {', '.join(unused)}")
    always = {column for name in readers for column in kinds[name].required}
    if later := [
        c
        for c in LATER_FIELDS
        if c in used - always and c in table.columns and c not in table.settings.ignore
    ]:
        log.note(f"the columns {', '.join(later)} take effect; trace.ignore leaves any out")
    return log


def _reader(kind: str, params: Params) -> RowReader:
    columns = params.registry.columns
    with columns.running(kind):
        read_row: RowReader = columns[kind].reader(params)

    def guarded(row: Row) -> Mapping[str, object]:
        with columns.running(kind):
            return {**read_row(row)}

    return guarded if columns.source(kind) else read_row


def _refuse_repeats(log: JobLog) -> None:
    if len({entry[1] for entry in log.entries}) == len(log.entries):
        return
    lines: dict[str, int] = {}
    for _, name, *_, line in log.entries:
        if lines.setdefault(name, line) != line:
            raise InputError(
                f"{log.path}: line {line}: job id {excerpt(name)} is repeated from line"
                f" {lines[name]}"
            )


def _possible_kinds(table: Table, kinds: dict[str, Columns]) -> list[str]:
    """The kinds whose columns the table has, the most specific first."""
    possible = [name for name, kind in kinds.items() if set(kind.required) <= set(table.columns)]
    if not possible and {"cpus", "duration"} <= set(table.columns):
        return ["rigid"]
    if not possible:
        wanted = "; ".join(f"{','.join(kind.required)} for {name}" for name, kind in kinds.items())
        raise InputError(
            f"{table.path}: line {table.header_line}: the header lacks the columns of any kind"
            f" of job: {wanted}"
        )
    return sorted(possible, key=lambda name: (-len(kinds[name].required), name != "rigid"))


def _kind(row: Row, kinds: dict[str, Columns], possible: list[str]) -> str:
    if text := row.text("kind"):
        named = text if text in kinds else text.lower()
        if named not in kinds:
            raise row.error(f"unknown kind {excerpt(named)}; {suggest(named, kinds)}")
        return named

    def evidence(name: str) -> tuple[bool, int]:
        required = [bool(row.text(column)) for column in kinds[name].required]
        # A rigid job's `model` is no evidence, since other kinds are told by theirs.
        optional = [column for column in kinds[name].optional if column != "model"]
        return all(required), sum(required) + sum(bool(row.text(c)) for c in optional)

    return max(possible, key=evidence) if len(possible) > 1 else possible[0]


PROJECT_CSV = TableFormat("emulator-csv", frozenset({"id", "submit"}), read)
