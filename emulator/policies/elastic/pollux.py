"""Pollux (Qiao et al., OSDI 2021)."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import model_validator

from emulator.config.fields import key_error, setting
from emulator.jobs.elastic.job import node_counts
from emulator.policies import Decision, JobView, Plan, Policy, PolicyOptions, View
from emulator.policies.elastic import joint
from emulator.policies.elastic.autoscaling import Autoscaler
from emulator.policies.elastic.genetic import Front, GeneticSearch
from emulator.policies.elastic.goodput import Goodputs, restart_factor, size_cap
from emulator.policies.elastic.objective import Demand, Objective, dynamic_search
from emulator.policies.elastic.pieces import gpus_by_node, place_rows, tune_batches
from emulator.policies.elastic.search import Cluster
from emulator.policies.elastic.virtual_nodes import Remembered, VirtualNodes, needs_one_type
from emulator.support.data import Data


class PolluxOptions(PolicyOptions):
    fairness: float = setting(
        -1.0, "The exponent of the mean of speedups: 1 is their sum, lower is fairer", ge=-10, le=10
    )
    avoid_interference: bool = setting(True, "Allow only one distributed job on a node")
    max_job_gpus: int = setting(64, "The most GPUs for one job", ge=1)
    max_job_nodes: int = setting(16, "The most nodes for one job", ge=1, le=1_000_000)
    restart_penalty: float | None = setting(
        None, "The delay that a move is expected to cost; left out, the job's own", "s", ge=0
    )
    shuffle_factor: float = setting(
        1.0, "Scales the speedup of a job that gains on one node and loses on another", gt=0, le=1
    )
    search: Literal["dynamic", "genetic"] = setting(
        "dynamic", "A dynamic programme with local search, or the original's NSGA-II"
    )
    population: int = setting(100, "The genetic search's population", ge=2, le=10_000)
    generations: int = setting(100, "Its generations for each decision", ge=2)
    joint: bool = setting(
        False, "Search at every event, and place the inference requests that miss the cache too"
    )
    grow_between_slots: bool = setting(False, "With `joint`, let training grow at any event")
    min_nodes: int | None = setting(
        None, "The least size when autoscaling; left out, the size at the start", ge=1
    )
    low_utility: float = setting(0.35, "Shrink the cluster below this speedup for each GPU", ge=0)
    high_utility: float = setting(0.65, "Grow it above this, up to `cluster.max_nodes`", gt=0)

    @model_validator(mode="after")
    def _band_is_open(self) -> Self:
        if self.low_utility >= self.high_utility:
            raise key_error("low_utility", f"should be below high_utility, {self.high_utility:g}")
        return self


class Pollux(Policy):
    """Tunes batch sizes, and shares GPUs for the best mean of the jobs' fitted speedups."""

    Options = PolluxOptions
    kinds = {"elastic", "inference"}
    triggers = {"slot"}

    def start(self) -> None:
        self.goodputs = Goodputs()
        self._autoscaler = Autoscaler(self.options.low_utility, self.options.high_utility)
        self._first_size: int | None = None
        self._front: Front = []
        self._virtual: VirtualNodes | None = None
        self._virtual_rows: Remembered = {}
        if self.options.joint:
            self.triggers, self.places = set(joint.TRIGGERS), {"inference"}

    def decide(self, view: View) -> Decision:
        self.goodputs.forget(view.finished)
        plan, jobs = view.plan(), self.jobs(view)
        if not jobs or not (self._may_grow(view) or joint.waiting_requests(view)):
            return plan.decision()
        typed = needs_one_type(jobs)
        self._virtual = VirtualNodes(plan, jobs, self._virtual_rows) if typed else None
        size = view.ledger.size if joint.between_slots(view) else self._size(view, jobs)
        resized = size != view.ledger.size
        if resized:
            plan.resize(size)
            self._virtual = VirtualNodes(plan, jobs, self._virtual_rows) if typed else None
        rows, self._front = self._allocate(view, jobs, gpus_by_node(view, jobs))
        self.apply(plan, jobs, rows)
        decision = plan.decision()
        if resized:
            decision.log = [{"event": "cluster resized", "nodes": size}]
            decision.counters = {"resizes": 1}
        return decision

    def jobs(self, view: View) -> list[JobView]:
        """The jobs to search over, least served first."""
        jobs = [job for job in view.jobs if job.fields["kind"] == "elastic"]
        return sorted(joint.waiting_requests(view) + jobs, key=lambda job: job.attained)

    def demand(self, job: JobView, now: float, fair_share: int, node_gpus: int) -> Demand:
        present, penalty = node_counts(job.placement), self.options.restart_penalty
        most = max(size_cap(job, self.options.max_job_gpus), sum(present.values()))
        if len(present) == 1:
            node_gpus = max(node_gpus, *present.values())
        speedups = self.goodputs.speedups(job, most, node_gpus, fair_share)
        delay = job.restart_delay if penalty is None else penalty
        return Demand(job.id, speedups, present, restart_factor(job, now, delay))

    def apply(self, plan: Plan, jobs: list[JobView], rows: list[dict[int, int]]) -> None:
        if self._virtual:
            self._virtual_rows = self._virtual.give(dict(zip(jobs, rows, strict=True)))
        else:
            place_rows(plan, dict(zip(jobs, rows, strict=True)))
        tune_batches(plan, [job for job in jobs if job.fields["kind"] == "elastic"])

    def _may_grow(self, view: View) -> bool:
        if self.options.joint:
            return self.options.grow_between_slots or not joint.between_slots(view)
        return view.now > 0  # the first decision comes at the end of the first slot

    def _demand(self, view: View, job: JobView, fair_share: int, node_gpus: int) -> Demand:
        if job.kind == "inference":
            return joint.request_demand(job, fair_share)
        demand = self.demand(job, view.now, fair_share, node_gpus)
        return joint.training_demand(demand, self._may_grow(view)) if self.options.joint else demand

    def _allocate(
        self, view: View, jobs: list[JobView], capacity: Sequence[int]
    ) -> tuple[list[dict[int, int]], Front]:
        options = self.options
        if self._virtual:
            capacity = self._virtual.capacity(capacity)
        if not any(capacity):
            return [{} for _ in jobs], []
        fair_share, node_gpus = -(-sum(capacity) // len(jobs)), max(capacity)
        demands = [self._demand(view, job, fair_share, node_gpus) for job in jobs]
        if self._virtual:
            demands = list(map(self._virtual.demand, demands))
        cluster = Cluster(capacity, options.avoid_interference, options.max_job_nodes)
        objective = Objective(options.fairness, options.shuffle_factor)
        if options.search == "dynamic":
            return dynamic_search(demands, cluster, objective), []
        search = GeneticSearch(demands, cluster, objective, self.random.getrandbits(63))
        return search.run(self._front, options.population, options.generations)

    def _size(self, view: View, jobs: list[JobView]) -> int:
        size = view.ledger.size
        if not (view.max_nodes or self.options.min_nodes):
            return size
        first = self._first_size = self._first_size or size
        least, most = self.options.min_nodes or first, view.max_nodes or first
        if least >= most:
            return size

        def utility(rows: Sequence[dict[int, int]], capacity: Sequence[int]) -> float:
            speedups = [
                self.goodputs.speedup(job, len(row), sum(row.values()))
                for job, row in zip(jobs, rows, strict=True)
                if job.fields["kind"] == "elastic"
            ]
            return sum(speedups) / sum(capacity) if any(capacity) else 1.0

        def probe(nodes: int) -> float:
            capacity = gpus_by_node(view, jobs, nodes)
            return utility(self._allocate(view, jobs, capacity)[0], capacity)

        now = utility([node_counts(job.placement) for job in jobs], gpus_by_node(view, jobs))
        return self._autoscaler.size(now, size, least, most, probe)

    def snapshot(self) -> Data:
        samples = self._autoscaler.samples
        state = {"front": self._front, "samples": samples, "first_size": self._first_size}
        return state | {"virtual_rows": self._virtual_rows}

    def restore(self, state: Data) -> None:
        self._front, self._first_size = state["front"], state["first_size"]
        self._autoscaler.samples = state["samples"]
        self._virtual_rows = state.get("virtual_rows", {})
