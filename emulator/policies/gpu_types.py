"""Seeing a cluster as a pool of GPUs for each type, and placing a job within one."""

from collections.abc import Iterable

from emulator.cluster.ledger import Ledger
from emulator.cluster.mixed_nodes import type_held
from emulator.cluster.nodes import Node
from emulator.cluster.placers import Placer, find_placement
from emulator.cluster.shape import UNIT, Placement, Shape
from emulator.policies.job_view import JobView
from emulator.policies.plan import Plan

Row = dict[int, int]
"""GPUs by node."""


def gpu_counts(node: Node) -> dict[str, int]:
    """A node's GPUs by type. Those of no stated type have the empty name."""
    gpus = int(node.capacity.get("gpu", 0))
    return node.gpu_counts or ({node.gpu_type or "": gpus} if gpus else {})


def gpus_by_type(nodes: Iterable[Node]) -> dict[str, int]:
    """The types come in the order of the nodes."""
    totals: dict[str, int] = {}
    for node in nodes:
        for name, gpus in gpu_counts(node).items():
            totals[name] = totals.get(name, 0) + gpus
    return totals


def present_type(ledger: Ledger, job: JobView) -> str | None:
    """The type that a job holds, if it holds just one. Ask before a plan moves the job."""
    if len(job.placement) == 1 and not ledger.mixed:
        return type_held(ledger, job.id, job.placement)
    held = {
        name for node, _, _ in job.placement for name in ledger.gpu_types_held(job.id, node) or [""]
    }
    return held.pop() if len(held) == 1 else None


def pools(plan: Plan, jobs: Iterable[JobView]) -> dict[str, Row]:
    """By type and node, the whole GPUs that are free or that these jobs hold, on nodes that are up.

    Every type of the cluster is there, even with no GPUs.
    """
    ledger, mixed = plan.ledger, plan.ledger.mixed
    ours = {job.id: plan.placement(job) for job in jobs}
    available = [int(ledger.free("gpu", node.id)) for node in ledger.nodes]
    for placement in ours.values():
        for on, _, count in placement:
            available[on] += count * ledger.up[on]
    found: dict[str, Row] = {}
    for node in ledger.nodes:
        left = available[node.id]
        for name, gpus in gpu_counts(node).items():
            if mixed and node.id in mixed.pieces:
                pieces = mixed.pieces[node.id]
                others = sum(n for of, job, n in pieces if of == name and job not in ours)
                gpus = (gpus * UNIT - others) // UNIT
            pool = found.setdefault(name, {})
            if (gpus := min(gpus, left)) > 0:
                pool[node.id] = gpus
                left -= gpus
    return found


def put_on_type(plan: Plan, job: JobView, placement: Placement, gpu_type: str) -> None:
    """`Plan.put`, which on nodes with several types takes this one."""
    mixed = plan.ledger.mixed
    if not (mixed and gpu_type and mixed.among(placement)):
        plan.put(job, placement)
        return
    mixed.named = {job.id: gpu_type}
    plan.put(job, placement)
    mixed.named = {}
    plan.set(job, gpu_type=gpu_type)


class TypePlacer:
    """Finds room for jobs as they are requested, on one type."""

    def __init__(self, placer: Placer) -> None:
        self._placer = placer
        self._shapes: dict[tuple[int, str], Shape] = {}

    def find(self, ledger: Ledger, job: JobView, gpu_type: str) -> Placement | None:
        shape = job.shape
        if shape.gpu_types and gpu_type not in shape.gpu_types:
            return None
        if (shape.id, gpu_type) not in self._shapes:
            constraints = shape.constraints.description.copy()
            if gpu_type:
                constraints["gpu_types"] = [gpu_type]
            elif typed := [node.name for node in ledger.nodes if node.gpu_types]:
                constraints["excluded_nodes"] = [*shape.constraints.excluded_nodes, *typed]
            narrowed = Shape(shape.id, shape.description, constraints, ledger.resources)
            self._shapes[shape.id, gpu_type] = narrowed
        return find_placement(ledger, self._shapes[shape.id, gpu_type], self._placer)
