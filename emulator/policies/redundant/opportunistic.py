"""Redundant tasks that use idle capacity only, and give it up to primary ones."""

from typing import ClassVar

from emulator.config.fields import setting
from emulator.jobs.redundant.job import PRIMARY, REDUNDANT
from emulator.policies import JobView, Plan, PolicyOptions, View
from emulator.policies.redundant.base import MapperOptions, QueuePolicy
from emulator.policies.redundant.mappers import placement_on, task_units


class OpportunisticOptions(MapperOptions):
    extra: int = setting(1, "Launch up to k + this many tasks", ge=0, le=1_000_000)


class Opportunistic(QueuePolicy):
    """Launch up to `extra` redundant tasks where there is room; primary tasks evict them."""

    Options: ClassVar[type[PolicyOptions]] = OpportunisticOptions

    def prepare(self, view: View) -> None:
        self._evictable: dict[int, list[JobView]] = {}
        """The jobs with a redundant task on each node, oldest first."""
        self._claimable = list(self.mapper.free)
        """What each node would have free without those tasks."""
        for job in view.running:
            for node, role, _ in reversed(job.placement):
                if role != REDUNDANT:
                    break
                self._evictable.setdefault(node, []).append(job)
                self._claimable[node] += task_units(job.shape.roles[REDUNDANT])

    def launch(self, view: View, plan: Plan, job: JobView) -> bool:
        mapper, role = self.mapper, job.shape.roles[PRIMARY]
        needed, units = role.requested, task_units(role)
        wanted = needed + self.options.extra
        nodes = mapper.choose(role, wanted, self._claimable)
        if len(nodes) < needed:
            return False
        if len(nodes) < wanted and mapper.usable(role) < wanted:
            self.count_capped()
        for node in nodes[:needed]:
            self._claimable[node] -= units
            while mapper.free[node] < units:
                victim = self._evictable[node].pop(0)
                plan.put(victim, tuple([e for e in plan.placement(victim) if e[0] != node]))
        spare = [node for node in nodes[needed:] if mapper.free[node] >= units]
        for node in spare:
            self._evictable.setdefault(node, []).append(job)
        plan.put(job, placement_on(nodes[:needed] + spare, needed))
        return True
