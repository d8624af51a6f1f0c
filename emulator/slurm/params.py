"""The `[slurm]` table."""

import datetime
from typing import Any

from pydantic import JsonValue, PrivateAttr, field_validator

from emulator.config.fields import FilePath, Section, setting


class SlurmParams(Section):
    """A Slurm site to replay, and what to change about it."""

    site: FilePath = setting(..., "A folder with the site's configuration, accounts and jobs")
    config: FilePath | None = setting(
        None, "Another folder, whose configuration and account files replace the site's"
    )
    set: dict[str, JsonValue] = setting(
        {}, "Single settings, such as `PriorityWeightAge` or `partition.gpu.MaxTime`"
    )

    _files: Any = PrivateAttr(None)
    """What `site_folder.site_of` has read, so that all parts of a run see the same site."""
    _window: Any = PrivateAttr(None)
    """Likewise, what `workload.window_of` has worked out from its jobs."""

    @field_validator("set", mode="before")
    @classmethod
    def _times_as_text(cls, value: object) -> object:
        """TOML takes `12:00:00` for a time of day."""
        if isinstance(value, dict):
            return {key: cls._times_as_text(item) for key, item in value.items()}
        return value.isoformat() if isinstance(value, datetime.time) else value
