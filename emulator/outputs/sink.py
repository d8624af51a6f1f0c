"""Where the Statsor puts its records."""

from emulator.engine.records import JOB_COLUMNS, AllocationRecord, Batch, CommandRecord
from emulator.protocol import Checkpoint, Fields
from emulator.support.data import Data


class Sink:
    """Keeps nothing. The summary still reaches the caller."""

    failure: str | None = None
    """Why writing has stopped, if it has."""

    def write(self, batch: Batch) -> None:
        """Take a batch of records."""

    def write_slot(self, line: Fields) -> None:
        """Take a line of `exp-stats.txt`."""

    def write_commands(self, record: CommandRecord) -> None:
        """Store commands, so that they outlast the process."""

    def publish_slots(self) -> None:
        """Make the lines so far visible to readers."""

    def flush(self) -> None:
        """Make everything so far visible to readers."""

    def save(self, checkpoint: Checkpoint) -> None:
        """Store the components' packed states, which go with the records so far."""

    def close(self, summary: Data) -> None:
        """The run is over."""


class MemorySink(Sink):
    """Keeps records in lists, for a caller that steps the run. It may empty them as it goes."""

    def __init__(self) -> None:
        self.jobs: list[Data] = []
        self.slots: list[Data] = []
        self.allocations: list[AllocationRecord] = []
        self.log: list[Data] = []

    def clear(self) -> None:
        self.jobs, self.slots, self.allocations, self.log = [], [], [], []

    def write(self, batch: Batch) -> None:
        for row in batch.get("jobs", ()):
            self.jobs.append({**dict(zip(JOB_COLUMNS, row, strict=False)), **(row.extras or {})})
        self.allocations += batch.get("allocations", ())
        self.log += batch.get("log", ())

    def write_slot(self, line: Fields) -> None:
        self.slots.append(dict(line))
