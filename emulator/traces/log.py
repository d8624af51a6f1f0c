"""The jobs of a trace as they are read, and what became of every other row."""

from collections import Counter
from collections.abc import Iterable, Iterator
from operator import itemgetter
from pathlib import Path
from typing import Any, Final, NamedTuple, TypedDict, cast

from emulator.protocol import JobSpec
from emulator.support.errors import InputError
from emulator.support.units import plural
from emulator.traces.rigid import RigidRequest, RigidSpec
from emulator.traces.times import tidy

NEVER_STARTED = "never started"
STILL_RUNNING = "still running"
NO_TIME = "lasted no time"
NO_DEMAND = "asks for neither a GPU nor a CPU"
NO_SUBMIT = "no submit time"
NO_DURATION = "no duration"
BACKWARDS = "ends before it starts"
CUT_SHORT = "not a whole record"
TOO_WIDE = "has too many fields"
HEADER = "repeats the header"
COMMENT = "a comment"
TOTALS_ROW = "a row of totals"

PROJECT_FORMAT = "emulator-csv"
MOST_JOBS = 20_000_000
MOST_CACHED = 1 << 16
"""How many distinct requests or labels a reader remembers, so that jobs can share them."""
_FIRST_LINES = 5


class Request(RigidRequest):
    """What a row asks for. For a job that is not rigid, it has the fields of that kind instead."""

    kind: str


class Labels(TypedDict, total=False):
    tenant: str
    user: str
    partition: str
    queue: str
    state: str
    after: Any
    """The cell's text, until `dependencies.link` makes it a list of ids."""
    cancel: float
    """On the clock of the file, until `specs` moves it."""
    limit: float
    deadline: float
    think_time: float
    kept: dict[str, str | float | None]


Number = float | None
Entry = tuple[float, str, Number, Number, Number, Number, Number, Request, Labels, int]
"""A job in a third of a spec's memory, since jobs share the two dicts. It is a plain tuple, indexed
by the names below, because a trace has millions and a named one is slow to make."""
SUBMIT: Final = 0
ID: Final = 1
DURATION: Final = 2
START: Final = 3
ELIGIBLE: Final = 4
PRIORITY: Final = 5
ESTIMATE: Final = 6
REQUEST: Final = 7
LABELS: Final = 8
LINE: Final = 9
OPTIONAL = {
    DURATION: "duration",
    START: "recorded_start",
    ELIGIBLE: "eligible",
    PRIORITY: "priority",
    ESTIMATE: "estimate",
}
NOTHING: Labels = {}


class LostJob(NamedTuple):
    """A dropped row whose job did run."""

    reason: str
    request: Request
    start: float
    duration: float | None
    """None if it had not ended when the trace did."""


