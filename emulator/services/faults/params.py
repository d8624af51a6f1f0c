"""The `[faults]` table."""

from typing import Literal, Self

from pydantic import model_validator

from emulator.config.distributions import AnyDistribution, Exponential
from emulator.config.fields import Section, key_error, setting


class FaultEvent(Section):
    """One scripted fault."""

    time: float = setting(..., "When it happens", "s", ge=0)
    type: Literal["fail", "drain", "slow", "repair", "crash"] = setting(
        ..., "A repair ends every fault of its node"
    )
    node: int | None = setting(None, "The node, for all types but a crash", ge=0)
    job: str | None = setting(None, "The job that crashes, if it is running then")
    duration: float | None = setting(None, "How long it lasts; left out, until a repair", "s", gt=0)
    factor: float = setting(0.5, "A slow node's speed", "×", gt=0, le=1)

    @model_validator(mode="after")
    def _has_target(self) -> Self:
        wanted, unwanted = ("job", "node") if self.type == "crash" else ("node", "job")
        if getattr(self, wanted) is None:
            raise key_error(wanted, f'is required for type "{self.type}"')
        if getattr(self, unwanted) is not None:
            raise key_error(unwanted, f'has no meaning for type "{self.type}"')
        return self


class FaultParams(Section):
    """Faults in the emulated cluster. Each seeded sort is off unless its `_interval` is set."""

    failure_interval: float | None = setting(None, "Mean time between a node's failures", "s", ge=1)
    repair_time: AnyDistribution = setting(
        Exponential.model_construct(mean=3600.0), "How long a failure lasts: a distribution", "s"
    )
    drain_interval: float | None = setting(None, "Mean time between a node's drains", "s", ge=1)
    drain_time: AnyDistribution = setting(
        Exponential.model_construct(mean=3600.0), "How long a drain lasts: a distribution", "s"
    )
    slow_interval: float | None = setting(None, "Mean time between a node's slow spells", "s", ge=1)
    slow_time: AnyDistribution = setting(
        Exponential.model_construct(mean=3600.0), "How long a spell lasts: a distribution", "s"
    )
    slow_factor: float = setting(0.5, "A node's speed during a slow spell", "×", gt=0, le=1)
    crash_interval: float | None = setting(
        None, "Mean placed time between a job's crashes", "s", gt=0
    )
    checkpoint_interval: float = setting(
        1800.0, "How often a placed job saves its progress, as it also does when moved", "s", gt=0
    )
    events: list[FaultEvent] = setting([], "Scripted faults")
