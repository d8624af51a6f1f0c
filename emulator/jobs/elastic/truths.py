"""What an elastic job would truly take, for oracles and for finish-time fairness."""

from emulator.jobs.elastic.application import Application, packed
from emulator.jobs.elastic.fields import AtDeclaredBatch, ElasticTruth
from emulator.jobs.elastic.gpu_types import GpuTypes
from emulator.jobs.elastic.job import ElasticJob


class Truths:
    """With a profile for each type of GPU, a figure that names no type is for the fastest."""

    def __init__(self, types: GpuTypes, node_gpus: int) -> None:
        self._types, self._node_gpus = types, node_gpus
        self._truths: dict[tuple[str, int], AtDeclaredBatch] = {}
        self._run_times: dict[tuple[str, int], list[float]] = {}

    def of(self, job: ElasticJob) -> ElasticTruth:
        application, batch = job.application, job.declared_batch
        most = self._most_gpus(application)
        if (application.name, batch) not in self._truths:
            sizes = range(1, min(application.limits.useful_gpus(batch), most) + 1)
            self._truths[application.name, batch] = {
                "work": job.work,
                "iterations": application.iterations(batch),
                "step_times": [self._step_time(application, batch, gpus) for gpus in sizes],
            }
        duration = self._run_time(application, batch, min(job.spec["gpus"], most))
        known = self._truths[application.name, batch]
        return {**known, "duration": duration, "rates": self.rates(job)}

    def rates(self, job: ElasticJob) -> dict[str, float]:
        """Steps a second as it is requested, packed on each type that has enough GPUs."""
        application, gpus, batch = job.application, job.spec["gpus"], job.declared_batch
        return {
            name: 1 / application.on(name).step_time(self._types.packed(gpus, name), batch)
            for name, total in self._types.totals.items()
            if gpus <= total
        }

    def shortest_run(self, job: ElasticJob, gpus: int) -> float:
        """At its declared batch, on so many GPUs or fewer."""
        application, batch = job.application, job.declared_batch
        most = min(gpus, application.limits.useful_gpus(batch))
        if application.profiled:
            most = min(most, self._most_gpus(application))
        times = self._run_times.setdefault((application.name, batch), [])
        times += [self._run_time(application, batch, n) for n in range(len(times) + 1, most + 1)]
        return min(times[:most])

    def _most_gpus(self, application: Application) -> int:
        totals = self._types.totals.values()
        return max(totals) if application.profiled else sum(totals)

    def _step_time(self, application: Application, batch: int, gpus: int) -> float:
        return min(on.step_time(counts, batch) for on, counts in self._choices(application, gpus))

    def _run_time(self, application: Application, batch: int, gpus: int) -> float:
        return min(on.run_time(counts, batch) for on, counts in self._choices(application, gpus))

    def _choices(
        self, application: Application, gpus: int
    ) -> list[tuple[Application, tuple[int, ...]]]:
        if not application.profiled:
            return [(application, packed(gpus, self._node_gpus))]
        large_enough = [name for name, total in self._types.totals.items() if gpus <= total]
        return [(application.on(name), self._types.packed(gpus, name)) for name in large_enough]
