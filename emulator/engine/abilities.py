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
