"""A job as a scheduler sees it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

from emulator.cluster.shape import Placement, Role, Shape
from emulator.protocol import JobDescription
from emulator.support.data import Data

if TYPE_CHECKING:
    from emulator.policies.view import View


class JobView:
    __slots__ = ("_view", "fields", "id", "order", "placement", "shape")

    def __init__(self, view: "View", fields: JobDescription, shape: Shape) -> None:
        self._view = view
        self.fields = cast(Data, fields)
        """The job as the protocol describes it, with whatever its kind adds."""
        self.shape = shape
        self.id = fields["id"]
        self.order = fields["order"]
        """Its position among all submissions, which breaks ties."""
        self.placement: Placement = ()

    def __repr__(self) -> str:
        return f"<{self.kind} job {self.id}>"

    @property
    def kind(self) -> str:
        return str(self.fields["kind"])

    @property
    def submitted(self) -> float:
        return float(self.fields["submitted"])

    @property
    def roles(self) -> dict[str, Role]:
        return self.shape.roles

    @property
    def gpus(self) -> float:
        """The GPUs that it asks for."""
        return self.shape.gpus

    @property
    def tenant(self) -> str:
        return str(self.fields["tenant"])

    @property
    def priority(self) -> float:
        return float(self.fields["priority"])

    @property
    def estimate(self) -> float | None:
        """Its declared run time in seconds, if it has one."""
        estimate: float | None = self.fields["estimate"]
        return estimate

    @property
    def restart_delay(self) -> float:
        return float(self.fields["restart_delay"])

    @property
    def restarts(self) -> int:
        return int(self._measured("restarts"))

    @property
    def placed_at(self) -> float | None:
        """When it got its present placement."""
        placed_at: float | None = self._measured("placed_at")
        return placed_at

    @property
    def observed(self) -> Data:
        """Its kind's measurements."""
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
