"""Where a replay begins, and what the time before it has left: usage, and nodes out of service."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from emulator.slurm.accounting import Accounts, Decay
from emulator.slurm.replay.history import PastJob
from emulator.slurm.site import Outage, Site, UsageSnapshot
from emulator.slurm.submission import RecordedRun

_MOST_GROWTH = 8
"""Undoing more than three half-lives of decay would magnify a snapshot's errors beyond use."""


@dataclass(frozen=True)
class Window:
    site: Site
    """With an association for every job, and an end for every outage."""
    origin: float
    """The date of time 0."""
    usage: list[float]
    """At time 0, by index in `Site.associations`."""


class Charge(NamedTuple):
    """One run of a job, on the run's clock."""

    association: int
    rate: float
    start: float
    end: float


def last_moment(jobs: Iterable[PastJob]) -> float:
    """The latest that the export knows of, which stands for the time of the export."""
    rows = (row for job in jobs for row in job.rows)
    return max(max(row.submit, row.start or 0, row.end or 0) for row in rows)


def inferred_start(jobs: Sequence[PastJob]) -> float | None:
    """When an export with `sacct -S` must have begun, if the jobs show that it was cut.

    It lacks the jobs that ended before then, so the ids of its earliest jobs have wide gaps.
    """
    first_end = min((job.last.end for job in jobs if job.last.end), default=None)
    early = [job.number for job in jobs if first_end and job.first.submit < first_end]
    if all(early) and early and max(early) - min(early) > 3 * len(early) + 100:
        return first_end
    return None


def starting_usage(site: Site, origin: float, export: float, charges: list[Charge]) -> list[float]:
    """The usage at time 0: a snapshot of `sshare`, less what the window's own jobs added to it."""
    decay, accounts = Decay(site.priorities.decay_half_life), Accounts(site)
    before = _charged(site, decay, charges, float("-inf"), 0)
    if not site.usage:
        return before
    snapshot = min(site.usage, key=lambda each: abs((each.time or export) - origin))
    time, own = (snapshot.time or export) - origin, _own_usage(accounts, snapshot)
    left = decay.left_after(abs(time))
    if time <= 0:
        since = _charged(site, decay, charges, time, 0)
        return [amount * left + more for amount, more in zip(own, since, strict=True)]
    if left * _MOST_GROWTH < 1:
        # The snapshot then says only what is usual, which suits a site that was already busy.
        return own if any(before) else before
    added = _charged(site, decay, charges, 0, time)
    return [max(0.0, amount - more) / left for amount, more in zip(own, added, strict=True)]


def _charged(
    site: Site, decay: Decay, charges: list[Charge], low: float, high: float
) -> list[float]:
    """What is left at `high` of the usage between two times."""
    amounts = [0.0] * len(site.associations)
    for association, rate, start, end in charges:
        start, end = max(start, low), min(end, high)
        if start < end:
            amounts[association] += rate * decay.of_run(end - start) * decay.left_after(high - end)
    return amounts


def _own_usage(accounts: Accounts, snapshot: UsageSnapshot) -> list[float]:
    """An account's own usage is that of its former members."""
    totals = [0.0] * len(accounts.parents)
    for each in snapshot.usage:
        if (index := accounts.exactly(each.account, each.user, each.partition)) is not None:
            totals[index] += each.amount
    own, members = list(totals), [1] * len(totals)
    for index, parent in enumerate(accounts.parents):
        if parent is not None:
            own[parent] -= totals[index]
            members[parent] += 1
    # `sshare` drops the fraction of each figure.
    return [a if a >= count or count == 1 else 0.0 for a, count in zip(own, members, strict=True)]


def dated_outages(
    site: Site, origin: float, export: float, runs: Iterable[RecordedRun]
) -> tuple[Outage, ...]:
    """With each drain dated from its order, and each outage over by the end of the export.

    Slurm dates a drain from when its node was empty. If a job ended there just then, the order came
    some time after the node's last start, and is taken to have come half way.
    """
    index = {node.name: number for number, node in enumerate(site.nodes)}
    runs_on: dict[int, list[RecordedRun]] = defaultdict(list)
    for run in runs if site.outages else ():
        for node in run["nodes"]:
            runs_on[node].append(run)
    outages = []
    for outage in site.outages:
        time, start = outage.start - origin, outage.start
        earlier = [run for run in runs_on[index[outage.node]] if run["start"] < time]
        if not outage.down and any(abs(run["end"] - time) <= 1 for run in earlier):
            ordered = (max(run["start"] for run in earlier) + time) / 2
            # The jobs that are running at time 0 must have their nodes first.
            start = origin + min(time, max(ordered, 1))
        outages.append(replace(outage, start=start, end=outage.end or max(export, outage.start)))
    return tuple(outages)
