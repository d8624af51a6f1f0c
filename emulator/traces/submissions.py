"""Reading the jobs that a client submits. They have the columns of the project's CSV."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from emulator.config.schema import Params
from emulator.protocol import JobSpec
from emulator.support.errors import InputError, excerpt, suggest
from emulator.support.text import HEAD_LINES
from emulator.support.units import parse_duration
from emulator.traces import dependencies
from emulator.traces.formats import project
from emulator.traces.kept import are_numbers
from emulator.traces.log import LABELS, NO_DEMAND, NO_TIME, SUBMIT, JobLog, specs
from emulator.traces.network import use_topology
from emulator.traces.params import TraceParams
from emulator.traces.table import DELIMITERS, Row, Table, column_name, split_line

_TIMES = ("submit", "duration", "estimate", "eligible", "cancel", "limit", "deadline")
_MOST_YEARS = 30
_LONGEST_ID = 200
_UNNAMED = "\0"
"""Starts the id of a job that has none yet, since the reader wants one that is distinct."""
_NO_JOB = {NO_TIME: "duration should be above 0", NO_DEMAND: "it asks for neither a GPU nor a CPU"}
_MOST_REMEMBERED = 1024
_SINGLE = Path("job")


def columns_of(params: Params, kinds: Collection[str]) -> frozenset[str]:
    """The columns that a submitted job of these kinds may have."""
    tables = [params.registry.columns[kind] for kind in kinds if kind in params.registry.columns]
    own = {column for table in tables for column in (*table.required, *table.optional)}
    return frozenset({*project.COMMON, *own} - {"recorded_start"})


class _Submission(Table):
    """A table in which `id` and `submit` may be empty, and any column may be left out."""

    def __init__(self, table: Table, rows: list[tuple[int, list[str]]], wanted: list[str]) -> None:
        added = [column for column in wanted if column not in table.columns]
        columns, width = table.columns + added, len(table.columns)
        super().__init__(
            table.path, table.text, table.delimiter, columns, table.header_line, table.settings
        )
        self._rows = []
        for line, cells in rows:
            table.row(line, cells)  # refuses one that is too wide
            is_comment = cells[0].startswith(("#", "```")) and not any(cells[1:])
            if not is_comment and not table.is_header(cells):
                filled = (cells[:width] + [""] * len(columns))[: len(columns)]
                for column, default in (("id", f"{_UNNAMED}{line}"), ("submit", "0")):
                    at = columns.index(column)
                    filled[at] = filled[at].strip() or default
                self._rows.append((line, filled))

    def records(self) -> Iterator[tuple[int, list[str]]]:
        return iter(self._rows)


class SubmissionReader:
    """Its specs have times that count from the submission, and an empty id where none is given."""

    def __init__(self, params: Params, kinds: Collection[str]) -> None:
        """`kinds` are those that the run takes."""
        self._params = params
        columns = params.registry.columns
        required = [c for kind in kinds if kind in columns for c in columns[kind].required]
        self._wanted = list(dict.fromkeys(["id", "submit", *required]))
        self._kept = params.section(TraceParams).keep
        self._settings = TraceParams.model_construct(keep=self._kept)
        self._known = columns_of(params, list(columns)) | {*map(column_name, self._kept)}
        self._remembered: dict[tuple[tuple[str, str], ...], JobSpec] = {}

    def from_maps(self, jobs: Sequence[Mapping[str, object]]) -> list[JobSpec]:
        """Each map has a job's value for some of the columns."""
        rows = [{name: _cell(name, value) for name, value in job.items()} for job in jobs]
        for column in {column for row in rows for column in row} - self._known:
            raise InputError(f"unknown column {excerpt(column)}; {suggest(column, self._known)}")
        if len(rows) > 1 or "after" in rows[0]:
            return self._from_rows(rows)
        # Jobs that come one by one are often alike, and setting up a reader is most of their cost.
        name = rows[0].pop("id", "").strip()
        if (spec := self._remembered.get(key := tuple(rows[0].items()))) is None:
            if len(self._remembered) == _MOST_REMEMBERED:
                self._remembered.clear()
            spec = self._remembered[key] = self._from_rows(rows)[0]
        return [{**spec, "id": _checked_id(name)}]

    def from_text(self, text: str, name: str) -> tuple[list[JobSpec], list[str]]:
        """The jobs in the text of the CSV file `name`, and notes for its owner."""
        lines = text.removeprefix("\ufeff").splitlines(keepends=True)
        for number, line in enumerate(lines[:HEAD_LINES], 1):
            readings = [
                (delimiter, [column_name(cell) for cell in split_line(line.rstrip(), delimiter)])
                for delimiter in DELIMITERS
            ]
            delimiter, columns = max(readings, key=lambda each: len(self._known & {*each[1]}))
            # A title may have a word such as "model" in it, but it has no second one.
            if len(self._known & {*columns}) >= min(2, len(columns) or 1):
                body = "".join(lines[number:])
                table = Table(Path(name), body, delimiter, columns, number, self._settings)
                for column in {c for c in columns if c and columns.count(c) > 1}:
                    raise table.error(f"column {column} appears twice")
                return self._read(table, list(table.records()))
        raise InputError(f"{name}: found no header with a job's columns, such as gpus,duration")

    def _from_rows(self, rows: list[dict[str, str]]) -> list[JobSpec]:
        columns = list(dict.fromkeys(["submit", *(column for row in rows for column in row)]))
        cells = [(n, [row.get(column, "") for column in columns]) for n, row in enumerate(rows, 1)]
        try:
            jobs, notes = self._read(Table(_SINGLE, "", ",", columns, 0, self._settings), cells)
        except InputError as error:
            place = r"job \1: " if len(rows) > 1 else ""
            raise InputError(re.sub(rf"^{_SINGLE}: line (\d+): ", place, str(error))) from None
        for note in notes:
            raise InputError(note.replace(f"{_SINGLE}: ignored", "this run would ignore"))
        return jobs

    def _read(
        self, table: Table, rows: list[tuple[int, list[str]]]
    ) -> tuple[list[JobSpec], list[str]]:
        table, given = _Submission(table, rows, self._wanted), table.columns
        use_topology(table, self._params)
        log, cells = project.read(table, self._params), dict(table.records())
        for reason in log.dropped.keys() & _NO_JOB:
            raise InputError(f"{log.path}: line {log.dropped_lines[reason][0]}: {_NO_JOB[reason]}")
        if not log.entries:
            raise InputError(f"{log.path}: no job follows the header")
        if log.linked:
            _link(log)
        origin = min(entry[SUBMIT] for entry in log.entries) if log.dated else 0.0
        jobs = list(specs(log.entries, origin, 1))
        for spec, (*_, line) in zip(jobs, log.entries, strict=True):
            try:
                self._finish(spec, table.row(line, cells[line]))
            except InputError as error:
                raise InputError(f"{log.path}: line {line}: {error}") from None
        added = set(self._wanted) - set(given)
        return jobs, [*_ignored_columns(log, added), *log.reasons()]

    def _finish(self, spec: JobSpec, row: Row) -> None:
        if self._kept:
            spec["kept"] = {name: _kept(row.text(column_name(name))) for name in self._kept}
        spec["id"] = "" if spec["id"].startswith(_UNNAMED) else _checked_id(spec["id"])
        spec.pop("recorded_start", None)  # type: ignore[typeddict-item]
        for field in ("submit", "eligible", self._params.registry.kinds[spec["kind"]].length_field):
            seconds = spec.get(field)
            if isinstance(seconds, int | float) and seconds > _MOST_YEARS * 365 * 86400:
                raise InputError(f"{field} is over {_MOST_YEARS} years")


