"""The hooks through which job kinds and cluster services take part in a run."""

from collections.abc import Mapping, Set
from typing import TYPE_CHECKING, Any, ClassVar

from emulator.cluster.nodes import Node
from emulator.config.schema import Params
from emulator.engine.job import Job
from emulator.protocol import Fields, Placement
from emulator.support.data import Data
from emulator.support.saved import Saved, Stateful

if TYPE_CHECKING:
    from emulator.engine.world import World


_FORMER_NAMES = {
    "settle": "after_instant",
    "rules_out": "arrival_rejection_reason",
    "unfit": "rejection_reason",
    "objection": "refusal_reason",
}


def _alias_former_names(cls: type) -> None:
    """Let a subclass define, and call through `super`, either name of a renamed method."""
    for former, present in _FORMER_NAMES.items():
        if present in vars(cls):
            setattr(cls, former, vars(cls)[present])
        elif former in vars(cls):
            setattr(cls, present, vars(cls)[former])


class Service(Stateful):
    """Behaviour below the scheduler. A hook that is not overridden costs nothing.

    The constructor runs before anything is written, so it may raise `InputError`.
    """

    name: ClassVar[str] = ""
    """The name under which it is registered, and under which a checkpoint holds its state."""
    order: ClassVar[int] = 100
    """Hooks are called on the kinds, then on the services from the lowest `order` up."""
    columns: tuple[str, ...] = ()
    """What it adds to `jobs.csv`."""
    saved: ClassVar[Saved] = Saved(rebuilt="world")
    """Its own state. Jobs, timers and random streams are saved for it, and are back first."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        _alias_former_names(cls)

    def __init__(self, world: "World") -> None:
        self.world = world
        """The run that it takes part in."""

    @classmethod
    def wanted(cls, params: Params, fields: Set[str]) -> bool:
        """Whether a run needs this service, given the fields that its jobs have."""
        return True

    def start(self) -> None:
        """The run begins. Not called again after a restore."""

    def timer(self, data: Any) -> None:
        """A time set with `World.call_at` has come."""

    def arrival_rejection_reason(self, job: Job) -> str | None:
        """Why an arriving job of any kind could never run. No service then hears of its arrival."""
        return None

    def job_submitted(self, job: Job) -> None:
        """A job of any kind arrived. `World.hold_back` keeps it from the scheduler."""

    def announce(self) -> Data | None:
        """What every scheduler is told of the cluster when it attaches, under this `name`."""
        return None

    def annotate(self, job: Job) -> Fields | None:
        """Further fields of a job of any kind on the wire, which never change."""
        return None

    def cut_down(self, planned: Mapping[Job, Placement]) -> Mapping[Job, Placement]:
        """A decision is about to give these placements. Returns smaller ones, for any jobs."""
        return {}

    def job_moving(self, job: Job) -> None:
        """A job of any kind is about to get another placement, or to lose the one it has."""

    def job_ended(self, job: Job, status: str) -> Fields | None:
        """A job of any kind ended with this status, or is `unfinished` at the end of the run.

        Returns its values for `columns`.
        """
        return None

    def residents_changed(self, nodes: list[int]) -> None:
        """Tasks came to these nodes or left them during this instant."""

    def node_changed(self, node: Node) -> None:
        """A node's state or speed changed."""

    def after_instant(self) -> None:
        """An instant's events are over, or its decision is applied. Time has not moved on."""

    def record_state(self) -> None:
        """Every service has had `after_instant`, so the state is final. Only read it."""

    def sample(self, time: float) -> None:
        """One of a slot's eight sampling times. Only read: `World.now` may lag behind it."""

    def close_slot(self) -> Fields:
        """A slot ends, after its completions. Returns keys for `exp-stats.txt`."""
        return {}

    def expecting(self) -> bool:
        """Whether something is due that may let stuck jobs advance, such as a repair."""
        return False

    def summary(self) -> Fields:
        """Keys for `summary.json`; a kind's go under `by_kind`."""
        return {}

    def validate(self) -> None:
        """Assert its own invariants, for `World.validate`."""


_alias_former_names(Service)
