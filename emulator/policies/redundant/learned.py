"""Redundancy chosen by a trained network."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeGuard

from emulator.config.fields import FilePath, setting
from emulator.policies import JobView, Plan, PolicyOptions, View
from emulator.policies.redundant.base import MapperOptions, QueuePolicy
from emulator.policies.redundant.states import ENVIRONMENT, SCALED, STATES, Head, Scales

if TYPE_CHECKING:
    from emulator.support.models import Model

SHIPPED_MODEL = Path(__file__).with_name("learned-redundancy.npz")


class LearnedOptions(MapperOptions):
    model: FilePath | None = setting(
        None, "A file from `emulator train`; left out, the shipped one"
    )


class Scorer:
    """A model's network, which scores each number of redundant tasks."""

    def __init__(self, model: "Model") -> None:
        model.require(environment=ENVIRONMENT)
        size, most = model.made_for.get("state_size"), model.made_for.get("max_extra")
        if type(size) is not int or size not in STATES or type(most) is not int or most < 0:
            raise model.error("the model is damaged: it has no valid state_size and max_extra")
        scales = model.settings.get("scales")
        if not _are_scales(scales):
            raise model.error("the model is damaged: its settings have no valid scales")
        self.state_size, self.max_extra, self.scales = size, most, scales
        self._centres = model.array("centres", (size,)).tolist()
        self._spreads = model.array("spreads", (size,)).tolist()
        if min(self._spreads) <= 0:
            raise model.error("the model is damaged: its spreads are not all above 0")
        self._network = model.dense("scores", size, most + 1)

    def inputs(self, state: list[float]) -> list[float]:
        """A state brought near 0. Sizes and queues have long tails, which asinh pulls in."""
        terms = zip(state, self._centres, self._spreads, strict=True)
        return [math.asinh((value - centre) / spread) for value, centre, spread in terms]

    def scores(self, inputs: Any, spare: int) -> list[float]:
        """Of 0 to `spare` redundant tasks."""
        scores: list[float] = self._network(inputs).tolist()
        return scores[: spare + 1]


class LearnedRedundancy(QueuePolicy):
    """Launch each job as soon as k tasks fit, with as many more as a trained network chooses."""

    Options: ClassVar[type[PolicyOptions]] = LearnedOptions

    def start(self) -> None:
        from emulator.support.models import Model

        self.scorer = Scorer(Model.load(self.options.model or SHIPPED_MODEL))

    def launch(self, view: View, plan: Plan, job: JobView) -> bool:
        head = Head(view, plan, job, self.mapper, self.scorer.max_extra)
        if head.spare < 0:
            return False
        head.launch(self.choose(head, head.state(self.scorer.state_size, self.scorer.scales)))
        return True

    def choose(self, head: Head, state: list[float]) -> int:
        scores = self.scorer.scores(self.scorer.inputs(state), head.spare)
        return scores.index(max(scores))


def _are_scales(scales: object) -> TypeGuard[Scales]:
    return isinstance(scales, dict) and all(
        isinstance(pair := scales.get(name), list)
        and len(pair) == 2
        and all(type(value) is float and math.isfinite(value) for value in pair)
        and pair[1] > 0
        for name in SCALED
    )
