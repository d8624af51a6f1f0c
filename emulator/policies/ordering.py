"""Ways to go through jobs in order: blocking, skipping, or preempting."""

from collections.abc import Iterable

from emulator.cluster.placers import Placer
from emulator.policies.fit_filter import FilteredPlacer
from emulator.policies.indexes import Entry, Key, Ordering
from emulator.policies.indexes import fixed_key as fixed_key
from emulator.policies.indexes import fixed_while_waiting as fixed_while_waiting
from emulator.policies.job_view import JobView
from emulator.policies.plan import Plan
from emulator.policies.view import View


@fixed_key
def by_submission(job: JobView) -> float:
    """Orderings break ties by submission, so a constant key leaves just that."""
    return 0


@fixed_key
def by_duration(job: JobView) -> float:
    """The shortest first. It needs `oracle = True`."""
    return float(job.truth["duration"])


@fixed_while_waiting
def by_remaining_time(job: JobView) -> float:
    """The least time left first. It needs `oracle = True`."""
    return float(job.truth["duration"]) - job.progress


@fixed_while_waiting
def by_attained_service(job: JobView) -> float:
    """The fewest GPU-seconds so far first."""
    return job.attained


@fixed_key
def by_priority(job: JobView) -> tuple[float, bool]:
    """The highest first. Among equals a running job leads, so that none preempts its peer."""
    return -job.priority, not job.placement


def start_until_blocked(plan: Plan, jobs: Iterable[JobView], placer: Placer) -> JobView | None:
    """Start jobs in turn. Returns the first that does not fit, which blocks the rest."""
    for job in jobs:
        if not plan.place(job, placer):
            return job
    return None


def start_skipping(view: View, plan: Plan, key: Key, placer: Placer) -> None:
    """Start waiting jobs in order of `key`, passing over those that do not fit."""
    filtered = FilteredPlacer(plan, placer)
    for job in view.waiting_by(key).scan(filtered.may_fit):
        if not plan.placement(job):
            filtered.place(job)


def start_preempting(
    view: View, plan: Plan, key: Key, placer: Placer, turn: float | None = None
) -> None:
    """Serve all jobs in order of `key`, passing over those that do not fit.

    Who runs is settled on the cluster's totals first, so that a job that runs on never moves.

    `turn` is how often the caller lets jobs take turns: by default once a slot, and inf for a key
    by which running never costs a job its rank. A job whose restart takes a whole turn would be
    preempted before it advanced, for ever. So it first runs for as long as that restart took.
    """
    waiting = view.waiting_by(key)
    if not waiting.lanes:
        return
    best = min(lane[0] for lane in waiting.lanes.values())
    turn = view.slot if turn is None else turn
    stoppable = [job for job in view.running if not _repaying_restart(job, view.now, turn)]
    ranked = [(key(job), job.order, job) for job in stoppable]
    rivals = sorted([entry for entry in ranked if entry > best], reverse=True)
    starting, stopping = _select(waiting, plan, key, rivals)
    for job in stopping:
        plan.release(job)
    for job in starting:
        if not plan.place(job, placer):
            rank = (key(job), job.order)
            _evict_for(plan, job, placer, [entry[2] for entry in rivals if entry[:2] > rank])
    # Totals ignore how free capacity is split over nodes, so some may be left.
    for _, _, job in reversed(rivals):
        if not plan.placement(job) and plan.may_fit(job) and not plan.keep(job):
            plan.place(job, placer)
    start_skipping(view, plan, key, placer)


def _repaying_restart(job: JobView, now: float, turn: float) -> bool:
    fields = job.fields  # a policy that does not observe is told of no restarts
    if fields["restart_delay"] < turn or not fields.get("restarts"):
        return False
    return bool(now < fields["placed_at"] + 2 * fields["restart_delay"])


def _select(
    waiting: Ordering, plan: Plan, key: Key, rivals: list[Entry]
) -> tuple[list[JobView], list[JobView]]:
    """The waiting jobs to start and the running ones to stop. `rivals` come worst first."""
    budget = {resource: pool.total - pool.used for resource, pool in plan.ledger.pools.items()}
    if not plan.ledger.all_up():
        budget = {resource: pool.spare for resource, pool in plan.ledger.pools.items()}
    for _, _, job in rivals:
        for resource, amount in job.shape.totals.items():
            budget[resource] += amount

    def affordable(job: JobView) -> bool:
        for resource, amount in job.shape.totals.items():  # noqa: SIM110 (twice as fast as all)
            if budget[resource] < amount:
                return False
        return True

    def admit(job: JobView) -> bool:
        if admitted := affordable(job):
            for resource, amount in job.shape.totals.items():
                budget[resource] -= amount
        return admitted

    starting, stopping, unranked = [], [], list(rivals)
    for job in waiting.scan(affordable):
        rank = (key(job), job.order)
        while unranked and unranked[-1][:2] < rank:
            if not admit(rival := unranked.pop()[2]):
                stopping.append(rival)
        if admit(job):
            starting.append(job)
    if starting:
        stopping += [rival for _, _, rival in reversed(unranked) if not admit(rival)]
    return starting, stopping


def _evict_for(plan: Plan, job: JobView, placer: Placer, victims: list[JobView]) -> None:
    """Stop victims in turn until the job fits, and leave them be if it never does."""
    stopped = []
    for victim in victims:
        if plan.placement(victim):
            plan.release(victim)
            stopped.append(victim)
            if plan.place(job, placer):
                break
    for victim in reversed(stopped):
        plan.keep(victim)
