"""Batsim 4's JSON messages. Nothing else in the bridge knows how they are spelled."""

import json
import math
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

from emulator.support.data import Data
from emulator.support.errors import excerpt

WORKLOAD = "w0"
COMPLETED, KILLED = "COMPLETED_SUCCESSFULLY", "COMPLETED_KILLED"
WALLTIME_REACHED = "COMPLETED_WALLTIME_REACHED"
NO_WALLTIME = -1

_ROUNDING = 1e-6
"""By so many seconds a time may be off when a scheduler echoes it with six decimals."""
_FEATURES = (
    "redis-enabled",
    "profiles-forwarded-on-submission",
    "dynamic-jobs-enabled",
    "dynamic-jobs-acknowledged",
    "forward-unknown-events",
)


class Event(NamedTuple):
    """Something that the scheduler is told."""

    timestamp: float
    type: str
    data: Data


class Execute(NamedTuple):
    job: str
    alloc: str


class Reject(NamedTuple):
    job: str


class Kill(NamedTuple):
    jobs: list[str]


class CallMeLater(NamedTuple):
    at: float


Order = Execute | Reject | Kill | CallMeLater


class Reply(NamedTuple):
    now: float
    """Later than the request's, if the scheduler has spent emulated time on it."""
    orders: list[tuple[float, Order]]
    """Each with the time at which it takes effect."""


def simulation_begins(at: float, hosts: list[tuple[str, dict[str, str]]]) -> Event:
    """Each host is a name and its properties."""
    resources = [
        {"id": number, "name": name, "state": "idle", "properties": properties}
        for number, (name, properties) in enumerate(hosts)
    ]
    data = {
        "nb_resources": len(hosts),
        "nb_compute_resources": len(hosts),
        "nb_storage_resources": 0,
        "compute_resources": resources,
        "storage_resources": [],
        "allow_compute_sharing": False,
        "allow_storage_sharing": False,
        "workloads": {WORKLOAD: "emulator"},
        "profiles": {WORKLOAD: {}},
        "config": dict.fromkeys(_FEATURES, False),
    }
    return Event(at, "SIMULATION_BEGINS", data)


def job_submitted(at: float, name: str, submitted: float, hosts: int, walltime: float) -> Event:
    """Its profile repeats the walltime, since the true duration is not for a scheduler to know."""
    job = {"id": name, "subtime": submitted, "res": hosts, "walltime": walltime, "profile": name}
    profile = {"type": "delay", "delay": max(walltime, 0)}
    return Event(at, "JOB_SUBMITTED", {"job_id": name, "job": job, "profile": profile})


def job_completed(at: float, name: str, state: str, alloc: str) -> Event:
    code = 0 if state == COMPLETED else -1
    data = {"job_id": name, "job_state": state, "return_code": code, "alloc": alloc}
    return Event(at, "JOB_COMPLETED", data)


def jobs_killed(at: float, names: list[str], progress: dict[str, float]) -> Event:
    described = {name: {"profile": name, "progress": share} for name, share in progress.items()}
    return Event(at, "JOB_KILLED", {"job_ids": names, "job_progress": described})


def availability(at: float, hosts: Iterable[range], available: bool) -> Event:
    kind = "event_machine_available" if available else "event_machine_unavailable"
    ranges = (f"{each[0]}-{each[-1]}" if len(each) > 1 else str(each[0]) for each in hosts)
    return Event(at, "NOTIFY", {"type": kind, "resources": " ".join(ranges)})


def is_about_availability(event: Event) -> bool:
    return event.type == "NOTIFY" and "resources" in event.data


def no_more_jobs(at: float) -> Event:
    return Event(at, "NOTIFY", {"type": "no_more_static_job_to_submit"})


def requested_call(at: float) -> Event:
    return Event(at, "REQUESTED_CALL", {})


def simulation_ends(at: float) -> Event:
    return Event(at, "SIMULATION_ENDS", {})


def encode(now: float, events: Iterable[Event]) -> bytes:
    in_order = sorted(events, key=lambda event: event.timestamp)
    return json.dumps({"now": now, "events": [event._asdict() for event in in_order]}).encode()


def decode(frame: bytes, asked_at: float) -> Reply:
    """Raises ValueError, with what the scheduler did wrong."""
    try:
        message = json.loads(frame)
        now = _time(message["now"])
        orders = [(_time(each["timestamp"]), _order(each)) for each in message["events"]]
    except KeyError as error:
        raise ValueError(f"left {error} out of its reply {excerpt(frame, 200)}") from None
    except (json.JSONDecodeError, UnicodeError, TypeError, OverflowError, RecursionError):
        raise ValueError(f"replied with no message of Batsim 4: {excerpt(frame, 200)}") from None
    times = [asked_at, *(at for at, _ in orders), now]
    for earlier, later in pairwise(times):
        if later < earlier - _ROUNDING:
            raise ValueError(f"went back in time in its reply, from {earlier!r} to {later!r}")
    return Reply(_unrounded(now, asked_at), [(_unrounded(at, asked_at), o) for at, o in orders])


def hosts_in(alloc: str, total: int) -> set[int]:
    """The hosts of closed ranges such as `0-3 7`. Raises ValueError."""
    hosts: set[int] = set()
    for part in alloc.replace(",", " ").split():
        first, _, last = part.partition("-")
        low, high = int(first), int(last or first)
        if not 0 <= low <= high < total:
            raise ValueError(part)
        hosts.update(range(low, high + 1))
    return hosts


def _order(event: Data) -> Order:
    kind = event["type"]
    if kind == "EXECUTE_JOB":
        if "additional_io_job" in event["data"]:
            raise ValueError("sent an additional_io_job, which the bridge does not model")
        return Execute(_text(event["data"]["job_id"]), _text(event["data"]["alloc"]))
    if kind == "REJECT_JOB":
        return Reject(_text(event["data"]["job_id"]))
    if kind == "KILL_JOB":
        return Kill([_text(name) for name in event["data"]["job_ids"]])
    if kind == "CALL_ME_LATER":
        return CallMeLater(_time(event["data"]["timestamp"]))
    raise ValueError(f"sent the event {excerpt(kind)}, which the bridge does not model")


def _unrounded(time: float, asked_at: float) -> float:
    return asked_at if time < asked_at + _ROUNDING else time


def _time(value: Any) -> float:
    if type(value) not in (int, float) or not math.isfinite(value):
        raise TypeError
    return float(value)


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value
