"""A job insists on its preferred level for a while, and then takes what there is."""

from collections.abc import Set
from typing import Any

from emulator.config.schema import Params
from emulator.config.topology import TopologyParams
from emulator.engine.job import Job
from emulator.engine.service import Service
from emulator.engine.world import World
from emulator.protocol import Fields
from emulator.support.data import Data
from emulator.support.saved import Saved


class Preferences(Service):
    name = "preferences"
    order = 15
    columns = ("insisted_until",)
    saved = Saved(until="_until", rebuilt="_wait")

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._wait = world.params.section(TopologyParams).wait
        self._until: dict[str, float] = {}
        """For each active job that has insisted, the end of its wait."""

    @classmethod
    def wanted(cls, params: Params, fields: Set[str]) -> bool:
        # Not only for the fields that the workload has, since jobs may be submitted later.
        return params.has(TopologyParams)

    def job_submitted(self, job: Job) -> None:
        if job.shape.constraints.preferred and self._wait:
            self._until[job.id] = until = job.submitted + self._wait
            self._insist(job)
            self.world.call_at(until, self, job.id)

    def timer(self, data: Any) -> None:
        world = self.world
        if job := world.jobs.get(data):
            shape = job.shape
            world.reshape(job, world.shape(shape.description, shape.constraints.relaxed()))

    def job_ended(self, job: Job, status: str) -> Fields | None:
        until = self._until.pop(job.id, None)
        return None if until is None else {"insisted_until": float(until)}

    def expecting(self) -> bool:
        return bool(self._insisting())

    def snapshot(self) -> Data:
        return {**super().snapshot(), "insisting": self._insisting()}

    def restore(self, state: Data) -> None:
        super().restore(state)
        for name in state["insisting"]:
            self._insist(self.world.jobs[name])

    def _insisting(self) -> list[str]:
        return [name for name in self._until if self.world.jobs[name].shape.constraints.insists]

    def _insist(self, job: Job) -> None:
        job.shape = self.world.shape(job.shape.description, job.shape.constraints.insisting())
