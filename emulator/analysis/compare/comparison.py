"""Comparing contenders on one workload."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from emulator.analysis import labels
from emulator.analysis.compare import grouping, jitter
from emulator.analysis.compare.grouping import seed_of
from emulator.analysis.compare.intervals import Interval, over_jobs, over_seeds
from emulator.analysis.job_figures import job_values
from emulator.analysis.measures import Measure, default_figures
from emulator.analysis.naming import Naming
from emulator.analysis.results import Result
from emulator.support.errors import InputError, excerpt, suggest
from emulator.support.units import plural

FEWER_JOBS = "fewer jobs"
_TELLING_FIGURES = ("avg_jct", "avg_wait", "makespan")


@dataclass(eq=False)
class Contender:
    """Runs that differ only in their seed."""

    label: str
    runs: list[Result]

    @property
    def oracle(self) -> bool:
        return any(run.summary.get("oracle") for run in self.runs)

    def values(self, key: str) -> list[float] | None:
        """One for each replicate: the mean over its runs. None if any run lacks the figure."""
        values = [value for run in self.runs if (value := run.figures.get(key)) is not None]
        if len(values) < len(self.runs):
            return None
        groups = grouping.replicates(self.runs)
        return [statistics.fmean(values[position] for position in group) for group in groups]

    def mean(self, key: str) -> float | None:
        values = self.values(key)
        return statistics.fmean(values) if values else None

    def mean_interval(self, key: str) -> Interval | None:
        values = self.values(key)
        return over_seeds(values) if values and self.varies([key]) else None

    def varies(self, keys: Sequence[str] = ()) -> bool:
        """Seeds that change nothing, as on a trace, are one sample and not many."""
        every = (*_TELLING_FIGURES, *keys)
        return any(len({run.figures.get(key) for run in self.runs}) > 1 for key in every)

    @property
    def completed(self) -> list[float | None]:
        """For each run, how many jobs its times cover."""
        figures = (run.figures for run in self.runs)
        return [each.get("measured.completed", each.get("completed")) for each in figures]


class Comparison:
    def __init__(
        self,
        runs: Sequence[Result],
        figures: Sequence[str] = (),
        naming: Naming | None = None,
        contenders: list[Contender] | None = None,
    ) -> None:
        """By default, runs that differ only in their seed are one contender."""
        self.naming = naming or Naming()
        self.warnings = labels.mismatches(runs)
        self.contenders = contenders or _contenders(runs)
        self.paired = self._pair_seeds()
        self.same_jobs = self.paired and self._check_workloads()
        self.measures = measures_of(runs, figures, self.naming)
        self.complete = self._check_completion()
        self._intervals: dict[tuple[Contender, Contender, str], Interval | None] = {}

    @property
    def seeds(self) -> int:
        return len(self.contenders[0].runs)

    @property
    def replicates(self) -> int:
        return len(grouping.replicates(self.contenders[0].runs))

    @cached_property
    def seeds_matter(self) -> bool:
        return any(c.varies([each.key for each in self.measures]) for c in self.contenders)

    def interval(self, contender: Contender, other: Contender, key: str) -> Interval | None:
        """For the contender's figure less the other's; None where there is no telling."""
        if (contender, other, key) not in self._intervals:
            self._intervals[contender, other, key] = self._interval(contender, other, key)
        return self._intervals[contender, other, key]

    def caveat(self, contender: Contender) -> str:
        """Why the contender's times may look better than they are."""
        counts = [sum(count or 0 for count in c.completed) for c in self.contenders]
        own = counts[self.contenders.index(contender)]
        return FEWER_JOBS if self.same_jobs and own < max(counts) else ""

    def winner(self, figure: Measure, among: Sequence[Contender] | None = None) -> Contender | None:
        """The one that beats each of the others by more than noise, if any does."""
        among = self.contenders if among is None else among
        finished = all(run.summary["status"] == "finished" for c in among for run in c.runs)
        if not (figure.better and self.same_jobs and finished and len(among) > 1):
            return None
        if self.caveat(best := self.ranked(figure, among)[0]):
            return None
        intervals = (self.interval(best, c, figure.key) for c in among if c is not best)
        return best if all(each and each.sign == figure.better for each in intervals) else None

    def ranked(self, figure: Measure, among: Sequence[Contender]) -> list[Contender]:
        means = {contender: contender.mean(figure.key) for contender in among}
        return sorted(among, key=lambda c: (means[c] is None, -figure.better * (means[c] or 0)))

    def named(self, name: str) -> Contender | None:
        """By its label, the name shown for that, or its first run's folder."""
        for each in self.contenders:
            if name in (each.label, self.naming.name(each.label), each.runs[0].folder.name):
                return each
        return None

    def _interval(self, contender: Contender, other: Contender, key: str) -> Interval | None:
        ours, theirs = contender.values(key), other.values(key)
        if not self.same_jobs or ours is None or theirs is None:
            return None
        if jitter.is_jittered([*contender.runs, *other.runs]):
            return jitter.difference(ours, theirs)
        if contender.varies([key]) or other.varies([key]):
            return over_seeds([a - b for a, b in zip(ours, theirs, strict=True)])
        mine, others = (job_values(each.runs[0], key) for each in (contender, other))
        if mine is None or others is None or not mine.index.equals(others.index):
            return None
        return over_jobs((mine - others).tolist())

    def _pair_seeds(self) -> bool:
        """Keep the seeds that all contenders have, in one order."""
        seeds = [{seed_of(run): run for run in c.runs} for c in self.contenders]
        shared = [seed for seed in seeds[0] if all(seed in each for each in seeds)]
        if shared:
            if any(len(each) > len(shared) for each in seeds):
                self.warnings.append("Seeds that not all have are left out.")
            for contender, by_seed in zip(self.contenders, seeds, strict=True):
                contender.runs = [by_seed[seed] for seed in shared]
            return True
        if all(len(c.runs) == 1 and c.runs[0].about.get("trace_hash") for c in self.contenders):
            return True  # `_check_workloads` sees whether their seeds drew other jobs
        self.warnings.append("The runs differ in workload: they have no seed in common.")
        return False

    def _check_workloads(self) -> bool:
        if labels.workload_differences([contender.runs[0] for contender in self.contenders]):
            return False
        for paired in zip(*(contender.runs for contender in self.contenders), strict=True):
            if not all(_same_arrivals(paired[0], run) for run in paired[1:]):
                self.warnings.append("The runs differ in workload: they were given other jobs.")
                return False
        return True

    def _check_completion(self) -> bool:
        """Figures count completed jobs, so leaving the hard ones undone would flatter them."""
        complete = True
        for contender in self.contenders:
            statuses = sorted({run.summary["status"] for run in contender.runs} - {"finished"})
            if statuses:
                complete = False
                label = self.naming.name(contender.label)
                self.warnings.append(f"{label} has not finished ({', '.join(statuses)}).")
        counts = [contender.completed for contender in self.contenders]
        if complete and self.same_jobs and any(each != counts[0] for each in counts):
            complete = False
            totals = ", ".join(
                f"{self.naming.name(c.label)} {sum(count or 0 for count in c.completed):,.0f}"
                for c in self.contenders
            )
            self.warnings.append(
                "The runs completed different numbers of jobs, and times count only those"
                f" ({totals}, over {plural(self.seeds, 'seed')})."
            )
        return complete


