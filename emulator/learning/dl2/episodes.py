"""The runs that workers make: a baseline's to imitate, and the actor's own."""

from dataclasses import dataclass

import numpy as np

from emulator.config.schema import Params
from emulator.learning.dl2.exploration import Explorer
from emulator.policies import JobView
from emulator.policies.dl2.grants import Grants
from emulator.policies.dl2.policy import emptied
from emulator.policies.dl2.requests import STOP, JobFeatures, Steps, request
from emulator.policies.ps.baselines import Baseline
from emulator.policies.ps.slot_plan import PS, WORKER, SlotPlan, declared_epochs
from emulator.runtime.emulation import Emulation
from emulator.support.archive import Array
from emulator.support.errors import RunError
from emulator.support.models import Dense, softmax
from emulator.support.streams import derive_seed

Columns = dict[str, Array]
"""Arrays with a row a sample."""


@dataclass
class Episode:
    params: Params
    models: list[str]
    most_tasks: int
    hidden_share: float
    """Of the jobs in a slot, whose model the network is not told."""
    actor: Dense
    window: int | None
    explored_share: float = 0.0

    def features(self, plan: SlotPlan, random: np.random.Generator) -> JobFeatures:
        features = JobFeatures(plan, self.models, self.most_tasks)
        features.hide_models(random.random(len(plan.jobs)) < self.hidden_share)
        return features

    def generator(self) -> np.random.Generator:
        return np.random.default_rng(derive_seed(self.params.seed, "episode"))


def demonstrate(episode: Episode) -> Columns:
    """Run the params' baseline, and retell its grants as the actions of each job."""
    emulation, random, plan = Emulation(episode.params), episode.generator(), None
    teacher, slots = emulation.policy, []
    assert isinstance(teacher, Baseline)
    while (view := emulation.next_decision()) is not None:
        plan = emptied(plan, view)
        teacher.fill(plan)
        jobs, ps, workers, actions = np.array(retold(plan)).T
        features = episode.features(plan, random)
        allowed = features.allowed(jobs, ps, workers)
        kept = allowed[np.arange(len(jobs)), actions]
        rows = {"features": features.at(jobs, ps, workers), "allowed": allowed, "action": actions}
        slots.append({name: column[kept] for name, column in rows.items()})
        emulation.decide(plan.decision())
        emulation.records.clear()
    return _gathered(slots, episode)


def retold(plan: SlotPlan) -> list[tuple[int, int, int, int]]:
    """`(job, servers, workers, action)` for each grant beyond a first pair, and each job's stop."""
    ps, workers = [0] * len(plan.jobs), [0] * len(plan.jobs)
    rows = []
    for job, what, _ in plan.grants:
        if ps[job] and workers[job]:
            rows.append((job, ps[job], workers[job], what))
        ps[job] += what != WORKER
        workers[job] += what != PS
    return rows + [(job, max(1, ps[job]), max(1, workers[job]), STOP) for job in range(len(ps))]


def play(episode: Episode) -> tuple[Columns, Columns, float]:
    """Run the actor. Returns its actions, what came of each job's slot, and the mean JCT.

    An action's `outcome` is a row of the second table.
    """
    emulation, random, plan = Emulation(episode.params), episode.generator(), None
    actions: list[Columns] = []
    outcomes: list[Columns] = []
    counted = 0
    view = emulation.next_decision()
    while view is not None:
        plan = emptied(plan, view)
        grants, count = Grants(plan), len(plan.jobs)
        features = episode.features(plan, random)
        if growing := grants.first_pairs(range(count))[: episode.window]:
            largest = max(job.count() for job in plan.jobs)
            explorer = Explorer(random, random.random(count) < episode.explored_share, largest)
            steps = request(features, np.array(growing), episode.actor, explorer)
            actions.append(_samples(steps, grants.serve(steps), explorer.forced, counted))
        held = features.held(np.arange(count), np.array(plan.ps), np.array(plan.workers))
        scarce = held[:, held.sum(axis=0).argmax()] if grants.refused else np.zeros(count)
        truths = [emulation.world.jobs[job.id] for job in plan.jobs]
        began, before = view.now, [job.done_at(view.now) for job in truths]
        emulation.records.clear()
        emulation.decide(grants.decision(view))
        view = emulation.next_decision()
        world = emulation.world
        ended = {job["id"]: job["finished"] for job in emulation.records.jobs if job["finished"]}
        after = [job.work if job.id in ended else job.done_at(world.now) for job in truths]
        outcomes.append(
            {
                "slot": np.full(count, len(outcomes)),
                "model": np.array([_model_number(job, episode.models) for job in plan.jobs]),
                "seconds": np.array([ended.get(job.id, world.now) - began for job in truths]),
                "epochs": np.subtract(after, before),
                "declared": np.array([declared_epochs(job) for job in plan.jobs]),
                "scarce_share": scarce,
            }
        )
        counted += count
    assert emulation.summary is not None
    return _gathered(actions, episode), joined(outcomes), emulation.summary["avg_jct"]


def joined(tables: list[Columns]) -> Columns:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def _gathered(slots: list[Columns], episode: Episode) -> Columns:
    if not slots:
        raise RunError(
            f"no job could be placed in the run with seed {episode.params.seed} on"
            f" {episode.params.cluster.size} nodes; see train.options.cluster_scales"
        )
    return joined(slots)


def _model_number(job: JobView, models: list[str]) -> int:
    return models.index(job.fields["model"]) if job.fields["model"] in models else len(models)


def _samples(steps: Steps, served: Array, forced: Array, first_outcome: int) -> Columns:
    """A job's actions from the last forced one on: the outcome says nothing of earlier ones."""
    last_forced = np.zeros(steps.jobs.max() + 1, int)
    overridden = served[forced[served]]
    np.maximum.at(last_forced, steps.jobs[overridden], overridden)
    rows = served[served >= last_forced[steps.jobs[served]]]
    chosen = steps.actions[rows]
    return {
        "features": steps.features[rows],
        "allowed": steps.scores[rows] > -np.inf,
        "action": chosen,
        "probability": softmax(steps.scores[rows])[np.arange(len(rows)), chosen],
        "forced": forced[rows],
        "outcome": steps.jobs[rows] + first_outcome,
    }
