"""The `[stragglers]` table."""

from typing import Literal, Self

from pydantic import model_validator

from emulator.config.distributions import AnyDistribution, DiscreteUniform, Fixed, Pareto, Uniform
from emulator.config.fields import Section, key_error, setting

DEFAULT_SLOWDOWN = Pareto.model_construct(low=1.0, alpha=3.0)


class StragglerParams(Section):
    """Why the tasks of redundant jobs run late."""

    model: Literal["tasks", "nodes"] = setting(
        "tasks", "Each task draws a slowdown, or nodes straggle for periods and share capacity"
    )
    slowdown: AnyDistribution = setting(
        DEFAULT_SLOWDOWN, "tasks: a task's run time over its base duration: a distribution", "×"
    )
    load_penalty: float = setting(
        0.0,
        "A slowdown is multiplied, and a capacity factor divided, by 1 + this × the fraction of"
        " the node that is reserved when it is drawn",
        ge=0,
        le=1000,
    )
    straggling_time: AnyDistribution = setting(
        DiscreteUniform.model_construct(low=10, high=100),
        "nodes: the length of a straggling period: a distribution",
        "s",
    )
    normal_time: AnyDistribution = setting(
        Fixed.model_construct(value=1.0), "nodes: the time between those: a distribution", "s"
    )
    probability: float = setting(
        0.4, "nodes: the chance that a straggling period applies a capacity factor", ge=0, le=1
    )
    capacity_factor: AnyDistribution = setting(
        Uniform.model_construct(low=0.0, high=0.01),
        "nodes: what is left of the node's capacity in such a period: a distribution",
        "×",
    )
    tick: float = setting(1.0, "nodes: how often capacity is shared out", "s", ge=0.001)

    @model_validator(mode="after")
    def _tasks_can_finish(self) -> Self:
        if self.slowdown.moment(1) < 1e-9:
            raise key_error("slowdown", "should have a mean above 0")
        if self.model == "tasks":
            return self
        normal = self.normal_time.moment(1)
        if self.straggling_time.moment(1) + normal < self.tick:
            cause = f"and normal_time should on average last a tick ({self.tick:g} s) together"
            raise key_error("straggling_time", cause)
        if not normal and self.probability == 1 and not self.capacity_factor.moment(1):
            raise key_error("capacity_factor", "is 0 at all times, so no task could finish")
        return self
