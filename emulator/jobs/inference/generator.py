"""Streams of inference requests with a daily cycle."""

from collections.abc import Iterator

from emulator.config.distributions import AnyDistribution, Uniform
from emulator.config.fields import Section, setting
from emulator.config.schema import Params
from emulator.config.workload import WorkloadParams
from emulator.engine.workload import Workload, WorkloadGenerator
from emulator.jobs import arrivals
from emulator.jobs.inference.fields import RequestSpec
from emulator.jobs.inference.params import COLD_STARTS, InferenceParams, unknown_model
from emulator.support.streams import stream

FIELDS = frozenset({"service", "model", "duration", "cold_start"})
_SHORTEST = 0.001


class RequestKeys(Section):
    request_interval: float = setting(
        17.0, "The mean time between requests, over a day", "s", gt=0, le=1e9
    )
    request_swing: float = setting(
        0.6, "How far the rate of requests swings about its mean each day", ge=0, le=1
    )
    request_peak: float = setting(4.0, "When that rate is highest", "h", ge=0, le=24)
    request_duration: AnyDistribution = setting(
        Uniform.model_construct(low=1.0, high=9.0), "How long serving takes: a distribution", "s"
    )
    request_models: list[str] = setting(
        list(COLD_STARTS), "The models, which the services take in turn", min_length=1
    )
    services: int = setting(6, "Services, each with pods of its own, equally likely", ge=1)


class Settings(RequestKeys, WorkloadParams):
    """Inference requests alone, `jobs` of them."""


def generate(settings: Settings, params: Params) -> Workload:
    check(settings, params)
    return Workload(
        lambda: requests(settings, settings.jobs, params),
        settings.jobs,
        ("inference",),
        FIELDS,
        arrival="daily",
        distribution=settings.request_duration.model_dump()["dist"],
    )


def check(settings: RequestKeys, params: Params) -> None:
    known = params.section(InferenceParams).cold_starts
    for model in settings.request_models:
        if model not in known:
            raise params.error("workload.request_models", unknown_model(model, known))
    if settings.request_duration.moment(1) == 0:
        raise params.error("workload.request_duration", "should be above 0")


def requests(settings: RequestKeys, count: int, params: Params) -> Iterator[RequestSpec]:
    cold_starts, models = params.section(InferenceParams).cold_starts, settings.request_models
    times = arrivals.daily(
        stream(params.seed, "workload/request-arrival"),
        settings.request_interval,
        settings.request_swing,
        settings.request_peak * 3600,
    )
    duration = settings.request_duration.sampler(stream(params.seed, "workload/request-duration"))
    service = stream(params.seed, "workload/request-service").randrange
    for number, time in zip(range(1, count + 1), times, strict=False):
        copy, index = divmod(service(settings.services), len(models))
        yield {
            "id": f"request-{number}",
            "kind": "inference",
            "submit": time,
            "service": f"infer-{models[index]}-{copy + 1}",
            "model": models[index],
            "duration": max(duration(), _SHORTEST),
            "cold_start": cold_starts[models[index]],
        }


GENERATOR = WorkloadGenerator(Settings, generate)
