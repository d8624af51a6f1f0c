"""Batsim's workloads (Dutot et al., JSSPP 2016). A host counts as one CPU."""

from emulator.config.schema import Params
from emulator.support.text import TextFile
from emulator.traces import log as reasons
from emulator.traces.json_stream import as_number, as_text, member, stream_with
from emulator.traces.layout import MOST_TASKS
from emulator.traces.log import JobLog, rigid_request
from emulator.traces.params import TraceParams
from emulator.traces.table import FileFormat
from emulator.traces.times import scaler

_NUMBERS = ("subtime", "res", "walltime")


def read(file: TextFile, params: Params) -> JobLog | None:
    if (stream := stream_with(file, "subtime")) is None:
        return None
    log = JobLog(file.path)
    log.time_unit = params.section(TraceParams).time_unit or "s"
    log.remedy = "only a job whose profile is a delay has a duration"
    seconds = scaler(log.time_unit)
    # The profiles may follow the jobs.
    jobs = [
        (
            line,
            as_text(member(job, "id")),
            as_text(member(job, "profile")),
            [as_number(member(job, key)) for key in _NUMBERS],
        )
        for line, job in stream.jobs()
    ]
    log.rows = len(jobs)
    profiles = stream.members.get("profiles")
    for line, name, profile_name, (submit, hosts, limit) in jobs:
        profile = profiles.get(profile_name) if isinstance(profiles, dict) else None
        profile = profile or member(profiles, profile_name.lower())
        is_delay = as_text(member(profile, "type")).lower() in ("delay", "delayprofile")
        delay = as_number(member(profile, "delay"))
        if submit is None:
            log.drop(reasons.NO_SUBMIT, line)
        elif profile is None:
            log.drop("its profile is missing", line)
        elif not is_delay or delay is None:
            log.drop("its profile is no delay, so it has no duration", line)
        else:
            request = rigid_request(cpus=hosts if hosts and hosts <= MOST_TASKS else 0)
            name, estimate = name or f"line{line}", seconds(limit) if limit else None
            log.add(line, name, seconds(submit), seconds(delay), request, estimate=estimate)
    if size := as_number(stream.members.get("nb_res")):
        log.capacity["cpu"] = size
    return log


BATSIM = FileFormat("batsim", read)
