"""emulator run demo --set scheduler.policy=examples/smallest_first.py:SmallestFirst"""

from emulator import Decision, Policy, View, best_fit


class SmallestFirst(Policy):
    """Start waiting jobs in order of size, skipping any that don't fit."""

    stateless = True

    def decide(self, view: View) -> Decision:
        plan = view.plan()
        for job in sorted(view.waiting, key=lambda job: job.gpus):
            plan.place(job, best_fit)
        return plan.decision()
