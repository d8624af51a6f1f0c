"""What a job asks for (its shape) and what it gets (a placement)."""

import math
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from emulator.cluster.constraints import Constraints
from emulator.protocol import ConstraintsDescription, RoleDescription, Roles, ShapeDescription
from emulator.protocol import Placement as Placement

UNIT = 1_000_000
"""The ledger counts in millionths, so that fractions add up exactly."""

Shares = list[tuple[int, int | str, int]]
"""`(node, device, millionths)` for each piece of a GPU that a job holds. On a node with several
types there are also pieces with a type in place of the device."""


def units(amount: float) -> int:
    # Rounding down lets three thirds share one whole.
    return math.floor(amount * UNIT + 1e-3)


def as_placement(entries: Iterable[Sequence[Any]]) -> Placement:
    return tuple([(node, role, count) for node, role, count in entries])


def role(
    demand: dict[str, float], requested: int, least: int, most: int, *, per_node: int | None = None
) -> RoleDescription:
    """One sort of task: what one of them takes, and how many of them a job may have."""
    described: RoleDescription = {
        "demand": demand,
        "requested": requested,
        "min": least,
        "max": most,
    }
    if per_node is not None:
        described["per_node"] = per_node
    return described


class Role:
    """One sort of task in a job, with the demand of a single task."""

    __slots__ = (
        "cpu",
        "demand",
        "gpu",
        "gpu_need",
        "gpu_share",
        "max",
        "min",
        "name",
        "needs",
        "per_node",
        "requested",
    )

    def __init__(self, name: str, description: RoleDescription, resources: Sequence[str]) -> None:
        self.name = name
        self.demand: dict[str, float] = description["demand"]
        self.requested: int = description["requested"]
        self.min: int = description["min"]
        self.max: int = description["max"]
        self.per_node: int = description.get("per_node", sys.maxsize)
        self.gpu = self.demand.get("gpu", 0)
        self.cpu = self.demand.get("cpu", 0)
        amounts = {r: units(self.demand.get(r, 0)) for r in resources}
        self.gpu_share = 0
        """Millionths of one device, for a task that takes less than a whole GPU."""
        if 0 < amounts.get("gpu", 0) < UNIT:
            self.gpu_share = amounts.pop("gpu")
        elif "gpu" in amounts:
            amounts["gpu"] = math.ceil(amounts["gpu"] / UNIT) * UNIT
        self.needs = tuple((r, amount) for r, amount in amounts.items() if amount > 0)
        """Millionths of each resource that the cluster limits, apart from `gpu_share`."""
        self.gpu_need = self.gpu_share or amounts.get("gpu", 0)
        """Millionths of GPUs, whether whole or shared."""


class Shape:
    """Roles and constraints. Jobs that ask for the same share one shape."""

    __slots__ = (
        "alternatives",
        "constraints",
        "description",
        "exclusive",
        "gpus",
        "id",
        "node_demand",
        "node_needs",
        "plain",
        "roles",
        "shares_gpus",
        "sole_amount",
        "sole_resource",
        "sole_role",
        "totals",
    )

    def __init__(
        self,
        number: int,
        roles: Roles,
        constraints: ConstraintsDescription,
        resources: Sequence[str],
    ) -> None:
        self.id = number
        """Its number among the shapes of the run."""
        self.description = roles
        self.constraints = Constraints(constraints)
        self.roles = {name: Role(name, role, resources) for name, role in roles.items()}
        """Its sorts of task by name, each with `demand`, `requested`, `min` and `max`."""
        self.alternatives = tuple(
            Shape(number, roles, each, resources) for each in self.constraints.alternatives()
        )
        """If there are any, a placement must suit one of these narrower shapes."""
        self.node_demand = constraints.get("node_demand", {})
        """What it takes on each node that it spans, beside what its tasks take."""
        self.node_needs = {r: units(n) for r, n in self.node_demand.items() if r in resources and n}
        """The same in millionths, of the resources that the cluster limits."""
        self.exclusive = self.constraints.exclusive
        """Whether it needs its nodes to itself."""
        self.shares_gpus = not self.exclusive and any(r.gpu_share for r in self.roles.values())
        self.plain = not (
            any(constraints.values())
            or self.shares_gpus
            or any("per_node" in role for role in roles.values())
        )
        """Whether free capacity alone decides where its tasks fit."""
        needs = {role.needs for role in self.roles.values()}
        by_task = not (self.exclusive or self.shares_gpus or self.node_needs)
        alike = needs.pop() if len(needs) == 1 and by_task else ()
        self.sole_resource, self.sole_amount = alike[0] if len(alike) == 1 else ("", 0)
        """Set if every task takes the same amount of one resource, and nothing else."""
        first, *others = self.roles.values()
        self.sole_role = first if self.sole_resource and first.requested and not others else None
        """Set if, besides, there is just this role."""
        self.gpus: float = sum(role.gpu * role.requested for role in self.roles.values())
        """Its GPUs at the requested size, on the fewest nodes."""
        self.gpus += self.least_beside_tasks("gpu")
        self.totals = {r: n * self.constraints.min_nodes for r, n in self.node_needs.items()}
        """Millionths of each limited resource, likewise."""
        for each in self.roles.values():
            shared = (("gpu", each.gpu_share),) if each.gpu_share else ()
            for resource, amount in each.needs + shared:
                self.totals[resource] = self.totals.get(resource, 0) + amount * each.requested

    @property
    def max_nodes(self) -> int | None:
        """The most nodes that the job may span, if it has such a limit."""
        return self.constraints.max_nodes

    @property
    def gpu_types(self) -> frozenset[str]:
        """The types of GPU that the job accepts; empty for any."""
        return self.constraints.gpu_types

    def least_beside_tasks(self, resource: str) -> float:
        """The `node_demand` of the fewest nodes that it may span."""
        return self.node_demand.get(resource, 0) * self.constraints.min_nodes

    def demand_by_node(self, placement: Placement, resource: str) -> dict[int, float]:
        """How much of a resource it asks for on each node of a placement."""
        demand = {node: self.node_demand.get(resource, 0) for node, _, _ in placement}
        for node, name, count in placement:
            demand[node] += self.roles[name].demand.get(resource, 0) * count
        return demand

    def describe(self) -> ShapeDescription:
        return {
            "shape": self.id,
            "roles": self.description,
            "constraints": self.constraints.description,
        }

    @classmethod
    def from_description(cls, job: ShapeDescription, resources: Sequence[str]) -> "Shape":
        return cls(job["shape"], job["roles"], job["constraints"], resources)
