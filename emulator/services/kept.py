"""Showing the columns of `trace.keep` to the scheduler, and writing them to `jobs.csv`."""

from collections.abc import Set

from emulator.config.schema import Params
from emulator.engine.job import Job
from emulator.engine.records import JOB_COLUMNS
from emulator.engine.service import Service
from emulator.engine.world import World
from emulator.protocol import Fields, JobDescription
from emulator.support.errors import excerpt
from emulator.support.saved import Saved
from emulator.traces.params import TraceParams


class KeptColumns(Service):
    name = "kept"
    order = 1000
    """Last, so that it can see which names the others have taken."""
    saved = Saved(rebuilt="columns")

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.columns = tuple(world.params.section(TraceParams).keep)
        others = [column for service in world.services.values() for column in service.columns]
        taken = {*JOB_COLUMNS, *JobDescription.__annotations__, "limit", *others}
        for name in taken.intersection(self.columns):
            cause = f"a job has a field {excerpt(name)} of its own; rename the column to keep it"
            raise world.params.error("trace.keep", cause)

    @classmethod
    def wanted(cls, params: Params, fields: Set[str]) -> bool:
        return "kept" in fields

    def annotate(self, job: Job) -> Fields | None:
        return job.spec.get("kept")

    def job_ended(self, job: Job, status: str) -> Fields | None:
        return {name: _unrounded(value) for name, value in job.spec.get("kept", {}).items()}


def _unrounded(value: object) -> object:
    """`jobs.csv` rounds a float to six decimals, which a user's value must not suffer."""
    return repr(value) if isinstance(value, float) and round(value, 6) != value else value
