"""What policies for elastic jobs share: their jobs, their budget of GPUs, and placing by count."""

from collections.abc import Collection, Iterable, Mapping

from emulator.cluster.placers import Placer
from emulator.jobs.elastic.batches import AUTO, Limits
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


def keep_on_draining_nodes(plan: Plan, jobs: Iterable[JobView]) -> None:
    """A budget leaves out nodes that are draining, but a job with nowhere else may stay on one."""
    up = plan.ledger.up
    for job in jobs:
        if not plan.placement(job) and not all(up[node] for node, _, _ in job.placement):
            plan.keep(job)
