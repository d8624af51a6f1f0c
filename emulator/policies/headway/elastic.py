"""Sharing GPUs among elastic jobs."""

import numpy as np

from emulator.jobs.elastic.job import node_counts
from emulator.policies import JobView, Plan, View
from emulator.policies.elastic.pieces import place_rows, tune_batches
from emulator.policies.elastic.search import Cluster, best_allocation
from emulator.policies.headway.applications import Applications
from emulator.policies.headway.marginal_value import Floats, Outlook, after_restart, marginal_values
from emulator.policies.headway.options import HeadwayOptions
from emulator.policies.headway.uplinks import Uplinks
from emulator.support.data import Data


class ElasticSharing:
    def __init__(self, options: HeadwayOptions) -> None:
        self._options = options
        self._applications = Applications()

    def read(self, view: View) -> None:
        self._applications.read(view)

    def snapshot(self) -> Data:
        return self._applications.snapshot()

    def restore(self, state: Data) -> None:
        self._applications.restore(state)

    def allocate(self, view: View, plan: Plan, jobs: list[JobView]) -> None:
        """Share out what these jobs hold and what the plan leaves free."""
        options, capacity = self._options, _capacity(view, plan, jobs)
        if not any(capacity):
            return
        rows = [node_counts(job.placement) for job in jobs]
        cluster_gpus = sum(capacity)
        node_gpus = view.ledger.pools["gpu"].top
        tables, outlooks = [], []
        uplinks = Uplinks(view, view.topology, jobs) if view.topology else None
        for job, row in zip(jobs, rows, strict=True):
            most = max(self._applications.most_gpus(job, options.max_job_gpus), sum(row.values()))
            table = self._applications.speeds(job, most, max([node_gpus, *row.values()]))
            table = uplinks.discounted(job, table) if uplinks else table
            fastest = table.max(axis=0)
            (sizes,) = fastest.nonzero()
            tables.append(table)
            work = self._applications.work(job)
            outlooks.append(Outlook(job, fastest[sizes], sizes / cluster_gpus, *work))

        values = np.full((len(jobs), 2, max(table.shape[1] for table in tables)), -np.inf)
        staying = np.zeros(len(jobs))
        for index, unit_value in enumerate(marginal_values(outlooks, view.now, options)):
            job, row, table, left = jobs[index], rows[index], tables[index], outlooks[index].left
            held, idle = sum(row.values()), 0.0
            moved = table
            if held:
                speed = table[int(len(row) > 1), held]
                speed *= uplinks.present_speed(job) if uplinks else 1.0
                delays = _delays(job, held, table.shape[1])
                moved = after_restart(table, left, delays, options.horizon)
                waiting = _delay_left(job, view.now)
                staying[index] = unit_value * after_restart(speed, left, waiting, options.horizon)
                # A job that is stopped pays for a restart later.
                resumed = after_restart(speed, left, job.restart_delay, options.horizon)
                idle = min(0.0, float(unit_value * resumed - staying[index]))
            values[index, :, : table.shape[1]] = np.where(table > 0, unit_value * moved, -np.inf)
            values[index, :, 0] = idle

        cluster = Cluster(capacity, options.avoid_interference, options.max_job_gpus)
        found = best_allocation(values, staying, rows, cluster)
        changes = dict(zip(jobs, found, strict=True))
        for job, row in zip(jobs, rows, strict=True):
            if row and changes[job] == row:
                plan.keep(job)
        place_rows(plan, uplinks.rearranged(plan, changes) if uplinks else changes)
        tune_batches(plan, jobs)


def _capacity(view: View, plan: Plan, jobs: list[JobView]) -> list[int]:
    up = view.ledger.up
    gpus = [int(plan.free("gpu", node.id)) for node in view.nodes]
    for job in jobs:
        for node, _, count in plan.placement(job):
            gpus[node] += count * up[node]
    return gpus


def _delays(job: JobView, held: int, width: int) -> Floats | float:
    """What a move to each size costs. With fast rescaling, only new GPUs start in full."""
    full, fast = job.restart_delay, job.fields.get("fast_restart")
    if fast is None:
        return full
    sizes = np.maximum(np.arange(width), 1)
    delays: Floats = fast + (full - fast) * np.maximum(sizes - held, 0) / sizes
    delays[held] = full
    return delays


def _delay_left(job: JobView, now: float) -> float:
    if job.observed["progress"][2] or job.placed_at is None:
        return 0.0
    delay = job.fields.get("fast_restart", job.restart_delay) if job.restarts else job.restart_delay
    return float(max(0.0, job.placed_at + delay - now))