def _ignored_columns(log: JobLog, added: set[str]) -> Iterator[str]:
    """The reader's note of them, without those that were added for it."""
    for note in log.notes:
        start, found, names = note.partition("ignored the columns ")
        if found and (own := [name for name in names.split(", ") if name[1:-1] not in added]):
            yield f"{start}{found}{', '.join(own)}"


def _link(log: JobLog) -> None:
    """Whether a job outside the submission exists is for the run to say."""
    for entry in log.entries:
        log.dropped_ids.update(map(str.strip, entry[LABELS].get("after", "").split("|")))
    log.dropped_ids = {name for name in log.dropped_ids if not re.search("[,;]", name)} | {
        part for name in log.dropped_ids for part in re.split(r"[;,\s]+", name)
    }
    dependencies.link(log)


def _kept(text: str) -> str | float | None:
    if not text or not are_numbers([text]):
        return text or None
    return int(text) if text.removeprefix("-").isdecimal() else float(text)


def _checked_id(name: str) -> str:
    if not name.isprintable() or len(name) > _LONGEST_ID:
        raise InputError(f"id {excerpt(name)} should be up to {_LONGEST_ID} printable characters")
    return name


def _cell(column: str, value: object) -> str:
    if isinstance(value, list | tuple) and all(isinstance(each, str) for each in value):
        return "|".join(value)
    if isinstance(value, str):
        seconds = parse_duration(value) if column in _TIMES and value[-1:].isalpha() else None
        return value if seconds is None else repr(seconds)
    if value is None or isinstance(value, int | float):
        return "" if value is None else str(value)
    raise InputError(f"{column} should be a string or a number, not {excerpt(value)}")
