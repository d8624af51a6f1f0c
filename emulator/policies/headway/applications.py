"""What the elastic jobs of each application have measured, pooled."""

import math
from collections.abc import Sequence

import numpy as np

from emulator.jobs.elastic.fitting import fit_step_time
from emulator.jobs.elastic.goodput import GoodputModel
from emulator.policies import JobView, View
from emulator.policies.elastic.pieces import limits
from emulator.policies.headway.gpu_types import strengths
from emulator.policies.headway.marginal_value import Floats
from emulator.support.data import Data

_REFIT_GROWTH = 1.1
_SERIAL_SHARE = 0.05
"""Of an application that nobody has measured, for Amdahl's law."""
_UNKNOWN_RUN = 3600.0
"""Its seconds on one GPU, unless the job gives an estimate."""


class ApplicationRecord:
    """One application's, or its steps on one type of GPU. Every attribute is plain data."""

    def __init__(self) -> None:
        self.steps: dict[str, Sequence[float]] = {}
        """A measured step for each number of GPUs, span and half octave of local batch."""
        self.fit: Sequence[float] = ()
        self.fitted_steps = 0
        self.largest = 0
        """The most GPUs measured."""
        self.epoch_work = 0.0
        self.first_gradients: Sequence[float] = ()
        self.max_local_batch = 0
        """On its type of GPU."""

    def add_step(self, step: Sequence[float]) -> None:
        nodes, gpus, local_batch = map(int, step[:3])
        self.steps[f"{min(nodes, 2)}/{gpus}/{round(2 * math.log2(local_batch))}"] = step
        self.largest = max(self.largest, gpus)

    def refit(self) -> bool:
        if due := len(self.steps) > self.fitted_steps * _REFIT_GROWTH:
            self.fit, self.fitted_steps = fit_step_time([*self.steps.values()]), len(self.steps)
        return due

    def peak_speed(self) -> float:
        """Samples a second on one GPU."""
        return self.max_local_batch / (self.fit[0] + self.fit[1] * self.max_local_batch)


class Applications:
    def __init__(self, type_optimism: float) -> None:
        self._type_optimism = type_optimism
        self._histories: dict[str, ApplicationRecord] = {}
        self._by_type: dict[str, dict[str, ApplicationRecord]] = {}
        """By application, its steps on each type of GPU, where types differ."""
        self._strengths: dict[str, float] | None = None
        self._steps_read: dict[str, int] = {}
        self._tables: dict[str, dict[str, tuple[object, Floats]]] = {}

    def read(self, view: View) -> None:
        for job in view.finished:
            self._steps_read.pop(job.id, None)
            self._tables.pop(job.id, None)
        for job in sorted((*view.arrived, *view.updated), key=lambda job: job.order):
            if job.kind != "elastic":
                continue
            observed = job.observed
            history = self._histories.setdefault(job.fields["application"], ApplicationRecord())
            for index in range(self._steps_read.get(job.id, 0), len(observed["steps"])):
                if "step_types" in observed:
                    self._add_typed(job, observed["steps"][index], observed["step_types"][index])
                else:
                    history.add_step(observed["steps"][index])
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

    def strength(self, gpu_type: str) -> float:
        """How fast a type is on the whole. One that nobody has run on is like the others' mean."""
        if self._strengths is None:
            peaks = [
                {name: record.peak_speed() for name, record in records.items()}
                for records in self._by_type.values()
            ]
            self._strengths = strengths(peaks)
        return self._strengths.get(gpu_type, 1.0)

    def speeds(self, job: JobView, most: int, node_gpus: int, gpu_type: str = "") -> Floats:
        """Progress a second by GPU count: row 0 on one node, row 1 on more; 0 if impossible."""
        history = self._histories[job.fields["application"]]
        record, factor = self._nearest(job, gpu_type) or (history, self.strength(gpu_type))
        gradients = job.observed["gradients"] or history.first_gradients
        version = (record, record.fitted_steps, factor, *gradients, most, node_gpus)
        tables = self._tables.setdefault(job.id, {})
        if gpu_type not in tables or tables[gpu_type][0] != version:
            own, table = limits(job), np.zeros((2, most + 1))
            if record.fit and gradients:
                own = own._replace(max_local_batch=record.max_local_batch or own.max_local_batch)
                model = GoodputModel(own, record.fit, gradients)
                table = model.table(most, node_gpus) / own.initial_batch
            if not table.any():
                gpus = np.arange(most + 1)
                table[:] = gpus / (1 + _SERIAL_SHARE * (gpus - 1))
                table[0, node_gpus + 1 :] = table[1, :2] = 0
            tables[gpu_type] = version, table * factor
        return tables[gpu_type][1]

    def _add_typed(self, job: JobView, step: Sequence[float], gpu_type: str) -> None:
        name = job.fields["application"]
        if gpu_type not in job.fields["by_gpu_type"]:
            return  # measured before a checkpoint of version 0.1, which knew no types
        record = self._by_type.setdefault(name, {}).setdefault(gpu_type, ApplicationRecord())
        record.max_local_batch = job.fields["by_gpu_type"][gpu_type]["max_local_batch"]
        record.add_step(step)
        self._histories[name].largest = max(self._histories[name].largest, record.largest)
        if record.refit():
            self._strengths = None

    def _nearest(self, job: JobView, gpu_type: str) -> tuple[ApplicationRecord, float] | None:
        """The steps on that type, or else on the best known one, with a hopeful factor on speed."""
        records = self._by_type.get(job.fields["application"], {})
        if gpu_type in records:
            return records[gpu_type], 1.0
        if not records:
            return None
        source = max(records, key=lambda name: len(records[name].steps))
        ratio = self.strength(gpu_type) / self.strength(source)
        return records[source], ratio * self._type_optimism

    def work(self, job: JobView) -> tuple[float, float]:
        """What is left, and all of it, in the unit of `speeds`."""
        history, observed = self._histories[job.fields["application"]], job.observed
        if not history.largest:
            run = job.estimate * job.gpus if job.estimate else _UNKNOWN_RUN
            return run, run
        done, epoch, epochs = job.progress, observed["epoch"], job.fields["epochs"]
        # An epoch whose end nobody has seen is taken to be half done.
        epoch_work = observed["epoch_start"] / epoch if epoch else history.epoch_work or 2 * done
        total = max(epochs * epoch_work, done, 1.0)
        return max(total - done, total / epochs / 20), total

    def snapshot(self) -> Data:
        histories = {name: vars(history) for name, history in self._histories.items()}
        by_type = {
            name: {gpu_type: vars(record) for gpu_type, record in records.items()}
            for name, records in self._by_type.items()
        }
        return {"histories": histories, "steps_read": self._steps_read, "by_type": by_type}

    def restore(self, state: Data) -> None:
        self._steps_read = state["steps_read"]
        for name, saved in state["histories"].items():
            vars(self._histories.setdefault(name, ApplicationRecord())).update(saved)
        for name, records in state.get("by_type", {}).items():
            for gpu_type, saved in records.items():
                record = self._by_type.setdefault(name, {})[gpu_type] = ApplicationRecord()
                vars(record).update(saved)
