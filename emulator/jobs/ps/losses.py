"""Loss curves, and the rule by which a job converges."""

from bisect import bisect_left
from typing import NamedTuple


class LossCurve(NamedTuple):
    """After k epochs the loss is 1/(a·k + b) + c."""

    a: float
    b: float
    c: float

    def at(self, epoch: float) -> float:
        return 1 / (self.a * epoch + self.b) + self.c

    def converges_at(self, window: int, threshold: float, limit: int) -> int:
        """The first epoch that closes a window over which the loss fell by at most `threshold`."""

        def settled(epoch: int) -> bool:
            return self.at(epoch - window + 1) - self.at(epoch) <= threshold

        # The curve is convex, so once settled it stays so.
        return min(limit, window + bisect_left(range(window, limit), True, key=settled))
