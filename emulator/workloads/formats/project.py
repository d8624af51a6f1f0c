"""The project's own CSV, which may mix kinds of job."""

from collections.abc import Callable
from types import ModuleType

from emulator.config.schema import Params
from emulator.config.sections.trace import LABEL_FIELDS
from emulator.support.data import Data
from emulator.support.discovery import modules
from emulator.support.errors import InputError, excerpt, suggest
from emulator.workloads.layout import Layout
from emulator.workloads.log import JobLog
from emulator.workloads.table import Row, Table, TableFormat

COMMON = ("id", "submit", "kind", *LABEL_FIELDS, "priority", "estimate", "eligible", "after")
_FIELDS = {name: name for name in (*COMMON, "duration")} | {"start": "recorded_start"}


def kind_columns() -> dict[str, ModuleType]:
    return {m.__name__.rpartition(".")[2]: m for m in modules("emulator.workloads.columns")}


def read(table: Table, params: Params) -> JobLog:
    kinds = kind_columns()
    possible = _possible_kinds(table, kinds)
    readers: dict[str, Callable[[Row], Data]] = {}

    def request(row: Row) -> Data:
        kind = _kind(row, kinds, possible)
        if kind not in readers:
            readers[kind] = kinds[kind].reader(params)
        if kind == "rigid":
            row.required("duration")
        return {"kind": kind, **readers[kind](row)}

    def columns_of(names: list[str]) -> set[str]:
        return {c for name in names for c in (*kinds[name].REQUIRED, *kinds[name].OPTIONAL)}

    telling = ("kind", *columns_of(possible) - {"duration", "recorded_start"})
    log = Layout(_FIELDS, request, telling, strict=True, states_tell=False).read(table, params)
    _refuse_repeats(log)
    log.ids_are_distinct = True
    used = {*COMMON, *columns_of(list(readers))}
    if unused := [excerpt(column) for column in table.columns if column and column not in used]:
        log.note(f"ignored the columns {', '.join(unused)}")
    return log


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


def _possible_kinds(table: Table, kinds: dict[str, ModuleType]) -> list[str]:
    """The kinds whose columns the table has, the most specific first."""
    possible = [name for name, kind in kinds.items() if set(kind.REQUIRED) <= set(table.columns)]
    if not possible and {"cpus", "duration"} <= set(table.columns):
        return ["rigid"]
    if not possible:
        wanted = "; ".join(f"{','.join(kind.REQUIRED)} for {name}" for name, kind in kinds.items())
        raise InputError(
            f"{table.path}: line {table.header_line}: the header lacks the columns of any kind"
            f" of job: {wanted}"
        )
    return sorted(possible, key=lambda name: (-len(kinds[name].REQUIRED), name != "rigid"))


def _kind(row: Row, kinds: dict[str, ModuleType], possible: list[str]) -> str:
    if named := row.text("kind").lower():
        if named not in kinds:
            raise row.error(f"unknown kind {excerpt(named)}; {suggest(named, kinds)}")
        return named

    def evidence(name: str) -> tuple[bool, int]:
        required = [bool(row.text(column)) for column in kinds[name].REQUIRED]
        return all(required), sum(required) + sum(bool(row.text(c)) for c in kinds[name].OPTIONAL)

    return max(possible, key=evidence) if len(possible) > 1 else possible[0]


FORMAT = TableFormat("emulator-csv", frozenset({"id", "submit"}), read)
