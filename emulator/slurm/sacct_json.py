"""The output of `sacct --json`, in the shapes that Slurm 21.08 to 24.11 give it."""

from typing import Any

from emulator.config.schema import Params
from emulator.slurm import values
from emulator.support.text import TextFile
from emulator.traces import log as reasons
from emulator.traces.json_stream import as_list, as_number, as_text, member, stream_with
from emulator.traces.log import JobLog, labelled
from emulator.traces.table import FileFormat

_NO_VALUE = 2**32 - 2
"""Older versions write this, or one more, for a value that is unset or unlimited."""


def read(file: TextFile, params: Params) -> JobLog | None:
    if (stream := stream_with(file, "tres", "time")) is None:
        return None
    log = JobLog(file.path)
    log.dated, log.time_unit, log.remedy = True, "Unix seconds", values.EXPORT
    for line, job in stream.jobs():
        steps = len(as_list(member(job, "steps")))
        log.rows += 1 + steps
        log.steps += steps
        _add(log, line, job)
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


def _add(log: JobLog, line: int, job: Any) -> None:
    submit, eligible, start, end, limit = (
        _number(job, "time", key) for key in ("submission", "eligible", "start", "end", "limit")
    )
    current = member(job, "state", "current")
    state, reason = values.state(as_text((as_list(current) or [current])[0]))
    if reason or start is None or end is None:
        return log.drop(reason or (reasons.STILL_RUNNING if start else reasons.NEVER_STARTED), line)
    if submit is None:
        return log.drop(reasons.NO_SUBMIT, line)
    cells = {"alloctres": _tres(job, "allocated"), "reqtres": _tres(job, "requested")}
    cells["reqcpus"] = f"{_number(job, 'required', 'cpus') or 0:.0f}"
    cells["reqnodes"] = f"{_number(job, 'allocation_nodes') or 0:.0f}"
    try:
        request = values.request(cells)
    except ValueError:
        return log.drop("its CPUs, GPUs or nodes cannot be read", line)
    name, account, user, partition = (
        as_text(member(job, key)) for key in ("job_id", "account", "user", "partition")
    )
    return log.add(
        line,
        name or f"line{line}",
        submit,
        end - start,
        request,
        labelled(tenant=account or user, user=user, partition=partition, state=state),
        start=start,
        eligible=min(eligible, start) if eligible and min(eligible, start) > submit else None,
        priority=_number(job, "priority"),
        estimate=limit and limit * 60,
    )


SACCT_JSON = FileFormat("sacct-json", read)
