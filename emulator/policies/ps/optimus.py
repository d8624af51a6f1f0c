"""Optimus (Peng et al., EuroSys 2018): probe, fit, allocate by marginal gain, then place."""

import math
from collections import Counter
from heapq import heapify, heappop, heappush

from emulator.config.fields import setting
from emulator.policies import Decision, JobView, Plan, Policy, PolicyOptions, View
from emulator.policies.ps.budget import Budget
from emulator.policies.ps.epochs import EpochEstimates, warning
from emulator.policies.ps.fits import fit_speed, fitted_speed, step_terms
from emulator.policies.ps.measurements import Size, SpeedBook, family, measured_by, size_of
from emulator.policies.ps.placing import fewest_nodes
from emulator.support.data import Data

_PAIR = (1, 1)
_STEPS = ((1, 0), (0, 1))
_FIT_WORTH = 2
"""How many measurements of a size the fit counts for, where there are both."""
_SMALLEST_SHARE = 1e-12

Sizes = dict[JobView, Size]


class OptimusOptions(PolicyOptions):
    probes: int = setting(8, "How many sizes of a new model to measure before it trains", ge=0)
    probe_limit: int = setting(10, "The most tasks of each role in a probe", ge=1)
    probe_share: float = setting(
        0.5, "The share of the cluster that probes may take while other jobs train", gt=0, le=1
    )


