"""What a list of the real nodes adds to the totals that `sacct` gives for a job."""

from collections import Counter
from collections.abc import Mapping

from emulator.config.cluster import ClusterParams, NodeGroup
from emulator.slurm import values
from emulator.traces.log import REQUEST, JobLog, Request

SHARDS, MPS = "shards", "mps"
"""The labels that say into how many shards, or shares of MPS, a node's GPUs are cut."""
_PARTS = {"shard": (SHARDS, "shards"), "mps": (MPS, "MPS shares")}
"""By its name in Slurm, the label and the plural of each way to share a GPU."""


def _parts_per_gpu(groups: list[NodeGroup], label: str) -> float:
    """As most of the nodes that have any cut their GPUs, or 0."""
    nodes: Counter[float] = Counter()
    for group in groups:
        if group.gpu and (count := (group.labels or {}).get(label, "")).isdecimal():
            nodes[int(count) / group.gpu] += group.nodes
    return max(nodes, key=nodes.__getitem__, default=0)


class ListedNodes:
    def __init__(self, cluster: ClusterParams, log: JobLog) -> None:
        self._log = log
        groups = cluster.filled_groups() if cluster.node_list and cluster.groups else []
        self._has_gpus = any(group.gpu for group in groups)
        self._per_gpu = {name: _parts_per_gpu(groups, label) for name, (label, _) in _PARTS.items()}

    def request(self, cells: Mapping[str, str]) -> Request:
        """As `values.request`, with shards and MPS shares as parts of a GPU."""
        request = values.request(cells)
        for name, (_, parts) in _PARTS.items():
            if (held := values.shards(cells, name)) and self._per_gpu[name]:
                request["gpus"] = request.get("gpus", 0) + held / self._per_gpu[name]
            elif held:
                self._log.note(
                    f"{parts} of GPUs are left out, for want of a node list that has them"
                )
        return request

    def note_untracked_gpus(self) -> None:
        entries = self._log.entries
        if self._has_gpus and entries and not any("gpus" in entry[REQUEST] for entry in entries):
            self._log.note(
                "the nodes have GPUs, but no job names any; sacct shows them only if"
                " AccountingStorageTRES has gres/gpu"
            )
