"""DL2's analytic speed model, in which placement matters."""

from collections.abc import Mapping
from typing import NamedTuple


class Network(NamedTuple):
    compute: float
    """Seconds for a worker's step."""
    size: float
    """Megabytes of parameters."""
    between_nodes: float
    """Megabytes a second."""
    within_node: float

    def steps_per_second(
        self, ps_on: Mapping[int, int], workers_on: Mapping[int, int], sync: bool
    ) -> float:
        """Over all workers, given the tasks on each node.

        A step takes compute + 2·(size/p)/bandwidth, at the lower of the worker's shares of the
        local and the remote bandwidth. Synchronous workers all wait for the slowest.
        """
        ps, workers = sum(ps_on.values()), sum(workers_on.values())
        if not ps or not workers:
            return 0.0
        remote_workers = workers - min(workers_on.get(node, 0) for node in ps_on)
        slowest = total = 0.0
        for node, count in workers_on.items():
            local_ps = ps_on.get(node, 0)
            local = self.within_node / max(local_ps, count)
            sharers = 1 if local_ps == ps else max(ps - local_ps, remote_workers)
            step = self.compute + 2 * (self.size / ps) / min(local, self.between_nodes / sharers)
            slowest = max(slowest, step)
            total += count / step
        return workers / slowest if sync else total
