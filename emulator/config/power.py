"""The keys of `[cluster]`, and of each of its groups, that describe power and rent."""

from itertools import pairwise

from pydantic import field_validator

from emulator.config.fields import Section, setting

_MOST = 1e12


class PowerKeys(Section):
    """Each defaults to None, so that a group takes it from `[cluster]`."""

    power: list[float] | None = setting(
        None, "A node's draw at evenly spaced loads from 0 to 100%", "W"
    )
    gpu_idle_watts: float | None = setting(
        None, "The draw of a GPU that no job holds, on top of `power`", "W", ge=0, le=_MOST
    )
    gpu_busy_watts: float | None = setting(
        None, "The draw of a GPU that a job holds, on top of `power`", "W", gt=0, le=_MOST
    )
    sleep_fraction: float | None = setting(
        None, "An empty node sleeps at this share of its idle draw; 1 if left out", ge=0, le=1
    )
    node_price: float | None = setting(
        None, "The rent of a node that is neither down nor off", "money per h", ge=0, le=_MOST
    )

    @field_validator("power")
    @classmethod
    def _increasing(cls, watts: list[float] | None) -> list[float] | None:
        if watts is None:
            return None
        if len(watts) < 2:
            raise ValueError("should give the watts at 0% and at 100% load, and any in between")
        if watts[0] < 0 or watts[-1] > _MOST:
            raise ValueError(f"should lie between 0 and {_MOST:g} W")
        step = 100 / (len(watts) - 1)
        for index, (low, high) in enumerate(pairwise(watts)):
            if low >= high:
                raise ValueError(
                    f"should increase with load, but has {low:g} W at {index * step:.3g}%"
                    f" and {high:g} W at {(index + 1) * step:.3g}%"
                )
        return watts
