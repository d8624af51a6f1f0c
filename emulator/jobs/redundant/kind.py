# cython: annotation_typing=True
"""The life of a redundant job: launch, results one by one, and cancelling the rest."""

from math import inf
from typing import Any

from emulator.cluster.nodes import Node
from emulator.cluster.shape import Placement, Shape, role
from emulator.engine.job import Job
from emulator.engine.kind import Kind
from emulator.engine.lifecycle import COMPLETED
from emulator.engine.world import World
from emulator.jobs.redundant.fields import (
    RedundantDeclared,
    RedundantEntry,
    RedundantObserved,
    RedundantSpec,
)
from emulator.jobs.redundant.job import PRIMARY, REDUNDANT, RedundantJob, StragglerModel
from emulator.jobs.redundant.node_periods import NodePeriods
from emulator.jobs.redundant.outcomes import Outcome, Outcomes, QueueTrend
from emulator.jobs.redundant.params import StragglerParams
from emulator.jobs.redundant.task_slowdowns import TaskSlowdowns
from emulator.protocol import Fields
from emulator.support.data import Data
from emulator.support.errors import excerpt
from emulator.support.saved import Nested, Saved


class Redundant(Kind[RedundantJob]):
    """Its spec is a `RedundantSpec`. Each task is one entry of the placement, on its own node."""

    name = "redundant"
    length_field = "base_duration"
    entry_keys = frozenset({"relaunch"})
    columns = ("tasks", "launched_tasks", "base_duration", "slowdown", "cancelled_cpu_seconds")
    saved = Saved(
        by_tasks="_by_tasks",
        counts="_counts",
        model=Nested("_model"),
        outcomes=Nested("_outcomes"),
        queue=Nested("_queue"),
        rebuilt="_shapes _fitting_nodes",
    )

    def __init__(self, world: World) -> None:
        super().__init__(world)
        settings = world.params.section(StragglerParams)
        self._model: StragglerModel
        self._by_tasks = settings.model == "tasks"
        if self._by_tasks:
            self._model = TaskSlowdowns(world, settings)
        else:
            self._model = NodePeriods(world, settings, self)
        self._shapes: dict[tuple[int, float], Shape] = {}
        self._fitting_nodes: dict[tuple[float, int], int] = {}
        """By a task's cores and the cluster's size, how many nodes could hold such a task."""
        self._outcomes, self._queue = Outcomes(), QueueTrend()
        self._counts = {"relaunches": 0, "evicted_tasks": 0}

    def create(self, spec: RedundantSpec) -> RedundantJob:
        key = spec["tasks"], spec["task_cpus"]
        shape = self._shapes.get(key)
        if shape is None:
            shape = self._shapes[key] = self._shape(*key)
        return RedundantJob(spec, self, shape)

    def _shape(self, tasks: int, cpus: float) -> Shape:
        demand, spare_nodes = {"cpu": cpus}, max(0, len(self.world.nodes) - tasks)
        roles = {
            PRIMARY: role(demand, tasks, tasks, tasks, per_node=1),
            REDUNDANT: role(demand, 0, 0, spare_nodes, per_node=1),
        }
        return self.world.shape(roles)

    def rejection_reason(self, job: RedundantJob) -> str | None:
        tasks, cpus, size = job.missing, job.task_cpus, self.world.largest_size()
        if (fitting := self._fitting_nodes.get((cpus, size))) is None:
            fitting = sum(node.capacity.get("cpu", inf) >= cpus for node in self.world.nodes[:size])
            self._fitting_nodes[cpus, size] = fitting
        if fitting < tasks:
            return f"needs {tasks} nodes with {cpus:g} cpu; there are {fitting}"
        return None

    def job_submitted(self, job: Job) -> None:
        self._queue.arrival(self.world.now, self.world.waiting)

    # What the scheduler sees and decides.

    def declare(self, job: RedundantJob) -> RedundantDeclared:
        size = job.work * job.task_cpus * (job.spec["tasks"] if self._by_tasks else 1)
        return {"base_duration": job.work, "size": size}

    def observe(self, job: RedundantJob) -> RedundantObserved:
        results = job.spec["tasks"] - job.missing
        return {"progress": [job.done, job.since, job.rate], "results": results}

    def truth(self, job: RedundantJob) -> Fields:
        return {"duration": job.work}

    def refusal_reason(
        self, job: RedundantJob, placement: Placement, entry: RedundantEntry
    ) -> tuple[str, str] | None:
        tasks, needed = len(placement), job.needed
        if tasks > needed and len({node for node, _, _ in placement}) < tasks:
            return "constraint", "its tasks need a node each"
        if 0 < tasks < needed:
            return "bad_count", f"{tasks} tasks cannot give the {needed} results that it needs"
        if len(entry) > 1:
            after = entry.get("relaunch", False)
            if not isinstance(after, int | float) or after < 0:
                cause = "should be true, false or a number of base durations"
                return "bad_relaunch", f"relaunch {cause}, not {excerpt(after)}"
        return None

    def configure(self, job: RedundantJob, entry: RedundantEntry) -> None:
        after = entry["relaunch"]
        job.relaunch_after = 0.0 if after is True else inf if after is False else after * job.work
        if job.states:
            self._await(job, self._model.next_end(job))

    def equivalent(self, placement: Placement, other: Placement) -> bool:
        return sorted(placement) == sorted(other)

    def trims(self, job: RedundantJob, placement: Placement) -> bool:
        kept = set(placement)
        return len(kept) == len(placement) and kept < set(job.placement)

    def trimmed(self, job: RedundantJob, previous: Placement) -> None:
        self._counts["evicted_tasks"] += len(previous) - len(job.placement)
        self._drop_tasks(job, previous)

    # How work advances.

    def moved(self, job: RedundantJob, previous: Placement) -> float:
        if job.states:
            job.saved = self._progress(job, previous)
            job.states = []
        return self.world.restart_delay if job.restarts else self.world.start_delay

    def run(self, job: RedundantJob) -> None:
        if job.states:
            self._model.speeds_changed(job)
            self._await(job, self._model.next_end(job))
            return
        # Results from before a stop count again, as tasks with no work left.
        job.missing = job.spec["tasks"]
        job.launched, job.launched_at = len(job.placement), self.world.now
        self._await(job, self._model.launch(job))
        job.saved = None

    def _await(self, job: RedundantJob, end: float) -> None:
        relaunch = job.launched_at + job.relaunch_after
        self.world.set_rate(job, 1.0, end if end < relaunch else relaunch)

    def reached(self, job: RedundantJob) -> None:
        # Under `TaskSlowdowns` a task's state is its end. If none has ended, a relaunch is due.
        world: World = self.world
        ends = job.states
        if not self._by_tasks or (end := min(ends)) > world.now:
            self._relaunch(job)
        elif job.missing == 1:
            self._complete(job)
        else:
            self._end_task(job, ends.index(end))
            world.set_due(job, min(job.launched_at + job.relaunch_after, *ends))

    def timer(self, data: Any) -> None:
        assert isinstance(self._model, NodePeriods)
        for job, ended in self._model.tick():
            for index in reversed(ended[: job.missing]):
                if job.missing == 1:
                    self._complete(job)
                else:
                    self._end_task(job, index)

    def _end_task(self, job: RedundantJob, index: int) -> None:
        del job.states[index]
        job.missing -= 1
        others = job.placement[:index] + job.placement[index + 1 :]
        self.world.move(job, others, "task ended", restart=False)

    def node_changed(self, node: Node) -> None:
        if isinstance(self._model, TaskSlowdowns):
            self._model.speeds[node.id] = node.speed

    def _complete(self, job: RedundantJob) -> None:
        if len(job.states) > 1:
            self._cancel(job, len(job.states) - 1)
        job.missing, job.states = 0, []
        self.world.end(job, COMPLETED)

    def stopping(self, job: RedundantJob) -> None:
        self._cancel(job, len(job.states))
        job.states = []

    def _cancel(self, job: RedundantJob, tasks: int) -> None:
        job.cancelled += tasks * job.task_cpus * (self.world.now - job.launched_at)

    def _relaunch(self, job: RedundantJob) -> None:
        self._counts["relaunches"] += 1
        self._cancel(job, len(job.states))
        job.launched_at, job.relaunch_after = self.world.now, inf
        self._await(job, self._model.launch(job))

    def _drop_tasks(self, job: RedundantJob, previous: Placement) -> None:
        """Cancel the tasks whose nodes are no longer in the placement."""
        if job.states:
            self._cancel(job, len(previous) - len(job.placement))
            states = {entry[0]: state for entry, state in zip(previous, job.states, strict=True)}
            job.states = [states[node] for node, _, _ in job.placement]
            self._await(job, self._model.next_end(job))

    def _progress(self, job: RedundantJob, placement: Placement) -> list[float]:
        left = self._model.work_left(job, [node for node, _, _ in placement])
        return [0.0] * (job.spec["tasks"] - job.missing) + left

    # Faults.

    def survives(self, job: RedundantJob, node: int) -> bool:
        previous = job.placement
        others = [other for other, _, _ in previous if other != node]
        needed = job.needed
        if len(others) < needed:
            return False
        # A redundant task takes the place of a lost primary one, so that it is not evicted.
        roles = [PRIMARY] * needed + [REDUNDANT] * (len(others) - needed)
        placement = tuple([(other, name, 1) for other, name in zip(others, roles, strict=True)])
        self.world.move(job, placement, "node down", restart=False)
        self._drop_tasks(job, previous)
        return True

    def checkpoint(self, job: RedundantJob) -> Any:
        left = self._progress(job, job.placement) if job.states else job.saved
        return [job.done_at(self.world.now), left]

    def roll_back(self, job: RedundantJob, checkpoint: Any) -> None:
        job.done, job.saved = checkpoint
        job.missing = job.spec["tasks"] - (job.saved or []).count(0.0)

    # Outputs.

    def job_ended(self, job: Job, status: str) -> Fields | None:
        if not isinstance(job, RedundantJob) or job.order >= self.world.reported:
            return None
        slowdown = None
        if status == COMPLETED:
            response = self.world.now - job.submitted
            slowdown = response / job.work
            self._outcomes.pending.append(
                Outcome(
                    slowdown, response, job.run_time, job.cpu_seconds, job.cancelled, job.launched
                )
            )
        return {
            "tasks": job.spec["tasks"],
            "launched_tasks": job.launched,
            "base_duration": job.work,
            "slowdown": slowdown,
            "cancelled_cpu_seconds": job.cancelled,
        }

    def close_slot(self) -> Fields:
        self._outcomes.count_pending()
        return {}

    def summary(self) -> Fields:
        growth = self._queue.growth()
        return {
            **self._outcomes.figures(),
            **self._counts,
            "capped": int(self.world.counters.get("capped", 0)),
            "unstable": growth > 0,
            "queue_growth": round(growth, 6),
        }

    def restore(self, state: Data) -> None:
        if state["by_tasks"] != self._by_tasks:
            raise self.world.params.error(
                "stragglers.model", "cannot change part-way through a run"
            )
        super().restore(state)
