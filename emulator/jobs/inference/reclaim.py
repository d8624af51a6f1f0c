"""Taking one GPU back from training."""

from collections.abc import Callable, Iterable, Set

from emulator.cluster.constraints import span
from emulator.cluster.shape import Placement
from emulator.engine.abilities import KnowsGoodput
from emulator.engine.job import Job
from emulator.jobs.inference.lending import INFERENCE, Lending, without_tasks


def holds_gpu(job: Job, node: int) -> bool:
    return job.shape.exclusive or _gpu_role(job, node) is not None


def cheapest_gpu(lending: Lending, nodes: Set[int], fair_share: int) -> tuple[Job, int]:
    """The job and node whose loss of a GPU lowers the total speedup of training least.

    Ties go to the least attained service, the earlier submission, then the lower node. A job's
    speedup is linear until it has a goodput, and under a scheduler that never resizes jobs.
    """
    world = lending.world
    linear = world.subscription.fixed_sizes
    jobs = {job for node in nodes for job in world.residents[node].values()}
    ranks = []
    for job in jobs:
        if job.kind.name == INFERENCE:
            continue
        speedup = _speedup(job, fair_share, linear)
        present = speedup(job.placement)
        attained = job.gpu_seconds + (world.now - job.since) * job.gpus
        for node in _distinct_nodes(job, nodes):
            loss = present - speedup(_without_gpu(job, node))
            ranks.append((round(loss, 9), attained, job.order, node, job.id))
    *_, node, name = min(ranks)
    return world.jobs[name], node


def take_gpu(lending: Lending, job: Job, node: int) -> None:
    """Free a whole GPU that the job uses on the node, of any others that share it too."""
    world = lending.world
    for _, users in sorted(world.ledger.devices.get(node, {}).items()):
        if job.id in users:
            for sharer in [world.jobs[name] for name in sorted(users)]:
                lending.take_back(sharer, without_tasks(sharer, node))
            return
    lending.take_back(job, _without_gpu(job, node))


def _without_gpu(job: Job, node: int) -> Placement:
    whole_node = job.shape.exclusive or job.shape.shares_gpus
    return without_tasks(job, node, None if whole_node else _gpu_role(job, node))


def _gpu_role(job: Job, node: int) -> str | None:
    for on, role, _ in job.placement:
        if on == node and job.shape.roles[role].gpu:
            return role
    return None


def _distinct_nodes(job: Job, allowed: Set[int]) -> Iterable[int]:
    """Of the nodes on which the job has the same GPU tasks, only the lowest need be tried."""
    lowest: dict[tuple[str, int], int] = {}
    for node, role, count in sorted(job.placement):
        if node in allowed and (job.shape.exclusive or job.shape.roles[role].gpu):
            lowest.setdefault((role, count), node)
    return lowest.values()


def _speedup(job: Job, fair_share: int, linear: bool) -> Callable[[Placement], float]:
    goodput = job.kind.goodput if not linear and isinstance(job.kind, KnowsGoodput) else None
    baseline = goodput(job, 1, fair_share) if goodput else None

    def speedup(placement: Placement) -> float:
        gpus = sum([job.shape.roles[role].gpu * count for _, role, count in placement])
        if gpus and goodput and baseline:
            return (goodput(job, span(placement), int(gpus)) or 0.0) / baseline
        return gpus / fair_share

    return speedup
