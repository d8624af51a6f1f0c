"""The shared kind: a task runs on one host, and shares its cores with the host's other tasks."""

import math

from emulator.cluster.shape import UNIT, Placement, Shape, role
from emulator.engine.job import Job
from emulator.engine.kind import Kind
from emulator.engine.lifecycle import COMPLETED, UNFINISHED
from emulator.engine.world import World
from emulator.jobs.shared.fields import CostWeights, TaskDeclared, TaskSpec
from emulator.jobs.shared.params import SharedParams
from emulator.protocol import Entry, Fields
from emulator.services.power.service import HOUR, Power
from emulator.support.data import Data
from emulator.support.saved import Saved

ROLE = "worker"
TYPICAL_SLOTS = 3.0
"""The work, in slots, that is expected of a task when nothing is known of it."""
_TOLERANCE = 1e-9
_TOTALS = ("intervals", "completed", "work", "response", "deadlines", "missed")
_CLOSED = ("closed_joules", "closed_delay", "closed_effort")


class Task(Job):
    __slots__ = ("expected_work",)
    expected_work: float
    spec: TaskSpec


class Shared(Kind[Task]):
    """Its spec is a `TaskSpec`.

    With m tasks on c unreserved cores, each advances at the host's speed × min(1, c / m).
    """

    name = "shared"
    length_field = "work"
    columns = ("application", "work", "deadline", "missed_deadline")
    saved = Saved(
        totals="_totals",
        history="_history",
        rebuilt="_settings _slot _cores _top_speed _free_cores _shape _tasks",
    )

    def __init__(self, world: World) -> None:
        super().__init__(world)
        params = world.params
        for index, group in enumerate(params.cluster.filled_groups()):
            if group.cpu is None:
                key = f"cluster.groups.{index}.cpu" if params.cluster.groups else "cluster.cpu"
                raise params.error(key, "is required, as shared tasks divide a host's cores")
        hosts = [node for node in world.nodes[: params.cluster.size] if node.capacity["cpu"]]
        if not hosts:
            raise params.error("cluster.cpu", "is 0 on every node, but shared tasks need cores")
        self._settings = params.section(SharedParams)
        self._slot = params.clock.slot
        self._cores = sum(node.capacity["cpu"] for node in hosts)
        self._top_speed = max(node.speed for node in hosts)
        self._free_cores = world.ledger.pools["cpu"].free
        self._shape: Shape | None = None
        self._tasks = [0] * len(world.nodes)
        self._totals: dict[str, float] = dict.fromkeys(_TOTALS + _CLOSED, 0)
        self._history: dict[str, list[float]] = {}
        """The count and the total work of each application's completed tasks."""

    def start(self) -> None:
        self._label_nodes()

    def create(self, spec: TaskSpec) -> Task:
        if self._shape is None:
            self._shape = self.world.shape({ROLE: role({}, 1, 1, 1)})
        task = Task(spec, self, self._shape, spec["work"])
        estimate = spec.get("estimate")
        task.expected_work = self._usual_work(spec) if estimate is None else estimate
        return task

    def rejection_reason(self, job: Task) -> str | None:
        return None

    def declare(self, job: Task) -> TaskDeclared:
        return {
            "application": job.spec.get("application", ""),
            "deadline": job.spec.get("deadline"),
            "estimate": job.expected_work,
        }

    def truth(self, job: Task) -> Fields:
        return {"work": job.work}

    def refusal_reason(
        self, job: Task, placement: Placement, entry: Entry
    ) -> tuple[str, str] | None:
        if placement and not self.world.nodes[placement[0][0]].capacity["cpu"]:
            return "constraint", f"node {placement[0][0]} has no cores"
        return None

    # Sharing cores.

    def cores_wanted(self, node: int) -> float:
        return self._tasks[node]

    def moved(self, job: Task, previous: Placement) -> float:
        if previous:
            self._tasks[previous[0][0]] -= 1
        if job.placement:
            self._tasks[job.placement[0][0]] += 1
        return super().moved(job, previous)

    def run(self, job: Task) -> None:
        self.world.set_rate(job, self._rate(job.placement[0][0]))

    def reached(self, job: Task) -> None:
        self._tasks[job.placement[0][0]] -= 1
        self.world.end(job, COMPLETED)

    def stopping(self, job: Task) -> None:
        if job.placement:
            self._tasks[job.placement[0][0]] -= 1

    def residents_changed(self, nodes: list[int]) -> None:
        world = self.world
        for node in nodes:
            if self._tasks[node]:
                rate = self._rate(node)
                for job in world.jobs_on(node):
                    if job.rate != rate and job.kind is self and not job.delayed:
                        world.set_rate(job, rate)

    def _rate(self, node: int) -> float:
        share = self._free_cores[node] / UNIT / self._tasks[node]
        return self.world.nodes[node].speed * min(1.0, share)

    # The objective.

    def total_cost(self) -> float:
        """The sum of the intervals' costs so far."""
        return self._cost(self._joules(), self._delay_so_far())

    def _cost(self, joules: float, delay: float) -> float:
        weights = self._weights()
        return float(weights["per_watt"] * joules + weights["per_delay"] * delay) / self._slot

    def _weights(self) -> CostWeights:
        """An interval costs `per_watt` × mean draw + `per_delay` × mean Σ(1 − rate / top speed)."""
        weight, power = self._settings.energy_weight, self._power()
        peak = power.full_watts if power else 0.0
        return {
            "per_watt": weight / peak if peak else 0.0,
            "per_delay": (1 - weight) / self._cores,
            "top_speed": self._top_speed,
            "effort_price": self._settings.effort_price,
        }

    def _label_nodes(self) -> list[int]:
        """Returns the nodes whose label this changed."""
        weights = self._weights()
        changed = [node for node in self.world.nodes if node.labels.get("cost") != weights]
        for node in changed:
            node.labels = {**node.labels, "cost": weights}
        return [node.id for node in changed]

    def _power(self) -> Power | None:
        power = self.world.services.get(Power.name)
        return power if isinstance(power, Power) else None

    def _joules(self) -> float:
        power = self._power()
        return power.joules() if power else 0.0

    def _delay_so_far(self) -> float:
        """The integral of Σ(1 − rate / top speed). Waiting, and lost work, count in full."""
        now, present, work = self.world.now, self._totals["response"], self._totals["work"]
        for job in self.world.jobs.values():
            if job.kind is self:
                present += now - job.submitted
                work += job.done_at(now)
        return present - work / self._top_speed

    # Accounts.

    def job_submitted(self, job: Job) -> None:
        if job.kind is self:
            self._totals["intervals"] = math.floor(job.submitted / self._slot + _TOLERANCE) + 1

    def job_ended(self, job: Job, status: str) -> Fields | None:
        if not isinstance(job, Task):
            return None
        totals, spec = self._totals, job.spec
        response, deadline = self.world.now - job.submitted, spec.get("deadline")
        given_up = status not in (COMPLETED, UNFINISHED)
        missed = deadline is not None and (given_up or response > deadline + _TOLERANCE)
        totals["deadlines"] += deadline is not None
        totals["missed"] += missed
        # An unfinished task stays among the world's jobs, and its delay is counted there.
        if status == COMPLETED:
            totals["completed"] += 1
            totals["response"] += response
            totals["work"] += job.work
            history = self._history.setdefault(spec.get("application", ""), [0, 0.0])
            history[0] += 1
            history[1] += job.work
        return {
            "application": spec.get("application"),
            "work": float(job.work),
            "deadline": None if deadline is None else float(deadline),
            "missed_deadline": None if deadline is None else int(missed),
        }

    def _usual_work(self, spec: TaskSpec) -> float:
        everything = [self._totals["completed"], self._totals["work"]]
        count, work = self._history.get(spec.get("application", ""), everything)
        return work / count if count else TYPICAL_SLOTS * self._slot

    def close_slot(self) -> Fields:
        totals = self._totals
        so_far = dict(
            zip(_CLOSED, (self._joules(), self._delay_so_far(), self._effort()), strict=True)
        )
        joules, delay, effort = (total - totals[name] for name, total in so_far.items())
        totals.update(so_far)
        return {
            "shared_cost": round(self._cost(joules, delay), 6),
            "effort": effort,
            "missed_deadlines": totals["missed"],
            "hosts_in_use": len(self._tasks) - self._tasks.count(0),
        }

    def summary(self) -> Fields:
        totals, joules, delay = self._totals, self._joules(), self._delay_so_far()
        intervals = totals["intervals"] or 1
        cost, effort = self._cost(joules, delay) / intervals, self._effort() / intervals
        completed, deadlines, power = totals["completed"], totals["deadlines"], self._power()
        return {
            "cost": round(cost, 6),
            "priced_cost": round(cost + self._settings.effort_price * effort, 6),
            "intervals": totals["intervals"],
            "energy_wh": round(joules / HOUR, 6) if power and power.full_watts else None,
            "delay_seconds": round(delay, 3),
            "avg_response": round(totals["response"] / completed, 3) if completed else None,
            "missed_deadlines": totals["missed"],
            "missed_share": round(totals["missed"] / deadlines, 6) if deadlines else None,
            "effort": round(effort, 3),
        }

    def _effort(self) -> float:
        return self.world.counters.get("effort", 0.0)

    def restore(self, state: Data) -> None:
        super().restore(state)
        for job in self.world.jobs.values():
            if job.kind is self and job.placement:
                self._tasks[job.placement[0][0]] += 1
        for node in self._label_nodes():  # a branch may have changed the weights
            self.world.publish(node)
