"""Sharing GPUs among elastic jobs."""

import numpy as np

from emulator.jobs.elastic.job import node_counts
from emulator.policies import JobView, Plan, View
from emulator.policies.elastic.pieces import tune_batches
from emulator.policies.elastic.search import Cluster, best_allocation
from emulator.policies.elastic.typed_pools import Holding, TypedPools
from emulator.policies.gpu_types import Row
from emulator.policies.headway.applications import Applications
from emulator.policies.headway.gpu_types import choose_types
from emulator.policies.headway.marginal_value import Floats, Outlook, marginal_values
from emulator.policies.headway.moves import Moves, Prospects, WaryMoves
from emulator.policies.headway.options import HeadwayOptions
from emulator.policies.headway.uplinks import Uplinks
from emulator.support.data import Data


class ElasticSharing:
    def __init__(self, options: HeadwayOptions) -> None:
        self._options = options
        self._applications = Applications(options.type_optimism)

    def read(self, view: View) -> None:
        self._applications.read(view)

    def snapshot(self) -> Data:
        return self._applications.snapshot()

    def restore(self, state: Data) -> None:
        self._applications.restore(state)

    def allocate(self, view: View, plan: Plan, jobs: list[JobView]) -> dict[str, float]:
        """Share out what these jobs hold and what the plan leaves free. Returns any counters."""
        pools = TypedPools(plan, jobs)
        totals = {name: pools.total(name) for name in pools.free}
        if not any(totals.values()):
            return {}
        uplinks = Uplinks(view, view.topology, jobs) if view.topology else None
        tables = [self._speeds(job, pools, uplinks) for job in jobs]
        outlooks = self._outlooks(jobs, tables, totals)
        typed = len(totals) > 1
        settings = self._options.for_several_types() if typed else self._options
        unit_values = marginal_values(outlooks, view.now, settings)
        prospects = []
        for outlook, own, unit_value in zip(outlooks, tables, unit_values, strict=True):
            present = _present(outlook.job, pools)
            crowding = uplinks.present_speed(outlook.job) if uplinks and present else 1.0
            moves = (WaryMoves if typed else Moves)(outlook, unit_value, view.now, settings)
            prospects.append(moves.prospects(own, present, crowding))
        types, failed = choose_types(prospects, totals, pools.node_gpus)
        # A change of type was valued without regard to nodes, so it must prove its worth on them.
        unchanged = [
            each.present.gpu_type if each.present else name
            for each, name in zip(prospects, types, strict=True)
        ]
        found = self._search(prospects, unchanged, pools, len(view.nodes))
        if types != unchanged:
            changed = self._search(prospects, types, pools, len(view.nodes))
            before = sum(map(Prospects.value, prospects, unchanged, found))
            if sum(map(Prospects.value, prospects, types, changed)) > before:
                found = changed
            else:
                types = unchanged
        rows = dict(zip(jobs, found, strict=True))
        settled = uplinks.rearranged(plan, rows) if uplinks else rows
        holdings = map(Holding, types, (dict(settled[job]) for job in jobs))
        pools.give(jobs, dict(zip(jobs, holdings, strict=True)))
        tune_batches(plan, jobs)
        return {"solver_fallbacks": 1} if failed else {}

    def _speeds(
        self, job: JobView, pools: TypedPools, uplinks: Uplinks | None
    ) -> dict[str, Floats]:
        row, known = node_counts(job.placement), self._applications
        most = max(known.most_gpus(job, self._options.max_job_gpus), sum(row.values()))
        tables = {}
        for name, node_gpus in pools.node_gpus.items():
            table = known.speeds(job, most, max([node_gpus, *row.values()]), name)
            tables[name] = uplinks.discounted(job, table) if uplinks else table
        return tables

    def _outlooks(
        self, jobs: list[JobView], tables: list[dict[str, Floats]], totals: dict[str, int]
    ) -> list[Outlook]:
        """A GPU is a share of the cluster in proportion to how fast its type is on the whole."""
        strengths = {name: self._applications.strength(name) for name in totals if totals[name]}
        whole = sum(totals[name] * strength for name, strength in strengths.items())
        outlooks = []
        for job, own in zip(jobs, tables, strict=True):
            speeds, shares = [], []
            for name, strength in strengths.items():
                fastest = own[name].max(axis=0)
                (sizes,) = (fastest[: totals[name] + 1] if len(totals) > 1 else fastest).nonzero()
                speeds.append(fastest[sizes])
                shares.append(sizes * strength / whole)
            work = self._applications.work(job)
            outlooks.append(Outlook(job, np.concatenate(speeds), np.concatenate(shares), *work))
        return outlooks

    def _search(
        self, prospects: list[Prospects], types: list[str], pools: TypedPools, nodes: int
    ) -> list[Row]:
        """Each job's size and nodes, within the type that is given for it."""
        rows: dict[int, Row] = {}
        for name in dict.fromkeys(types):
            on_it = [index for index, gpu_type in enumerate(types) if gpu_type == name]
            capacity = [pools.free[name].get(node, 0) for node in range(nodes)]
            found = self._within([prospects[index] for index in on_it], name, capacity)
            rows.update(zip(on_it, found, strict=True))
        return [rows[index] for index in range(len(types))]

    def _within(self, prospects: list[Prospects], gpu_type: str, capacity: list[int]) -> list[Row]:
        tables = [each.moved[gpu_type] for each in prospects]
        values = np.full((len(tables), 2, max(table.shape[1] for table in tables)), -np.inf)
        for index, table in enumerate(tables):
            values[index, :, : table.shape[1]] = table
        present = [
            each.present.row if each.present and each.present.gpu_type == gpu_type else {}
            for each in prospects
        ]
        cluster = Cluster(capacity, self._options.avoid_interference, self._options.max_job_gpus)
        staying = np.array([each.staying for each in prospects])
        return best_allocation(values, staying, present, cluster)


def _present(job: JobView, pools: TypedPools) -> Holding | None:
    """With one pool, it counts even if the job may be unable to keep it."""
    if len(pools.free) == 1 and job.placement:
        return Holding(next(iter(pools.free)), node_counts(job.placement))
    return pools.held.get(job)
