"""The split into training and inference nodes, and what training may borrow of the latter.

It is apart from the inference kind because the split also holds in a run with no requests.
"""

import math
from collections.abc import Set
from typing import Any

from emulator.cluster.nodes import Node
from emulator.cluster.shape import UNIT, Placement, Shape
from emulator.config.schema import Params
from emulator.engine.job import Job
from emulator.engine.service import Service
from emulator.engine.world import World
from emulator.jobs.inference.params import InferenceParams
from emulator.protocol import Fields
from emulator.support.data import Data
from emulator.support.saved import Saved

INFERENCE, TRAINING = "inference", "training"
_GPU_TIMES = (
    "training_gpu_seconds",
    "stalled_gpu_seconds",
    "serving_gpu_seconds",
    "cold_start_gpu_seconds",
    "held_idle_gpu_seconds",
)
_LOANS = ("gpus_lent", "gpus_taken_back")


def without_tasks(job: Job, node: int, role: str | None = None) -> Placement:
    """A job's placement less one task of `role` on a node, or with no role less all there.

    A job is left nothing if it would fall below its smallest size, or lose its last task of a role
    that it requested, such as the only worker of a parameter server.
    """
    kept, counts, taken = [], dict.fromkeys(job.shape.roles, 0), False
    for on, name, count in job.placement:
        if on == node and role is None:
            continue
        if on == node and name == role and not taken:
            count, taken = count - 1, True
        if count:
            kept.append((on, name, count))
            counts[name] += count
    roles, had = job.shape.roles, {name for _, name, _ in job.placement}
    too_small = any(count < roles[name].min for name, count in counts.items())
    role_lost = any(roles[name].requested and not counts[name] for name in had)
    return () if too_small or role_lost else tuple(kept)


