"""The `[training]` table."""

from typing import Annotated, Literal

from pydantic import Field

from emulator.config.fields import FilePath, Section, setting


class ApplicationParams(Section):
    """One application's settings. A key left out comes from the catalogue or the profile."""

    profile: FilePath | None = setting(None, "A folder of measurements that defines it")
    max_local_batch: int | None = setting(None, "The most samples that a GPU takes a pass", ge=1)
    max_local_batches: dict[str, Annotated[int, Field(ge=1)]] | None = setting(
        None, "The same for single types of GPU: { T4 = 64 }"
    )
    max_gpus: int | None = setting(None, "The most GPUs that a resizing policy gives it", ge=1)
    auto_batch: int | None = setting(None, 'The global batch that "auto" always means', ge=1)
    full_restart: float | None = setting(None, "Its delay at a start or restart", "s", ge=0)
    fast_restart: float | None = setting(None, "Its delay at a fast rescaling", "s", ge=0)
    restart_penalty: float | None = setting(
        None, "What `sia` is told that a restart costs; left out, the delay itself", "s", ge=0
    )
    slowdown: float | None = setting(
        None, "How much longer its steps take than it observes", "×", ge=1e-3, le=1e3
    )


class TrainingParams(Section):
    """How elastic jobs train."""

    interference: float = setting(
        0.0,
        "The share of its speed that a distributed job loses on a node with another",
        ge=0,
        lt=1,
    )
    epoch_rounding: float = setting(
        0.0, "Epoch ends are rounded to a multiple of this; 0 for exact times", "s", ge=0, le=60
    )
    restart_delays: Literal["cluster", "application"] = setting(
        "cluster", "Whether delays are those of `[cluster]`, or each application's `full_restart`"
    )
    fast_rescale: bool = setting(
        False, "Whether GPUs that a job keeps train on while new ones start, as in DeepBoot"
    )
    ordered_placements: bool = setting(
        True, "Whether the same GPUs listed in another order are a move, with its restart"
    )
    free_moves: bool = setting(
        False, "Whether a move to the same counts of the same type of GPU costs nothing, as in Sia"
    )
    by_gpu_type: bool = setting(
        False, "Whether each type of GPU has step times of its own, in place of `gpu_speeds`"
    )
    profile_types: dict[str, str] = setting(
        {}, 'The name that profiles use for a type of the cluster: { A100 = "dgx-ext" }'
    )
    measured_batch_limits: bool = setting(
        False, "Whether the largest local batch is that measured at the job's placement, as in Sia"
    )
    applications: dict[str, ApplicationParams] = setting({}, "Settings by application name")
