"""The output of `sacct --json`, in the shapes that Slurm 21.08 to 24.11 give it."""

import re
from contextlib import suppress
from typing import Any

from emulator.config.schema import Params
from emulator.slurm import values
from emulator.slurm.listed_nodes import ListedNodes
from emulator.support.text import TextFile
from emulator.traces import log as reasons
from emulator.traces.json_stream import as_list, as_number, as_text, member, stream_with
from emulator.traces.log import JobLog, labelled
from emulator.traces.table import FileFormat

_NO_VALUE = 2**32 - 2
"""Older versions write this, or one more, for a value that is unset or unlimited."""
_MASK = re.compile(r"0[xX][0-9a-fA-F]{1,1000000}")
_TEXTS = {
    **{name: (name,) for name in ("user", "account", "partition", "qos", "constraints")},
    "jobidraw": ("job_id",),
    "jobname": ("name",),
    "nodelist": ("nodes",),
    "reservation": ("reservation", "name"),
    "submitline": ("submit_line",),
}
_TIMES = {
    **{name: name for name in ("eligible", "start", "end")},
    "submit": "submission",
    "elapsedraw": "elapsed",
    "timelimitraw": "limit",
}


def read(file: TextFile, params: Params) -> JobLog | None:
    if (stream := stream_with(file, "tres", "time")) is None:
        return None
    log = JobLog(file.path)
    log.dated, log.time_unit, log.remedy = True, "Unix seconds", values.EXPORT
    nodes = ListedNodes(params.cluster, log)
    for line, job in stream.jobs():
        steps = len(as_list(member(job, "steps")))
        log.rows += 1 + steps
        log.steps += steps
        _add(log, nodes, line, job)
    nodes.note_untracked_gpus()
    return log


def _number(job: Any, *keys: str) -> float | None:
    """A plain number, or one wrapped as `{set, infinite, number}`. None stands for 0 too."""
    value = member(job, *keys)
    if isinstance(value, dict):
        unset = member(value, "set") is False or member(value, "infinite") is True
        value = None if unset else member(value, "number")
    number = as_number(value)
    return number if number and number < _NO_VALUE else None


def _tres(job: Any, which: str) -> str:
    """As the text output writes it."""
    entries = []
    for entry in as_list(member(job, "tres", which)):
        name = "/".join(filter(None, (as_text(member(entry, key)) for key in ("type", "name"))))
        if amount := _number(entry, "count"):
            entries.append(f"{name}={amount:.0f}")
    return ",".join(entries)


def _id(job: Any) -> str:
    """As the text output writes it: `7`, `7_2`, `7_[3,4%2]` for tasks yet to start, or `7+1`."""
    if array := _number(job, "array", "job_id"):
        mask = as_text(member(job, "array", "task"))
        if not mask:
            return f"{array:.0f}_{_number(job, 'array', 'task_id') or 0:.0f}"
        if _MASK.fullmatch(mask):
            bits = f"{int(mask, 16):b}"[::-1]
            mask = ",".join(str(index) for index, bit in enumerate(bits) if bit == "1")
        throttle = _number(job, "array", "limits", "max", "running", "tasks")
        return f"{array:.0f}_[{mask}{f'%{throttle:.0f}' if throttle and '%' not in mask else ''}]"
    if leader := _number(job, "het", "job_id"):
        return f"{leader:.0f}+{_number(job, 'het', 'job_offset') or 0:.0f}"
    return as_text(member(job, "job_id"))


def _state(job: Any) -> str:
    current = member(job, "state", "current")
    return as_text((as_list(current) or [current])[0])


def _request_cells(job: Any) -> dict[str, str]:
    return {
        "alloctres": _tres(job, "allocated"),
        "reqtres": _tres(job, "requested"),
        "reqcpus": f"{_number(job, 'required', 'cpus') or 0:.0f}",
        "reqnodes": f"{_number(job, 'allocation_nodes') or 0:.0f}",
    }


def as_cells(job: Any) -> dict[str, str]:
    """A job under the names of the text output's columns, with its times in Unix seconds."""
    cells = {name: as_text(member(job, *path)) for name, path in _TEXTS.items()}
    for name, key in _TIMES.items():
        cells[name] = f"{number:.0f}" if (number := _number(job, "time", key)) else ""
    if cells["reservation"] == "0":
        cells["reservation"] = ""
    return cells | _request_cells(job) | {"jobid": _id(job), "state": _state(job)}


def _add(log: JobLog, nodes: ListedNodes, line: int, job: Any) -> None:
    submit, eligible, start, end, limit = (
        _number(job, "time", key) for key in ("submission", "eligible", "start", "end", "limit")
    )
    state, reason = values.state(_state(job))
    if start and (reason == reasons.STILL_RUNNING or end is None):
        with suppress(ValueError):
            request, elapsed = nodes.request(_request_cells(job)), _number(job, "time", "elapsed")
            log.lose(reasons.STILL_RUNNING, request, start, elapsed)
    if reason or start is None or end is None:
        return log.drop(reason or (reasons.STILL_RUNNING if start else reasons.NEVER_STARTED), line)
    if submit is None:
        return log.drop(reasons.NO_SUBMIT, line)
    try:
        request = nodes.request(_request_cells(job))
    except ValueError:
        return log.drop("its CPUs, GPUs or nodes cannot be read", line)
    account, user, partition = (as_text(member(job, k)) for k in ("account", "user", "partition"))
    suspended = _number(job, "time", "suspended") or 0
    return log.add(
        line,
        _id(job) or f"line{line}",
        submit,
        _number(job, "time", "elapsed") or end - start - suspended,
        request,
        labelled(tenant=account or user, user=user, partition=partition, state=state),
        start=start,
        eligible=min(eligible, start) if eligible and min(eligible, start) > submit else None,
        priority=_number(job, "priority"),
        estimate=limit and limit * 60,
    )


SACCT_JSON = FileFormat("sacct-json", read)
