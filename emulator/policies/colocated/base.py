"""What the three policies share: they choose GPU counts, once a slot, within what pods leave."""

from abc import abstractmethod
from typing import ClassVar

from emulator.policies import Decision, JobView, Plan, Policy, PolicyOptions, View, best_fit
from emulator.policies.elastic.pieces import (
    gpu_budget,
    jobs_in_row_order,
    keep_on_draining_nodes,
    place_counts,
)


class SizingPolicy(Policy):
    Options: ClassVar[type[PolicyOptions]] = PolicyOptions
    kinds = {"elastic"}
    resizes = False
    triggers = {"slot"}
    stateless = True

    def decide(self, view: View) -> Decision:
        plan, jobs = view.plan(), jobs_in_row_order(view)
        if view.now and jobs:  # the first decision comes at the end of the first slot
            budget = gpu_budget(view, jobs)
            place_counts(plan, self.sizes(view, jobs, budget), best_fit)
            keep_on_draining_nodes(plan, jobs)
            self.configure(plan, jobs)
        return plan.decision()

    @abstractmethod
    def sizes(self, view: View, jobs: list[JobView], budget: int) -> dict[JobView, int]:
        """Each job's GPUs, at most `budget` in all, in the order that breaks ties in placing."""

    def configure(self, plan: Plan, jobs: list[JobView]) -> None:
        """Add to the jobs' entries."""