class Lending(Service):
    """Keeps from training the GPUs of protected pods, and whole nodes that are not lent.

    It does so with `World.hold`, so a scheduler just sees less room and needs to know no more.
    """

    name = "lending"
    order = 80
    saved = Saved(
        first="_first",
        totals="_totals",
        counted_to="_counted_to",
        at_last_slot="_at_last_slot",
        by_hand="settings _pods _loans",
        rebuilt="_gpus",
    )

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.settings = world.params.section(InferenceParams)
        if "gpu" not in world.ledger.pools:
            raise world.params.error("cluster.gpu", "is required for inference and for lending")
        self._gpus = world.ledger.pools["gpu"]
        self._first = self.settings.first_inference_node(world.ledger.size)
        self._pods = [(0, 0)] * len(world.nodes)
        """How many of each node's pods are running, and how many are protected."""
        self._loans = [0] * len(world.nodes)
        self._totals: dict[str, float] = dict.fromkeys((*_GPU_TIMES, *_LOANS), 0)
        """The GPU time of a job counts here once the job has ended."""
        self._counted_to = 0.0
        self._at_last_slot = dict(self._totals)

    @classmethod
    def wanted(cls, params: Params, fields: Set[str]) -> bool:
        return params.has(InferenceParams) or "cold_start" in fields

    # For the inference kind.

    def admits_requests(self, node: int) -> bool:
        allowed = node >= self._first or not self.settings.confines_requests
        return allowed and bool(self.world.ledger.up[node])

    def spare_gpus(self, node: int) -> int:
        """The whole GPUs with neither training nor a running or protected pod."""
        held = self.world.ledger.held.get(node)
        free = self._gpus.free[node] // UNIT
        return free + int(held["gpu"]) - self._pods[node][1] if held else free

    def training_gpus(self, node: int) -> int:
        return self._gpus.capacity[node] // UNIT - sum(self._pods[node]) - self.spare_gpus(node)

    def training_on(self, node: int) -> list[Job]:
        """The jobs other than requests that reserve anything on a node."""
        jobs = self.world.jobs_on(node)
        return [job for job in jobs if job.kind.name != INFERENCE and job.shape.totals]

    def room_for_sleepers(self, node: int) -> int:
        """They have what is spare, except on a node that is lent whole."""
        lent = self.settings.lending == "node" and self.training_on(node)
        return self.spare_gpus(node) if self.admits_requests(node) and not lent else 0

    def closed_to_training(self, node: int) -> bool:
        lending = self.settings.lending
        needed = lending == "none" or (lending == "node" and any(self._pods[node]))
        return needed and node >= self._first and bool(self.world.ledger.up[node])

    def count_pods(self, node: int, running: int, protected: int) -> None:
        """Add to a node's counts: before a request is placed, and after it has left."""
        before = self._pods[node]
        self._pods[node] = (before[0] + running, before[1] + protected)
        self._hold(node)
        if running + protected < 0 and not self.closed_to_training(node):
            self.world.changes.trigger("release")

    def take_back(self, job: Job, placement: Placement) -> None:
        held = job.gpus
        self.world.move(job, placement, "taken back")
        self._totals["gpus_taken_back"] += math.ceil(held - job.gpus)

    def expel_training(self, node: int) -> None:
        for job in self.training_on(node):
            self.take_back(job, without_tasks(job, node))

    # Hooks.

    def start(self) -> None:
        self._counted_to, self._at_last_slot = self.world.now, self._present_totals()
        # A branch that adds lending splits the nodes once the other services are restored.
        if self.world.submitted:
            self.world.call_at(self.world.now, self, None)
        else:
            self._split()

    def timer(self, data: Any) -> None:
        self._split()

    def node_changed(self, node: Node) -> None:
        if self._first != self.settings.first_inference_node(self.world.ledger.size):
            self._split()
        else:
            self._hold(node.id)

    def arrival_rejection_reason(self, job: Job) -> str | None:
        walled = self.settings.lending == "none" and job.kind.name != INFERENCE
        if walled and not self._fits_training_side(job.shape):
            return 'it does not fit on the training nodes, and lending is "none"'
        return None

    def residents_changed(self, nodes: list[int]) -> None:
        for node in nodes:
            loan = self.training_gpus(node) if node >= self._first else 0
            if loan > self._loans[node]:
                self._totals["gpus_lent"] += loan - self._loans[node]
            self._loans[node] = loan

    def job_ended(self, job: Job, status: str) -> None:
        _add_gpu_time(self._totals, job, job.since)

    def close_slot(self) -> Fields:
        self._count_held_time()
        totals = self._present_totals()
        before, self._at_last_slot = self._at_last_slot, totals
        figures = {key: max(0, round(total - before[key], 3)) for key, total in totals.items()}
        on_loan = sum(self.training_gpus(node) for node, loan in enumerate(self._loans) if loan)
        return {**figures, "gpus_on_loan": on_loan}

    def summary(self) -> Fields:
        self._count_held_time()
        return {"lending": {key: round(total, 3) for key, total in self._totals.items()}}

    def snapshot(self) -> Data:
        by_node = {"pods": self._pods, "loans": self._loans}
        return {**super().snapshot(), **by_node, "settings": self.settings.model_dump()}

    def restore(self, state: Data) -> None:
        """A branch may have more nodes, or other settings."""
        known = len(state["pods"])
        self._pods[:known] = [(running, protected) for running, protected in state["pods"]]
        self._loans[:known] = state["loans"]
        super().restore(state)
        if state["settings"] != self.settings.model_dump() or known < len(self._pods):
            self.world.call_at(self.world.now, self, None)

    def _split(self) -> None:
        """Divide the nodes that are not off, and bring every hold up to date."""
        world = self.world
        self._first = self.settings.first_inference_node(world.ledger.size)
        for node in world.nodes:
            self._hold(node.id, always=True)  # so that the pods notice a node's new role
            pool = INFERENCE if node.id >= self._first else TRAINING
            if node.labels.get("pool") != pool:
                node.labels = {**node.labels, "pool": pool}
                world.publish(node.id)
        if world.submitted:
            world.changes.trigger("node")

    def _present_totals(self) -> dict[str, float]:
        totals = dict(self._totals)
        for job in self.world.jobs.values():
            if job.started is not None:
                _add_gpu_time(totals, job, self.world.now)
        return totals

    def _hold(self, node: int, always: bool = False) -> None:
        world, (running, protected) = self.world, self._pods[node]
        amounts: dict[str, float] = {"gpu": protected} if protected else {}
        if self.closed_to_training(node):
            self.expel_training(node)
            capacity = world.nodes[node].capacity
            amounts = {**capacity, "gpu": capacity["gpu"] - running}
            if not any(amounts.values()):
                amounts = {}
        if always or amounts != world.ledger.held.get(node, {}):
            self._count_held_time()
            world.hold(node, amounts)

    def _count_held_time(self) -> None:
        now = self.world.now
        self._totals["held_idle_gpu_seconds"] += self._gpus.held / UNIT * (now - self._counted_to)
        self._counted_to = now

    def _fits_training_side(self, shape: Shape) -> bool:
        world = self.world
        training_nodes = self.settings.first_inference_node(world.largest_size())
        return not world.shapes.why_unfit(shape, training_nodes, world.subscription.fixed_sizes)


def _add_gpu_time(totals: dict[str, float], job: Job, now: float) -> None:
    pending = (now - job.since) * job.gpus
    stalled = job.stalled_gpu_seconds + (0.0 if job.rate else pending)
    working, waiting = _GPU_TIMES[2:4] if job.kind.name == INFERENCE else _GPU_TIMES[:2]
    totals[working] += job.gpu_seconds + pending - stalled
    totals[waiting] += stalled
