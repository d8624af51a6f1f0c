"""A limit on the queue."""

from collections.abc import Set

from emulator.config.fields import Section, setting
from emulator.config.schema import Params
from emulator.engine.job import Job
from emulator.engine.lifecycle import HELD
from emulator.engine.service import Service
from emulator.engine.world import World
from emulator.services.holds import Holds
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
        if self._limit and job.visible and self._waiting(self._limit) >= self._limit:
            return f"{self._limit} jobs were waiting (admission.max_waiting)"
        return None

    def _waiting(self, limit: int) -> int:
        """A job passes through the holds even if nothing holds it, and then counts as waiting."""
        world = self.world
        holds, held = world.services.get(Holds.name), world.census.counts[HELD]
        if isinstance(holds, Holds) and world.waiting < limit <= world.waiting + held:
            return world.waiting + holds.about_to_release(limit - world.waiting)
        return world.waiting