class Optimus(Policy):
    """Fits speed and convergence to measurements, and gives each task where it gains most."""

    triggers = {"slot"}
    resizes = False
    kinds = {"ps"}
    Options = OptimusOptions

    def start(self) -> None:
        self._book = SpeedBook()
        self._epochs = EpochEstimates()
        self._tried: dict[str, list[list[int]]] = {}
        """The sizes that probes have asked for, by family."""
        self._probed: list[str] = []
        """The families that need no more probes."""
        self._unfitted: list[str] = []
        self._fits: dict[str, list[float]] = {}
        self._log: list[Data] = []

    def decide(self, view: View) -> Decision:
        self._log = []
        self._epochs.read(view)
        for job, speed in self._book.read(view):
            self._fits.pop(family(job), None)
            if not speed and self._book.points[family(job)][size_of(job)][1] == 1:
                self._log.append(warning("measured no speed", job=job.id, size=size_of(job)))
        for name in [family(job) for job in view.arrived]:
            if name in self._probed and name in self._unfitted:  # there may be more room now
                self._probed.remove(name)
                self._unfitted.remove(name)
                self._tried.pop(name, None)
        budget = Budget(view)
        probes = self._choose_probes(view, budget)
        trainees = [job for job in view.jobs if job not in probes and not self._awaits_probes(job)]
        sizes = self._allocate(trainees, budget)
        plan = self._place(view, sizes | probes)

        wake_at = math.inf
        for job in view.jobs:
            if placement := plan.placement(job):
                moved, probing = placement != job.placement, job in probes
                if probing != job.observed["probe"] or (probing and moved):
                    plan.set(job, probe=probing)
                if probing:
                    wake_at = min(wake_at, measured_by(job, view, moved))
        decision = plan.decision(wake_at if wake_at < math.inf else None)
        decision.log = self._log or None
        return decision

    # Probing.

    def _awaits_probes(self, job: JobView) -> bool:
        training = job.progress or (job.placement and not job.observed["probe"])
        return not training and family(job) not in self._probed

    def _choose_probes(self, view: View, budget: Budget) -> Sizes:
        """Those under way, then new ones at untried sizes. They are paid for from `budget`."""
        new = [job for job in view.jobs if self._awaits_probes(job)]
        share = self.options.probe_share if len(new) < len(view.jobs) else 1
        allowance, limit = budget.part(share), budget.part(share)
        probes: Sizes = {}
        for job in view.running:
            if job.observed["probe"] and job.observed["speed"] is None:
                probes[job] = size_of(job)
                budget.spend(job, probes[job])
                allowance.spend(job, probes[job])
        under_way = Counter(family(job) for job in probes)
        for job in new:
            name = family(job)
            if job in probes or name in self._probed:
                continue
            wanted = self.options.probes - len(self._book.points.get(name, ())) - under_way[name]
            untried = self._untried(job, limit) if wanted > 0 else []
            if not untried and not under_way[name]:
                self._probed.append(name)
            affordable = [
                s for s in untried if allowance.affords(job, s) and budget.affords(job, s)
            ]
            if affordable:
                size = probes[job] = (
                    _PAIR if _PAIR in affordable else self.random.choice(affordable)
                )
                budget.spend(job, size)
                allowance.spend(job, size)
                under_way[name] += 1
                self._tried.setdefault(name, []).append(list(size))
        return probes

    def _untried(self, job: JobView, limit: Budget) -> list[Size]:
        counts = range(1, min(self.options.probe_limit, job.roles["worker"].max) + 1)
        tried, known = self._tried.get(family(job), []), self._book.points.get(family(job), {})
        if len(tried) >= 2 * self.options.probes:  # they keep failing to fit on the nodes
            return []
        sizes = [(ps, workers) for ps in counts for workers in counts]
        return [s for s in sizes if s not in known and [*s] not in tried and limit.affords(job, s)]

    # Estimating.

    def _speed(self, job: JobView, size: Size) -> float:
        name, sync = family(job), job.fields["mode"] == "sync"
        if name not in self._fits:
            self._fits[name] = self._fit(name, sync)
        fitted = fitted_speed(self._fits[name], *size, sync)
        mean, count = self._book.points.get(name, {}).get(size, (fitted, 0))
        return mean and (mean * count + fitted * _FIT_WORTH) / (count + _FIT_WORTH)

    def _fit(self, name: str, sync: bool) -> list[float]:
        points = self._book.points.get(name, {})
        if coefficients := fit_speed(points, sync):
            return coefficients
        if name not in self._unfitted:
            self._unfitted.append(name)
            fallback = "equal coefficients, scaled to the measurements"
            self._log.append(
                warning("speed fit failed", model=name, points=len(points), fallback=fallback)
            )
        scales = [speed * sum(step_terms(*size, sync)) for size, (speed, _) in points.items()]
        scale = max(scales, default=0.0) or 1.0
        return [1 / scale] * len(step_terms(1, 1, sync))

    def _time(self, job: JobView, size: Size, epochs: float) -> float:
        speed = self._speed(job, size) if min(size) else 0.0
        return epochs / speed if speed else math.inf

    # Allocating.

    def _allocate(self, jobs: list[JobView], budget: Budget) -> Sizes:
        sizes = {job: _PAIR for job in jobs if budget.spend(job, _PAIR)}
        left = {job: self._epochs.left(job, self._log) for job in sizes}

        def bid(job: JobView) -> tuple[float, int, Size, JobView]:
            """Its better affordable task, by time saved over dominant share, negated."""
            now, best = self._time(job, sizes[job], left[job]), (0.0, _PAIR)
            for step in _STEPS:
                grown = _sum(sizes[job], step)
                if max(grown) <= job.roles["worker"].max and budget.affords(job, step):
                    then = self._time(job, grown, left[job])
                    share = max(budget.dominant_share(job, step), _SMALLEST_SHARE)
                    # At a size with no speed, any step is worth taking.
                    gain = (now - then) / share if now < math.inf else 1e300 / (1 + min(then, 1e99))
                    if gain > best[0]:
                        best = (gain, step)
            return -best[0], job.order, best[1], job

        bids = [bid(job) for job in sizes]
        heapify(bids)
        while bids and bids[0][0] < 0:
            _, _, step, job = heappop(bids)
            if budget.spend(job, step):
                sizes[job] = _sum(sizes[job], step)
            heappush(bids, bid(job))
        self._leave_alone(sizes, left, budget)
        return sizes

    def _leave_alone(self, sizes: Sizes, left: dict[JobView, float], budget: Budget) -> None:
        """Undo the changes that save less than their restart, where the budget allows.

        Those that give resources back come first, and may pay for the others.
        """
        running = [job for job in sizes if job.placement and size_of(job) != sizes[job]]
        for job in sorted(running, key=lambda job: sum(size_of(job)) - sum(sizes[job])):
            (ps, workers), planned = size_of(job), sizes[job]
            saved = self._time(job, (ps, workers), left[job]) - self._time(job, planned, left[job])
            back = (ps - planned[0], workers - planned[1])
            if saved <= job.restart_delay and budget.spend(job, back):
                sizes[job] = (ps, workers)

    # Placing.

    def _place(self, view: View, sizes: Sizes) -> Plan:
        plan = view.plan()
        for job in view.running:
            on_up_nodes = all(view.nodes[node].up for node, _, _ in job.placement)
            if sizes.get(job) != size_of(job) or not on_up_nodes:
                plan.release(job)
        unplaced = [job for job in sizes if not plan.placement(job)]
        for job in sorted(unplaced, key=lambda job: (sum(sizes[job]), job.order)):
            placement = fewest_nodes(plan.ledger, job, sizes[job])
            tasks = sum(count for _, _, count in placement)
            shrunk_in_vain = tasks < sum(sizes[job]) and tasks <= job.count() <= sum(sizes[job])
            if not (shrunk_in_vain and job.placement and plan.keep(job)):
                plan.assign(job, placement)
        return plan

    def snapshot(self) -> Data:
        lists = {"tried": self._tried, "probed": self._probed, "unfitted": self._unfitted}
        return {"speeds": self._book.snapshot(), "epochs": self._epochs.snapshot(), **lists}

    def restore(self, state: Data) -> None:
        self._book.restore(state["speeds"])
        self._epochs.restore(state["epochs"])
        self._tried, self._probed = state["tried"], state["probed"]
        self._unfitted = state["unfitted"]


def _sum(size: Size, step: Size) -> Size:
    return size[0] + step[0], size[1] + step[1]
