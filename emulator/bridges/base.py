"""What the bridges have in common."""

from collections import Counter

from emulator.config.fields import setting
from emulator.policies import Decision, JobView, Plan, Policy, PolicyOptions, View
from emulator.support.data import Data

_MOST_WARNINGS = 100


class BridgeOptions(PolicyOptions):
    timeout: float = setting(
        60.0, "How long the scheduler may be silent before the run fails", "s", gt=0, le=1e6
    )


class Bridge(Policy):
    """It has no snapshot, since its scheduler has none: a resumed run asks it every round again."""

    fixed_sizes = True
    resizes = False


class Remarks:
    """What the next decision adds to `run.log` and to the summary's counters."""

    def __init__(self, *counters: str) -> None:
        """These counters are in the summary even if they stay at 0."""
        self.counters = Counter(dict.fromkeys(counters, 0))
        self._log: list[Data] = []
        self._warned: Counter[str] = Counter()

    def warn(self, event: str, message: str, at_most: int = _MOST_WARNINGS) -> None:
        self._warned[event] += 1
        if self._warned[event] <= at_most:
            self._log.append({"event": event, "level": "warning", "message": message})

    def add_to(self, decision: Decision) -> Decision:
        decision.log, decision.counters = self._log or None, dict(self.counters) or None
        self._log, self.counters = [], Counter()
        return decision


def cluster_outline(view: View) -> object:
    """What a scheduler is told only once. A branch with another cluster needs a new scheduler."""
    return [
        (node.capacity, list(node.gpu_types), node.features, node.partitions, node.domains)
        for node in view.nodes
        if node.member
    ]


def turn_away(plan: Plan, job: JobView) -> None:
    """Reject a job, or cancel it if it has run before, as under an earlier policy."""
    progress = job.observed.get("progress")
    if job.placement or job.restarts or job.attained or (progress and job.present(progress)):
        plan.kill(job)
    else:
        plan.reject(job)
