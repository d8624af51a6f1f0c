"""A job as a scheduler sees it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

from emulator.cluster.shape import Placement, Role, Shape
from emulator.protocol import JobDescription
from emulator.support.data import Data

if TYPE_CHECKING:
    from emulator.policies.view import View


class JobView:
    """A job as a scheduler sees it. The view keeps one object up to date for the job's life."""

    __slots__ = ("_view", "fields", "id", "order", "placement", "shape")

    def __init__(self, view: "View", fields: JobDescription, shape: Shape) -> None:
        self._view = view
        self.fields = cast(Data, fields)
        """The job as the protocol describes it, with whatever its kind adds."""
        self.shape = shape
        """What it asks for. Jobs that ask for the same share one `Shape`."""
        self.id = fields["id"]
        """Its name, which is unique in the run."""
        self.order = fields["order"]
        """Its position among all submissions, which breaks ties."""
        self.placement: Placement = ()
        """Its `(node, role, count)` entries; empty while it waits."""

    def __repr__(self) -> str:
        return f"<{self.kind} job {self.id}>"

    @property
    def kind(self) -> str:
        """The name of its kind, such as `rigid`."""
        return str(self.fields["kind"])

    @property
    def submitted(self) -> float:
        """When it was submitted."""
        return float(self.fields["submitted"])

    @property
    def roles(self) -> dict[str, Role]:
        """Its sorts of task by name, each with `demand`, `requested`, `min` and `max`."""
        return self.shape.roles

    @property
    def gpus(self) -> float:
        """The GPUs that it asks for."""
        return self.shape.gpus

    @property
    def tenant(self) -> str:
        """The team or account that it belongs to."""
        return str(self.fields["tenant"])

    @property
    def priority(self) -> float:
        """The priority that its workload gives it. Higher is more urgent."""
        return float(self.fields["priority"])

    @property
    def estimate(self) -> float | None:
        """Its declared run time in seconds, if it has one."""
        estimate: float | None = self.fields["estimate"]
        return estimate

    @property
    def limit(self) -> float | None:
        """The run time at which it is stopped, if there is one."""
        limit: float | None = self.fields.get("limit")
        return limit

    @property
    def deadline(self) -> float | None:
        """The seconds after its submission by which it should complete, if it has a deadline."""
        deadline: float | None = self.fields.get("deadline")
        return deadline

    @property
    def restart_delay(self) -> float:
        """The seconds that it loses at each placement but its first."""
        return float(self.fields["restart_delay"])

    @property
    def restarts(self) -> int:
        """How often it has been placed again after its first start."""
        return int(self._measured("restarts"))

    @property
    def placed_at(self) -> float | None:
        """When it got its present placement."""
        placed_at: float | None = self._measured("placed_at")
        return placed_at

    @property
    def observed(self) -> Data:
        """Its kind's measurements, by name. A policy that sets `observe = False` gets none."""
        observed: Data = self._measured("observed")
        return observed

    @property
    def attained(self) -> float:
        """The GPU-seconds that it has held, delays included."""
        return self.present(self._measured("attained"))

    @property
    def progress(self) -> float:
        """The work done, in its kind's unit: seconds for a rigid job."""
        return self.present(self._measured("observed")["progress"])

    @property
    def truth(self) -> Data:
        """What no real scheduler knows, such as `duration`. It needs `oracle = True`."""
        if "truth" not in self.fields:
            raise AttributeError("only a policy that sets `oracle = True` sees a job's truth")
        truth: Data = self.fields["truth"]
        return truth

    def count(self, role: str | None = None) -> int:
        """How many tasks it holds, of one role or of all."""
        return sum(count for _, name, count in self.placement if role in (None, name))

    def present(self, growing: Sequence[float]) -> float:
        """The value now of a measurement that was sent as `[value, at, rate]`."""
        value, at, rate = growing
        return value + (self._view.now - at) * rate

    def _measured(self, name: str) -> Any:
        try:
            return self.fields[name]
        except KeyError:
            raise AttributeError(
                "a policy that sets `observe = False` gets no measurements"
            ) from None
