"""The cluster as kube-scheduler has it, kept like the emulator's."""

from collections import Counter, defaultdict
from typing import NamedTuple

from emulator.bridges.kubernetes import objects
from emulator.bridges.kubernetes.api_server import ADDED, DELETED, MODIFIED
from emulator.bridges.kubernetes.configuration import JOBS_PROFILE
from emulator.bridges.kubernetes.gangs import Tasks, pod_requests
from emulator.bridges.kubernetes.nodes import Nodes
from emulator.bridges.kubernetes.session import Session
from emulator.cluster.nodes import Node
from emulator.cluster.shape import Placement
from emulator.policies import JobView, View
from emulator.support.data import Data

_HIGHEST_PRIORITY = 10**9


class BoundPod(NamedTuple):
    pod: Data
    node: int
    tasks: Tasks


def priority_of(job: JobView) -> int:
    return max(-_HIGHEST_PRIORITY, min(round(job.priority), _HIGHEST_PRIORITY))


def placement_of(pods: list[BoundPod]) -> Placement:
    counts: Counter[tuple[int, str]] = Counter()
    for _, node, tasks in pods:
        for role, count in tasks:
            counts[node, role] += count
    return tuple((node, role, count) for (node, role), count in sorted(counts.items()))


class Mirror:
    """It follows the view, not its own decisions, so it can take over a run at any round."""

    def __init__(self, session: Session, nodes: Nodes) -> None:
        self._session, self._nodes = session, nodes
        self.pods: dict[str, list[BoundPod]] = {}
        """By job."""
        self.placements: dict[str, Placement] = {}
        """Of the jobs that have all their pods. The emulator knows nothing of the others' pods."""
        self.owners: dict[str, str] = {}
        """Each pod's job."""
        self._seen: dict[int, Node] = {}
        self._described: dict[int, Data] = {}

    @property
    def partial(self) -> set[str]:
        """The jobs that hold some of their pods, and wait for the rest."""
        return self.pods.keys() - self.placements.keys()

    def follow(self, view: View) -> bool:
        """Take in what has changed. Returns whether a pod that did not fit might fit now."""
        changed_nodes, updated = self._follow_nodes(view), {job.id for job in view.updated}
        stale = [
            name
            for name in self.pods
            if name not in view.by_id or view.by_id[name].placement != self.placements.get(name, ())
        ]
        # Pods that wait for the rest of their job may no longer suit their node or the job's shape.
        stale += [
            name
            for name in sorted(self.partial)
            if name in updated or any(bound.node in changed_nodes for bound in self.pods[name])
        ]
        for name in stale:
            self.remove(name)
        for job in view.running:
            if job.id not in self.placements:
                self._adopt(job)
        return bool(changed_nodes or stale)

    def spec(self, job: JobView, tasks: Tasks) -> Data:
        return objects.pod_spec(JOBS_PROFILE, pod_requests(job.shape, tasks), priority_of(job))

    def record(self, job: str, bound: BoundPod) -> None:
        self.pods.setdefault(job, []).append(bound)
        self.owners[objects.name_of(bound.pod)] = job

    def remove(self, job: str) -> list[BoundPod]:
        """Delete all the pods of a job."""
        pods = self.pods.pop(job, [])
        self.placements.pop(job, None)
        for bound in pods:
            del self.owners[objects.name_of(bound.pod)]
            self._session.change(DELETED, bound.pod)
        return pods

    def put_back(self, job: str, pods: list[BoundPod], placement: Placement) -> None:
        """Undo `remove` for a job that had this placement."""
        for bound in pods:
            self._session.change(ADDED, bound.pod)
            self.record(job, bound)
        self.placements[job] = placement

    def _follow_nodes(self, view: View) -> set[int]:
        changed = set()
        for number in self._nodes.order:
            # The view replaces a node's object when it hears of a change.
            if view.nodes[number] is self._seen.get(number):
                continue
            self._seen[number] = view.nodes[number]
            described = self._nodes.describe(view.ledger, number)
            if described != self._described.get(number):
                self._session.change(MODIFIED if number in self._described else ADDED, described)
                self._described[number] = described
                changed.add(number)
        return changed

    def _adopt(self, job: JobView) -> None:
        """A placement that is not the scheduler's becomes one pod on each of its nodes."""
        by_node: defaultdict[int, Tasks] = defaultdict(tuple)
        for node, role, count in job.placement:
            by_node[node] += ((role, count),)
        for node, tasks in by_node.items():
            pod = self._session.add_bound(self.spec(job, tasks), self._nodes.names[node])
            self.record(job.id, BoundPod(pod, node, tasks))
        self.placements[job.id] = job.placement
