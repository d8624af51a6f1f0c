"""What the scheduler has not been told yet."""

from collections.abc import Callable, Iterable, Mapping

from emulator.cluster.ledger import Ledger
from emulator.engine.job import Job
from emulator.support.data import Data

TRIGGERS = ("slot", "arrival", "completion", "release", "node")


class News:
    """Notes which jobs and nodes changed, and describes them only when a round is sent."""

    def __init__(self, ledger: Ledger, hidden_on: Callable[[int], Iterable[Job]]) -> None:
        self._ledger = ledger
        self._hidden_on = hidden_on
        """The jobs on a node that the scheduler is not shown."""
        self.traits: Data = {}
        """What the scheduler said of itself in `hello`."""
        self.triggers: frozenset[str] = frozenset()
        self.oracle = self.fills_estimates = self.only_when_waiting = self.fixed_sizes = False
        self.observes = True
        self.revealed_truth = False
        self.head_of_line = self.blocked = False
        """`blocked` while such a scheduler has seen every job, and left some waiting."""
        self.due = False
        """Whether one of the scheduler's triggers has fired."""
        self.arrived: dict[str, Job] = {}
        self.finished: list[str] = []
        self.finished_at: list[float] = []
        self.changed: dict[str, Job] = {}
        self.moved: dict[str, Job] = {}
        self.nodes: set[int] = set()

    def subscribe(self, traits: Data) -> None:
        self.traits = traits
        self.triggers = frozenset(traits["triggers"])
        self.oracle = traits.get("oracle", False)
        self.fills_estimates = traits.get("fill_estimates", False)
        self.only_when_waiting = traits.get("only_when_waiting", False)
        self.fixed_sizes = traits.get("fixed_sizes", False)
        self.head_of_line, self.blocked = traits.get("head_of_line", False), False
        self.observes = traits.get("observe", True)
        self.revealed_truth |= self.oracle

    def trigger(self, event: str) -> None:
        if event in self.triggers:
            self.due = True

    def job_finished(self, job: Job, time: float) -> None:
        if self.changed or self.moved:
            self.changed.pop(job.id, None)
            self.moved.pop(job.id, None)
        if job.id in self.arrived:
            del self.arrived[job.id]
        else:
            self.finished.append(job.id)
            self.finished_at.append(time)
        if "completion" in self.triggers:
            self.due = True

    def round(self, number: int) -> Data:
        """The payload of `schedule`: everything since the last one."""
        arrived, updated, nodes = [], [], []
        if self.changed or self.moved:
            updated, self.changed, self.moved = self._updates(), {}, {}
        if len(self.arrived) == 1:
            arrived.append(self._describe(self.arrived.popitem()[1]))
        elif self.arrived:
            arrived, self.arrived = self._describe_all(self.arrived.values()), {}
        if self.nodes:
            nodes, self.nodes = [self._describe_node(node) for node in sorted(self.nodes)], set()
        finished, finished_at, self.finished, self.finished_at = (
            self.finished,
            self.finished_at,
            [],
            [],
        )
        return {
            "round": number,
            "arrived": arrived,
            "finished": finished,
            "finished_at": finished_at,
            "updated": updated,
            "nodes": nodes,
        }

    def present_state(self, jobs: Iterable[Job]) -> Data:
        """The nodes and jobs of `welcome`, after which there is no news."""
        self.finished, self.finished_at, self.nodes = [], [], set()
        self.arrived, self.changed, self.moved = {}, {}, {}
        return {
            "nodes": [self._describe_node(node.id) for node in self._ledger.nodes],
            "jobs": self._describe_all(job for job in jobs if job.visible),
        }

    def _describe_node(self, node: int) -> Data:
        """`held` includes hidden jobs, and `capacity` is what it leaves for placements."""
        description = self._ledger.describe(node)
        held = dict(description["held"])
        for job in self._hidden_on(node):
            for on, role, count in job.placement:
                for resource, amount in job.shape.roles[role].demand.items() if on == node else ():
                    held[resource] = held.get(resource, 0) + amount * count
        if held:
            left = {r: whole - held.get(r, 0) for r, whole in description["capacity"].items()}
            description.update(held=held, capacity=left)
        return description

    def _describe_all(self, jobs: Iterable[Job]) -> list[Data]:
        return [self._describe(job) for job in sorted(jobs, key=lambda job: job.order)]

    def _describe(self, job: Job) -> Data:
        kind, shape, spec = job.kind, job.shape, job.spec
        description = {
            "id": job.id,
            "kind": kind.name,
            "order": job.order,
            "submitted": job.submitted,
            "placement": job.placement,
            "shape": shape.id,
            "roles": shape.description,
            "constraints": shape.constraints,
            "tenant": spec.get("tenant", ""),
            "priority": spec.get("priority", 0),
            "estimate": spec.get("estimate"),
            "restart_delay": kind.restart_delay(job),
        }
        if self.observes:
            description.update(_measurements(job))
        if declared := kind.declare(job):
            description.update(declared)
        if self.oracle:
            description["truth"] = kind.truth(job)
        if self.fills_estimates and description["estimate"] is None:
            description["estimate"] = kind.truth(job).get("duration")
            self.revealed_truth = True
        return description

    def _updates(self) -> list[Data]:
        updates = []
        for job in (self.changed | self.moved).values():
            if job.id not in self.arrived:
                update = _measurements(job) if self.observes else {}
                update["id"] = job.id
                if job.id in self.moved:
                    update["placement"] = job.placement
                updates.append(update)
        return updates

    def snapshot(self) -> Data:
        return {
            "traits": self.traits,
            "revealed_truth": self.revealed_truth,
            "due": self.due,
            "blocked": self.blocked,
            "jobs": [list(self.arrived), list(self.changed), list(self.moved)],
            "finished": [self.finished, self.finished_at],
            "nodes": sorted(self.nodes),
        }

    def restore(self, state: Data, jobs: Mapping[str, Job]) -> None:
        self.revealed_truth, self.due = state["revealed_truth"], state["due"]
        if state["traits"]:
            self.subscribe(state["traits"])
        self.blocked = state["blocked"]
        self.arrived, self.changed, self.moved = (
            {i: jobs[i] for i in ids} for ids in state["jobs"]
        )
        self.finished, self.finished_at = state["finished"]
        self.nodes = set(state["nodes"])


def _measurements(job: Job) -> Data:
    return {
        "restarts": job.restarts,
        "placed_at": job.placed_at,
        "attained": [job.gpu_seconds, job.since, job.gpus],
        "observed": job.kind.observe(job),
    }
