"""The `[commands]` table."""

from emulator.config.fields import FilePath, Section, setting


class CommandParams(Section):
    """How a run that is going on takes `submit`, `cancel`, `queue`, `node` and `close`."""

    endpoint: str | None = setting(
        None, "Where clients connect; left out, a socket that only the run's owner can reach"
    )
    keys: FilePath | None = setting(
        None, "A folder made by `emulator keys`: encrypt, and let in only its clients"
    )
    allow_insecure: bool = setting(False, "Allow an endpoint beyond loopback without keys")
    max_jobs: int = setting(100_000, "Refuse a submission that would make more jobs active", ge=1)
    fsync: bool = setting(
        False, "Acknowledge only what is on the disk, and so outlasts a power cut as well as a kill"
    )