class JobLog:
    """Each row is a job, a step of one, or dropped for a reason."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.files = [path]
        self.entries: list[Entry] = []
        self.rows = 0
        """Counted by the reader, apart from what becomes of them."""
        self.steps = 0
        self.dropped: Counter[str] = Counter()
        self.dropped_lines: dict[str, list[int]] = {}
        self.lost: list[LostJob] = []
        self.linked = False
        """Whether some job comes `after` others."""
        self.dropped_ids: set[str] = set()
        """Jobs that others may still name as a dependency."""
        self.repeated_ids = 0
        self.ids_are_distinct = False
        """Set by a reader that knows it, which spares the search for repeats."""
        self.notes: list[str] = []
        self.warnings: list[str] = []
        """Those of the notes that put a run's figures in doubt."""
        self.format = ""
        self.time_unit = "s"
        self.dated = False
        """Whether times count from 1970."""
        self.local_dates = False
        """Whether durations are differences of dates that have no zone."""
        self.decimal_comma = False
        self.epoch: float | None = None
        """The date of time 0 in a file that counts from a date of its own."""
        self.capacity: dict[str, float] = {}
        """The size of the cluster, if the file states it."""
        self.window: tuple[float, float] | None = None
        """What `trace.window` has drawn, in seconds from the trace's time 0."""
        self.before_window: list[Entry] = []
        """The jobs that it was drawn from."""
        self.remedy = ""
        """How to get a file of this format that can be replayed."""

    def add(
        self,
        line: int,
        name: str,
        submit: float,
        duration: float,
        request: Request,
        labels: Labels = NOTHING,
        *,
        start: float | None = None,
        eligible: float | None = None,
        priority: float | None = None,
        estimate: float | None = None,
    ) -> None:
        """Add a rigid job, or drop it if there is nothing to replay."""
        if duration <= 0 or ("gpus" not in request and "cpus" not in request):
            self.drop(NO_DEMAND if duration > 0 else BACKWARDS if duration else NO_TIME, line)
            self.dropped_ids.add(name)
        else:
            self.entries.append(
                (submit, name, duration, start, eligible, priority, estimate, request, labels, line)
            )
            if line > MOST_JOBS:
                self.check_size(line)

    def check_size(self, line: int) -> None:
        if len(self.entries) > MOST_JOBS:
            raise InputError(f"{self.path}: line {line}: over {MOST_JOBS:,} jobs; split the file")

    def add_spec(self, line: int, spec: JobSpec) -> None:
        """Add a job of any kind."""
        request = cast(Request, spec)
        self.entries.append(
            (spec["submit"], spec["id"], None, None, None, None, None, request, NOTHING, line)
        )

    def drop(self, reason: str, line: int) -> None:
        self.dropped[reason] += 1
        lines = self.dropped_lines.setdefault(reason, [])
        if len(lines) < _FIRST_LINES:
            lines.append(line)
        elif line < lines[-1]:
            lines[-1] = line
        else:
            return
        lines.sort()

    def note(self, text: str) -> None:
        if (note := f"{self.path.name}: {text}") not in self.notes:
            self.notes.append(note)

    def warn(self, text: str) -> None:
        self.note(text)
        self.warnings.append(f"{self.path.name}: {text}")

    def lose(self, reason: str, request: Request, start: float, duration: float | None) -> None:
        """Count the work of a row that has been dropped."""
        self.lost.append(LostJob(reason, request, start, duration))

    def reasons(self) -> list[str]:
        """Each reason for dropping rows in words, the commonest first."""
        return [
            f"{count:,} {reason} ({first_lines(self.dropped_lines[reason], count)})"
            for reason, count in self.dropped.most_common()
        ]

    def make_ids_distinct(self) -> None:
        if self.ids_are_distinct:
            return
        entries = self.entries
        taken = set(map(itemgetter(ID), entries))
        if len(taken) == len(entries):
            return
        seen: dict[str, int] = {}
        for index, entry in enumerate(entries):
            name = entry[1]
            number = seen[name] = seen.get(name, 0) + 1
            if number > 1:
                while f"{name}#{number}" in taken:
                    number = seen[name] = number + 1
                entries[index] = (entry[0], f"{name}#{number}", *entry[2:])
                self.repeated_ids += 1
        self.note(f"kept {plural(self.repeated_ids, 'job')} whose id repeats, as ID#2 and so on")


def first_lines(lines: list[int], count: int) -> str:
    listed = ", ".join(map(str, lines)) + (", ..." if count > len(lines) else "")
    return f"line{'s' if count > 1 else ''} {listed}"


def rigid_request(gpus: float = 0, cpus: float = 0, **more: Any) -> Request:
    """What a rigid job asks for, without the amounts that are 0 or unknown."""
    given = {"gpus": gpus, "cpus": cpus, **more}
    if given.get("recorded_nodes") == 1:
        del given["recorded_nodes"]
    return cast(Request, {"kind": "rigid", **{k: value for k, value in given.items() if value}})


def labelled(**labels: Any) -> Labels:
    return cast(Labels, {field: text for field, text in labels.items() if text})


def specs(entries: Iterable[Entry], origin: float, load: float) -> Iterator[JobSpec]:
    """Entries as job specs, with `origin` as time 0 and arrivals `load` times as fast."""
    moved = origin or load != 1
    for submit, name, duration, start, eligible, priority, estimate, request, labels, _ in entries:
        at = submit
        if moved and (at := (submit - origin) / load) % 1:
            at = tidy(at)
        fields = {**request, **labels, "id": name, "submit": at}
        if duration is not None:
            fields["duration"] = duration
            fields.setdefault("gpus", 0.0)
        spec: RigidSpec = fields  # type: ignore[assignment]
        if start is not None and load == 1:
            spec["recorded_start"] = tidy(start - origin) if start > submit else at
        if eligible is not None:
            spec["eligible"] = tidy(at + (eligible - submit))
        if "cancel" in labels:
            spec["cancel"] = tidy(at + (labels["cancel"] - submit))
        if priority is not None:
            spec["priority"] = priority
        if estimate is not None:
            spec["estimate"] = estimate
        yield spec
