"""What a list of the real nodes adds to the totals that `sacct` gives for a job."""

from collections import Counter
from collections.abc import Mapping

from emulator.config.cluster import ClusterParams
from emulator.slurm import values
from emulator.traces.log import REQUEST, JobLog, Request

SHARDS = "shards"
"""The label that says into how many shards a node's GPUs are cut."""


class ListedNodes:
    def __init__(self, cluster: ClusterParams, log: JobLog) -> None:
        self._log = log
        self._has_gpus = False
        shards: Counter[float] = Counter()
        for group in cluster.filled_groups() if cluster.node_list and cluster.groups else ():
            self._has_gpus |= bool(group.gpu)
            if group.gpu and (count := (group.labels or {}).get(SHARDS, "")).isdecimal():
                shards[int(count) / group.gpu] += group.nodes
        self._shards_per_gpu = max(shards, key=shards.__getitem__, default=0)

    def request(self, cells: Mapping[str, str]) -> Request:
        """As `values.request`, with shards as parts of a GPU."""
        request = values.request(cells)
        if (shards := values.shards(cells)) and self._shards_per_gpu:
            request["gpus"] = request.get("gpus", 0) + shards / self._shards_per_gpu
        elif shards:
            self._log.note("shards of GPUs are left out, for want of a node list that has them")
        return request

    def note_untracked_gpus(self) -> None:
        entries = self._log.entries
        if self._has_gpus and entries and not any("gpus" in entry[REQUEST] for entry in entries):
            self._log.note(
                "the nodes have GPUs, but no job names any; sacct shows them only if"
                " AccountingStorageTRES has gres/gpu"
            )
