"""Headway: the lowest mean completion time that it can reach from measurements alone."""

from functools import cached_property
from typing import TYPE_CHECKING

from emulator.policies import Decision, Policy, View
from emulator.policies.headway.options import HeadwayOptions
from emulator.support.data import Data

if TYPE_CHECKING:
    from emulator.policies.headway.elastic import ElasticSharing
    from emulator.policies.headway.servers import ServerSharing


class Headway(Policy):
    """Weighs each job's speed-up by the work that it has left and by what a restart costs."""

    Options = HeadwayOptions
    kinds = {"elastic", "ps"}
    resizes = False
    triggers = {"slot", "arrival", "completion", "release", "node"}

    def start(self) -> None:
        if not self.options.between_slots:
            self.triggers = {"slot"}

    # Each side loads when its first job comes: the elastic one needs numba.

    @cached_property
    def _elastic(self) -> "ElasticSharing":
        from emulator.policies.headway.elastic import ElasticSharing

        return ElasticSharing(self.options)

    @cached_property
    def _servers(self) -> "ServerSharing":
        from emulator.policies.headway.servers import ServerSharing

        return ServerSharing(self.options)

    def decide(self, view: View) -> Decision:
        plan, wake_at = view.plan(), None
        log: list[Data] = []
        elastic = [job for job in view.jobs if job.kind == "elastic"]
        servers = [job for job in view.jobs if job.kind == "ps"]
        if servers or "_servers" in vars(self):
            self._servers.read(view)
        if elastic or "_elastic" in vars(self):
            self._elastic.read(view)
        if servers:
            self._servers.allocate(view, plan, servers, elastic, log)
            if self.options.between_slots:
                wake_at = self._servers.next_measurement(view, plan, servers)
        counters = self._elastic.allocate(view, plan, elastic) if elastic else {}
        decision = plan.decision(wake_at)
        decision.log, decision.counters = log or None, counters or None
        return decision

    def snapshot(self) -> Data:
        sides = [side for side in ("elastic", "servers") if f"_{side}" in vars(self)]
        return {side: getattr(self, f"_{side}").snapshot() for side in sides}

    def restore(self, state: Data) -> None:
        for side, saved in state.items():
            getattr(self, f"_{side}").restore(saved)
