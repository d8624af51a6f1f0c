"""An application's limits on batch sizes, and splitting a global batch over GPUs."""

from typing import NamedTuple

AUTO = "auto"


class Limits(NamedTuple):
    initial_batch: int
    """The smallest global batch. Progress counts steps at this size."""
    max_batch: int
    min_local_batch: int
    max_local_batch: int
    max_gpus: int | None = None
    auto_batch: int | None = None
    """The global batch that stands in for tuning, if the application is not tuned."""

    def useful_gpus(self, batch: int) -> int:
        """The most GPUs over which a global batch can be spread."""
        most = max(1, batch // self.min_local_batch)
        return min(most, self.max_gpus or most)

    def first_batch(self, gpus: int) -> int:
        """The global batch of a tuned job that has no measurements yet."""
        least = max(self.initial_batch, self.min_local_batch * gpus)
        return self.auto_batch or min(least, self.max_batch)

    def split(self, batch: int, gpus: int, least_passes: int = 1) -> tuple[int, int]:
        """The local batch and the passes a step. Their product with `gpus` is about `batch`."""
        share = -(-batch // gpus)
        passes = max(least_passes, -(-share // self.max_local_batch))
        if gpus == 1 and batch > self.initial_batch:
            passes = max(passes, 2)  # estimating the gradient's variance takes two samples of it
        return self.capped(-(-share // passes), passes, gpus), passes

    def capped(self, local_batch: int, passes: int, gpus: int) -> int:
        """The local batch, lowered if need be so that a step stays within `max_batch`."""
        return max(1, min(local_batch, self.max_batch // (gpus * passes)))

    def why_not(self, batch: int) -> str | None:
        if self.initial_batch <= batch <= self.max_batch:
            return None
        return f"batch_size {batch} is outside {self.initial_batch} to {self.max_batch}"
