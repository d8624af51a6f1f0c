"""What a rigid job asks for, which most trace formats and the rigid kind agree on."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple, NotRequired, TypedDict, cast

from emulator.protocol import JobSpec
from emulator.support.units import plural

MOST_TASKS = 10**7
TOTALS = {"gpu": "gpus", "cpu": "cpus", "mem": "mem", "bw": "bw"}
"""For each resource, the field that has the job's total of it."""
PER_NODE = {"gpu": "node_gpus", "cpu": "node_cpus", "mem": "node_mem"}
_BY_NODE = frozenset({*PER_NODE.values(), "min_nodes"})
_ROLE = re.compile(r"\s*([1-9]\d{0,7})" + r":(\d{1,9}(?:\.\d+)?(?:e-\d+)?)" * 3 + r"\s*")
_NOT_WITH_ROLES = (*_BY_NODE, "tasks_per_node")


class RigidRequest(TypedDict, total=False):
    """Totals for the whole job on its fewest nodes.

    What `node_gpus`, `node_cpus` and `node_mem` leave of them is split evenly over its tasks.
    """

    gpus: float
    cpus: float
    mem: float
    bw: float
    tasks: int
    """Left out, one a GPU, or else one a core."""
    max_nodes: int
    gpu_types: str
    """Alternatives, joined by `|`."""
    exclusive: bool
    min_nodes: int
    tasks_per_node: int
    """The most on one node."""
    node_gpus: float
    """What it takes on each of its nodes, however many tasks it has there."""
    node_cpus: float
    node_mem: float
    roles: str
    """For unlike tasks, `COUNT:GPUS:CPUS:MEM` of each sort, joined by `|`. They make the totals."""
    recorded_nodes: int
    """On how many it really ran. Reading a trace for a cluster turns this into the above."""
    features: str
    """What its nodes must have, as in `ib&avx512|nvlink`."""
    partitions: str
    """Joined by `|`, as are the next two. All its nodes must be in the same one of them."""
    only_nodes: str
    excluded_nodes: str
    communication: float
    """With a `[topology]`, the share of its time that it waits for the network across nodes."""
    required: str
    """A level of the topology. All its nodes must be in one domain of it."""
    preferred: str
    """The same, until `topology.wait` after its submission."""
    model: str
    """What it trains, which may give it a rate for each type of GPU."""


class RigidSpec(JobSpec, RigidRequest):
    """A rigid job: a `JobSpec` with `gpus`, and any other of its columns in the project's CSV."""

    duration: float
    """Its run time on nodes of speed 1."""
    recorded_start: NotRequired[float]
    """When it really started, on the same clock as `submit`."""


class TaskSort(NamedTuple):
    """Like tasks, and what each of them takes."""

    tasks: int
    gpu: float
    cpu: float
    mem: float


def read_roles(text: str) -> list[TaskSort]:
    sorts = []
    for part in text.split("|"):
        if not (match := _ROLE.fullmatch(part)):
            raise ValueError("should be COUNT:GPUS:CPUS:MEM for each sort of task, joined by |")
        sorts.append(TaskSort(int(match[1]), *map(float, match.groups()[1:])))
    return sorts


def roles_text(sorts: Iterable[TaskSort]) -> str:
    return "|".join(":".join(f"{number:.15g}" for number in sort) for sort in sorts)


def roles_without(text: str, field: str) -> str:
    """With none of the resource whose total is in `field`, if it is one."""
    zeroed = {resource: 0 for resource in PER_NODE if TOTALS[resource] == field}
    return roles_text(sort._replace(**zeroed) for sort in read_roles(text))


def totals_of_roles(text: str) -> dict[str, float]:
    """By the field of a request."""
    sorts = read_roles(text)
    return {TOTALS[r]: sum(sort.tasks * getattr(sort, r) for sort in sorts) for r in PER_NODE}


def gpu_tasks(request: RigidRequest) -> list[tuple[int, float]]:
    """For each sort of task, how many there are and the GPUs of one."""
    if "roles" in request:
        return [(sort.tasks, sort.gpu) for sort in read_roles(request["roles"])]
    tasks = task_count(request)
    return [(tasks, request.get("gpus", 0) / tasks)]


def total_of(request: RigidRequest, resource: str) -> float:
    return cast(float, request.get(TOTALS[resource], 0))


def node_demand(request: RigidRequest) -> dict[str, float]:
    return {r: cast(float, n) for r, field in PER_NODE.items() if (n := request.get(field))}


def left_to_tasks(request: RigidRequest, resource: str) -> float:
    """The total of a resource, less what the job takes by the node."""
    total = total_of(request, resource)
    if each := node_demand(request).get(resource):
        return max(0.0, round(total - each * request.get("min_nodes", 1), 6))
    return total


def task_count(request: RigidRequest) -> int:
    if tasks := request.get("tasks"):
        return tasks
    if "roles" in request:
        return sum(sort.tasks for sort in read_roles(request["roles"]))
    if _BY_NODE.isdisjoint(request):
        return math.ceil(request.get("gpus") or request.get("cpus") or 1)
    divisible = left_to_tasks(request, "gpu") or left_to_tasks(request, "cpu")
    return max(math.ceil(divisible), request.get("min_nodes", 1))


def why_impossible(request: RigidRequest) -> str | None:
    """How a request contradicts itself, if it does."""
    if "roles" in request:
        return _why_not_roles(request)
    if _BY_NODE.isdisjoint(request):
        return None
    least = request.get("min_nodes", 1)
    for field, most in (("max_nodes", request.get("max_nodes")), ("tasks", task_count(request))):
        if most and least > most:
            return f"min_nodes {least} is above {field} {most}"
    if request.get("node_gpus", 0) % 1:
        return "node_gpus should be a whole number"
    for resource, each in node_demand(request).items():
        if each * least > total_of(request, resource) + 1e-6:
            return f"{PER_NODE[resource]} on {plural(least, 'node')} is above {TOTALS[resource]}"
    return None


def _why_not_roles(request: RigidRequest) -> str | None:
    if others := sorted(request.keys() & _NOT_WITH_ROLES):
        return f"roles cannot be combined with {others[0]}"
    sums = totals_of_roles(request["roles"])
    sums["tasks"] = sum(sort.tasks for sort in read_roles(request["roles"]))
    if sums["tasks"] > MOST_TASKS:
        return "roles has too many tasks"
    for field, total in sums.items():
        given = cast(float, request.get(field, total if field == "tasks" else 0))
        if not math.isclose(given, total, rel_tol=1e-6):
            return f"{field} is {given:g}, but roles adds up to {total:g}"
    return None
