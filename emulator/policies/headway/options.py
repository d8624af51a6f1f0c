"""Headway's settings. The defaults were tuned on generated workloads."""

from typing import Self

from emulator.config.fields import setting
from emulator.policies import PolicyOptions

_WITH_SEVERAL_TYPES = {"queue_weight": 1.5, "patience": 3.0}


class HeadwayOptions(PolicyOptions):
    between_slots: bool = setting(True, "Also decide at arrivals, completions and node changes")
    queue_weight: float = setting(
        2.0, "How much each job with more work left hurries a job", ge=0, le=1e6
    )
    crowd_weight: float = setting(
        0.1, "How much every active job does, standing in for those to come", ge=0, le=1e6
    )
    patience: float = setting(
        10.0,
        "The age, in multiples of its shortest run, at which a job counts double",
        "×",
        ge=1e-3,
    )
    horizon: float = setting(400.0, "How long a change has to repay its restart", "s", ge=1)
    type_optimism: float = setting(
        1.5,
        "The benefit of the doubt for a type that an application has not run on",
        "×",
        ge=1,
        le=100,
    )
    optimism: float = setting(
        1.5, "The benefit of the doubt for an unmeasured size of a `ps` job", "σ", ge=0, le=10
    )
    avoid_interference: bool = setting(True, "Allow only one distributed elastic job on a node")
    max_job_gpus: int = setting(64, "The most GPUs for one elastic job", ge=1, le=65536)

    def for_several_types(self) -> Self:
        """With the defaults that were tuned for several types of GPU."""
        unset = _WITH_SEVERAL_TYPES.keys() - self.model_fields_set
        return self.model_copy(update={key: _WITH_SEVERAL_TYPES[key] for key in unset})
