"""Ways to go through jobs in order: blocking, skipping, or preempting."""

from collections.abc import Iterable

from emulator.cluster.placers import Placer
from emulator.policies.candidates import Candidates
from emulator.policies.indexes import Entry, Key, Ordering
from emulator.policies.indexes import fixed_key as fixed_key
from emulator.policies.indexes import fixed_while_waiting as fixed_while_waiting
from emulator.policies.job_view import JobView
from emulator.policies.lane_index import LaneIndex
from emulator.policies.plan import Plan
from emulator.policies.rivals import Rivals, Trend, last_first, next_in_turn, steady
from emulator.policies.view import View


@fixed_key
def by_submission(job: JobView) -> float:
    """Orderings break ties by submission, so a constant key leaves just that."""
    return 0


@fixed_key
def by_duration(job: JobView) -> float:
    """The shortest first. It needs `oracle = True`."""
    return float(job.truth["duration"])


def _remaining_at_zero(job: JobView) -> float:
    done, at, rate = job.observed["progress"]
    return float(job.truth["duration"] - done + at * rate)


@steady(Trend(_remaining_at_zero, lambda job: -job.observed["progress"][2]))
@fixed_while_waiting
def by_remaining_time(job: JobView) -> float:
    """The least time left first. It needs `oracle = True`."""
    return float(job.truth["duration"]) - job.progress


def _attained_at_zero(job: JobView) -> float:
    attained, at, gpus = job.fields["attained"]
    return float(attained - at * gpus)


@steady(Trend(_attained_at_zero, lambda job: job.fields["attained"][2]))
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
    _fill(view.waiting_by(key), plan, placer)


def _fill(waiting: Ordering, plan: Plan, placer: Placer) -> None:
    walk = waiting.walk()
    candidates = Candidates(walk, plan, placer)
    while job := walk.next(candidates.lanes):
        if not plan.placement(job):
            candidates.place(job)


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
    now, turn = view.now, view.slot if turn is None else turn
    running = last_first(view, key)
    rivals = Rivals(entry for entry in running if not _repaying_restart(entry[2], now, turn))
    starting, stopping = _select(waiting, plan, rivals)
    for job in stopping:
        plan.release(job)
    for job in starting:
        if not plan.place(job, placer):
            _evict_for(plan, (waiting.key_of(job), job.order, job), placer, rivals)
    # Totals ignore how free capacity is split over nodes, so some may be left.
    for _, _, job in reversed(rivals.seen):
        if not plan.placement(job) and plan.may_fit(job) and not plan.keep(job):
            plan.place(job, placer)
    _fill(waiting, plan, placer)


def _repaying_restart(job: JobView, now: float, turn: float) -> bool:
    fields = job.fields  # a policy that does not observe is told of no restarts
    if fields["restart_delay"] < turn or not fields.get("restarts"):
        return False
    return bool(now < fields["placed_at"] + 2 * fields["restart_delay"])


def _select(waiting: Ordering, plan: Plan, rivals: Rivals) -> tuple[list[JobView], list[JobView]]:
    """The waiting jobs to start and the running ones to stop."""
    budget = {resource: pool.total - pool.used for resource, pool in plan.ledger.pools.items()}
    if not plan.ledger.all_up():
        budget = {resource: pool.spare for resource, pool in plan.ledger.pools.items()}
    at_risk = _at_risk(waiting.walk(), dict(budget), rivals)
    for _, _, rival in at_risk:
        _credit(budget, rival, 1)
    starting: list[JobView] = []
    stopping: list[JobView] = []
    walk = waiting.walk()
    affordable = walk.shapes.within(walk.all, budget)
    while job := next_in_turn(walk, affordable, at_risk):
        if _covers(budget, job):
            _credit(budget, job, -1)
            if not job.placement:
                starting.append(job)
        elif job.placement:
            stopping.append(job)
        else:
            affordable = walk.shapes.within(affordable, budget)
    return starting, stopping if starting else []


def _at_risk(walk: LaneIndex, budget: dict[str, int], rivals: Rivals) -> list[Entry]:
    """The worst rivals, just so many that all jobs ahead of the others could run without them."""
    count = 0
    while (head := walk.peek(walk.all)) and (rival := rivals.behind(head, count)):
        if _covers(budget, head[2]):
            _credit(budget, head[2], -1)
            walk.next(walk.all)
        else:
            _credit(budget, rival, 1)
            count += 1
    return rivals.seen[:count]


def _covers(budget: dict[str, int], job: JobView) -> bool:
    for resource, amount in job.shape.totals.items():  # noqa: SIM110 (twice as fast as all)
        if budget[resource] < amount:
            return False
    return True


def _credit(budget: dict[str, int], job: JobView, sign: int) -> None:
    for resource, amount in job.shape.totals.items():
        budget[resource] += sign * amount


def _evict_for(plan: Plan, entry: Entry, placer: Placer, rivals: Rivals) -> None:
    """Stop the rivals behind a job in turn until it fits, and leave them be if it never does."""
    stopped, position = [], 0
    while victim := rivals.behind(entry, position):
        position += 1
        if plan.placement(victim):
            plan.release(victim)
            stopped.append(victim)
            if plan.place(entry[2], placer):
                break
    for victim in reversed(stopped):
        plan.keep(victim)
