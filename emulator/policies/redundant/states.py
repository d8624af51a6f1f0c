"""What a learned policy sees of the job at the head of the queue, and what it may choose."""

import math
from collections.abc import Mapping, Sequence

from emulator.jobs.redundant.job import PRIMARY
from emulator.policies import JobView, Plan, View
from emulator.policies.redundant.mappers import Mapper, placement_on

ENVIRONMENT = "emulator/Redundancy-v0"

STATES = {
    1: ("size",),
    2: ("z_size", "mean"),
    3: ("z_tasks", "z_base_duration", "mean"),
    4: ("size", "queue", "mean", "std"),
    5: ("size", "min", "max", "mean", "std"),
    6: ("size", "queue", "min", "max", "mean", "std"),
}
"""By state size. `mean`, `std`, `min` and `max` are of the nodes' reserved fractions."""

SCALED = ("size", "tasks", "base_duration")
Scales = Mapping[str, Sequence[float]]
"""The mean and the standard deviation of each of `SCALED` over the workload."""


class Head:
    """The job at the head of the queue, and the nodes that could take its tasks."""

    def __init__(self, view: View, plan: Plan, job: JobView, mapper: Mapper, max_extra: int):
        role = job.shape.roles[PRIMARY]
        self.job, self._plan, self._mapper = job, plan, mapper
        self._tasks = role.requested
        self._behind = max(0, len(view.waiting) - len(plan.booked) - 1)
        self._nodes = mapper.choose(role, role.requested + max_extra)
        self.spare = len(self._nodes) - role.requested
        """How many redundant tasks fit now. Below 0, the job must wait."""

    def state(self, size: int, scales: Scales) -> list[float]:
        fields, fractions = self.job.fields, self._mapper.fractions()
        mean = sum(fractions) / len(fractions)
        values = {
            "size": fields["size"],
            "tasks": self._tasks,
            "base_duration": fields["base_duration"],
            "queue": self._behind,
            "mean": mean,
        }
        if "std" in STATES[size]:
            variance = sum([(fraction - mean) ** 2 for fraction in fractions]) / len(fractions)
            values |= {"std": math.sqrt(variance), "min": min(fractions), "max": max(fractions)}
        for name in SCALED:
            values[f"z_{name}"] = (values[name] - scales[name][0]) / scales[name][1]
        return [values[name] for name in STATES[size]]

    def launch(self, extra: int) -> None:
        """Place k + `extra` tasks, or as many as fit."""
        self._plan.put(self.job, placement_on(self._nodes[: self._tasks + extra], self._tasks))
