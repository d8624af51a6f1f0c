"""Alibaba's PAI trace of 2020 (Weng et al., NSDI 2022): its two tables, and the extract."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from emulator.config.schema import Params
from emulator.support.errors import InputError
from emulator.support.text import TextFile
from emulator.traces import log as reasons
from emulator.traces.layout import Layout
from emulator.traces.log import JobLog, Request, labelled, rigid_request
from emulator.traces.params import TraceParams
from emulator.traces.rigid import MOST_TASKS, TaskSort, roles_text
from emulator.traces.spelling import respelled
from emulator.traces.table import FileFormat, Row, Table, headers
from emulator.traces.times import scaler, tidy

_JOB_COLUMNS = ["job_name", "inst_id", "user", "status", "start_time", "end_time"]
_TASK_COLUMNS = [
    *("job_name", "task_name", "inst_num", "status", "start_time", "end_time"),
    *("plan_cpu", "plan_mem", "plan_gpu", "gpu_type"),
]
_STATES = ("terminated", "failed", "running", "waiting")


class _Task(NamedTuple):
    """A row of the task table."""

    line: int
    start: float | None
    end: float | None
    instances: TaskSort
    gpu_type: str


def _task(row: Row) -> _Task:
    start = row.number("start_time") if row.text("start_time") else None
    ended = row.text("end_time") and row.text("status").lower() != "running"
    end = (row.number("end_time") or None) if ended else None
    count, gpu, cpu, mem = (
        _amount(row, column) for column in ("inst_num", "plan_gpu", "plan_cpu", "plan_mem")
    )
    instances = TaskSort(round(count) or 1, gpu / 100, cpu / 100, mem)
    return _Task(row.line, start, end, instances, row.text("gpu_type") if gpu else "")


def _amount(row: Row, column: str) -> float:
    return row.number(column, largest=MOST_TASKS) if row.text(column) else 0.0


def _gang(sorts: list[TaskSort], gpu_types: set[str]) -> Request:
    counts: Counter[tuple[float, float, float]] = Counter()
    for count, gpu, cpu, mem in sorts:
        if gpu or cpu or mem:
            counts[gpu, cpu, mem] += count
    # The sorts are placed in this order, so the hardest to place come first.
    sorts = [TaskSort(counts[each], *each) for each in sorted(counts, reverse=True)]
    return rigid_request(
        sum(sort.tasks * sort.gpu for sort in sorts),
        sum(sort.tasks * sort.cpu for sort in sorts),
        mem=sum(sort.tasks * sort.mem for sort in sorts),
        tasks=counts.total(),
        roles=len(sorts) > 1 and roles_text(sorts),
        gpu_types="|".join(sorted(gpu_types - {""})),
    )


def _table(file: TextFile, columns: list[str]) -> Table | None:
    """The file as that table, with its header or, as published, without."""
    for number, delimiter, names in headers(file):
        cells = respelled(names, columns)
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
    by_job: dict[str, list[_Task]] = {}
    for row in tasks.rows():
        by_job.setdefault(row.text("job_name").lower(), []).append(_task(row))
    log, joined = jobs.log, set()
    log.time_unit = settings.time_unit or "s"
    for row in jobs.rows():
        joined.add(name := row.text("job_name").lower())
        _add(log, row, by_job.get(name, []))
    log.files.append(tasks.path)
    log.rows += len(tasks.row_lines)
    for name, gang in by_job.items():
        if name in joined:
            log.steps += len(gang)
        else:
            for task in gang:
                log.drop(f"a task of no job, in {tasks.path.name}", task.line)
    return log


def _add(log: JobLog, row: Row, tasks: list[_Task]) -> None:
    """The tasks are taken as a gang, from the first launch to the last end."""
    seconds, state, user = scaler(log.time_unit), row.text("status"), row.text("user")
    submit = row.number("start_time") if row.text("start_time") else None
    # A time of 0 after the submission is one that was never set.
    launched = [task for task in tasks if task.start or (task.start == 0 and not submit)]
    if not launched:
        return log.drop(reasons.NEVER_STARTED, row.line)
    request = _gang([task.instances for task in launched], {task.gpu_type for task in launched})
    start, ends = min(task.start or 0.0 for task in launched), [task.end for task in launched]
    finished = all(ends) and state.lower() != "running"
    duration = tidy(seconds(max(filter(None, ends)) - start)) if finished else None
    if duration is None or submit is None:
        reason = reasons.NO_SUBMIT if finished else reasons.STILL_RUNNING
        log.lose(reason, request, seconds(start), duration)
        return log.drop(reason, row.line)
    name = row.text("job_name") or f"line{row.line}"
    labels = labelled(tenant=user, user=user, state=state)
    return log.add(row.line, name, seconds(submit), duration, request, labels, start=seconds(start))


def _extracted(row: Row) -> Request:
    count, gpu, cpu = (_amount(row, column) for column in ("num_inst", "num_gpu", "num_cpu"))
    instances = TaskSort(round(count) or 1, gpu, cpu, 0.0)
    return _gang([instances], {row.text("gpu_type") if gpu else ""})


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
