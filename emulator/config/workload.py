"""The keys of `[workload]` that hold for every generator and trace."""

from typing import Any, Self

from pydantic import field_validator, model_validator

from emulator.config.fields import FilePath, Section, key_error, setting


class WorkloadParams(Section):
    """Where jobs come from. Each generator extends this with keys of its own."""

    trace: FilePath | None = setting(
        None,
        'A file of jobs, or a list or a pattern like "week-*.csv" from which the seed picks one;'
        " when set, the generator's keys have no effect",
    )
    traces: list[FilePath] | None = setting(
        None, "Filled in with all the files, where `trace` was given as a list or a pattern"
    )
    generator: str = setting("rigid", "The generator that draws jobs when there is no trace")
    jobs: int = setting(100, "How many jobs the generator draws; an open run may have 0", ge=0)
    profiles: FilePath | None = setting(None, "Measured speeds, in place of the built-in catalogue")
    open: bool = setting(
        False, "Take submitted jobs until closed; with no other key here, there are only those"
    )
    kinds: list[str] | None = setting(
        None, "What an open run takes beside its workload's kinds; left out, the policy's, or rigid"
    )

    @model_validator(mode="before")
    @classmethod
    def _no_jobs_unless_described(cls, table: Any) -> Any:
        is_open = isinstance(table, dict) and table.get("open") is True
        return (
            {**table, "jobs": 0} if is_open and {*table} <= {"open", "kinds", "profiles"} else table
        )

    @field_validator("kinds", mode="before")
    @classmethod
    def _split(cls, kinds: Any) -> Any:
        return [kind.strip() for kind in kinds.split(",")] if isinstance(kinds, str) else kinds

    @model_validator(mode="after")
    def _only_when_open(self) -> Self:
        if self.jobs == 0 and not self.open:
            raise key_error("jobs", "should be at least 1, unless workload.open is true")
        return self
