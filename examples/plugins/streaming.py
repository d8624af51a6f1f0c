"""A kind of job that streams its data from shared storage, and slows when that is congested.

Run it with `emulator run examples/plugins/streaming.toml`.
"""

from emulator.extend import (
    Columns,
    Fields,
    Job,
    JobSpec,
    JobState,
    Kind,
    Params,
    Registry,
    Row,
    Saved,
    Section,
    Workload,
    WorkloadGenerator,
    WorkloadParams,
    World,
    role,
    setting,
    stream,
)


class StorageParams(Section):
    """The file system that all streaming jobs read from."""

    bandwidth: float = setting(10.0, "What it delivers in all", "GB/s", gt=0)


class StreamingSpec(JobSpec):
    gpus: int
    duration: float
    """In seconds, if it never waits for data."""
    read_rate: float
    """In GB/s, at full speed."""


class StreamingJob(Job):
    __slots__ = ("read_rate",)
    read_rate: float


class Streaming(Kind[StreamingJob]):
    """When the running jobs want more than the bandwidth, all slow down by the same factor."""

    name = "streaming"
    saved = Saved(share="share", peak_demand="peak_demand", rebuilt="bandwidth")

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.bandwidth = world.params.section(StorageParams).bandwidth
        self.share = 1.0
        """The part of what it wants to read that each job gets."""
        self.peak_demand = 0.0

    def create(self, spec: StreamingSpec) -> StreamingJob:
        gpus = spec["gpus"]
        shape = self.world.shape({"worker": role({"gpu": 1}, gpus, gpus, gpus)})
        job = StreamingJob(spec, self, shape, work=spec["duration"])
        job.read_rate = spec["read_rate"]
        return job

    def declare(self, job: StreamingJob) -> Fields:
        return {"read_rate": job.read_rate}

    def run(self, job: StreamingJob) -> None:
        self.world.set_rate(job, self.world.speed(job.placement) * self.share)

    def after_instant(self) -> None:
        readers = [
            job
            for job in self.world.jobs.values()
            if isinstance(job, StreamingJob) and job.state is JobState.RUNNING
        ]
        demand = sum(job.read_rate * self.world.speed(job.placement) for job in readers)
        self.peak_demand = max(self.peak_demand, demand)
        share = self.bandwidth / max(demand, self.bandwidth)
        if share != self.share:
            self.share = share
            for job in readers:
                self.run(job)

    def summary(self) -> Fields:
        return {"peak_demand": self.peak_demand}


def read_row(row: Row) -> Fields:
    if not (gpus := row.whole("gpus")):
        raise row.error("gpus should be at least 1")
    return {"gpus": gpus, "duration": row.number("duration"), "read_rate": row.number("read_rate")}


COLUMNS = Columns(
    required=("gpus", "duration", "read_rate"), optional=(), reader=lambda params: read_row
)


class Settings(WorkloadParams):
    """Streaming jobs, with Poisson arrivals and exponential durations."""

    interval: float = setting(300.0, "The mean time between arrivals", "s", gt=0)
    duration: float = setting(1200.0, "The mean duration", "s", gt=0)
    read_rate: float = setting(1.0, "The mean that a job reads for each of its GPUs", "GB/s", ge=0)


def generate(settings: Settings, params: Params) -> Workload:
    random = stream(params.seed, "workload/streaming")
    specs, time = [], 0.0
    for number in range(1, settings.jobs + 1):
        time += random.expovariate(1 / settings.interval)
        gpus = random.choice((1, 2, 4))
        spec = StreamingSpec(
            id=f"j{number}",
            kind="streaming",
            submit=time,
            gpus=gpus,
            duration=random.expovariate(1 / settings.duration),
            read_rate=gpus * random.uniform(0, 2 * settings.read_rate),
        )
        specs.append(spec)
    return Workload.of(specs, arrival="poisson", distribution="exponential")


GENERATOR = WorkloadGenerator(Settings, generate)


def register(registry: Registry) -> None:
    registry.kinds.add("streaming", Streaming)
    registry.tables.add("storage", StorageParams)
    registry.columns.add("streaming", COLUMNS)
    registry.generators.add("streaming", GENERATOR)
