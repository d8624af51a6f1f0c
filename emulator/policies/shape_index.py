"""Which of thousands of shapes may fit, without looking at each."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache, lru_cache

from emulator.cluster.ledger import Ledger
from emulator.cluster.nodes import RESOURCES
from emulator.cluster.shape import Role, Shape
from emulator.policies.fit_filter import FitFilter, least_on_a_node, totals_suffice
from emulator.support.bit_sets import Column, Groups, lowest
from emulator.support.data import pack

Measure = Callable[[Shape], int]


class ShapeIndex:
    """Answers with sets of positions in a list of shapes that only grows (`support/bit_sets.py`).

    Each shape counts at its requested size.
    """

    def __init__(self, shapes: Sequence[Shape]) -> None:
        self._shapes = shapes
        self._columns: dict[Measure, Column] = {}
        self._surveyed = Groups(shapes, _is_surveyed)
        self._filters = Groups(shapes, _node_filter)
        self._families = Groups(shapes, _family)

    def column(self, measure: Measure) -> Column:
        if (column := self._columns.get(measure)) is None:
            column = self._columns[measure] = Column(self._shapes, measure)
        return column

    def same(self, shape: Shape) -> int:
        return self.column(_id).equal(shape.id)

    def within(self, among: int, budget: Mapping[str, int]) -> int:
        """Those whose `totals` are within these millionths of each resource."""
        for resource, amount in budget.items():
            if among:
                among &= ~self.column(_total(resource)).above(max(amount, 0))
        return among

    def within_spare(self, among: int, ledger: Ledger) -> int:
        """Those for which the nodes that are up have enough between them, or in some gap."""
        for resource, pool in ledger.pools.items():
            if among:
                among &= ~self.column(_from_spare(resource)).above(max(pool.spare, 0))
        if among and ledger.widest_gaps and 1 not in ledger.pools["gpu"].open:
            among &= ~self.column(_share).above(max(max(ledger.widest_gaps.values()), 0))
        return among

    def admitted(self, among: int, fit_filter: FitFilter) -> int:
        """Those that the filter admits."""
        admitted = among & self._surveyed.of(False)
        for example, doubtful in self.by_node_filter(among ^ admitted):
            for free in fit_filter.largest(example.constraints):
                fitting = doubtful
                for resource, amount in free.items():
                    if fitting:
                        fitting &= ~self.column(_on_a_node(resource)).above(max(amount, 0))
                admitted |= fitting
                doubtful ^= fitting
        return admitted

    def by_node_filter(self, among: int) -> list[tuple[Shape, int]]:
        """The sets of those that admit the same nodes, each after one of its shapes."""
        groups = []
        while among:
            example = self._shapes[lowest(among)]
            members = among & self._filters.of(example.constraints.node_filter)
            groups.append((example, members))
            among ^= members
        return groups

    def no_smaller(self, among: int, shape: Shape) -> int:
        """Those that cannot fit where this one does not."""
        among &= self._families.of(_family(shape))
        for measure in _SIZES:
            if among and (size := measure(shape)):
                among &= self.column(measure).above(size - 1)
        return among

    def no_larger(self, among: int, shape: Shape) -> int:
        """Those that fit wherever this one does."""
        among &= self._families.of(_family(shape))
        for measure in _SIZES:
            if among:
                among &= ~self.column(measure).above(measure(shape))
        return among


def _is_surveyed(shape: Shape) -> bool:
    return not totals_suffice(shape)


def _node_filter(shape: Shape) -> Hashable:
    return shape.constraints.node_filter


@lru_cache(1 << 14)
def _family(shape: Shape) -> Hashable:
    """Equal for shapes that differ in nothing but `_SIZES`.

    With several roles a placer may miss a placement, so one such shape says nothing of another.
    """
    role, constraints = _first_role(shape), shape.constraints
    if len(shape.roles) > 1 or role.requested < constraints.min_nodes:
        return shape.id
    return role.per_node, pack({**constraints.description, "node_demand": None})


def _first_role(shape: Shape) -> Role:
    return next(iter(shape.roles.values()))


def _id(shape: Shape) -> int:
    return shape.id


def _share(shape: Shape) -> int:
    role = _first_role(shape)
    return role.gpu_share if shape.shares_gpus and role.requested else 0


@cache
def _total(resource: str) -> Measure:
    return lambda shape: shape.totals.get(resource, 0)


@cache
def _from_spare(resource: str) -> Measure:
    """What is spare leaves out the gaps on shared GPUs."""
    if resource == "gpu":
        return lambda shape: 0 if shape.shares_gpus else shape.totals.get("gpu", 0)
    return _total(resource)


@cache
def _on_a_node(resource: str) -> Measure:
    return lambda shape: least_on_a_node(shape).get(resource, 0)


def _per_task(resource: str) -> Measure:
    if resource == "gpu":
        return lambda shape: _first_role(shape).gpu_need
    return lambda shape: dict(_first_role(shape).needs).get(resource, 0)


def _per_node(resource: str) -> Measure:
    return lambda shape: shape.node_needs.get(resource, 0)


_SIZES: list[Measure] = [
    lambda shape: _first_role(shape).requested,
    *map(_per_task, RESOURCES),
    *map(_per_node, RESOURCES),
]
