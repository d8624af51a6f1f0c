"""The job log of Microsoft's Philly trace as it was published (Jeon et al., ATC 2019)."""

from typing import Any

from emulator.config.schema import Params
from emulator.support.errors import InputError, excerpt
from emulator.support.text import TextFile
from emulator.traces import log as reasons
from emulator.traces.json_stream import as_list, as_text, member, stream_with
from emulator.traces.log import JobLog, labelled, rigid_request
from emulator.traces.params import TraceParams
from emulator.traces.table import FileFormat
from emulator.traces.times import NO_TIME, Dates, tidy


def read(file: TextFile, params: Params) -> JobLog | None:
    if (stream := stream_with(file, "attempts", "submitted_time")) is None:
        return None
    settings, log = params.section(TraceParams), JobLog(file.path)
    log.dated, log.time_unit = True, "dates"
    dates = Dates(settings, file.chunks)
    for line, job in stream.jobs():
        log.rows += 1
        try:
            _add(log, line, job, dates, settings.attempts == "last")
        except ValueError as error:
            raise InputError(f"{file.path}: line {line}: {error}") from None
    return log


def _date(holder: Any, key: str, dates: Dates) -> float | None:
    text = as_text(member(holder, key))
    try:
        return None if text.lower() in NO_TIME else dates.read(text)
    except ValueError as error:
        raise ValueError(f"{key} {excerpt(text)} {error}") from None


def _add(log: JobLog, line: int, job: Any, dates: Dates, only_last: bool) -> None:
    submit = _date(job, "submitted_time", dates)
    attempts = [
        (start, _date(attempt, "end_time", dates), attempt)
        for attempt in as_list(member(job, "attempts"))
        if (start := _date(attempt, "start_time", dates)) is not None
    ]
    if submit is None:
        return log.drop(reasons.NO_SUBMIT, line)
    if not attempts:
        return log.drop(reasons.NEVER_STARTED, line)
    if attempts[-1][1] is None:
        return log.drop(reasons.STILL_RUNNING, line)
    spans = [
        (start, end) for start, end, _ in attempts[-1 if only_last else 0 :] if end is not None
    ]
    sizes = [
        sum(len(as_list(member(server, "gpus"))) for server in as_list(member(attempt, "detail")))
        for _, _, attempt in attempts
    ]
    tenant, user, state = (as_text(member(job, key)) for key in ("vc", "user", "status"))
    return log.add(
        line,
        as_text(member(job, "jobid")) or f"line{line}",
        submit,
        tidy(sum(end - start for start, end in spans)),
        rigid_request(float(next((size for size in reversed(sizes) if size), 0))),
        labelled(tenant=tenant, user=user, state=state),
        start=spans[0][0],
    )


PHILLY_JSON = FileFormat("philly-json", read)
