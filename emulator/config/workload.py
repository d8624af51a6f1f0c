"""The keys of `[workload]` that hold for every generator and trace."""

from emulator.config.fields import FilePath, Section, setting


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
    jobs: int = setting(100, "How many jobs the generator draws", ge=1)
    profiles: FilePath | None = setting(None, "Measured speeds, in place of the built-in catalogue")
