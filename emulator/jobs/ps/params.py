"""The `[ps]` table."""

from typing import Literal

from emulator.config.fields import Section, setting


class TaskDemand(Section):
    """What one task reserves."""

    gpu: int = setting(0, "GPUs", ge=0, le=1024)
    cpu: float = setting(0.0, "Cores", ge=0, le=1e6)
    mem: float = setting(0.0, "Memory", "GiB", ge=0, le=1e6)
    bw: float = setting(0.0, "Bandwidth", "Gbit/s", ge=0, le=1e6)


class ModelParams(Section):
    """A model of one's own, or changes to a built-in one."""

    like: str | None = setting(None, "The built-in model that gives whatever is left out")
    profile: str | None = setting(None, "Its name in `workload.profiles`; left out, its own")
    epoch_samples: float | None = setting(None, "Samples in an epoch", ge=1, le=1e15)
    ps: TaskDemand | None = setting(None, "What a parameter server reserves: gpu, cpu, mem, bw")
    worker: TaskDemand | None = setting(None, "What a worker reserves")


class PsParams(Section):
    """Parameter-server jobs."""

    speed: Literal["measured", "fitted", "analytic"] = setting(
        "measured",
        "From `workload.profiles` if given and else as fitted, from the catalogue's fits, or from"
        " the model in which placement matters",
    )
    max_tasks: int = setting(16, "The most tasks of each role that a job can use", ge=1, le=64)
    noise: float = setting(
        0.05, "The standard deviation of a speed measurement, as a share of it", ge=0, le=10
    )
    measure_time: float = setting(
        60.0, "How long a job must run on a placement before its speed is known", "s", gt=0
    )
    speed_error: float = setting(
        0.0, "A job's true speed varies from slot to slot by up to this share", ge=0, lt=1
    )
    epoch_error: float = setting(
        0.0, "A job's real epochs differ from those declared by up to this share", ge=0, lt=1
    )
    loss_noise: float = setting(
        0.01, "The standard deviation of a reported loss, as a share of it", ge=0, le=1
    )
    convergence_window: int = setting(
        10, "A job converges when its loss falls little over so many epochs", ge=2, le=1000
    )
    convergence_threshold: float = setting(0.05, "The fall in loss that counts as little", gt=0)
    max_epochs: int = setting(100, "Where a job stops that has not converged", ge=1, le=10_000)
    window: int = setting(20, "`jobstats` counts the jobs beyond so many as backlog", ge=0)
    models: dict[str, ModelParams] = setting({}, "Further models, by name")
