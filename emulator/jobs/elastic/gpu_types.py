"""Which type of GPU sets the pace of an elastic job."""

from emulator.engine.job import Job
from emulator.engine.world import World
from emulator.jobs.elastic.application import Application, Counts, packed
from emulator.protocol import ConstraintsDescription


class GpuTypes:
    """A job that spans several types keeps to the slowest, as each step waits for every GPU."""

    def __init__(self, world: World) -> None:
        self._world = world
        self.node_gpus: dict[str, int] = {}
        """By type, the most on one node. GPUs of no stated type have the empty name."""
        self.totals: dict[str, int] = {}
        for node in world.nodes:
            counts = node.gpu_counts or {node.gpu_type or "": int(node.capacity.get("gpu", 0))}
            for name, gpus in counts.items():
                if gpus:
                    self.node_gpus[name] = max(self.node_gpus.get(name, 0), gpus)
                    self.totals[name] = self.totals.get(name, 0) + gpus
        self._speeds = {name: world.params.cluster.gpu_speed(name) for name in self.totals}

    def constraints(self, application: Application) -> ConstraintsDescription:
        """Nothing was measured across types, so a job with a profile for each takes just one."""
        if application.profiled and len(self.totals) > 1:
            return {"gpu_types": list(self.totals), "one_gpu_type": True}
        return {}

    def packed(self, gpus: int, gpu_type: str) -> Counts:
        return packed(gpus, self.node_gpus[gpu_type])

    def slowest(self, job: Job) -> str:
        held = (name for node, _, _ in job.placement for name in self._held(job, node))
        return min(held, key=self._speeds.__getitem__)

    def node_speed(self, job: Job, gpu_type: str) -> float:
        """What the job's nodes do to the step times of that type, as when one is degraded."""
        world, speeds = self._world, self._speeds
        # A node's speed includes that of its commonest GPUs, which this job may not use.
        return min(
            world.nodes[node].speed / speeds[world.nodes[node].gpu_type or ""] * speeds[name]
            for node, _, _ in job.placement
            for name in self._held(job, node)
        ) / speeds.get(gpu_type, 1.0)

    def _held(self, job: Job, node: int) -> list[str]:
        return list(self._world.ledger.gpu_types_held(job.id, node)) or [""]
