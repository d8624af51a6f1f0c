"""How many epochs a job has left, from what it declares and the losses that it reports."""

from emulator.policies import JobView, View
from emulator.policies.ps.fits import FEWEST_LOSSES, fit_loss
from emulator.support.data import Data

DEFAULT_EPOCHS_LEFT = 20.0
_OVERDUE = 0.01
"""The share of its epochs taken to be left in a job that has outrun its estimate."""


class EpochEstimates:
    def __init__(self) -> None:
        self._declared: dict[str, list[float]] = {}
        """By model: the sum of declared epochs, and how many jobs declared them."""
        self._fitted: dict[str, list[int]] = {}
        """By job: how many losses were fitted, and the last epoch found (0 for none)."""

    def read(self, view: View) -> None:
        for job in view.finished:
            self._fitted.pop(job.id, None)
        for job in view.arrived:
            if job.kind == "ps" and job.fields["epochs"]:
                totals = self._declared.setdefault(job.fields["model"], [0.0, 0])
                totals[0] += job.fields["epochs"]
                totals[1] += 1

    def left(self, job: JobView, log: list[Data]) -> float:
        """By preference from its own count, its model's mean count, or its loss curve."""
        done, last = job.progress, job.fields["epochs"]
        if last:
            return float(max(last - done, _OVERDUE * last))
        losses = job.observed["losses"]
        done = max(done, len(losses))
        if declared := self._declared.get(job.fields["model"]):
            last = min(declared[0] // declared[1], job.fields["convergence"]["max_epochs"])
        elif len(losses) >= FEWEST_LOSSES:
            last = self._fit(job, log)
        return float(max(last - done, 1.0)) if last else DEFAULT_EPOCHS_LEFT

    def _fit(self, job: JobView, log: list[Data]) -> int:
        losses, rule = job.observed["losses"], job.fields["convergence"]
        fitted, last = self._fitted.get(job.id, (0, None))
        if fitted != len(losses) or last is None:
            curve = fit_loss(losses)
            if curve is None and last != 0:
                fallback = f"{DEFAULT_EPOCHS_LEFT:g} epochs left"
                log.append(warning("loss fit failed", job=job.id, fallback=fallback))
            limits = (rule["window"], rule["threshold"], rule["max_epochs"])
            last = curve.converges_at(*limits) if curve else 0
            self._fitted[job.id] = [len(losses), last]
        return last

    def snapshot(self) -> Data:
        return {"declared": self._declared, "fitted": self._fitted}

    def restore(self, state: Data) -> None:
        self._declared, self._fitted = state["declared"], state["fitted"]


def warning(event: str, **fields: object) -> Data:
    return {"event": event, "level": "warning", **fields}
