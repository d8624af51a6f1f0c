"""The `[train]` table."""

from pydantic import JsonValue

from emulator.config.fields import Section, setting


class TrainParams(Section):
    """How `emulator train` trains the model of `scheduler.policy`. A run ignores it."""

    validation_seeds: int = setting(10, "Workloads that a checkpoint is chosen on", ge=1, le=10000)
    test_seeds: int = setting(10, "Workloads that the chosen one is reported on", ge=1, le=10000)
    workers: int = setting(
        2, "Processes that run episodes; the model is the same for any number", ge=1, le=256
    )
    options: dict[str, JsonValue] = setting({}, "The learner's own settings")
