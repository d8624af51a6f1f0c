"""When nodes were reserved, drained or down, and other dates of the site."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from emulator.slurm.files.conf import MOST_BYTES
from emulator.slurm.files.settings import Findings, Setting, Settings
from emulator.slurm.files.tables import date_of, required
from emulator.slurm.site import Outage, Reservation, SiteNode
from emulator.support.text import read_text
from emulator.traces.times import NO_TIME, Dates

_SCONTROL_KEYS = {
    "ReservationName": "Name",
    "StartTime": "TimeStart",
    "EndTime": "TimeEnd",
    "Nodes": "NodeName",
    "Flags": "Flags",
    "TRES": "TRES",
}
_PLAIN_FLAGS = frozenset(
    ("MAINT", "SPEC_NODES", "ALL_NODES", "PART_NODES", "IGNORE_JOBS", "OVERLAP", "STATIC")
)
_RECURRING = frozenset(("HOURLY", "DAILY", "WEEKDAY", "WEEKEND", "WEEKLY"))
"""The database has a row for each time that such a reservation came round."""
_BEFORE_NOW = re.compile(r"now-([0-9]{1,9})(?:([smhdw])[a-z]*)?")
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_NO_NODES = ("", "(null)", "none")
_TAKES_NO_JOBS = re.compile(r"(?<!_)down|drain|drng|fail|futu?r|boot", re.IGNORECASE)
_DOWN = re.compile(r"(?<!_)down", re.IGNORECASE)


def read_listing(path: Path) -> Settings:
    """Lines of `Key = Value`, as `scontrol show config` prints them."""
    lines = enumerate(read_text(path, MOST_BYTES).split("\n"), 1)
    pairs = ((number, *line.partition("=")) for number, line in lines)
    return Settings(
        Setting(key.strip(), value.strip(), f"{path}: line {number}")
        for number, key, equals, value in pairs
        if equals
    )


def window_start(export: Settings, dates: Dates) -> float | None:
    """From the `export.txt` that the export script writes."""
    if (since := export.get("Since")) is None:
        return None
    if match := _BEFORE_NOW.fullmatch(since.value):
        back = int(match[1]) * _UNITS[match[2] or "s"]
        return date_of(required(export, "Exported"), dates) - back
    return date_of(since, dates)


def read_scontrol_reservations(path: Path) -> list[Settings]:
    """What `scontrol show res` prints, under the keys that `sacctmgr` uses."""
    rows: list[Settings] = []
    for number, line in enumerate(read_text(path, MOST_BYTES).split("\n"), 1):
        for key, _, value in (word.partition("=") for word in line.split()):
            if key == "ReservationName":
                rows.append(Settings())
            if rows and key in _SCONTROL_KEYS:
                rows[-1].update([Setting(_SCONTROL_KEYS[key], value, f"{path}: line {number}")])
    return rows


def reservations_of(
    rows: Iterable[Settings], nodes: Mapping[str, SiteNode], dates: Dates, findings: Findings
) -> Iterator[Reservation]:
    for row in rows:
        name, held = required(row, "Name"), _nodes(row, nodes)
        start, end = (date_of(required(row, key), dates) for key in ("TimeStart", "TimeEnd"))
        if not held or end <= start:
            continue
        flags = tuple(flag.upper() for flag in row.names("Flags"))
        for flag in sorted(set(flags) - _PLAIN_FLAGS - _RECURRING):
            findings.leave_out(name, f"Flags={flag}")
        cpus = sum(nodes[node].cpus // nodes[node].cpus_per_core for node in held)
        if row.tres("TRES").get("cpu", cpus) < cpus:
            findings.leave_out(name, "CoreCnt")
        yield Reservation(name.value, start, end, held, flags)


def outages_of(
    rows: Iterable[Settings], nodes: Mapping[str, SiteNode], dates: Dates
) -> Iterator[Outage]:
    for row in rows:
        state = row.text("State")
        if (held := _nodes(row, nodes)) and _TAKES_NO_JOBS.search(state):
            start = date_of(required(row, "TimeStart"), dates)
            open_ended = row.text("TimeEnd").lower() in NO_TIME
            end = None if open_ended else date_of(required(row, "TimeEnd"), dates)
            if end is None or end > start:
                yield from (Outage(node, start, end, bool(_DOWN.search(state))) for node in held)


def _nodes(row: Settings, nodes: Mapping[str, SiteNode]) -> tuple[str, ...]:
    """Those that the site still has."""
    if (pair := row.get("NodeName")) is None or pair.value.lower() in _NO_NODES:
        return ()
    return tuple(nodes if pair.value == "ALL" else (n for n in pair.hosts() if n in nodes))
