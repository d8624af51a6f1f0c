"""What a list of the real nodes adds to the totals that `sacct` gives for a job."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import cast

from emulator.config.cluster import ClusterParams
from emulator.slurm import values
from emulator.slurm.demand import MIB_PER_GIB, Amounts, layouts, unrounded
from emulator.traces.log import REQUEST, JobLog, Request

SHARDS = "shards"
"""The label that says into how many shards a node's GPUs are cut."""


class ListedNodes:
    """Without `cluster.node_list` the nodes may be any size, so a request stays as it is."""

    def __init__(self, cluster: ClusterParams, log: JobLog) -> None:
        self._log = log
        self._sizes: Counter[Amounts] = Counter()
        shards: Counter[float] = Counter()
        for group in cluster.filled_groups() if cluster.node_list and cluster.groups else ():
            memory = (group.mem or math.inf) * MIB_PER_GIB
            self._sizes[Amounts(group.cpu or math.inf, memory, group.gpu or 0)] += group.nodes
            if group.gpu and (count := (group.labels or {}).get(SHARDS, "")).isdecimal():
                shards[int(count) / group.gpu] += group.nodes
        self._shards_per_gpu = max(shards, key=shards.__getitem__, default=0)

    def request(self, cells: Mapping[str, str]) -> Request:
        """As `values.request`, but on as many nodes as the job really had."""
        request = values.request(cells)
        if (shards := values.shards(cells)) and self._shards_per_gpu:
            request["gpus"] = request.get("gpus", 0) + shards / self._shards_per_gpu
        elif shards:
            self._log.note("shards of GPUs are left out, for want of a node list that has them")
        if not self._sizes:
            return request
        nodes = request.get("max_nodes", 1)
        memory = request.get("mem", 0) * MIB_PER_GIB
        if memory := unrounded(memory, nodes, [size.memory for size in self._sizes]):
            request["mem"] = memory / MIB_PER_GIB
        total = Amounts(request.get("cpus", 0), memory, request.get("gpus", 0))
        for demand in layouts(total, nodes) if nodes > 1 else ():
            if demand.fits(self._sizes):
                spread = {key: value for key, value in demand.request().items() if value}
                return cast(Request, {**request, **spread})
        return request

    def note_untracked_gpus(self) -> None:
        entries = self._log.entries
        has_gpus = any(size.gpus for size in self._sizes)
        if has_gpus and entries and not any("gpus" in entry[REQUEST] for entry in entries):
            self._log.note(
                "the nodes have GPUs, but no job names any; sacct shows them only if"
                " AccountingStorageTRES has gres/gpu"
            )
