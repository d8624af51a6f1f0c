"""A parameter-server job as it truly is. Its work is counted in epochs."""

from emulator.cluster.shape import Shape
from emulator.engine.job import Job
from emulator.engine.kind import Kind
from emulator.jobs.ps.fields import PsSpec


class PsJob(Job):
    __slots__ = (
        "cores",
        "counted",
        "losses",
        "measure_at",
        "measured",
        "mode",
        "model",
        "probe_asked",
        "probe_since",
        "probe_time",
        "reported",
        "size",
        "speed",
        "variation",
    )
    derived = ("losses",)
    spec: PsSpec

    def __init__(self, spec: PsSpec, kind: "Kind[PsJob]", shape: Shape, work: float) -> None:
        super().__init__(spec, kind, shape, work)
        self.model = spec["model"]
        self.mode = spec.get("mode", "sync")
        self.size = [0, 0]
        """Its parameter servers and workers."""
        self.speed = 0.0
        """Epochs a second. In a probe `rate` is 0, since the progress is discarded."""
        self.variation = 1.0
        """This slot's factor on its speed."""
        self.cores: list[float] | None = None
        """The share of their cores that its servers and workers use, while it runs."""
        self.losses: list[float] | None = None
        """What it reports after each epoch, if it runs until it converges."""
        self.measure_at: float | None = None
        """When the first measurement of its placement is due, unless that is taken."""
        self.measured: list[float] | None = None
        """The latest measurement of its placement, as `[speed, at]`."""
        self.reported = [0.0, 0.0]
        """`[epochs as the scheduler is told, true epochs]` at the latest measurement."""
        self.counted = 0.0
        """The epochs that earlier slots' rewards have counted."""
        self.probe_asked = False
        self.probe_since: float | None = None
        """Since when it has been a probe, if it is one."""
        self.probe_time = 0.0

    def probed(self, now: float) -> float:
        """All its seconds as a probe."""
        return self.probe_time + (0.0 if self.probe_since is None else now - self.probe_since)
