"""The queue of waiting jobs, which the bridge keeps in the place of kube-scheduler's own."""

import heapq
import math
from collections.abc import Hashable, Sequence

from emulator.bridges.base import Remarks, turn_away
from emulator.bridges.kubernetes.gangs import Gang, NeverFits, gang_of
from emulator.bridges.kubernetes.mirror import BoundPod, Mirror, placement_of, priority_of
from emulator.bridges.kubernetes.nodes import Nodes
from emulator.bridges.kubernetes.session import Outcome, Session
from emulator.cluster.shape import Placement
from emulator.policies import Decision, JobView, View
from emulator.policies.ordering import fixed_key
from emulator.support.errors import excerpt

OFFERS, PREEMPTIONS = "kube_offers", "kube_preemptions"
PARTIAL, STRAYS = "kube_partial_placements", "kube_strays"

Victims = dict[str, tuple[list[BoundPod], Placement]]
"""What each job had before it was preempted."""


@fixed_key
def _urgency(job: JobView) -> float:
    return -job.priority


def _turn(job: JobView) -> tuple[float, int]:
    return _urgency(job), job.order


class PodQueue:
    def __init__(
        self, session: Session, nodes: Nodes, tolerated: Sequence[str], *, hold: bool
    ) -> None:
        """With `hold`, a job keeps the pods that it got while it waits for the rest."""
        self._session, self._nodes, self._tolerated, self._hold = session, nodes, tolerated, hold
        self._mirror = Mirror(session, nodes)
        self._remarks = Remarks(OFFERS, PREEMPTIONS, PARTIAL, STRAYS)
        self._gangs: dict[int, Gang | str] = {}
        """For each shape, its pods or why they never fit."""
        self._unfit: set[Hashable] = set()
        """What has failed since anything was last freed, and would only fail again."""
        self._last_failure = ""

    def decide(self, view: View) -> Decision:
        self._view, self._plan = view, view.plan()
        self._preempted: set[str] = set()
        self._turned_away: set[str] = set()
        self._lowest_running = min(map(priority_of, view.running), default=math.inf)
        if self._mirror.follow(view):
            self._unfit.clear()
        while self._go_through_queue():
            self._unfit.clear()
        if self._last_failure and not self._mirror.placements and view.ledger.all_up():
            stuck = "; jobs hold pods that others need" if self._mirror.pods else ""
            self._remarks.warn("nothing fits on the idle cluster", self._last_failure + stuck)
        self._last_failure = ""
        if strays := self._session.take_strays():
            self._remarks.counters[STRAYS] += strays
        return self._remarks.add_to(self._plan.decision())

    def _go_through_queue(self) -> bool:
        """By priority, then submission. It stops, with True, when a preemption has freed room."""
        view = self._view
        # The scan gives up on a shape at its first failure, which must not cost these their turn.
        others = sorted((view.by_id[n] for n in self._preempted | self._mirror.partial), key=_turn)
        for job in heapq.merge(view.waiting_by(_urgency).scan(self._hopeful), others, key=_turn):
            settled = job.id in self._mirror.placements or job.id in self._turned_away
            if not settled and self._attempt(job) not in self._unfit and self._try(job):
                return True
        return False

    def _hopeful(self, job: JobView) -> bool:
        return job.id in self._mirror.pods or self._attempt(job) not in self._unfit

    def _attempt(self, job: JobView) -> Hashable:
        """Equal for jobs whose next pod is the same."""
        nodes = tuple(bound.node for bound in self._mirror.pods.get(job.id, ()))
        return job.shape.id, priority_of(job), nodes

    def _try(self, job: JobView) -> bool:
        """Offer the pods that a job lacks. Returns whether that preempted others."""
        if isinstance(gang := self._gang(job), str):
            if job.shape.constraints.insists:
                return False  # it may fit once it stops waiting for its preferred level
            self._remarks.warn("job rejected", f"no nodes could hold the pods of {job.id}: {gang}")
            turn_away(self._plan, job)
            self._turned_away.add(job.id)
            return False
        if self._is_doomed(job, gang):
            self._unfit.add(self._attempt(job))
            return False
        mirror, victims = self._mirror, Victims()
        had = len(mirror.pods.get(job.id, ()))
        if all(self._bind_next_pod(job, gang, victims) for _ in gang.layout.pods[had:]):
            self._preempt(victims)
            self._start(job)
            return bool(victims)
        if not had and job.id in mirror.pods:
            self._remarks.counters[PARTIAL] += 1
        if not self._hold:
            mirror.remove(job.id)
            for name, (pods, placement) in victims.items():
                mirror.put_back(name, pods, placement)
            victims.clear()
        self._preempt(victims)
        self._unfit.add(self._attempt(job))
        return bool(victims)

    def _is_doomed(self, job: JobView, gang: Gang) -> bool:
        """Whether its pods would surely be rolled back. On `demo`, that is most of the offers."""
        if self._hold or len(gang.layout.pods) == 1 or self._plan.may_fit(job):
            return False
        return priority_of(job) <= self._lowest_running

    def _gang(self, job: JobView) -> Gang | str:
        shape, warn = job.shape, self._remarks.warn
        if priority_of(job) != job.priority:
            rule = "Kubernetes has whole priorities up to a billion"
            warn("priorities are rounded", f"{rule}, and {job.id} has {job.priority:g}", at_most=1)
        if shape.id not in self._gangs:
            if shape.shares_gpus:
                rule = "each task that asks for a part of a GPU takes a whole one"
                warn("GPUs are not shared", f"{rule}, starting with {job.id}", at_most=1)
            try:
                gang = gang_of(shape, self._view.nodes, self._nodes, self._tolerated)
                self._gangs[shape.id] = gang
            except NeverFits as cause:
                self._gangs[shape.id] = str(cause)
        return self._gangs[shape.id]

    def _bind_next_pod(self, job: JobView, gang: Gang, victims: Victims) -> bool:
        mirror = self._mirror
        earlier = mirror.pods.get(job.id, [])
        tasks = gang.layout.pods[len(earlier)]
        spec = mirror.spec(job, tasks)
        spec["tolerations"] = [{"key": key, "operator": "Exists"} for key in gang.tolerated]
        taken = [bound.node for bound in earlier]
        spec["affinity"] = self._nodes.affinity(
            gang.allowed_nodes(taken), gang.preferred_nodes(taken)
        )
        outcome = Outcome()
        while True:
            outcome = self._session.offer(spec, nominated=outcome.node)
            self._remarks.counters[OFFERS] += 1
            if not outcome.victims:
                break
            self._evict(job, outcome.victims, victims)
        if outcome.pod is None:
            self._last_failure = f"job {job.id}: {outcome.message}"
            return False
        if outcome.node not in self._nodes.ids:
            raise self._session.failure(f"put job {job.id} on no node: {excerpt(outcome.node)}")
        mirror.record(job.id, BoundPod(outcome.pod, self._nodes.ids[outcome.node], tasks))
        return True

    def _evict(self, job: JobView, pods: list[str], victims: Victims) -> None:
        """A job that loses one pod loses all."""
        mirror = self._mirror
        for name in sorted({mirror.owners.get(pod, job.id) for pod in pods}):
            if priority_of(self._view.by_id[name]) >= priority_of(job):
                raise self._session.failure(f"evicted a pod that job {job.id} does not outrank")
            placement = mirror.placements.get(name, ())
            victims[name] = mirror.remove(name), placement

    def _preempt(self, victims: Victims) -> None:
        for name, (_, placement) in victims.items():
            self._plan.release(self._view.by_id[name])
            self._preempted.add(name)
            self._remarks.counters[PREEMPTIONS] += bool(placement)

    def _start(self, job: JobView) -> None:
        placement, nodes = placement_of(self._mirror.pods[job.id]), self._view.nodes
        fault = job.shape.constraints.violation(placement, nodes)
        if fault or not self._plan.assign(job, placement):
            names = ", ".join(dict.fromkeys(nodes[node].name for node, _, _ in placement))
            cause = fault or "there is no room for it"
            raise self._session.failure(f"put job {job.id} on {names}, but {cause}")
        self._mirror.placements[job.id] = placement
