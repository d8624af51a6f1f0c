"""What a kind may offer to services and to other kinds. It only has to define the method."""

from typing import Any, Protocol, runtime_checkable


@runtime_checkable
class KnowsTimeAlone(Protocol):
    """Its jobs get a figure for finish-time fairness."""

    def time_alone(self, job: Any, share: float) -> float:
        """The job's best completion time with `share` GPUs to itself."""


@runtime_checkable
class KnowsGoodput(Protocol):
    """When GPUs must be taken from its jobs, they come from the job that loses least."""

    def goodput(self, job: Any, nodes: int, gpus: int) -> float | None:
        """The job's goodput on so many nodes and GPUs, or None while that is not known."""


@runtime_checkable
class UsesFreeCores(Protocol):
    """Its tasks keep cores busy without reserving them, and so draw power."""

    def cores_wanted(self, node: int) -> float:
        """How many of a node's cores its tasks would use."""


class Network(Protocol):
    """What `World.network` offers to kinds. Multiply a job's rate by its answer.

    Asking makes the job send, until it moves or ends. When other jobs change what it gets, its
    kind's `bandwidth_changed` is called.
    """

    def speed(self, job: Any, share: float) -> float:
        """For a job that waits for the network for this share of its time, with none in its way."""

    def rigid_speed(self, job: Any) -> float:
        """For a job whose share is its `communication`, and whose work is timed on fewest nodes."""
