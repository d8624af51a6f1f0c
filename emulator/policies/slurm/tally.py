"""What running jobs hold toward the limits of their QOS and associations."""

from collections import Counter, defaultdict

from emulator.cluster.shape import Placement
from emulator.policies.slurm.jobs import Entry, Job
from emulator.slurm.limits import JOBS, Rule, amount_of
from emulator.slurm.site import Tres


class Tally:
    def __init__(self) -> None:
        self._used: dict[str, Tres] = defaultdict(lambda: defaultdict(float))
        self._until: dict[str, Tres] = defaultdict(lambda: defaultdict(float))
        """Each amount times its job's expected end, from which the minutes left follow."""
        self._nodes: dict[str, Counter[int]] = defaultdict(Counter)
        """A node that several of the jobs share counts once."""

    def count(self, job: Job, sign: int) -> None:
        run = job.run
        assert run is not None
        for scope in run.bounds.scopes:
            used, until, nodes = self._used[scope], self._until[scope], self._nodes[scope]
            used[JOBS] += sign
            for name, amount in run.tres.items():
                used[name] += sign * round(amount)
                until[name] += sign * round(amount) * round(job.expected_end)
            for node, _, _ in run.placement:
                nodes[node] += sign
                if not nodes[node]:
                    del nodes[node]

    def limit_on(self, entry: Entry, now: float, asked: Tres) -> str | None:
        """The reason of the first limit that the job would pass, before its nodes are chosen."""
        for rule in entry.bounds.rules:
            if self._total(rule, entry.job, asked, (), now) > rule.limit:
                return rule.reason
        return None

    def limit_on_placed(
        self, entry: Entry, now: float, held: Tres, placement: Placement
    ) -> str | None:
        """The same for what it would really hold. Alone it is let through, or it would never be."""
        for rule in entry.bounds.rules:
            alone = not self._used[rule.scope][JOBS]
            if not alone and self._total(rule, entry.job, held, placement, now) > rule.limit:
                return rule.reason
        return None

    def _total(self, rule: Rule, job: Job, tres: Tres, placement: Placement, now: float) -> float:
        used, own = self._used[rule.scope][rule.measure], amount_of(rule, tres)
        if rule.counted == "run_minutes":
            left = max(0.0, self._until[rule.scope][rule.measure] - used * now)
            return (left + own * job.limit) / 60 if used else 0.0
        if rule.measure == "node":
            nodes = self._nodes[rule.scope]
            return max(own, len(nodes) + sum(node not in nodes for node, _, _ in placement))
        return used + own