def measures_of(runs: Sequence[Result], keys: Sequence[str], naming: Naming) -> list[Measure]:
    known = {key for run in runs for key in run.figures}
    for key in keys:
        if key not in known:
            raise InputError(f"--figures: no summary has {excerpt(key)}; {suggest(key, known)}")
    default = [*default_figures([run.summary for run in runs]), *naming.metrics]
    return [naming.measure(key) for key in keys or default]


def _contenders(runs: Sequence[Result]) -> list[Contender]:
    groups = grouping.configurations(runs)
    names = labels.label_runs([group[0] for group in groups], ["seed"])
    return [Contender(name, group) for name, group in zip(names, groups, strict=True)]


def _same_arrivals(run: Result, other: Result) -> bool:
    """A seed may draw from a trace, and a generator may size its load to the cluster."""
    if any(run.about.get(key) != other.about.get(key) for key in ("trace_hash", "window")):
        return False
    keys = labels.differing_keys([labels.choices_of(run), labels.choices_of(other)])
    if run.about.get("trace_hash") or not any(
        key.startswith(("cluster.", "clock.slot")) for key in keys
    ):
        return True
    ours, theirs = (each.jobs.set_index("id")["submitted"] for each in (run, other))
    return bool(((ours - theirs).dropna() == 0).all())
