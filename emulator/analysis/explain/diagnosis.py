"""All that the records say about one job."""

from collections import Counter
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from itertools import chain
from typing import cast

import numpy as np

from emulator.analysis.explain.causes import (
    CAUSES,
    QUOTA,
    RESTARTING,
    JobRow,
    Piece,
    all_waits,
    waits_of,
)
from emulator.analysis.explain.fit import (
    FRAGMENTATION,
    NO_CAPACITY,
    PASSED_OVER,
    pieces,
    timelines,
)
from emulator.analysis.explain.pending import Pending, pending_of
from emulator.analysis.history import DIGITS, History, Span
from emulator.analysis.results import Result
from emulator.cluster.nodes import DOWN, DRAINING, Node
from emulator.cluster.shape import Shape
from emulator.outputs.folder import ALLOCATIONS
from emulator.protocol import JobSpec, NodeDescription
from emulator.support.errors import InputError, excerpt

ACTIVE = "active"
"""The status of a job that has no row yet."""

_MOST_NAMES_TO_SEARCH = 5000


@dataclass
class Holder:
    job: str
    tenant: str
    amount: float
    """The most that it held at once."""
    seconds: float
    share: float
    """Of all the resource-seconds that jobs held meanwhile."""


class Diagnosis:
    def __init__(self, run: Result, name: str) -> None:
        self.history = history = History(run)
        if not history.nodes:
            raise InputError(f"{run.folder}: the run has recorded no nodes and no {ALLOCATIONS}")
        found = history.run.jobs[history.run.jobs["id"] == name].to_dict("records")
        self.job = cast(JobRow, found[0]) if found else self._active(name)
        if self.job["shape"] not in history.shapes:
            raise InputError(f"{run.folder}: the shape of job {excerpt(name)} is not recorded")
        self.shape = history.shapes[self.job["shape"]]
        self.moves = history.moves_of.get(name, [])
        waits = waits_of(history, self.job)
        self.pieces = waits.pieces(history, self.job)
        self.seconds = dict.fromkeys(CAUSES, 0.0)
        for start, end, verdict in self.pieces:
            self.seconds[verdict.cause] += end - start
        self.seconds[RESTARTING] = self.job.get("stall_time", 0.0)

    def during(self, *causes: str) -> list[Piece]:
        return [piece for piece in self.pieces if piece[2].cause in causes]

    @cached_property
    def pending(self) -> Pending | None:
        """Slurm's reasons for its wait."""
        return pending_of(self.history, self.job["id"], [piece[:2] for piece in self.pieces])

    @cached_property
    def resource(self) -> str | None:
        """What it lacked for longest."""
        lacked: Counter[str | None] = Counter()
        for start, end, verdict in self.during(NO_CAPACITY, FRAGMENTATION):
            lacked[verdict.resource] += end - start  # type: ignore[assignment]
        return max(lacked, key=lambda resource: lacked[resource], default=None)

    @cached_property
    def holders(self) -> list[Holder]:
        """Who had that resource, on nodes that the job could use, while it did not fit."""
        if self.resource is None:
            return []
        return self._holders(self.during(NO_CAPACITY, FRAGMENTATION), self.resource)

    @cached_property
    def quota_resource(self) -> str:
        return str(self.history.run.params.get("quotas", {}).get("resource", "gpu"))

    @cached_property
    def quota_holders(self) -> list[Holder]:
        """The tenant's own jobs, which had its quota."""
        return self._holders(self.during(QUOTA), self.quota_resource, self.job["tenant"])

    @cached_property
    def nodes_out(self) -> list[int]:
        """The nodes that were down or draining at some time while it did not fit."""
        return self._nodes_where([n["state"] in (DOWN, DRAINING) for _, n in self._changes])

    @cached_property
    def nodes_held(self) -> list[int]:
        """The nodes on which the cluster itself kept some of what it lacked, as for idle pods."""
        return self._nodes_where(
            [bool(n["held"].get(self.resource or "")) for _, n in self._changes]
        )

    @cached_property
    def overtakers(self) -> list[str]:
        """The jobs that came later, and were started while it was queued."""
        jobs = self.history.run.jobs
        queued = self.during(NO_CAPACITY, FRAGMENTATION, PASSED_OVER)
        if not queued:
            return []
        later = jobs[jobs["submitted"] > self.job["submitted"]].sort_values("started")
        starts, ends = np.array([piece[:2] for piece in queued]).T
        index = np.searchsorted(starts, later["started"], side="right") - 1
        return list(later["id"][(index >= 0) & (later["started"] < ends[index])])

    @cached_property
    def blocker(self) -> str | None:
        """The first in the queue when it was passed over for longest, if that one did not fit."""
        if not (passed := self.during(PASSED_OVER)):
            return None
        start, end, _ = max(passed, key=lambda piece: piece[1] - piece[0])
        waiting = [
            (job["submitted"], job["id"], shape, min(end, stop))
            for job, waits in all_waits(self.history)
            for shape, spans in waits.by_shape(self.history, job).items()
            for begin, stop in spans
            if begin <= start < stop and job["submitted"] <= self.job["submitted"]
        ]
        for _, name, shape, until in sorted(waiting)[:1]:
            timeline = timelines(self.history, {shape: [(start, until)]})[shape]
            if next(pieces(timeline, (start, until)))[2].cause != PASSED_OVER:
                return str(name)
        return None

    @property
    def _changes(self) -> list[tuple[float, NodeDescription]]:
        return self.history.node_changes

    def _nodes_where(self, flags: list[bool]) -> list[int]:
        following: dict[int, float] = {}
        spans, nodes = [], []
        for (time, node), flag in zip(self._changes[::-1], flags[::-1], strict=True):
            if flag:
                spans.append((time, following.get(node["id"], self.history.end)))
                nodes.append(node["id"])
            following[node["id"]] = time
        seconds = _overlaps(self.during(NO_CAPACITY, FRAGMENTATION), spans)
        return sorted({node for node, overlap in zip(nodes, seconds, strict=True) if overlap})

    def _holders(
        self, during: list[Piece], resource: str, tenant: str | None = None
    ) -> list[Holder]:
        if not during:
            return []
        history, jobs = self.history, self.history.run.jobs
        tenants = dict(zip(jobs["id"].tolist(), jobs["tenant"].tolist(), strict=True))
        nodes = map(Node.from_description, history.nodes)
        suitable = {n.id for n in nodes if tenant is not None or self.shape.constraints.admits(n)}
        holders: dict[str, Holder] = {}
        overlaps = _overlaps(during, [stay[:2] for stay in history.stays])
        for stay, seconds in zip(history.stays, overlaps, strict=True):
            if not seconds or tenant not in (None, tenants.get(stay.job)):
                continue
            amounts = history.amounts(stay.shape, stay.placement, resource).items()
            if amount := sum(held for node, held in amounts if node in suitable):
                new = Holder(stay.job, tenants.get(stay.job, ""), 0, 0, 0)
                holder = holders.setdefault(stay.job, new)
                holder.amount = max(holder.amount, amount)
                holder.seconds += seconds
                holder.share += amount * seconds
        total = sum(holder.share for holder in holders.values())
        for holder in holders.values():
            holder.share /= total
        return sorted(holders.values(), key=lambda holder: -holder.share)

    def _active(self, name: str) -> JobRow:
        """A job has no row until it ends, so until then its request comes from the workload."""
        history, run = self.history, self.history.run
        if run.summary["status"] != "finished" or name in history.moves_of:
            spec, shape = _from_workload(run, name, history.end)
            if spec is not None and shape is not None:
                shape = Shape.from_description({**shape.describe(), "shape": -1}, history.resources)
                history.shapes[shape.id] = shape
                return {
                    "id": name,
                    "kind": spec["kind"],
                    "status": ACTIVE,
                    "submitted": round(spec["submit"], DIGITS),
                    "tenant": spec.get("tenant", ""),
                    "shape": shape.id,
                }
        names = run.jobs["id"].tolist()
        close = get_close_matches(name, names[:_MOST_NAMES_TO_SEARCH], n=1) or names[:1]
        hint = f"; there is {excerpt(close[0])}" if close else ""
        raise InputError(f"{run.folder}: no job {excerpt(name)} has been submitted{hint}")


