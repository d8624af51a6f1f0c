"""What a client asks of a run, once it is checked, and what the run answers.

`docs/reference/commands.md` has the messages as a client sends them.
"""

from typing import NotRequired, TypedDict

from emulator.engine.records import Command, CommandRecord
from emulator.protocol import JobSpec, Placement

SUBMIT, CANCEL, QUEUE, NODE, CLOSE = COMMANDS = ("submit", "cancel", "queue", "node", "close")
DRAIN, FAIL, REPAIR = NODE_ACTIONS = ("drain", "fail", "repair")
MOST_BYTES = 16 << 20
"""Of a client's frame."""


class Refused(ValueError):
    """A command that is not taken, and so changes nothing."""

    def __init__(self, code: str, message: object) -> None:
        super().__init__(str(message))
        self.code = code


class Request(Command):
    """In its jobs, times count from when it is taken, and an empty id is for the run to choose."""

    jobs: NotRequired[list[JobSpec]]
    name: NotRequired[str]
    """The name or the number of a node."""
    notes: NotRequired[list[str]]


class Requests(TypedDict):
    requests: list[Request]
    slack: float
    """How many emulated seconds earlier they may take effect, to share a round with others."""


class ActiveJob(TypedDict):
    """A job that has not ended, as `queue` lists it."""

    id: str
    kind: str
    state: str
    """`submitted`, `held`, `queued`, `starting`, `running` or `stalled`."""
    reason: str
    """Why it is not running, if it is not."""
    placement: Placement
    nodes: list[str]
    """The names of the nodes in its placement."""
    gpus: float
    """What it asks for."""
    tenant: str
    submitted: float
    started: float | None
    wait: float
    run_time: float
    stall_time: float
    restarts: int


class Reply(TypedDict, total=False):
    """The payload of `ok`, or with a `code` that of `error`."""

    request: str
    ids: list[str]
    jobs: list[ActiveJob]
    notes: list[str]
    code: str
    message: str


class Replies(TypedDict):
    replies: list[Reply]
    record: CommandRecord | None
    """What must be in the journal before the replies go out."""
