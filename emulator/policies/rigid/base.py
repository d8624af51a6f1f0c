"""What the rigid policies have in common."""

from typing import ClassVar, Literal

from emulator.cluster.placers import PLACERS
from emulator.config.fields import setting
from emulator.policies.policy import Policy, PolicyOptions


class RigidOptions(PolicyOptions):
    placement: Literal["best-fit", "first-fit", "spread", "emptiest-first", "topology"] = setting(
        "best-fit", "How nodes are chosen"
    )


class RigidPolicy(Policy):
    Options: ClassVar[type[PolicyOptions]] = RigidOptions
    only_when_waiting = True
    fixed_sizes = True
    resizes = False
    stateless = True

    def start(self) -> None:
        self.placer = PLACERS[self.options.placement]