def _from_workload(run: Result, name: str, until: float) -> tuple[JobSpec | None, Shape | None]:
    """Loads no policy and no plug-in, so that no code named by the folder is run."""
    from emulator.runtime.stored import StoredRun

    stages = [run.params, *(earlier["params"] for earlier in run.about.get("history", ()))]
    if any(params.get("plugins") for params in stages):
        raise InputError(
            f"{run.folder}: job {excerpt(name)} has not ended, so only the run's plug-ins know what"
            " it asks for, and reading a run never imports those"
        )
    stored = StoredRun(run.folder)
    setup = stored.stages()[0].setup
    submitted = (spec for spec in stored.submitted() if round(spec["submit"], DIGITS) <= until)
    for spec in chain(submitted, setup.workload.jobs()):
        if round(spec["submit"], DIGITS) > until:
            break
        if spec["id"] == name:
            return spec, setup.new_world().kinds[spec["kind"]].create(spec).shape
    return None, None


def _overlaps(during: list[Piece], spans: list[Span]) -> list[float]:
    """How many seconds of each span fall in the pieces."""
    if not during or not spans:
        return [0.0] * len(spans)
    edges = np.array([piece[:2] for piece in during])
    lengths = edges[:, 1] - edges[:, 0]
    after = np.cumsum(lengths)
    so_far = np.interp(spans, edges.ravel(), np.column_stack([after - lengths, after]).ravel())
    seconds: list[float] = (so_far[:, 1] - so_far[:, 0]).round(DIGITS).tolist()
    return seconds
