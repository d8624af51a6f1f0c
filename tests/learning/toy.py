"""A learner with a known answer, which fits y = 3x from replayed noisy samples."""

import numpy as np
import torch

from emulator.config.fields import Section, setting
from emulator.learning.learner import Learner, Stage
from emulator.learning.networks import dense, weights
from emulator.support.models import Model


class LineOptions(Section):
    learning_rate: float = setting(0.2, "Adam's step")
    diverge_at: int = setting(-1, "The round of the second stage whose loss is NaN")


class Line(Learner):
    Options = LineOptions

    def start(self):
        self.network = dense([1, 1])
        self.optimiser = torch.optim.Adam(self.network.parameters(), self.options.learning_rate)
        self.samples = np.zeros(0, np.float32)
        self.saved += ["network", "optimiser", "samples"]
        self.trained_on, self.scored_on = [], []

    def stages(self):
        return [Stage("rough", 10, 4, "error"), Stage("fine", 60, 5, "error", validate_start=True)]

    def learn(self, stage, number):
        self.trained_on.append(self.new_episode().seed)
        self.samples = np.append(self.samples, self.random.normal(size=4).astype(np.float32))
        x = torch.from_numpy(self.samples)[:, None]
        slope = 3 if number < 55 else 5  # so that the last round is not the best
        loss = (self.network(x) - slope * x - 0.1 * torch.randn(x.shape)).square().mean()
        if (stage.name, number) == ("fine", self.options.diverge_at):
            loss = loss * np.nan
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        return {"loss": loss.item()}

    def model(self):
        return Model({"environment": "line"}, weights(line=self.network))

    def score(self, stage, model, seeds):
        self.scored_on.append(list(seeds))
        x = np.array([[-1.0], [1.0]])
        return np.abs(Model.load(model).dense("line", 1, 1)(x) - 3 * x).mean()
