"""What the site's accounting keeps of jobs under any scheduler: usage, and jobs submitted."""

from collections import Counter

from emulator.engine.job import Job
from emulator.engine.world import World
from emulator.slurm.accounting import Accounts, Decay, allocated, partition_of, usage_rate
from emulator.slurm.limits import Bounds, LimitFinder
from emulator.slurm.preemption import preempt_mode
from emulator.slurm.replay.window import Window
from emulator.slurm.site import PreemptMode, Site
from emulator.slurm.submission import Submission
from emulator.support.saved import Converted, Saved, Stateful


class Books(Stateful):
    """The usage is for a scheduler that takes over in the middle of a run."""

    saved = Saved(
        usage="_usage",
        running="_running",
        scopes="_scopes",
        submitted=Converted("_submitted", Counter, dict),
        rebuilt="_world _site _accounts _decay _limits _recorded _recorded_limits",
    )

    def __init__(self, world: World, window: Window, recorded: Site) -> None:
        self._world, self._site, self._recorded = world, window.site, recorded
        self._accounts = Accounts(window.site)
        self._decay = Decay(window.site.priorities.decay_half_life)
        self._limits = LimitFinder(self._accounts)
        self._recorded_limits = LimitFinder(Accounts(recorded))
        self._usage = [[amount, 0.0] for amount in window.usage]
        """For each association: its usage, and the time at which it was that much."""
        self._running: dict[str, tuple[int, float, float]] = {}
        """For each running job: its association, the usage that it adds a second, its start."""
        self._submitted: Counter[str] = Counter()
        self._scopes: dict[str, list[str]] = {}
        """For each active job, the counts of `_submitted` that it is in."""

    def usage(self) -> list[float]:
        now = self._world.now
        return [amount * self._decay.left_after(now - time) for amount, time in self._usage]

    def job_submitted(self, name: str, submission: Submission) -> None:
        if scopes := self._bounds(submission).scopes:
            self._scopes[name] = list(scopes)
            self._submitted.update(scopes)

    def run_began(self, job: Job, submission: Submission) -> None:
        world, site = self._world, self._site
        partition = partition_of(submission, job.placement, world.nodes, site)
        index = self._accounts.find(submission["account"], submission["user"], partition.name)
        if index is not None:
            tres = allocated(submission, job.shape, job.placement, world.nodes)
            rate = usage_rate(tres, partition, submission["qos"], site)
            self._running[job.id] = (index, rate, world.now)

    def run_ended(self, name: str) -> None:
        if name in self._running:
            (index, rate, start), now = self._running.pop(name), self._world.now
            amount, time = self._usage[index]
            amount *= self._decay.left_after(now - time)
            self._usage[index] = [amount + rate * self._decay.of_run(now - start), now]

    def job_ended(self, name: str) -> None:
        self.run_ended(name)
        self._submitted.subtract(self._scopes.pop(name, ()))

    def preempt_mode(self, job: Job, submission: Submission) -> PreemptMode:
        partition = partition_of(submission, job.placement, self._world.nodes, self._site)
        return preempt_mode(self._site, submission["qos"], partition)

    def submit_limit(self, submission: Submission) -> str | None:
        """One that the job would pass. Every job of an export got by the site's own."""
        full = [
            rule
            for rule in self._bounds(submission).rules
            if rule.counted == "submitted" and self._submitted[rule.scope] >= rule.limit
        ]
        if full and (partition := self._recorded.partitions.get(submission["partitions"][0])):
            before = self._recorded_limits.bounds(submission, partition).rules
            known = {(rule.reason, rule.limit) for rule in before}
            full = [rule for rule in full if (rule.reason, rule.limit) not in known]
        return full[0].reason if full else None

    def _bounds(self, submission: Submission) -> Bounds:
        return self._limits.bounds(submission, self._site.partitions[submission["partitions"][0]])
