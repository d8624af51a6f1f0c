"""Alibaba's PAI trace of 2020 (Weng et al., NSDI 2022): its two tables, and the extract."""

from dataclasses import dataclass, field
from pathlib import Path

from emulator.config.schema import Params
from emulator.support.errors import InputError
from emulator.support.text import TextFile
from emulator.traces import log as reasons
from emulator.traces.layout import MOST_TASKS, Layout
from emulator.traces.log import JobLog, Request, labelled, rigid_request
from emulator.traces.params import TraceParams
from emulator.traces.table import FileFormat, Row, Table, headers
from emulator.traces.times import scaler, tidy

_JOB_COLUMNS = ["job_name", "inst_id", "user", "status", "start_time", "end_time"]
_TASK_COLUMNS = [
    *("job_name", "task_name", "inst_num", "status", "start_time", "end_time"),
    *("plan_cpu", "plan_mem", "plan_gpu", "gpu_type"),
]
_STATES = ("terminated", "failed", "running", "waiting")


@dataclass(slots=True)
class _Tasks:
    """The tasks of one job, taken as a gang from the first launch to the last end."""

    line: int
    rows: int = 0
    start: float | None = None
    end: float = 0.0
    unfinished: bool = False
    parts: list[tuple[int, float, float, float, str]] = field(default_factory=list)
    """Instances, the GPUs, cores and memory of each, and the GPU type."""

    def add(self, row: Row) -> None:
        self.rows += 1
        if not row.text("start_time"):
            return
        start = row.number("start_time")
        self.start = start if self.start is None else min(self.start, start)
        if row.text("end_time") and row.text("status").lower() != "running":
            self.end = max(self.end, row.number("end_time"))
        else:
            self.unfinished = True
        count, gpu, cpu, mem = (
            _amount(row, column) for column in ("inst_num", "plan_gpu", "plan_cpu", "plan_mem")
        )
        self.parts.append((round(count) or 1, gpu / 100, cpu / 100, mem, row.text("gpu_type")))


def _amount(row: Row, column: str) -> float:
    return row.number(column, largest=MOST_TASKS) if row.text(column) else 0.0


def _gang(parts: list[tuple[int, float, float, float, str]]) -> Request:
    with_gpus = [part for part in parts if part[1]]
    alike = len({part[1] for part in with_gpus}) <= 1
    return rigid_request(
        sum(count * gpu for count, gpu, _, _, _ in parts),
        sum(count * cpu for count, _, cpu, _, _ in parts),
        mem=sum(count * mem for count, _, _, mem, _ in parts),
        tasks=alike and sum(part[0] for part in with_gpus or parts),
        gpu_types="|".join(sorted({part[4] for part in with_gpus} - {""})),
    )


def _table(file: TextFile, columns: list[str]) -> Table | None:
    """The file as that table, with its header or, as published, without."""
    for number, delimiter, cells in headers(file):
        if set(cells) - {""} == set(columns):
            return Table(file.path, file, delimiter, cells, number)
        if len(cells) == len(columns) and cells[4]:
            timed = cells[4].replace(",", "").replace(".", "").isdecimal()
            if timed and cells[3] in _STATES and not cells[1].isdecimal():
                first = next(n for n, line in enumerate(file.head) if _is_record(line, delimiter))
                return Table(file.path, file, delimiter, _ordered(file.path, columns), first)
            if not timed:
                break  # another table's header
    return None


def _ordered(path: Path, columns: list[str]) -> list[str]:
    """The columns in the order of the table's `.header` file, if that is at hand."""
    beside = path.with_name(path.name.partition(".")[0] + ".header")
    found = headers(TextFile(beside)) if beside.is_file() else ()
    return next((cells for _, _, cells in found if sorted(cells) == sorted(columns)), columns)


def _is_record(line: str, delimiter: str) -> bool:
    return sum(map(bool, line.split(delimiter))) > 2


def _beside(path: Path, own: str, other: str) -> Path | None:
    before, found, after = path.name.rpartition(own)
    name = before + other + after
    names = [name, name.removesuffix(".gz"), f"{name}.gz"] if found else []
    names += (f"pai_{other}_table.csv", f"pai_{other}_table.csv.gz")
    return next((path.with_name(n) for n in names if path.with_name(n).is_file()), None)


def _partner(file: TextFile, path: Path | None, columns: list[str], what: str) -> Table:
    if path is None:
        raise InputError(
            f"{file.path}: Alibaba PAI's {what} table is needed too, for {', '.join(columns[4:])};"
            f" put pai_{what}_table.csv in the same folder, or give the job table as the trace and"
            " the task table as trace.tasks"
        )
    if (table := _table(TextFile(path), columns)) is None:
        raise InputError(f"{path}: this is not PAI's {what} table: {','.join(columns)}")
    return table


def read(file: TextFile, params: Params) -> JobLog | None:
    settings = params.section(TraceParams)
    if jobs := _table(file, _JOB_COLUMNS):
        path = Path(settings.tasks) if settings.tasks else _beside(file.path, "job", "task")
        tasks = _partner(file, path, _TASK_COLUMNS, "task")
    elif found := _table(file, _TASK_COLUMNS):
        tasks, jobs = found, _partner(file, _beside(file.path, "task", "job"), _JOB_COLUMNS, "job")
    else:
        return None
    by_job: dict[str, _Tasks] = {}
    for row in tasks.rows():
        by_job.setdefault(row.text("job_name").lower(), _Tasks(row.line)).add(row)
    log, joined = jobs.log, set()
    log.time_unit = settings.time_unit or "s"
    for row in jobs.rows():
        joined.add(name := row.text("job_name").lower())
        _add(log, row, by_job.get(name))
    log.files.append(tasks.path)
    log.rows += len(tasks.row_lines)
    for name, gang in by_job.items():
        if name in joined:
            log.steps += gang.rows
        else:
            for _ in range(gang.rows):
                log.drop(f"a task of no job, in {tasks.path.name}", gang.line)
    return log


def _add(log: JobLog, row: Row, gang: _Tasks | None) -> None:
    seconds, state, user = scaler(log.time_unit), row.text("status"), row.text("user")
    if gang is None or gang.start is None:
        log.drop(reasons.NEVER_STARTED, row.line)
    elif gang.unfinished or state.lower() == "running":
        log.drop(reasons.STILL_RUNNING, row.line)
    elif not row.text("start_time"):
        log.drop(reasons.NO_SUBMIT, row.line)
    else:
        log.add(
            row.line,
            row.text("job_name") or f"line{row.line}",
            seconds(row.number("start_time")),
            tidy(seconds(gang.end - gang.start)),
            _gang(gang.parts),
            labelled(tenant=user, user=user, state=state),
            start=seconds(gang.start),
        )


def _extracted(row: Row) -> Request:
    count, gpu, cpu = (_amount(row, column) for column in ("num_inst", "num_gpu", "num_cpu"))
    return _gang([(round(count) or 1, gpu, cpu, 0.0, row.text("gpu_type"))])


_EXTRACT = Layout(
    {
        "id": "job_id",
        "submit": "submit_time",
        "duration": "duration",
        "tenant": "user",
        "user": "user",
    },
    _extracted,
    ("num_inst", "num_gpu", "num_cpu", "gpu_type"),
)

PAI = FileFormat("alibaba-2020", read)
PAI_EXTRACT = _EXTRACT.format(
    "alibaba-2020-extract", "num_inst", "num_gpu", "submit_time", "duration"
)
