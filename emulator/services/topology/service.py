"""How the network slows jobs, and the time that they lose to it."""

import math
from collections.abc import Set
from typing import NamedTuple, cast

from emulator.cluster.constraints import span
from emulator.cluster.shape import Shape
from emulator.cluster.wiring import wired_tree
from emulator.config.schema import Params
from emulator.config.topology import TopologyParams
from emulator.engine.invariants import require
from emulator.engine.job import Job
from emulator.engine.lifecycle import RUNNING
from emulator.engine.service import Service
from emulator.engine.world import World
from emulator.protocol import Fields, TopologyDescription
from emulator.services.topology.flows import Flows
from emulator.services.topology.fullness import Fullness
from emulator.support.data import Data
from emulator.support.errors import excerpt
from emulator.support.saved import Converted, Nested, Saved


class Loss(NamedTuple):
    """The seconds that a job has lost by `since`, and those that it loses in each from then on."""

    seconds: float = 0.0
    since: float = 0.0
    rate: float = 0.0

    def at(self, now: float) -> float:
        return self.seconds + (now - self.since) * self.rate


def _load_losses(saved: dict[str, list[float]]) -> dict[str, Loss]:
    return {name: Loss(*loss) for name, loss in saved.items()}


class Topology(Service):
    """The world's `network`. A kind asks it for a job's speed, which starts the job's flow."""

    name = "topology"
    order = 85
    """After all that may move a job when an instant is over, so that one solution serves."""
    columns = ("level_spanned", "network_time")
    saved = Saved(
        losses=Converted("_losses", _load_losses),
        heights="_heights",
        moved="_moved",
        fullness=Nested("_fullness"),
        totals=["_network_time", "_jobs_by_height"],
        by_hand="_flows",
        rebuilt="_settings _tree _fits_a_node",
    )

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._settings = world.params.section(TopologyParams)
        self._tree = wired_tree(world.nodes, self._settings)
        self._flows = Flows(self._tree, shared=self._settings.sharing != "none")
        self._fullness = Fullness(self._tree.levels[:-1])
        self._losses: dict[str, Loss] = {}
        self._heights: dict[str, int] = {}
        """For each job that has been placed, the index of the highest level that it has spanned."""
        self._moved: dict[str, None] = {}
        self._fits_a_node: dict[Shape, bool] = {}
        self._network_time = 0.0
        self._jobs_by_height = [0] * len(self._tree.levels)
        world.network = self

    @classmethod
    def wanted(cls, params: Params, fields: Set[str]) -> bool:
        return params.has(TopologyParams)

    def announce(self) -> Data:
        uplinks: dict[str, dict[str, float]] = {}
        for domain in self._tree.domains:
            if domain.uplink < math.inf:
                uplinks.setdefault(domain.level, {})[domain.name] = domain.uplink
        described: TopologyDescription = {
            "levels": list(self._tree.levels),
            "uplinks": uplinks,
            "sharing": self._settings.sharing,
            "wait": self._settings.wait,
        }
        return dict(described)

    def arrival_rejection_reason(self, job: Job) -> str | None:
        """A trace's reader has checked all this, but a program may give any spec."""
        for field in ("required", "preferred"):
            if field in job.spec and (why := self._settings.why_no_level(str(job.spec.get(field)))):
                return f"its {field} level {why}"
        share = job.spec.get("communication", 0)
        if not isinstance(share, int | float) or not 0 <= share < 1:
            return f"its communication should be at least 0 and below 1, not {excerpt(share)}"
        return None

    # For kinds: it is a `Network`.

    def speed(self, job: Job, share: float, unhindered: float = 1.0) -> float:
        if not share or span(job.placement) < 2:
            self._stop(job)
            return 1.0
        flow = self._flows.by_job.get(job.id) or self._flows.start(job)
        speed = unhindered / (1 + share * (flow.stretch - 1))
        self._lose(job, 1 - speed)
        return speed

    def rigid_speed(self, job: Job) -> float:
        if len(job.placement) == 1:
            return 1.0
        share = cast(float, job.spec.get("communication", self._settings.communication))
        if (fits := self._fits_a_node.get(job.shape)) is None:
            fits = self._fits_a_node[job.shape] = self.world.shapes.fits_one_node(job.shape)
        return self.speed(job, share, 1 - share if fits else 1.0)

    # Following the jobs.

    def job_moving(self, job: Job) -> None:
        self._stop(job)
        self._moved[job.id] = None

    def after_instant(self) -> None:
        if self._moved:
            self._note_levels()
        if self._flows.changed_links:
            for flow in self._flows.solve():
                flow.job.kind.bandwidth_changed(flow.job)
            self._fullness.note(self.world.now, self._flows.full_by_level)

    def job_ended(self, job: Job, status: str) -> Fields:
        self._stop(job)
        self._moved.pop(job.id, None)
        loss, height = self._losses.pop(job.id, None), self._heights.pop(job.id, None)
        lost = loss.seconds if loss else 0.0
        if height is not None and job.order < self.world.reported:
            self._network_time += lost
            self._jobs_by_height[height] += 1
        level = None if height is None else self._tree.levels[height]
        return {"level_spanned": level, "network_time": lost}

    def _note_levels(self) -> None:
        tree, jobs = self._tree, self.world.jobs
        for name in self._moved:
            if len(placement := jobs[name].placement) == 1:
                self._heights.setdefault(name, 0)
            elif placement:
                height = tree.levels.index(tree.level_spanned([node for node, _, _ in placement]))
                self._heights[name] = max(height, self._heights.get(name, 0))
        self._moved = {}

    def _stop(self, job: Job) -> None:
        if job.id in self._flows.by_job:
            self._flows.stop(job)
            self._lose(job, 0.0)

    def _lose(self, job: Job, rate: float) -> None:
        now, loss = self.world.now, self._losses.get(job.id, Loss())
        if rate != loss.rate:
            self._losses[job.id] = Loss(loss.at(now), now, rate)

    # Records and snapshots.

    def close_slot(self) -> Fields:
        means = self._fullness.close_slot(self.world.now)
        return {f"full_uplinks_{level}": mean for level, mean in means.items()}

    def summary(self) -> Fields:
        return {
            "network_time": round(self._network_time, 3),
            "level_spanned": dict(zip(self._tree.levels, self._jobs_by_height, strict=True)),
            "full_uplinks": self._fullness.shares(self.world.now),
        }

    def snapshot(self) -> Data:
        flows = {name: flow.stretch for name, flow in self._flows.by_job.items()}
        return {**super().snapshot(), "flows": flows, "share": self._settings.communication}

    def restore(self, state: Data) -> None:
        """A branch may have other uplinks, or another default share."""
        super().restore(state)
        jobs = self.world.jobs
        for name, stretch in state["flows"].items():
            self._flows.start(jobs[name]).stretch = stretch
        if state["share"] != self._settings.communication:
            for job in jobs.values():
                if job.state is RUNNING and job.kind.name == "rigid":
                    job.kind.bandwidth_changed(job)
        self.after_instant()

    def validate(self) -> None:
        afresh = Flows(self._tree, shared=self._settings.sharing != "none")
        for name, flow in self._flows.by_job.items():
            running = self.world.jobs.get(name) is flow.job and flow.job.state is RUNNING
            require(running, f"job {name} sends, and does not advance")
            require(afresh.start(flow.job).links == flow.links, f"job {name} has other links")
        if not self._flows.changed_links:
            afresh.solve()
            for name, flow in afresh.by_job.items():
                same = flow.stretch == self._flows.by_job[name].stretch
                require(same, f"job {name} does not have its fair rate")
            require(afresh.full_by_level == self._flows.full_by_level, "other uplinks are full")
