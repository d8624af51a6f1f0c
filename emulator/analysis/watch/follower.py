"""Keeping up with a run's files, reading only what they have gained."""

import csv
import io
import json
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from emulator.analysis import reading
from emulator.cluster.nodes import RESOURCES
from emulator.engine.lifecycle import COMPLETED
from emulator.engine.records import ShapeRecord
from emulator.outputs.folder import ALLOCATIONS, CLUSTER, JOBS, MANIFEST, PARAMS, STATS, SUMMARY
from emulator.outputs.lock import is_locked
from emulator.protocol import NodeDescription
from emulator.support.data import Data
from emulator.support.errors import InputError
from emulator.support.escaping import unescaped

_MOST_SAMPLES = 2048
_CHUNK_BYTES = 4 << 20
_RECENT_BYTES = 64 << 10
_RECENT_JOBS = 40
HOSTS = "host"
"""In place of a resource, for tasks that share cores and reserve none."""


class Tail:
    """The whole lines that a file gains."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0
        self.header = ""

    def size(self) -> int:
        with suppress(OSError):
            return self._path.stat().st_size
        return 0

    def has_shrunk(self) -> bool:
        return self.size() < self._offset

    def lines(self) -> str:
        """At most a chunk; empty once there is no more."""
        try:
            with self._path.open("rb") as file:
                file.seek(self._offset)
                content = file.read(_CHUNK_BYTES)
        except OSError:
            return ""
        # Surrogates keep the text's length in bytes exact.
        text = content.decode(errors="surrogateescape")
        is_csv = self._path.suffix == ".csv"
        text = reading.whole_rows(text) if is_csv else text[: text.rfind("\n") + 1]
        self._offset += len(text.encode(errors="surrogateescape"))
        if is_csv and not self.header:
            self.header, _, text = text.partition("\n")
        return text


@dataclass
class Sample:
    """One slot, or several merged."""

    start: float
    end: float
    utilisation: dict[str, float]
    backlog: float

    def merged(self, later: "Sample") -> "Sample":
        weight = (self.end - self.start) / ((later.end - self.start) or 1)
        shares = {
            resource: share * weight + later.utilisation[resource] * (1 - weight)
            for resource, share in self.utilisation.items()
        }
        return Sample(self.start, later.end, shares, max(self.backlog, later.backlog))


class Follower:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._start_over()

    def _start_over(self) -> None:
        self.about: Data = {}
        self.params: Data = {}
        self.status: Data = {}
        self.summary: Data = {}
        self.running = False
        self.last: Data = {}
        """The latest line of `exp-stats.txt`."""
        self.latest: Sample | None = None
        self.samples: list[Sample] = []
        self.nodes: dict[int, NodeDescription] = {}
        self.completions: deque[dict[str, str]] = deque(maxlen=_RECENT_JOBS)
        self._shapes: dict[str, ShapeRecord] = {}
        self._placed: dict[str, list[str]] = {}
        self._slots_a_sample, self._slots = 1, 0
        self._tails = {n: Tail(self.folder / n) for n in (STATS, ALLOCATIONS, CLUSTER, JOBS)}

    @property
    def has_begun(self) -> bool:
        return bool(self.about or self.last)

    @property
    def is_over(self) -> bool:
        return self.has_begun and not self.running

    def refresh(self) -> None:
        if any(tail.has_shrunk() for tail in self._tails.values()):
            self._start_over()  # resuming cuts the files back to a checkpoint
        if not self.params:
            self.about = reading.read_json(self.folder / MANIFEST)
            self.params = reading.read_toml(self.folder / PARAMS)
        # Asked first, so that all files of a run that is over are then read to their ends.
        self.running = is_locked(self.folder)
        self.summary = {} if self.running else reading.read_json(self.folder / SUMMARY)
        with suppress(InputError):
            self.status = reading.read_json(self.folder / "status.json")
        for name, read in (
            (CLUSTER, self._read_cluster),
            (STATS, self._read_slots),
            (ALLOCATIONS, self._read_allocations),
            (JOBS, self._read_jobs),
        ):
            # A bounded number of chunks, as an unpaced run may write faster than this reads.
            for _ in range(self._tails[name].size() // _CHUNK_BYTES + 2):
                if not (text := self._tails[name].lines()):
                    break
                read(text)

    def resource(self) -> str:
        """The one to show: the first that is in use, or else that nodes have."""
        used = (
            r for r in (*RESOURCES, HOSTS) if any(sample.utilisation[r] for sample in self.samples)
        )
        had = (r for r in RESOURCES if any(n["capacity"].get(r) for n in self.nodes.values()))
        return next(used, None) or next(had, "gpu")

    def loads(self, resource: str) -> dict[int, float]:
        """The share of each node that is allocated. A node without the resource is 0 or 1."""
        used: dict[int, float] = defaultdict(float)
        occupied = set()
        for shape_id, placement in self._placed.values():
            with suppress(KeyError, ValueError):
                shape = self._shapes[shape_id]
                for node, role, count in (entry.split(":") for entry in placement.split()):
                    demand = shape["roles"][role]["demand"].get(resource, 0)
                    beside = shape["constraints"].get("node_demand", {}).get(resource, 0)
                    used[int(node)] += int(count) * demand + beside
                    occupied.add(int(node))
                    if shape["constraints"].get("exclusive"):
                        used[int(node)] = self.nodes[int(node)]["capacity"].get(resource, 0)
        return {
            number: min(1.0, (used[number] + node["held"].get(resource, 0)) / capacity)
            if (capacity := node["capacity"].get(resource))
            else float(number in occupied)
            for number, node in self.nodes.items()
        }

    def _read_slots(self, text: str) -> None:
        for line in filter(None, map(reading.parse_record, text.split("\n")[:-1])):
            start = self.last.get("time", 0.0)
            line.setdefault("time", line.get("runtime", start))
            line.setdefault("backlog", line.get("num_uncompleted_jobs", 0))
            shares = {r: line.get(f"cluster_{r}_util", 0.0) for r in RESOURCES}
            shares[HOSTS] = line.get("hosts_in_use", 0) / (len(self.nodes) or 1)
            sample = self.latest = Sample(start, line["time"], shares, line["backlog"])
            if self._slots % self._slots_a_sample:
                sample = self.samples.pop().merged(sample)
            elif len(self.samples) == _MOST_SAMPLES:
                pairs = zip(self.samples[::2], self.samples[1::2], strict=True)
                self.samples = [earlier.merged(later) for earlier, later in pairs]
                self._slots_a_sample *= 2
            self.samples.append(sample)
            self._slots += 1
            self.last = line

    def _read_allocations(self, text: str) -> None:
        for row in _rows(text):
            if len(row) >= 6 and row[5]:
                self._placed[row[1]] = row[4:6]
            elif len(row) >= 6:
                self._placed.pop(row[1], None)

    def _read_cluster(self, text: str) -> None:
        for line in text.split("\n")[:-1]:
            with suppress(ValueError, KeyError, TypeError):
                record = json.loads(line)
                if not reading.node_after(record, self.nodes):
                    self._shapes[str(record["shape"])] = record

    def _read_jobs(self, text: str) -> None:
        if len(text) > _RECENT_BYTES and '"' not in text and f",{COMPLETED}," in text:
            text = text[: text.index("\n", text.rindex(f",{COMPLETED},")) + 1]
            text = text[text.find("\n", max(0, len(text) - _RECENT_BYTES)) + 1 :]
        columns = self._tails[JOBS].header.strip().split(",")
        rows = _rows(text)
        if self.about.get("text_escaped") and "'" in text:
            rows = [list(map(unescaped, row)) for row in rows]
        jobs = (dict(zip(columns, row, strict=False)) for row in rows)
        self.completions.extend(job for job in jobs if job.get("status") == COMPLETED)


def _rows(text: str) -> list[list[str]]:
    with suppress(csv.Error):
        return list(csv.reader(io.StringIO(text, newline="")))
    return []
