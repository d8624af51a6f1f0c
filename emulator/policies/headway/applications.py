"""What the elastic jobs of each application have measured, pooled."""

import math
from collections.abc import Sequence

import numpy as np

from emulator.jobs.elastic.fitting import fit_step_time
from emulator.jobs.elastic.goodput import GoodputModel
from emulator.policies import JobView, View
from emulator.policies.elastic.pieces import limits
from emulator.policies.headway.marginal_value import Floats
from emulator.support.data import Data

_REFIT_GROWTH = 1.1
_SERIAL_SHARE = 0.05
"""Of an application that nobody has measured, for Amdahl's law."""
_UNKNOWN_RUN = 3600.0
"""Its seconds on one GPU, unless the job gives an estimate."""


class ApplicationRecord:
    """One application's. Every attribute is plain data."""

    def __init__(self) -> None:
        self.steps: dict[str, Sequence[float]] = {}
        """A measured step for each number of GPUs, span and half octave of local batch."""
        self.fit: Sequence[float] = ()
        self.fitted_steps = 0
        self.largest = 0
        """The most GPUs measured."""
        self.epoch_work = 0.0
        self.first_gradients: Sequence[float] = ()

    def add_step(self, step: Sequence[float]) -> None:
        nodes, gpus, local_batch = map(int, step[:3])
        self.steps[f"{min(nodes, 2)}/{gpus}/{round(2 * math.log2(local_batch))}"] = step
        self.largest = max(self.largest, gpus)

    def refit(self) -> None:
        if len(self.steps) > self.fitted_steps * _REFIT_GROWTH:
            self.fit, self.fitted_steps = fit_step_time([*self.steps.values()]), len(self.steps)


class Applications:
    def __init__(self) -> None:
        self._histories: dict[str, ApplicationRecord] = {}
        self._steps_read: dict[str, int] = {}
        self._tables: dict[str, tuple[object, Floats]] = {}

    def read(self, view: View) -> None:
        for job in view.finished:
            self._steps_read.pop(job.id, None)
            self._tables.pop(job.id, None)
        for job in sorted((*view.arrived, *view.updated), key=lambda job: job.order):
            if job.kind != "elastic":
                continue
            observed = job.observed
            history = self._histories.setdefault(job.fields["application"], ApplicationRecord())
            for step in observed["steps"][self._steps_read.get(job.id, 0) :]:
                history.add_step(step)
            self._steps_read[job.id] = len(observed["steps"])
            history.refit()
            if observed["epoch"]:
                history.epoch_work = observed["epoch_start"] / observed["epoch"]
            if observed["gradients"] and not history.first_gradients:
                history.first_gradients = observed["gradients"]

    def most_gpus(self, job: JobView, limit: int) -> int:
        """It may have what it asks for, or twice what its application has been measured on."""
        own, history = limits(job), self._histories[job.fields["application"]]
        return min(max(2 * history.largest, int(job.gpus)), own.useful_gpus(own.max_batch), limit)

    def speeds(self, job: JobView, most: int, node_gpus: int) -> Floats:
        """Progress a second by GPU count: row 0 on one node, row 1 on more; 0 if impossible."""
        history = self._histories[job.fields["application"]]
        gradients = job.observed["gradients"] or history.first_gradients
        version = (history.fitted_steps, *gradients, most, node_gpus)
        if job.id not in self._tables or self._tables[job.id][0] != version:
            own, table = limits(job), np.zeros((2, most + 1))
            if history.fit and gradients:
                model = GoodputModel(own, history.fit, gradients)
                table = model.table(most, node_gpus) / own.initial_batch
            if not table.any():
                gpus = np.arange(most + 1)
                table[:] = gpus / (1 + _SERIAL_SHARE * (gpus - 1))
                table[0, node_gpus + 1 :] = table[1, :2] = 0
            self._tables[job.id] = version, table
        return self._tables[job.id][1]

    def work(self, job: JobView) -> tuple[float, float]:
        """What is left, and all of it, in the unit of `speeds`."""
        history, observed = self._histories[job.fields["application"]], job.observed
        if not history.fit:
            run = job.estimate * job.gpus if job.estimate else _UNKNOWN_RUN
            return run, run
        done, epoch, epochs = job.progress, observed["epoch"], job.fields["epochs"]
        # An epoch whose end nobody has seen is taken to be half done.
        epoch_work = observed["epoch_start"] / epoch if epoch else history.epoch_work or 2 * done
        total = max(epochs * epoch_work, done, 1.0)
        return max(total - done, total / epochs / 20), total

    def snapshot(self) -> Data:
        histories = {name: vars(history) for name, history in self._histories.items()}
        return {"histories": histories, "steps_read": self._steps_read}

    def restore(self, state: Data) -> None:
        self._steps_read = state["steps_read"]
        for name, saved in state["histories"].items():
            vars(self._histories.setdefault(name, ApplicationRecord())).update(saved)
