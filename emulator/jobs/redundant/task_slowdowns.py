# cython: annotation_typing=True
"""The model in which each task draws its own slowdown, and tasks do not interfere."""

from emulator.cluster.shape import units
from emulator.engine.world import World
from emulator.jobs.redundant.job import RedundantJob, StragglerModel, reserved_fraction
from emulator.jobs.redundant.params import StragglerParams
from emulator.support.data import Data
from emulator.support.saved import Saved


class TaskSlowdowns(StragglerModel):
    """A task's state is the time at which it ends."""

    saved = Saved(rebuilt="_world _slowdown _penalty speeds _label")

    def __init__(self, world: World, settings: StragglerParams) -> None:
        self._world = world
        self._slowdown = settings.slowdown.sampler(world.stream("stragglers/tasks"))
        self._penalty = settings.load_penalty
        self.speeds = [node.speed for node in world.nodes]
        """The speeds that the tasks' ends were worked out for."""
        self._label = settings.slowdown.model_dump(exclude_none=True)
        for node in world.nodes:
            node.labels["slowdown"] = self._label

    def launch(self, job: RedundantJob) -> float:
        world, base, slowdown = self._world, job.work, self._slowdown
        now = world.now
        if world.uniform_speed and not self._penalty and not job.saved:
            ends = [now + base * slowdown() for _ in job.placement]
            job.states = ends
            return min(ends)
        saved, own = job.saved or [], units(job.task_cpus)
        ends = job.states = []
        for index, (node, _, _) in enumerate(job.placement):
            if index < len(saved):
                work = saved[index]
            else:
                crowding = 1 + self._penalty * reserved_fraction(world.ledger, node, own)
                work = base * slowdown() * crowding
            ends.append(now + work / self.speeds[node])
        return min(ends)

    def next_end(self, job: RedundantJob) -> float:
        end: float = min(job.states)
        return end

    def work_left(self, job: RedundantJob, nodes: list[int]) -> list[float]:
        now, speeds = self._world.now, self.speeds
        return [(end - now) * speeds[node] for end, node in zip(job.states, nodes, strict=True)]

    def speeds_changed(self, job: RedundantJob) -> None:
        world = self._world
        for index, (node, _, _) in enumerate(job.placement):
            if (ratio := self.speeds[node] / world.nodes[node].speed) != 1:
                job.states[index] = world.now + (job.states[index] - world.now) * ratio

    def restore(self, state: Data) -> None:
        self.speeds = [node.speed for node in self._world.nodes]
        for node in self._world.nodes:
            if node.labels.get("slowdown") != self._label:  # a branch has changed it
                node.labels = {**node.labels, "slowdown": self._label}
                self._world.publish(node.id)
