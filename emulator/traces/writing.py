"""Writing jobs as the project's CSV."""

import csv
import gzip
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO, cast

from emulator.config.schema import Params
from emulator.protocol import JobSpec
from emulator.support.data import Data
from emulator.support.errors import InputError, RunError
from emulator.support.escaping import escaped
from emulator.traces.formats.project import COMMON, kind_columns
from emulator.traces.params import TraceParams
from emulator.traces.table import ESCAPED

Jobs = Callable[[], Iterator[JobSpec]]
_PREFIXES = {"tenant": "t", "user": "u", "partition": "p", "queue": "q", "service": "s"}


def write_csv(jobs: Jobs, file: TextIO, params: Params) -> list[str]:
    """Write the columns that some job has. Returns the fields for which there is no column."""
    fields: defaultdict[str, set[str]] = defaultdict(set)
    escaping = False
    for spec in jobs():
        fields[spec["kind"]].update(spec)
        escaping = escaping or _needs_escaping(spec.values())
    kinds, left_out = kind_columns(params), set()
    columns = ["id", "submit", *(["kind"] if set(fields) != {"rigid"} else [])]
    for name, present in sorted(fields.items()):
        if name not in kinds:
            raise InputError(f"{name} jobs cannot be written, as their kind registers no columns")
        own = (*kinds[name].required, *(c for c in kinds[name].optional if c in present))
        columns += own
        left_out |= present - {*own, *COMMON, "kept"}
    columns += [c for c in COMMON[3:] if any(c in present for present in fields.values())]
    kept = params.section(TraceParams).keep if any("kept" in f for f in fields.values()) else []
    columns = list(dict.fromkeys([*columns, *kept]))
    blanks = {name: kinds[name].defaults for name in fields}
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow([*columns, ESCAPED] if escaping else columns)
    for spec in jobs():
        blank = {**blanks[spec["kind"]], **spec.get("kept", {})}
        cells = [_cell(spec.get(column, blank.get(column))) for column in columns]
        if escaping:
            cells = [*(escaped(c) if isinstance(c, str) else c for c in cells), "true"]
        writer.writerow(cells)
    return sorted(left_out)


def _needs_escaping(values: Iterable[object]) -> bool:
    for value in values:
        if isinstance(value, str):
            if not value[:1].isalnum() and escaped(value) != value:
                return True
        elif isinstance(value, dict) and _needs_escaping(value.values()):
            return True
    return False


def write_csv_file(jobs: Jobs, path: Path, params: Params) -> list[str]:
    """The same into a new file, gzipped if its name says so. A failure leaves no file."""
    opener: Any = gzip.open if path.suffix == ".gz" else open
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(exist_ok=False)
    except OSError as error:
        raise InputError(f"{path}: cannot create the file: {error.strerror}") from None
    try:
        with opener(path, "wt", encoding="utf-8", newline="") as file:
            return write_csv(jobs, file, params)
    except BaseException as error:
        path.unlink()
        if isinstance(error, OSError):
            raise RunError(f"{path}: cannot write the file: {error.strerror}") from None
        raise


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return "|".join(map(str, value)) if isinstance(value, list | tuple) else value


def anonymised(jobs: Jobs) -> Jobs:
    """Numbers in order of appearance take the place of names, so that no key can undo it."""
    ids = {spec["id"]: f"j{number}" for number, spec in enumerate(jobs(), 1)}
    names: dict[str, dict[str, str]] = {field: {} for field in _PREFIXES}

    def renamed(spec: JobSpec) -> JobSpec:
        spec = {**spec, "id": ids[spec["id"]]}
        if "after" in spec:
            spec["after"] = [ids[name] for name in spec["after"]]
        for field, known in names.items():
            if name := cast(Data, spec).get(field):
                number = known.setdefault(name, f"{_PREFIXES[field]}{len(known) + 1}")
                cast(Data, spec)[field] = number
        return spec

    return lambda: map(renamed, jobs())
