"""Laying the totals that a trace records on the nodes, so that a job which ran there fits."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import cast

from emulator.config.cluster import MOST_NODES, ClusterParams, NodeGroup
from emulator.support.data import Data
from emulator.traces.demand import MIB_PER_GIB, Amounts, Demand, layouts, unrounded
from emulator.traces.log import PROJECT_FORMAT, JobLog, Request
from emulator.traces.rigid import TaskSort, roles_text, task_count

_NODE_COUNTS = ("recorded_nodes", "min_nodes", "max_nodes")
_OWN_LAYOUT = ("min_nodes", "tasks_per_node", "node_gpus", "node_cpus", "node_mem", "roles")
_GIB_PER_TIB = 1024


def is_one_pool(cluster: ClusterParams, requests: Sequence[Request]) -> bool:
    """An inferred cluster has nodes only if params give their size in all that jobs ask for."""
    unsized = [field for field, n in (("gpus", cluster.gpu), ("cpus", cluster.cpu)) if not n]
    return cluster.infer and any(field in request for field in unsized for request in requests)


def _node_sizes(cluster: ClusterParams) -> Counter[Amounts]:
    """How many nodes there are of each size."""
    if cluster.infer:
        groups = [NodeGroup(nodes=MOST_NODES, gpu=cluster.gpu, cpu=cluster.cpu, mem=cluster.mem)]
    else:
        groups = cluster.filled_groups() if cluster.size else []
    sizes: Counter[Amounts] = Counter()
    for group in groups:
        memory = (group.mem or math.inf) * MIB_PER_GIB
        gpus = math.inf if group.gpu is None else group.gpu
        sizes[Amounts(group.cpu or math.inf, memory, gpus)] += group.nodes
    return sizes


class Fitter:
    def __init__(self, cluster: ClusterParams, ignored: Iterable[str], log: JobLog) -> None:
        self._cluster, self._ignored, self._log = cluster, frozenset(ignored), log
        self._sizes = _node_sizes(cluster)
        self._memories = {size.memory for size in self._sizes}
        self._most_memory = max(self._memories, default=math.inf) / MIB_PER_GIB
        beside_gpus = (size.memory / MIB_PER_GIB for size in self._sizes if size.gpus)
        self._most_memory_beside_gpus = max(beside_gpus, default=self._most_memory)

    def fit(self, requests: Sequence[Request], *, really_ran: bool) -> None:
        """Change requests in place. The memory of jobs that `really_ran` may have been rounded."""
        has_nodes = self._sizes and not is_one_pool(self._cluster, requests)
        counts_nodes = self._ignored.isdisjoint(_NODE_COUNTS)
        for request in requests:
            nodes = request.pop("recorded_nodes", 1)
            if not has_nodes or not request.keys().isdisjoint(_OWN_LAYOUT):
                continue
            if really_ran and "mem" in request and "max_nodes" in request:
                request["mem"] = self._unrounded(request)
            if nodes > 1 and counts_nodes:
                self._spread(request, nodes)
            elif self._has_only_totals(request) and not self._fits_evenly(request, MOST_NODES):
                self._loosen(request, MOST_NODES)

    def _has_only_totals(self, request: Request) -> bool:
        """Whether a task for each GPU is our guess, and nothing says how many nodes it had."""
        if "gpus" not in request or "tasks" in request or self._log.format == PROJECT_FORMAT:
            return False
        return "max_nodes" not in request

    def _unrounded(self, request: Request) -> float:
        """Its memory, or its nodes' if an export may have rounded that up to this."""
        gib, nodes = request["mem"], request["max_nodes"]
        most = nodes * (self._most_memory_beside_gpus if "gpus" in request else self._most_memory)
        if gib <= most:
            return unrounded(gib * MIB_PER_GIB, nodes, self._memories) / MIB_PER_GIB
        # Memory is printed for the job, a node or a core, and in GiB or TiB.
        roundings: list[tuple[float, int]] = [(n, d) for n in (1, nodes) for d in range(3)]
        roundings += [(n, 2) for n in (request.get("cpus", 1), _GIB_PER_TIB, _GIB_PER_TIB * nodes)]
        if any(math.isclose(gib, round(most / unit, digits) * unit) for unit, digits in roundings):
            self._log.note("memory that exceeds a node's by rounding alone is cut to the node's")
            return most
        return gib

    def _total(self, request: Request) -> Amounts:
        gpus = request.get("gpus", 0)
        return Amounts(
            0 if gpus and "cpus" in self._ignored else request.get("cpus", 0),
            0 if "mem" in self._ignored else request.get("mem", 0) * MIB_PER_GIB,
            gpus,
        )

    def _fits_evenly(self, request: Request, most_nodes: int) -> bool:
        tasks = task_count(request)
        each = self._total(request).times(1 / tasks)
        return Demand(tasks, each, Amounts(), 1, most_nodes).fits(self._sizes)

    def _spread(self, request: Request, nodes: int) -> None:
        fits = self._fits_evenly(request, nodes)
        # A job that needs all its nodes anyway keeps its plain shape, which is placed faster.
        if fits and not self._fits_evenly(request, nodes - 1):
            return
        total = self._total(request)
        pairs = (pair for size in self._sizes for pair in zip(total, size, strict=True))
        if not any(amount and has < math.inf for amount, has in pairs):
            return
        for demand in layouts(total, nodes):
            if demand.fits(self._sizes):
                cast(Data, request).update({k: n for k, n in demand.request().items() if n})
                return
        if fits:
            self._log.note("some jobs do not fit on as many nodes as they had, and may take fewer")
        else:
            self._loosen(request, nodes)

    def _loosen(self, request: Request, nodes: int) -> None:
        """The last resort, if so many nodes hold its totals: each resource is placed by itself."""
        total, sizes = self._total(request), self._sizes.items()
        if any(amount > self._most_on(nodes, index) for index, amount in enumerate(total)):
            return
        gpu_tasks, cpu_tasks = math.ceil(total.gpus), math.ceil(total.cpus)
        # A task holds one GiB, so the odd MiB of each node are out of reach.
        whole = (n * (min(size.memory, total.memory) // MIB_PER_GIB) for size, n in sizes)
        gib = int(min(total.memory // MIB_PER_GIB, sum(whole)))
        sorts = [
            TaskSort(gpu_tasks, total.gpus / max(gpu_tasks, 1), 0, 0),
            TaskSort(cpu_tasks, 0, total.cpus / max(cpu_tasks, 1), 0),
            TaskSort(gib, 0, 0, 1),
        ]
        request["roles"] = roles_text(sort for sort in sorts if sort.tasks)
        if total.memory:
            request["mem"] = float(gib)
        request.pop("max_nodes", None)
        request.pop("tasks", None)
        self._log.note(
            "some jobs fit in no even split of their totals, so their GPUs, cores and memory are"
            " placed apart, on any nodes"
        )

    def _most_on(self, nodes: int, resource: int) -> float:
        """What the nodes that are richest in one of the `Amounts` have of it together."""
        most = 0.0
        for size in sorted(self._sizes, key=lambda size: -size[resource]):
            if taken := min(nodes, self._sizes[size]):
                most, nodes = most + taken * size[resource], nodes - taken
        return most + 1e-6
