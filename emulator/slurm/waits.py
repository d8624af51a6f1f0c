"""A site's waits as its administrator counts them: up to the first start, and by partition."""

from collections.abc import Set
from dataclasses import astuple, dataclass
from typing import Any

from emulator.config.schema import Params
from emulator.engine.job import Job
from emulator.engine.service import Service
from emulator.engine.world import World
from emulator.protocol import Fields
from emulator.slurm.params import SlurmParams
from emulator.support.data import Data
from emulator.support.saved import Converted, Nested, Saved
from emulator.support.tally import Tally


@dataclass
class PartitionWaits:
    started: int = 0
    waited: float = 0.0
    compared: int = 0
    """The jobs that started both here and in history, whose waits the next two sum."""
    compared_waited: float = 0.0
    really_waited: float = 0.0
    only_really_started: int = 0

    def figures(self) -> Data:
        return {
            "started": self.started,
            "avg_first_wait": _mean(self.waited, self.started),
            "recorded": {
                "jobs": self.compared,
                "avg_wait": _mean(self.really_waited, self.compared),
                "error": _mean(self.compared_waited - self.really_waited, self.compared),
                "not_started": self.only_really_started,
            },
        }


def _mean(total: float, count: int) -> float | None:
    return round(total / count, 3) if count else None


def _restored(saved: dict[str, list[Any]]) -> dict[str, PartitionWaits]:
    return {name: PartitionWaits(*values) for name, values in saved.items()}


def _plain(partitions: dict[str, PartitionWaits]) -> dict[str, list[Any]]:
    return {name: list(astuple(waits)) for name, waits in partitions.items()}


class SiteWaits(Service):
    name = "site_waits"
    order = 65
    saved = Saved(
        waits=Nested("_waits"),
        partitions=Converted("_partitions", _restored, _plain),
        rebuilt="_measured",
    )

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._measured = world.params.section(world.params.registry.tables["measure"])
        self._waits = Tally()
        self._partitions: dict[str, PartitionWaits] = {}

    @classmethod
    def wanted(cls, params: Params, fields: Set[str]) -> bool:
        return params.has(SlurmParams)

    def job_ended(self, job: Job, status: str) -> None:
        if not self._measured.covers(job.submitted):
            return
        spec: Data = dict(job.spec)
        partition = self._partitions.setdefault(spec.get("partition", ""), PartitionWaits())
        real_start = spec.get("recorded_start")
        if job.started is None:
            partition.only_really_started += real_start is not None and status != "unfinished"
            return
        wait = job.started - job.submitted
        self._waits.add(wait)
        partition.started += 1
        partition.waited += wait
        if real_start is not None:
            partition.compared += 1
            partition.compared_waited += wait
            partition.really_waited += real_start - job.submitted

    def summary(self) -> Fields:
        from emulator.slurm.site_folder import site_of

        read = site_of(self.world.params)
        return {
            **self._waits.figures("first_wait"),
            "by_partition": {name: own.figures() for name, own in sorted(self._partitions.items())},
            "site": {
                "what_if": read.is_what_if,
                "missing": read.missing,
                "not_modelled": list(read.not_modelled),
            },
        }
