"""From what a rigid job asks for to its roles and constraints."""

from collections.abc import Sequence

from emulator.cluster.constraints import feature_alternatives
from emulator.cluster.nodes import Node
from emulator.cluster.shape import role
from emulator.config.schema import Params
from emulator.jobs.rigid.levels import level_constraints
from emulator.protocol import ConstraintsDescription, Roles
from emulator.traces.rigid import (
    TOTALS,
    RigidRequest,
    left_to_tasks,
    node_demand,
    read_roles,
    task_count,
    total_of,
)


class ShapeMaker:
    def __init__(self, nodes: Sequence[Node], params: Params) -> None:
        self._params = params
        self.gpu_types = {name.lower(): name for node in nodes for name in node.gpu_types}
        """The cluster's own spelling of each type, since a job may use another letter case."""
        self._features = {name.lower(): name for node in nodes for name in node.features}

    def roles(self, request: RigidRequest) -> Roles:
        if "roles" in request:
            return _unlike_roles(request)
        tasks = task_count(request)
        demand: dict[str, float] = {}
        for resource in TOTALS:
            if amount := left_to_tasks(request, resource) / tasks:
                demand[resource] = int(amount) if amount.is_integer() else amount
        return {"worker": role(demand, tasks, tasks, tasks, per_node=request.get("tasks_per_node"))}

    def constraints(self, request: RigidRequest) -> ConstraintsDescription:
        constraints: ConstraintsDescription = {}
        # A limit that cannot bind is left out, because plain shapes are placed faster.
        if 0 < request.get("max_nodes", 0) < task_count(request):
            constraints["max_nodes"] = request["max_nodes"]
        if request.get("min_nodes", 1) > 1:
            constraints["min_nodes"] = request["min_nodes"]
        if types := request.get("gpu_types"):
            constraints["gpu_types"] = _spelled(types.split("|"), self.gpu_types)
        if request.get("exclusive"):
            constraints["exclusive"] = True
        if features := feature_alternatives(request.get("features", "")):
            constraints["features"] = [_spelled(each, self._features) for each in features]
        if partitions := request.get("partitions"):
            constraints["partitions"] = partitions.split("|")
        if names := request.get("only_nodes"):
            constraints["nodes"] = names.split("|")
        if names := request.get("excluded_nodes"):
            constraints["excluded_nodes"] = names.split("|")
        if demand := node_demand(request):
            constraints["node_demand"] = demand
        return constraints | level_constraints(request, self._params)


def _unlike_roles(request: RigidRequest) -> Roles:
    """`worker`, `worker2` and so on."""
    roles: Roles = {}
    bandwidth = total_of(request, "bw") / task_count(request)
    for number, sort in enumerate(read_roles(request["roles"]), 1):
        amounts = {"gpu": sort.gpu, "cpu": sort.cpu, "mem": sort.mem, "bw": bandwidth}
        demand = {r: n for r, n in amounts.items() if n}
        name = f"worker{number}" if roles else "worker"
        roles[name] = role(demand, sort.tasks, sort.tasks, sort.tasks)
    return roles


def _spelled(names: list[str], spellings: dict[str, str]) -> list[str]:
    return sorted({spellings.get(name.lower(), name) for name in names})
