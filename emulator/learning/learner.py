"""The class that every learner extends."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar

import numpy as np

from emulator.config.fields import Section
from emulator.config.schema import Params
from emulator.learning.evaluation import summary_of, with_model
from emulator.learning.seeds import reseeded, training_seed
from emulator.learning.workers import Workers
from emulator.support.data import Data
from emulator.support.models import Model
from emulator.support.streams import derive_seed


@dataclass(frozen=True)
class Stage:
    """Rounds of one sort. The next stage starts from this one's best checkpoint."""

    name: str
    rounds: int
    validate_every: int
    """Rounds between validations. The last round is always validated."""
    metric: str = "avg_jct"
    """What `Learner.score` measures. Lower is better."""
    validate_start: bool = False
    """Whether the weights that it starts with can be chosen too."""


class Learner(ABC):
    """Trains the model of one policy. It is built with torch's random numbers seeded."""

    Options: ClassVar[type[Section]]
    """Its `[train.options]`."""

    def __init__(self, params: Params, options: Any, workers: Workers) -> None:
        self.params = params
        self.options = options
        self.workers = workers
        self.random = np.random.default_rng(derive_seed(params.seed, "learner"))
        self.episodes = 0
        """How many training seeds it has drawn."""
        self.saved: list[str] = ["random", "episodes"]
        """The attributes that a checkpoint holds. Add all that changes from round to round.

        Each is a numpy generator, has `state_dict` and `load_state_dict` like torch's modules and
        optimisers, or is made of numbers, strings, arrays, tensors, lists, tuples and dicts.
        """
        self.start()

    @abstractmethod
    def start(self) -> None:
        """Build networks and optimisers, quickly. Raise `InputError` for what cannot work."""

    @abstractmethod
    def stages(self) -> Sequence[Stage]: ...

    @abstractmethod
    def learn(self, stage: Stage, number: int) -> Mapping[str, float]:
        """Do one round, counted from 0 within its stage. Ctrl-C waits for it, so keep it short.

        Returns figures for the learning curve. One that is not finite stops the training.
        """

    @abstractmethod
    def model(self) -> Model:
        """The present weights, as the policy reads them."""

    def score(self, stage: Stage, model: Path, seeds: Sequence[int]) -> float:
        """How well the present weights, which are also in the file `model`, do on these seeds.

        By default, the mean of the summary's `stage.metric` over runs of the policy.
        """
        params = with_model(self.params, model)
        summaries = self.workers.map(summary_of, [reseeded(params, seed) for seed in seeds])
        return fmean(summary[stage.metric] for summary in summaries)

    def report(self, seeds: Sequence[int]) -> Data:
        """Further figures of the chosen weights on the test seeds, as plain data."""
        return {}

    def new_episode(self) -> Params:
        """The params under the next training seed."""
        self.episodes += 1
        return reseeded(self.params, training_seed(self.params.seed, self.episodes - 1))
