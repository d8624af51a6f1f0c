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
from emulator.traces.times import DAY, NO_TIME, Dates, tidy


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
    log.local_dates = dates.zoneless
    return log


def _date(holder: Any, key: str, dates: Dates, earlier: float | None = None) -> float | None:
    text = as_text(member(holder, key))
    try:
        time = 0.0 if text.lower() in NO_TIME or text == "0" else dates.read(text)
    except ValueError as error:
        raise ValueError(f"{key} {excerpt(text)} {error}") from None
    return None if time < DAY else dates.following(time, earlier)


def _gpus(attempt: Any) -> int:
    """Its number of servers is no demand: Philly's scheduler chose that."""
    return sum(len(as_list(member(each, "gpus"))) for each in as_list(member(attempt, "detail")))


def _add(log: JobLog, line: int, job: Any, dates: Dates, only_last: bool) -> None:
    submit = _date(job, "submitted_time", dates)
    attempts = [
        (start, _date(attempt, "end_time", dates, start), attempt)
        for attempt in as_list(member(job, "attempts"))
        if (start := _date(attempt, "start_time", dates, submit)) is not None
    ]
    if not attempts:
        return log.drop(reasons.NO_SUBMIT if submit is None else reasons.NEVER_STARTED, line)
    spans = [
        (start, end) for start, end, _ in attempts[-1 if only_last else 0 :] if end is not None
    ]
    duration = tidy(sum(end - start for start, end in spans))
    gpus = next(filter(None, (_gpus(attempt) for _, _, attempt in reversed(attempts))), 0)
    request = rigid_request(float(gpus))
    if submit is None or attempts[-1][1] is None:
        reason = reasons.NO_SUBMIT if submit is None else reasons.STILL_RUNNING
        log.lose(reason, request, attempts[-1][0] - duration, attempts[-1][1] and duration)
        return log.drop(reason, line)
    tenant, user, state = (as_text(member(job, key)) for key in ("vc", "user", "status"))
    return log.add(
        line,
        as_text(member(job, "jobid")) or f"line{line}",
        submit,
        duration,
        request,
        labelled(tenant=tenant, user=user, state=state),
        start=spans[0][0],
    )


PHILLY_JSON = FileFormat("philly-json", read)
