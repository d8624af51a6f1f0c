"""The project's own CSV, which may mix kinds of job."""

from collections.abc import Callable
from types import ModuleType

from emulator.cluster.job import JobSpec
from emulator.config.schema import Params
from emulator.support.data import Data
from emulator.support.discovery import modules
from emulator.support.errors import InputError, excerpt, suggest
from emulator.workloads.table import Row, SubmitTimes, Table, TableFormat

_COMMON = ("id", "submit", "kind", "tenant", "priority", "estimate")


def read(table: Table, params: Params) -> list[JobSpec]:
    kinds = {m.__name__.rpartition(".")[2]: m for m in modules("emulator.workloads.columns")}
    possible = _possible_kinds(table, kinds)
    readers: dict[str, Callable[[Row], Data]] = {}
    times, lines, specs = SubmitTimes("submit"), dict[str, int](), []
    for row in table.rows():
        name = row.required("id")
        if lines.setdefault(name, row.line) != row.line:
            raise row.error(f"job id {excerpt(name)} is repeated from line {lines[name]}")
        kind = _kind(row, kinds, possible)
        if kind not in readers:
            readers[kind] = kinds[kind].reader(params)
        spec = {"id": name, "kind": kind, "submit": times.read(row), **readers[kind](row)}
        if tenant := row.text("tenant"):
            spec["tenant"] = tenant
        if row.text("priority"):
            spec["priority"] = row.number("priority", signed=True)
        if row.text("estimate"):
            spec["estimate"] = row.number("estimate")
        specs.append(spec)
    times.rebase(specs)
    used = {
        *_COMMON,
        *(c for kind in readers for c in (*kinds[kind].REQUIRED, *kinds[kind].OPTIONAL)),
    }
    if unused := [excerpt(column) for column in table.columns if column and column not in used]:
        table.notes.append(f"{table.path}: ignored the columns {', '.join(unused)}")
    return specs


def _possible_kinds(table: Table, kinds: dict[str, ModuleType]) -> list[str]:
    """The kinds whose columns the table has, the most specific first."""
    possible = [name for name, kind in kinds.items() if set(kind.REQUIRED) <= set(table.columns)]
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
    if len(possible) > 1:
        for name in possible:
            if all(row.text(column) for column in kinds[name].REQUIRED):
                return name
    return possible[0]


FORMAT = TableFormat("the project's CSV", frozenset({"id", "submit"}), read)
