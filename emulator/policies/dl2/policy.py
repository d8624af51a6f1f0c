"""The `dl2` policy, which runs a trained actor with numpy."""

from pathlib import Path

import numpy as np

from emulator.config.fields import FilePath, setting
from emulator.policies import Decision, Policy, PolicyOptions, View
from emulator.policies.dl2.grants import Grants
from emulator.policies.dl2.requests import (
    ACTIONS,
    JobFeatures,
    best_actions,
    feature_count,
    request,
)
from emulator.policies.ps.slot_plan import SlotPlan
from emulator.support.models import Model

SHIPPED_MODEL = Path(__file__).with_name("model.npz")
MADE_FOR = {"policy": "dl2", "observation": "job-v1"}


class Dl2Options(PolicyOptions):
    model: FilePath | None = setting(None, "A model from `emulator train`; by default the shipped")
    window: int | None = setting(
        None, "Only so many of the oldest jobs get more than a pair; left out, all can", ge=1
    )


class Dl2(Policy):
    """Each slot, a trained network grows every job by workers and servers until it says stop."""

    triggers = {"slot"}
    resizes = False
    kinds = {"ps"}
    stateless = True
    Options = Dl2Options

    def start(self) -> None:
        model = Model.load(self.options.model or SHIPPED_MODEL, **MADE_FOR)
        models, tasks = model.settings.get("models"), model.settings.get("tasks")
        if not (isinstance(models, list) and isinstance(tasks, int) and 0 < tasks < 1 << 16):
            raise model.error("the model is damaged: its settings lack models or tasks")
        self._models, self._most_tasks = models, tasks
        self._actor = model.dense("actor", feature_count(self._models), ACTIONS)
        self._plan: SlotPlan | None = None

    def decide(self, view: View) -> Decision:
        plan = self._plan = emptied(self._plan, view)
        grants = Grants(plan)
        growing = grants.first_pairs(range(len(plan.jobs)))[: self.options.window]
        if growing:
            features = JobFeatures(plan, self._models, self._most_tasks)
            grants.serve(request(features, np.array(growing), self._actor, best_actions))
        return grants.decision(view)


def emptied(plan: SlotPlan | None, view: View) -> SlotPlan:
    if plan is None:
        return SlotPlan(view)
    plan.reset(view)
    return plan
