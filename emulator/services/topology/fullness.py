"""For how long uplinks are full."""

from collections.abc import Mapping, Sequence

from emulator.support.saved import Saved, Stateful


class Fullness(Stateful):
    """Each figure is by level."""

    saved = Saved(
        full="_full",
        since="_since",
        slot_start="_slot_start",
        link_seconds="_link_seconds",
        seconds="_seconds",
    )

    def __init__(self, levels: Sequence[str]) -> None:
        self._full = dict.fromkeys(levels, 0)
        self._since = self._slot_start = 0.0
        self._link_seconds = dict.fromkeys(levels, 0.0)
        """In this slot, added up over the links."""
        self._seconds = dict.fromkeys(levels, 0.0)
        """In the whole run, with any link full."""

    def note(self, now: float, full: Mapping[str, int]) -> None:
        """So many uplinks are full from now on."""
        if full != self._full:
            self._accrue(now)
            self._full = dict(full)

    def close_slot(self, now: float) -> dict[str, float]:
        """The mean number of full uplinks in the slot."""
        self._accrue(now)
        means = _over(self._link_seconds, now - self._slot_start)
        self._link_seconds, self._slot_start = dict.fromkeys(means, 0.0), now
        return means

    def shares(self, now: float) -> dict[str, float]:
        """The share of the run in which some uplink was full."""
        self._accrue(now)
        return _over(self._seconds, now)

    def _accrue(self, now: float) -> None:
        elapsed, self._since = now - self._since, now
        for level, count in self._full.items():
            if count:
                self._link_seconds[level] += count * elapsed
                self._seconds[level] += elapsed


def _over(totals: Mapping[str, float], seconds: float) -> dict[str, float]:
    return {level: round(total / seconds, 6) if seconds else 0.0 for level, total in totals.items()}
