"""Elastic training jobs and inference requests, for one cluster."""

import heapq
from collections.abc import Iterator

from emulator.config.fields import setting
from emulator.config.schema import Params
from emulator.engine.workload import Workload, WorkloadGenerator
from emulator.jobs.elastic import generator as elastic
from emulator.jobs.inference import generator as inference
from emulator.protocol import JobSpec


class Settings(inference.RequestKeys, elastic.Settings):
    """The jobs of the generator `elastic`, and the requests of `inference`."""

    requests: int = setting(3200, "How many requests, beside the `jobs` that train", ge=0)


def generate(settings: Settings, params: Params) -> Workload:
    training = elastic.generate(settings, params)
    if not settings.requests:
        return training
    inference.check(settings, params)

    def jobs() -> Iterator[JobSpec]:
        requests = inference.requests(settings, settings.requests, params)
        return heapq.merge(training.jobs(), requests, key=lambda spec: spec["submit"])

    return Workload(
        jobs,
        training.count + settings.requests,
        (*training.kinds, "inference"),
        training.fields | inference.FIELDS,
        training.arrival,
        training.distribution,
    )


GENERATOR = WorkloadGenerator(Settings, generate)
