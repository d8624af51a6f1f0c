"""Laying the totals that a trace records on the nodes, so that a job which ran there fits."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import cast

from emulator.config.cluster import ClusterParams
from emulator.support.data import Data
from emulator.traces.demand import MIB_PER_GIB, Amounts, Demand, layouts, unrounded
from emulator.traces.log import JobLog, Request
from emulator.traces.rigid import task_count

_NODE_COUNTS = ("recorded_nodes", "min_nodes", "max_nodes")
_OWN_LAYOUT = ("min_nodes", "tasks_per_node", "node_gpus", "node_cpus", "node_mem", "roles")


class Fitter:
    def __init__(self, cluster: ClusterParams, ignored: Iterable[str], log: JobLog) -> None:
        self._ignored, self._log = frozenset(ignored), log
        self._sizes: Counter[Amounts] = Counter()
        for group in cluster.filled_groups() if cluster.size and not cluster.infer else ():
            memory = (group.mem or math.inf) * MIB_PER_GIB
            gpus = math.inf if group.gpu is None else group.gpu
            self._sizes[Amounts(group.cpu or math.inf, memory, gpus)] += group.nodes
        self._memories = {size.memory for size in self._sizes}

    def fit(self, request: Request, *, exported: bool) -> None:
        """Change a request in place. If it was `exported`, its memory may have been rounded up."""
        nodes = request.pop("recorded_nodes", 1)
        if not self._sizes:
            return
        if exported and "mem" in request and "max_nodes" in request and "node_mem" not in request:
            request["mem"] = self._unrounded(request["mem"], request["max_nodes"])
        wanted = self._ignored.isdisjoint(_NODE_COUNTS) and request.keys().isdisjoint(_OWN_LAYOUT)
        if nodes > 1 and wanted:
            self._spread(request, nodes)

    def _unrounded(self, gib: float, nodes: int) -> float:
        """Coarser rounding than two decimals is undone only for a job that would fit nowhere."""
        largest = max(self._memories) / MIB_PER_GIB
        if gib > largest * nodes and any(
            math.isclose(gib, printed)
            for digits in range(3)
            for printed in (round(largest, digits) * nodes, round(largest * nodes, digits))
        ):
            self._log.note("memory that exceeds a node's by rounding alone is cut to the node's")
            return largest * nodes
        return unrounded(gib * MIB_PER_GIB, nodes, self._memories) / MIB_PER_GIB

    def _spread(self, request: Request, nodes: int) -> None:
        gpus = request.get("gpus", 0)
        total = Amounts(
            0 if gpus and "cpus" in self._ignored else request.get("cpus", 0),
            0 if "mem" in self._ignored else request.get("mem", 0) * MIB_PER_GIB,
            gpus,
        )
        tasks = task_count(request)
        plain = Demand(tasks, total.times(1 / tasks), Amounts(), 1, nodes)
        # A job that needs all its nodes anyway keeps its plain shape, which is placed faster.
        if plain.fits(self._sizes) and not plain._replace(max_nodes=nodes - 1).fits(self._sizes):
            return
        if not any(
            amount and has < math.inf
            for size in self._sizes
            for amount, has in zip(total, size, strict=True)
        ):
            return
        for demand in layouts(total, nodes):
            if demand.fits(self._sizes):
                cast(Data, request).update({k: n for k, n in demand.request().items() if n})
                return
        self._log.note("some jobs do not fit on as many nodes as they had, and may take fewer")
