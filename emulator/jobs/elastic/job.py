"""An elastic job's state."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from emulator.cluster.shape import Placement, Shape
from emulator.engine.job import Job
from emulator.engine.kind import Kind
from emulator.jobs.elastic.application import Application, Counts
from emulator.jobs.elastic.fields import ElasticSpec
from emulator.support.data import Data

if TYPE_CHECKING:
    from emulator.jobs.elastic.goodput import GoodputModel


def node_counts(placement: Placement) -> dict[int, int]:
    """The GPUs on each node, in the order in which the nodes first appear."""
    counts: dict[int, int] = {}
    for node, _, count in placement:
        counts[node] = counts.get(node, 0) + count
    return counts


class ElasticJob(Job):
    """It trains in segments: stretches of one epoch at one rate."""

    __slots__ = (
        "_fits",
        "_model",
        "application",
        "batch_size",
        "counts",
        "epoch",
        "epoch_due",
        "gpu_type",
        "gradients",
        "local_batch",
        "passes",
        "reading",
        "ready_at",
        "segment_start",
        "slowed",
        "step_types",
        "steps",
    )
    derived = ("_fits", "_model", "application", "counts")
    spec: ElasticSpec

    def __init__(self, spec: ElasticSpec, kind: Kind[Any], shape: Shape, app: Application) -> None:
        super().__init__(spec, kind, shape, app.epoch_ends[-1])
        self.application = app
        self.batch_size: int | str = spec["batch_size"]
        self.counts: Counts = ()
        self.local_batch = self.passes = self.epoch = 0
        self.segment_start = self.epoch_due = 0.0
        self.slowed = False
        self.reading: Sequence[Any] | None = None
        """What the present segment will have measured: a row of `steps`, and `gradients`."""
        self.steps: Sequence[Sequence[Any]] = ()
        """`[nodes, gpus, local batch, step time, sync time]` of each configuration so far."""
        self.gpu_type = ""
        """The type that it runs on or last ran on, where types differ."""
        self.step_types: Sequence[str] = ()
        """The `gpu_type` of each of `steps`."""
        self.ready_at = 0.0
        """When its latest delay ends."""
        self.gradients: Sequence[float] | None = None
        self._fits: dict[str, tuple[float, ...]] = {}
        self._model: GoodputModel | None = None

    @property
    def declared_batch(self) -> int:
        """The batch that it asked for, or with `"auto"` the first at its requested size."""
        batch = self.spec["batch_size"]
        if isinstance(batch, str):
            return self.application.limits.first_batch(self.spec["gpus"])
        return batch

    @property
    def profile(self) -> Application:
        """Its application on its type of GPU."""
        return self.application.on(self.gpu_type)

    @property
    def epoch_start(self) -> float:
        return self.application.epoch_ends[self.epoch - 1] if self.epoch else 0.0

    def record_reading(self) -> None:
        if self.reading is None:
            return
        (step, gradients), self.reading = self.reading, None
        self.gradients, self._model = gradients, None
        nodes, gpus, local_batch, _, _ = step
        for known, gpu_type in zip(reversed(self.steps), reversed(self.step_types), strict=True):
            same = known[2] == local_batch and known[1] == gpus and known[0] == nodes
            if same and gpu_type == self.gpu_type:
                return
        # New tuples, since messages share the old ones.
        self.steps, self.step_types = (*self.steps, step), (*self.step_types, self.gpu_type)
        self._fits.pop(self.gpu_type, None)

    def move_to(self, counts: Counts, gpu_type: str) -> None:
        self.counts, self.gpu_type, self._model = counts, gpu_type, None

    def fit(self, gpu_type: str) -> tuple[float, ...]:
        """The fit to its steps on one of `step_types`. It depends on nothing else."""
        if gpu_type not in self._fits:
            from emulator.jobs.elastic.fitting import fit_step_time

            typed = zip(self.steps, self.step_types, strict=True)
            self._fits[gpu_type] = fit_step_time([step for step, on in typed if on == gpu_type])
        return self._fits[gpu_type]

    def model(self) -> "GoodputModel | None":
        """Its goodput as far as it has measured on its type of GPU."""
        if self._model is None and self.gradients is not None and self.gpu_type in self.step_types:
            from emulator.jobs.elastic.goodput import GoodputModel

            limits = self.profile.limits_at(self.counts or (1,))
            self._model = GoodputModel(limits, self.fit(self.gpu_type), self.gradients)
        return self._model

    def choose_batch(self) -> bool:
        """Set the local batch and the passes for its placement. True if they changed."""
        profile, gpus = self.profile, self.tasks
        limits = profile.limits_at(self.counts)
        if not isinstance(self.batch_size, str):
            choice = limits.split(self.batch_size, gpus)
        else:
            model = None if limits.auto_batch else self.model()
            tuned = model and model.batch(len(self.counts), gpus)
            choice = tuned or limits.split(limits.first_batch(gpus), gpus)
        choice = profile.within_measured(choice[0], gpus), choice[1]
        changed = choice != (self.local_batch, self.passes)
        self.local_batch, self.passes = choice
        return changed

    def restore(self, state: Data) -> None:
        # Version 0.1 knew no types of GPU.
        untyped = {"gpu_type": "", "step_types": [""] * len(state["steps"]), "ready_at": 0.0}
        super().restore(untyped | state)
        self.counts = tuple(node_counts(self.placement).values())
