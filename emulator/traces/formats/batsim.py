"""Batsim's workloads (Dutot et al., JSSPP 2016). A host counts as one CPU."""

from typing import Any

from emulator.config.schema import Params
from emulator.support.text import TextFile
from emulator.traces import log as reasons
from emulator.traces.json_stream import as_list, as_number, as_text, member, stream_with
from emulator.traces.log import JobLog, labelled, rigid_request
from emulator.traces.params import TraceParams
from emulator.traces.rigid import MOST_TASKS
from emulator.traces.table import LARGEST, FileFormat
from emulator.traces.times import scaler

_NUMBERS = ("subtime", "res", "walltime")
_DELAYS = ("delay", "delayprofile")
_SEQUENCES = ("composed", "sequence", "sequentialcompositionprofile")
_DEEPEST = 100

_MISSING = "its profile is missing"
_NO_DELAY = "its profile is no delay, so it has no duration"
_ENDLESS = f"its profile holds itself, or sequences over {_DEEPEST} deep"
_BAD_REPEAT = "its profile repeats no whole number of times"
_TOO_LONG = "its profile lasts beyond any time"


class _Profiles:
    def __init__(self, profiles: Any) -> None:
        self._profiles = profiles if isinstance(profiles, dict) else {}
        self._in_lower_case = {name.lower(): each for name, each in self._profiles.items()}
        self._durations: dict[str, float | str] = {}

    def duration(self, name: str, depth: int = 0) -> float | str:
        """That of a delay or of a sequence of them, or else why there is none."""
        if name not in self._durations:
            self._durations[name] = _ENDLESS  # what a sequence finds if it comes back to itself
            if depth <= _DEEPEST:
                profile = self._profiles.get(name) or self._in_lower_case.get(name.lower())
                self._durations[name] = self._sum(profile, depth) if profile else _MISSING
        return self._durations[name]

    def _sum(self, profile: Any, depth: int) -> float | str:
        kind = as_text(member(profile, "type")).lower()
        if kind not in _SEQUENCES:
            delay = as_number(member(profile, "delay"))
            return delay if kind in _DELAYS and delay is not None else _NO_DELAY
        total = 0.0
        for step in as_list(member(profile, "seq")):
            if isinstance(duration := self.duration(as_text(step), depth + 1), str):
                return duration
            total += duration
        repeat = 1.0 if member(profile, "repeat") is None else as_number(member(profile, "repeat"))
        if repeat is None or repeat % 1:
            return _BAD_REPEAT
        return total * repeat if total * repeat <= LARGEST else _TOO_LONG


def read(file: TextFile, params: Params) -> JobLog | None:
    if (stream := stream_with(file, "subtime")) is None:
        return None
    log = JobLog(file.path)
    log.time_unit = params.section(TraceParams).time_unit or "s"
    log.remedy = "only a job whose profile is a delay, or a sequence of delays, has a duration"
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
    profiles = _Profiles(stream.members.get("profiles"))
    for line, name, profile, (submit, hosts, walltime) in jobs:
        if submit is None:
            log.drop(reasons.NO_SUBMIT, line)
        elif isinstance(duration := profiles.duration(profile), str):
            log.drop(duration, line)
        else:
            request = rigid_request(cpus=hosts if hosts and hosts <= MOST_TASKS else 0)
            name, limit = name or f"line{line}", seconds(walltime) if walltime else None
            times = seconds(submit), seconds(duration)
            log.add(line, name, *times, request, labelled(limit=limit), estimate=limit)
    if size := as_number(stream.members.get("nb_res")):
        log.capacity["cpu"] = size
    return log


BATSIM = FileFormat("batsim", read)
