"""The keys of `[cluster]`, and of each of its groups, that describe power."""

from itertools import pairwise

from pydantic import field_validator

from emulator.config.fields import Section, setting


class PowerKeys(Section):
    """Each defaults to None, so that a group takes it from `[cluster]`."""

    power: list[float] | None = setting(
        None, "A node's draw at evenly spaced loads from 0 to 100%", "W", min_length=2
    )

    @field_validator("power")
    @classmethod
    def _increasing(cls, watts: list[float] | None) -> list[float] | None:
        if watts and (watts[0] < 0 or any(low >= high for low, high in pairwise(watts))):
            raise ValueError("should increase with load, from 0 W or more")
        return watts
