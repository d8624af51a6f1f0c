"""What one node draws."""

from collections.abc import Sequence
from typing import NamedTuple

from emulator.cluster.nodes import Node


class Draw(NamedTuple):
    """A node's watts. The scheduler finds the same fields in the node's label `power`."""

    curve: Sequence[float] = (0.0, 0.0)
    """At evenly spaced loads from 0 to 100%, with every GPU idle."""
    per_busy_gpu: float = 0.0
    """What each GPU adds while a job holds it."""
    empty: float = 0.0
    """With nothing on the node, which may let it sleep."""
    peak: float = 0.0

    @classmethod
    def of(cls, node: Node) -> "Draw":
        """A node that has no label draws nothing."""
        return cls(**node.labels.get("power", {}))

    def watts(self, load: float, busy_gpus: float = 0.0) -> float:
        """The draw of a node that is awake, interpolated linearly."""
        curve = self.curve
        position = min(load, 1.0) * (len(curve) - 1)
        below = min(int(position), len(curve) - 2)
        rise = (curve[below + 1] - curve[below]) * (position - below)
        return curve[below] + rise + self.per_busy_gpu * busy_gpus
