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
        "_fit",
        "_model",
        "application",
        "batch_size",
        "counts",
        "epoch",
        "epoch_due",
        "gradients",
        "local_batch",
        "passes",
        "reading",
        "segment_start",
        "slowed",
        "steps",
    )
    derived = ("_fit", "_model", "application", "counts")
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
        self.gradients: Sequence[float] | None = None
        self._fit: tuple[float, ...] | None = None
        self._model: GoodputModel | None = None

    @property
    def declared_batch(self) -> int:
        """The batch that it asked for, or with `"auto"` the first at its requested size."""
        batch = self.spec["batch_size"]
        if isinstance(batch, str):
            return self.application.limits.first_batch(self.spec["gpus"])
        return batch

    @property
    def epoch_start(self) -> float:
        return self.application.epoch_ends[self.epoch - 1] if self.epoch else 0.0

    def record_reading(self) -> None:
        if self.reading is None:
            return
        (step, gradients), self.reading = self.reading, None
        self.gradients, self._model = gradients, None
        nodes, gpus, local_batch, _, _ = step
        for known in reversed(self.steps):
            if known[2] == local_batch and known[1] == gpus and known[0] == nodes:
                return
        # A new tuple, since messages share the old one.
        self.steps, self._fit = (*self.steps, step), None

    def model(self) -> "GoodputModel | None":
        """Its goodput as far as it has measured. The fit depends on nothing but `steps`."""
        if self._model is None and self.gradients is not None:
            from emulator.jobs.elastic import fitting, goodput

            self._fit = self._fit or fitting.fit_step_time(self.steps)
            self._model = goodput.GoodputModel(self.application.limits, self._fit, self.gradients)
        return self._model

    def choose_batch(self) -> bool:
        """Set the local batch and the passes for its placement. True if they changed."""
        limits, gpus = self.application.limits, self.tasks
        if not isinstance(self.batch_size, str):
            choice = limits.split(self.batch_size, gpus)
        else:
            model = None if limits.auto_batch else self.model()
            tuned = model and model.batch(len(self.counts), gpus)
            choice = tuned or limits.split(limits.first_batch(gpus), gpus)
        changed = choice != (self.local_batch, self.passes)
        self.local_batch, self.passes = choice
        return changed

    def restore(self, state: Data) -> None:
        super().restore(state)
        self.counts = tuple(node_counts(self.placement).values())
