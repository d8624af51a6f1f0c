"""What policies for elastic jobs share: their jobs, their budget of GPUs, and placing by count."""

from collections.abc import Collection, Iterable, Mapping

from emulator.cluster.nodes import DRAINING, OFF, UP
from emulator.cluster.placers import Placer
from emulator.jobs.elastic.batches import AUTO, Limits
from emulator.jobs.elastic.job import node_counts
from emulator.policies import JobView, Plan, View


def row(job: JobView) -> tuple[int, int]:
    """A key for the order of the workload's rows, which need not be that of submission."""
    return job.fields.get("row", job.order), job.order


def jobs_in_row_order(view: View, kinds: Collection[str] = ("elastic",)) -> list[JobView]:
    return sorted((job for job in view.jobs if job.fields["kind"] in kinds), key=row)


def limits(job: JobView) -> Limits:
    return Limits(**job.fields["limits"])


def gpus_on_up_nodes(view: View, job: JobView) -> float:
    up, roles = view.ledger.up, job.roles
    return sum(roles[role].gpu * count for node, role, count in job.placement if up[node])


def gpu_budget(view: View, jobs: Iterable[JobView]) -> int:
    """What is free or held by these jobs on nodes that are up. Call it before planning."""
    return int(view.ledger.free("gpu") + sum(gpus_on_up_nodes(view, job) for job in jobs))


def gpus_by_node(view: View, jobs: Iterable[JobView], size: int | None = None) -> list[int]:
    """The same for each node; with `size`, as it would be after resizing the cluster."""
    ledger = view.ledger
    gpus = [ledger.free("gpu", node.id) for node in ledger.nodes]
    for job in jobs:
        for node, role, count in job.placement:
            gpus[node] += job.roles[role].gpu * count * ledger.up[node]
    if size is not None:
        gpus[size:] = [0] * (len(gpus) - size)
        for each in ledger.nodes[:size]:
            if not each.member and each.health == UP:
                gpus[each.id] = each.capacity["gpu"] - ledger.held.get(each.id, {}).get("gpu", 0)
    return [int(count) for count in gpus]


def tune_batches(plan: Plan, jobs: Iterable[JobView]) -> None:
    """Let each job choose its own batch size from now on."""
    for job in jobs:
        if job.observed["batch_size"] != AUTO:
            plan.set(job, batch_size=AUTO)


def place_counts(plan: Plan, counts: Mapping[JobView, int], placer: Placer) -> None:
    """Jobs whose GPU count stands stay put. The rest are placed afresh, smallest first."""
    changed = [job for job, count in counts.items() if count != job.count()]
    for job in changed:
        plan.release(job)
    for job in sorted(changed, key=counts.__getitem__):
        if counts[job]:
            plan.place(job, placer, {"worker": counts[job]})


def place_rows(plan: Plan, rows: Mapping[JobView, Mapping[int, int]]) -> None:
    """Give each job these GPUs by node, listed in node order. One that has them stays put."""
    changed = [job for job, row in rows.items() if row != node_counts(job.placement)]
    for job in changed:
        plan.release(job)
    for job in changed:
        role = next(iter(job.roles))
        plan.assign(job, [(node, role, gpus) for node, gpus in sorted(rows[job].items())])
    keep_on_draining_nodes(plan, changed)


def keep_on_draining_nodes(plan: Plan, jobs: Iterable[JobView]) -> None:
    """A budget leaves out nodes that are draining, but a job with nowhere else may stay on one."""
    nodes = plan.ledger.nodes
    for job in jobs:
        if job.placement and not plan.placement(job):
            states = {nodes[node].state for node, _, _ in job.placement}
            if DRAINING in states and OFF not in states:
                plan.keep(job)
