"""A limit on the queue."""

from collections.abc import Set

from emulator.config.fields import Section, setting
from emulator.config.schema import Params
from emulator.engine.job import Job
from emulator.engine.service import Service
from emulator.engine.world import World
from emulator.support.saved import Saved


class AdmissionParams(Section):
    """Turning jobs away when the queue is long."""

    max_waiting: int | None = setting(
        None, "A job that arrives to find so many waiting is rejected; left out, none is", ge=1
    )


class Admission(Service):
    name = "admission"
    order = 10
    saved = Saved(rebuilt="_limit")

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._limit = world.params.section(AdmissionParams).max_waiting

    @classmethod
    def wanted(cls, params: Params, fields: Set[str]) -> bool:
        return params.has(AdmissionParams)

    def arrival_rejection_reason(self, job: Job) -> str | None:
        if self._limit and job.visible and self.world.waiting >= self._limit:
            return f"{self._limit} jobs were waiting (admission.max_waiting)"
        return None
