"""The `[train.options]` of `learned-redundancy`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from emulator.config.fields import Section, key_error, setting


class TrainingOptions(Section):
    learner: Literal["q-replay", "q-target", "q", "actor-critic"] = setting(
        "q-replay", "Q-learning with a target network and replay, with the first, or with neither"
    )
    mode: Literal["episodic", "online"] = setting(
        "episodic", "A round is several runs of their own, or a window of one endless run"
    )
    state_size: int = setting(2, "Which state the network sees", ge=1, le=6)
    max_extra: int = setting(5, "The most redundant tasks that a job can get", ge=1, le=1000)
    loads: list[Annotated[float, Field(ge=1e-6, le=100)]] = setting(
        [], "Episodic: the loads that episodes take in turn; if empty, `workload.load`"
    )

    rounds: int = setting(60, "Rounds of gathering, then updating", ge=1)
    episodes: int = setting(2, "Episodic: runs in a round", ge=1, le=10_000)
    jobs: int = setting(2000, "Jobs in an episode or a window", ge=2)
    warm_up: int = setting(5000, "Online: jobs before the first window", ge=0)
    max_waiting: int = setting(1000, "Online: arrivals beyond this queue are discarded", ge=1)
    validate_every: int = setting(10, "Between validations", "rounds", ge=1)
    validation_jobs: int = setting(2000, "Jobs in a run of validation or test", ge=1)

    steps: int = setting(40, "Gradient steps in a round", ge=1)
    learning_rate: float = setting(
        0.01, "Adam's, falling linearly to a tenth over the rounds", gt=0
    )
    discount: float = setting(0.95, "From one job to the next", ge=0, lt=1)
    reward_power: float | None = setting(
        None, "The reward is minus the slowdown to this power: 1, or 2 when online", gt=0, le=4
    )
    width: int = setting(20, "Units in a hidden layer", ge=1, le=4096)

    exploration: Literal["ucb", "epsilon", "softmax"] = setting("ucb", "Q: how actions are tried")
    ucb_weight: float = setting(5.0, "Q: the weight of the upper confidence bound", ge=0)
    epsilon: float = setting(
        0.1,
        "The share of uniform actions: constant for the actor, × 0.99 a round for Q",
        ge=0,
        le=1,
    )
    target_every: int = setting(20, "Q: between refreshes of the target network", "steps", ge=1)
    replay_size: int = setting(100_000, "Q: transitions kept for replay", ge=1)
    batch: int = setting(10_000, "Q: transitions drawn from those for a step", ge=1, le=10_000_000)

    critic: bool = setting(True, "Actor-critic: if false, the mean return is the baseline")
    l2: float = setting(0.01, "Actor-critic: the penalty on squared weights", ge=0)

    @model_validator(mode="after")
    def _one_load_online(self) -> Self:
        if self.mode == "online" and self.loads:
            raise key_error("loads", "online training has one run; set workload.load instead")
        return self

    @property
    def power(self) -> float:
        return self.reward_power or (2.0 if self.mode == "online" else 1.0)
