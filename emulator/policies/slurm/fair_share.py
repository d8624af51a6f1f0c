"""The usage of associations, and the fair-share factors that follow from it."""

import math
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

from emulator.slurm.accounting import Accounts, Decay
from emulator.slurm.site import Priorities
from emulator.support.saved import Converted, Saved, Stateful, pairs


class Usage(Stateful):
    """Slurm decays usage and charges running jobs only once a period."""

    saved = Saved(
        time="time",
        amounts="amounts",
        ended=Converted("_ended", dict, pairs),
        running="_running",
        rebuilt="_period _decay",
    )

    def __init__(self, priorities: Priorities, time: float, amounts: Sequence[float]) -> None:
        self._period, self._decay = priorities.calc_period, Decay(priorities.decay_half_life)
        self.time = time
        """Of the last calculation."""
        self.amounts = list(amounts)
        """Each association's own usage at that time."""
        self._ended: dict[int, float] = {}
        """What the jobs that have ended since then have added."""
        self._running: dict[str, tuple[int, float, float]] = {}
        """For each running job: its association, the usage that it adds a second, its start."""

    def start(self, job: str, association: int, rate: float, start: float) -> None:
        if start < self.time:
            self.amounts[association] += rate * self._decay.of_run(self.time - start)
        self._running[job] = (association, rate, start)

    def stop(self, job: str, now: float) -> None:
        if job in self._running:
            self.advance(now)
            association, rate, start = self._running.pop(job)
            charge = rate * self._decayed(max(0.0, now - max(start, self.time)))
            self._ended[association] = self._ended.get(association, 0) + charge

    def advance(self, now: float) -> None:
        """Through all the periods that are over by now, at the cost of one."""
        if (periods := int((now - self.time) // self._period)) < 1:
            return
        for association, charge in self._ended.items():
            self.amounts[association] += charge
        factor, first = self._decay.left_after(self._period), self.time + self._period
        later = factor ** (periods - 1)
        repeats = periods - 1 if factor == 1 else (1 - later) / (1 - factor)
        whole = self._decayed(self._period)
        amounts = [amount * factor * later for amount in self.amounts]
        for association, rate, start in self._running.values():
            opening = whole if start <= self.time else self._decayed(first - start)
            amounts[association] += rate * (opening * later + whole * repeats)
        self.amounts, self._ended = amounts, {}
        self.time += periods * self._period

    def _decayed(self, seconds: float) -> float:
        return seconds * self._decay.left_after(seconds)


class ShareTree:
    """The associations, without the accounts that have `Fairshare=parent`."""

    def __init__(self, accounts: Accounts) -> None:
        associations = accounts.site.associations
        self._priorities = accounts.site.priorities
        self._shares = [each.shares for each in associations]
        self._is_user = [each.user is not None for each in associations]
        self._parents = accounts.parents
        self._children: list[list[int]] = [[] for _ in associations]
        for index, parent in enumerate(accounts.parents):
            if parent is not None and (self._is_user[index] or self._shares[index] is not None):
                above = accounts.lineage(parent)
                sharing = next((i for i, each in above if each.shares is not None), above[-1][0])
                self._children[sharing].append(index)
        self._fractions = [0.0] * len(associations)
        for siblings in self._children:
            total = sum(self._shares[index] or 0 for index in siblings)
            for index in siblings if total else ():
                self._fractions[index] = (self._shares[index] or 0) / total

    def factors(self, own_usage: Sequence[float]) -> list[float]:
        """By association, from 0 to 1."""
        usage = list(own_usage)
        for index in reversed(range(len(usage))):
            if (parent := self._parents[index]) is not None:
                usage[parent] += usage[index]
        if not usage:
            return []
        return (
            self._classic(usage) if "NO_FAIR_TREE" in self._priorities.flags else self._tree(usage)
        )

    def _tree(self, usage: list[float]) -> list[float]:
        ranks: list[list[int]] = []
        self._rank([0], usage, ranks, tied=False)
        factors, users = [0.0] * len(usage), sum(map(len, ranks))
        left = users
        for tied in ranks:
            for index in tied:
                factors[index] = left / users
            left -= len(tied)
        return factors

    def _rank(
        self, accounts: list[int], usage: list[float], ranks: list[list[int]], tied: bool
    ) -> None:
        """Add the users beneath accounts of one level, of whom the first may tie with the last."""
        levels = [
            (self._level(index, usage[index], usage[account]), index)
            for account in accounts
            for index in self._children[account]
        ]
        for _, equal in groupby(sorted(levels, reverse=True), itemgetter(0)):
            indexes = [index for _, index in equal]
            users = [index for index in indexes if self._is_user[index]]
            if users and tied:
                ranks[-1] += users
            elif users:
                ranks.append(users)
            if len(users) < len(indexes):
                below = [index for index in indexes if not self._is_user[index]]
                self._rank(below, usage, ranks, tied or bool(users))
            tied = False

    def _level(self, index: int, own: float, among_siblings: float) -> float:
        if self._shares[index] == 0:
            return 0.0
        if self._shares[index] is None or not own:
            return math.inf
        return self._fractions[index] * among_siblings / own

    def _classic(self, usage: list[float]) -> list[float]:
        shares, effective = [1.0] * len(usage), [1.0] * len(usage)
        for parent, children in enumerate(self._children):
            for index in children:
                fraction = self._fractions[index]
                used = usage[index] / usage[0] if usage[0] else 0.0
                if self._shares[index] is None:
                    shares[index], effective[index] = shares[parent], effective[parent]
                else:
                    shares[index] = shares[parent] * fraction
                    effective[index] = used + (effective[parent] - used) * fraction * (parent > 0)
        damping = self._priorities.dampening or 1
        return [
            2 ** (-e / s / damping) if s else 0.0 for e, s in zip(effective, shares, strict=True)
        ]
