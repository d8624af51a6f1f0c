"""The `[train.options]` of `dl2`."""

from typing import Annotated, Literal

from pydantic import Field

from emulator.config.fields import Section, setting


class Dl2Training(Section):
    teacher: Literal["dl2-drf", "dl2-fifo", "dl2-srtf", "dl2-tetris", "dl2-optimus"] = setting(
        "dl2-drf", "The baseline to imitate"
    )
    imitation_rounds: int = setting(8, "Rounds of imitation", ge=1)
    rounds: int = setting(120, "Rounds of actor-critic", ge=0)
    episodes: int = setting(2, "Runs in a round, shared among the workers", ge=1, le=1024)
    updates: int = setting(40, "Gradient steps in a round", ge=1)
    batch: int = setting(1024, "Samples in a gradient step", ge=2, le=1 << 20)
    validate_every: int = setting(15, "Rounds between validations", ge=1)
    hidden: list[Annotated[int, Field(ge=1, le=2048)]] = setting(
        [64, 64], "The widths of the hidden layers of actor and critic", max_length=8
    )
    imitation_learning_rate: float = setting(0.005, "Adam's step in imitation", gt=0)
    learning_rate: float = setting(0.002, "Adam's step in actor-critic; it falls to a tenth", gt=0)
    entropy: float = setting(0.1, "The weight of the actor's entropy; it falls to a tenth", ge=0)
    exploration: float = setting(
        0.4, "The share of jobs that explore; it falls to a tenth", ge=0, le=1
    )
    replay: int = setting(65536, "Samples that the replay holds", ge=1, le=1 << 24)
    priority_exponent: float = setting(0.9, "0 makes replay uniform", ge=0, le=1)
    reward: Literal["delay", "job", "slot"] = setting(
        "delay", "Time lost against the best speed seen, or DL2's progress of the job or of all"
    )
    price: float = setting(
        0.2, "What a share of a full cluster costs, as a share of what it yields", ge=0, le=10
    )
    cluster_scales: list[Annotated[float, Field(gt=0, le=100)]] = setting(
        [1.0, 0.5, 1.0, 0.25], "Factors on `cluster.nodes` that episodes take in turn", min_length=1
    )
    unknown_models: float = setting(
        0.05, "The share of jobs whose model is hidden from the network", ge=0, le=1
    )
