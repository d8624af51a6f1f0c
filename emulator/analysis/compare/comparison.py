"""Grouping runs into contenders, and comparing these on the same workloads."""

import json
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from emulator.analysis import labels
from emulator.analysis.compare.intervals import Interval, over_jobs, over_seeds
from emulator.analysis.measures import Measure, figures_of, main_utilisation, measure, own_figures
from emulator.analysis.results import Result
from emulator.support.errors import InputError, excerpt, suggest

DEFAULT_FIGURES = ("avg_jct", "p95_jct", "avg_wait", "p95_wait", "makespan")
_JOB_COLUMNS = {"avg_jct": "jct", "avg_wait": "wait"}


@dataclass(eq=False)
class Contender:
    """Runs that differ only in their seed."""

    label: str
    runs: list[Result]

    @property
    def oracle(self) -> bool:
        return any(run.summary.get("oracle") for run in self.runs)

    def values(self, key: str) -> list[float] | None:
        """None if any of the runs lacks the figure."""
        values = [figures_of(run.summary).get(key) for run in self.runs]
        return None if None in values else [value for value in values if value is not None]

    def mean(self, key: str) -> float | None:
        values = self.values(key)
        return statistics.fmean(values) if values else None


class Comparison:
    def __init__(
        self, runs: Sequence[Result], figures: Sequence[str] = (), baseline: str | None = None
    ) -> None:
        if len(runs) < 2:
            raise InputError("compare: give two runs or more, or PARAMS with --policies")
        self.warnings = labels.mismatches(runs)
        self.contenders = _contenders(runs)
        self.paired = self._pair_seeds()
        self.same_jobs = self.paired and not labels.workload_differences(runs)
        self.baseline = self._named(baseline) if baseline else self.contenders[0]
        self.measures = _measures(runs, figures)
        self.complete = self._check_completion()

    @property
    def seeds(self) -> int:
        return len(self.baseline.runs)

    @cached_property
    def seeds_matter(self) -> bool:
        """Seeds that change nothing, as on a trace, are one sample and not many."""
        keys = ("avg_jct", "avg_wait", "makespan", *(each.key for each in self.measures))
        return any(len(set(c.values(key) or ())) > 1 for c in self.contenders for key in keys)

    def interval(self, contender: Contender, other: Contender, key: str) -> Interval | None:
        """For the contender's figure less the other's; None where there is no telling."""
        ours, theirs = contender.values(key), other.values(key)
        if not self.paired or ours is None or theirs is None:
            return None
        if self.seeds_matter:
            return over_seeds([a - b for a, b in zip(ours, theirs, strict=True)])
        if key not in _JOB_COLUMNS or not self.same_jobs:
            return None
        return _by_job(contender.runs[0], other.runs[0], _JOB_COLUMNS[key])

    def winner(self, figure: Measure, among: Sequence[Contender] | None = None) -> Contender | None:
        """The one that beats each of the others by more than noise, if any does."""
        among = self.contenders if among is None else among
        if not (figure.better and self.same_jobs and self.complete and len(among) > 1):
            return None
        best = self.ranked(figure, among)[0]
        intervals = [self.interval(best, c, figure.key) for c in among if c is not best]
        return best if all(each and each.sign == figure.better for each in intervals) else None

    def ranked(self, figure: Measure, among: Sequence[Contender]) -> list[Contender]:
        means = {contender: contender.mean(figure.key) for contender in among}
        return sorted(among, key=lambda c: (means[c] is None, -figure.better * (means[c] or 0)))

    def _pair_seeds(self) -> bool:
        """Keep the seeds that all contenders have, in one order."""
        seeds = [{_seed(run): run for run in c.runs} for c in self.contenders]
        shared = [seed for seed in seeds[0] if all(seed in each for each in seeds)]
        if shared:
            if any(len(each) > len(shared) for each in seeds):
                self.warnings.append("Seeds that not all have are left out.")
            for contender, by_seed in zip(self.contenders, seeds, strict=True):
                contender.runs = [by_seed[seed] for seed in shared]
            return True
        if all(len(c.runs) == 1 and c.runs[0].about.get("trace_hash") for c in self.contenders):
            return True  # a trace is the same workload under any seed
        self.warnings.append("The runs differ in workload: they have no seed in common.")
        return False

    def _check_completion(self) -> bool:
        """Figures count completed jobs, so leaving the hard ones undone would flatter them."""
        complete = True
        for contender in self.contenders:
            statuses = sorted({run.summary["status"] for run in contender.runs} - {"finished"})
            if statuses:
                complete = False
                self.warnings.append(f"{contender.label} has not finished ({', '.join(statuses)}).")
        counts = [contender.values("completed") for contender in self.contenders]
        if complete and self.same_jobs and any(each != counts[0] for each in counts):
            complete = False
            self.warnings.append(
                "The runs completed different numbers of jobs, and times count only those."
            )
        return complete

    def _named(self, label: str) -> Contender:
        for contender in self.contenders:
            if label in (contender.label, contender.runs[0].folder.name):
                return contender
        hint = suggest(label, [contender.label for contender in self.contenders])
        raise InputError(f"--baseline: no run is called {excerpt(label)}; {hint}")


def _seed(run: Result) -> object:
    return run.summary.get("seed")


def _contenders(runs: Sequence[Result]) -> list[Contender]:
    groups: list[tuple[str, list[Result]]] = []
    for run in runs:
        settings = labels.settings_of(run) | {
            "seed": 0,
            "workload.trace": run.about.get("trace_hash"),
        }
        branched_at = [past.get("until") for past in run.about.get("history", ())]
        key = json.dumps(
            [labels.policy_of(run), settings, branched_at], sort_keys=True, default=str
        )
        for known, members in groups:
            if known == key and _seed(run) not in map(_seed, members):
                members.append(run)
                break
        else:
            groups.append((key, [run]))
    grouped = [members for _, members in groups] if len(groups) > 1 else [[run] for run in runs]
    names = labels.label_runs([each[0] for each in grouped], ["seed"] if len(groups) > 1 else [])
    return [Contender(name, members) for name, members in zip(names, grouped, strict=True)]


def _measures(runs: Sequence[Result], keys: Sequence[str]) -> list[Measure]:
    known = {key for run in runs for key in figures_of(run.summary)}
    for key in keys:
        if key not in known:
            raise InputError(f"--figures: no summary has {excerpt(key)}; {suggest(key, known)}")
    summaries = [run.summary for run in runs]
    default = [*DEFAULT_FIGURES, *main_utilisation(summaries), *own_figures(summaries)]
    return [measure(key) for key in keys or default]


def _by_job(run: Result, other: Result, column: str) -> Interval | None:
    ours, theirs = (each.jobs[each.jobs["status"] == "completed"] for each in (run, other))
    pairs = ours.merge(theirs, on=["id", "submitted"], suffixes=("", "_other"))
    if not len(pairs) == len(ours) == len(theirs):
        return None
    pairs = pairs.sort_values(["submitted", "id"])
    return over_jobs((pairs[column] - pairs[f"{column}_other"]).tolist())
