"""What the policies for redundant jobs have in common."""

from abc import abstractmethod
from typing import ClassVar, Literal

from emulator.config.distributions import Distribution, as_distribution
from emulator.config.fields import setting
from emulator.jobs.redundant.job import PRIMARY
from emulator.jobs.redundant.params import DEFAULT_SLOWDOWN
from emulator.policies import Decision, JobView, Plan, Policy, PolicyOptions, View
from emulator.policies.redundant.mappers import Mapper, placement_on
from emulator.support.data import Data
from emulator.support.errors import excerpt


class MapperOptions(PolicyOptions):
    mapper: Literal["spreading", "packing"] = setting(
        "spreading", "Take the least reserved nodes first, or the lowest numbered"
    )


class QueuePolicy(Policy):
    """Launches jobs in order of arrival. One that does not fit blocks those behind it."""

    kinds = {"redundant"}
    resizes = False
    Options: ClassVar[type[PolicyOptions]] = MapperOptions
    only_when_waiting = True
    observe = False
    stateless = True

    mapper: Mapper
    _view: View | None = None
    _capped = 0
    _log: list[Data] | None = None

    def decide(self, view: View) -> Decision:
        if view is not self._view:
            self._view, self.mapper = view, Mapper(view.ledger, self.options.mapper)
        plan = view.plan()
        self.prepare(view)
        for job in view.waiting:
            if not self.launch(view, plan, job):
                break
        decision = plan.decision()
        if self._capped:
            decision.counters, self._capped = {"capped": self._capped}, 0
        if self._log:
            decision.log, self._log = self._log, None
        return decision

    def prepare(self, view: View) -> None:
        """Called in each round, before the first launch."""

    @abstractmethod
    def launch(self, view: View, plan: Plan, job: JobView) -> bool:
        """Place the job at the head of the queue, or answer False to leave it waiting."""

    def launch_all(self, plan: Plan, job: JobView, tasks: int) -> bool:
        """Place so many tasks at once or none, but no more than the cluster has nodes for."""
        role = job.shape.roles[PRIMARY]
        nodes = self.mapper.choose(role, tasks)
        if len(nodes) < tasks:
            if len(nodes) < role.requested or len(nodes) < self.mapper.usable(role):
                return False
            self.count_capped()
        plan.put(job, placement_on(nodes, role.requested))
        return True

    def count_capped(self) -> None:
        self._capped += 1

    def log(self, event: str, **fields: object) -> None:
        self._log = [*(self._log or ()), {"event": event, **fields}]

    def slowdown_distribution(self, view: View) -> Distribution:
        """What the nodes say of their tasks' slowdowns. Nodes that straggle for periods cannot."""
        return as_distribution(view.nodes[0].labels.get("slowdown", DEFAULT_SLOWDOWN))

    def warn_if_slowdowns_unknown(self, view: View) -> None:
        if "slowdown" not in view.nodes[0].labels:
            self.log("slowdowns are unknown; tuning for Pareto(1, 3)", level="warning")


def number_or_auto(value: object) -> float | Literal["auto"]:
    if value == "auto":
        return "auto"
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= 1e300:
        return float(value)
    raise ValueError(f'should be "auto" or a finite number of at least 0, not {excerpt(value)}')
