"""The situations that a scheduler is put in."""

from dataclasses import dataclass, field
from itertools import islice

from emulator.cluster.nodes import build_nodes
from emulator.protocol import JobSpec
from emulator.runtime.setup import Setup
from emulator.support.data import Data
from emulator.traces.rigid import RigidSpec

_JOBS = 24
_SLOTS_APART = 500


@dataclass
class Scenario:
    name: str
    jobs: list[JobSpec]
    faults: list[Data] = field(default_factory=list)
    joins_at: float = 0.0
    """Until this time another scheduler is in charge."""
    start: float = 0.0


def scenarios(base: Setup) -> list[Scenario]:
    """With the cluster of `base`, and the first of its jobs."""
    slot, nodes = base.params.clock.slot, range(base.params.cluster.size)
    sample = list(islice(base.workload.jobs(), _JOBS))

    def arriving(first: float, last: float, specs: list[JobSpec] = sample) -> list[JobSpec]:
        step = (last - first) / len(specs)
        return [{**spec, "submit": (first + n * step) * slot} for n, spec in enumerate(specs)]

    def faults(sort: str, some: range, start: float, end: float) -> list[Data]:
        lasting = (end - start) * slot
        return [{"time": start * slot, "type": sort, "node": n, "duration": lasting} for n in some]

    awkward = sample[: _JOBS // 2]
    gpus = sum(node.capacity.get("gpu", 0) for node in build_nodes(base.params.cluster) if node.up)
    if "rigid" in base.workload.kinds and gpus:
        sizes = {"too-large": gpus + 1, "whole-cluster": gpus}
        large = [
            RigidSpec(id=name, kind="rigid", submit=0, gpus=size, duration=slot)
            for name, size in sizes.items()
        ]
        awkward = [*awkward[:3], *large, *awkward[3:]]
    half = len(sample) // 2 or 1
    return [
        Scenario("empty cluster", arriving(5.5, 125.5, sample[:2])),
        Scenario("bursts", arriving(0, 0, sample[:half]) + arriving(0.5, 0.5, sample)[half:]),
        Scenario(
            "jobs that don't fit", arriving(0.1, 1, awkward), faults("drain", nodes[1:], 0, 3.5)
        ),
        Scenario("cancelled jobs", _cut_short(arriving(0, 1), slot)),
        Scenario(
            "node loss",
            arriving(0, 4),
            faults("fail", nodes[::2], 1.2, 3.6) + faults("fail", nodes[1::2], 2.4, 4.5),
        ),
        Scenario("reconnection", arriving(0, 3), joins_at=2.25 * slot),
    ]


def _cut_short(jobs: list[JobSpec], slot: float) -> list[JobSpec]:
    """Of every three, the owner cancels one, waiting or running, and one has a short limit."""
    for spec in jobs[1::3]:
        spec["cancel"] = spec["submit"] + 0.3 * slot
    for spec in jobs[2::3]:
        spec["limit"] = 0.2 * slot
    return jobs


def in_one_run(parts: list[Scenario], slot: float) -> Scenario:
    """Scenarios one after another, for a scheduler that starts only once. Sets their `start`."""
    whole = Scenario("all", [])
    for number, part in enumerate(parts):
        part.start = start = number * _SLOTS_APART * slot
        part.jobs = [
            {**spec, "id": f"{number + 1}-{spec['id']}", "submit": spec["submit"] + start}
            for spec in part.jobs
        ]
        for spec in part.jobs:
            if "cancel" in spec:
                spec["cancel"] += start
        whole.jobs += part.jobs
        whole.faults += [{**fault, "time": fault["time"] + start} for fault in part.faults]
    return whole
