"""A limit on the queue."""

from collections.abc import Set

from emulator.cluster.job import Job
from emulator.cluster.service import Service
from emulator.cluster.world import World
from emulator.config.schema import Params
from emulator.config.sections.admission import AdmissionParams


class Admission(Service):
    name = "admission"

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._limit = world.params.section(AdmissionParams).max_waiting

    @classmethod
    def wanted(cls, params: Params, fields: Set[str]) -> bool:
        return params.has(AdmissionParams)

    def rules_out(self, job: Job) -> str | None:
        if self._limit and job.visible and self.world.waiting >= self._limit:
            return f"{self._limit} jobs were waiting (admission.max_waiting)"
        return None


SERVICE = Admission
