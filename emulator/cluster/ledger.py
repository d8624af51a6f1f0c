"""The allocation ledger: what is free on each node.

The Progressor keeps the true one, and a scheduler's view keeps its own from messages.
"""

import copy
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from emulator.cluster.mixed_nodes import MixedNodes
from emulator.cluster.nodes import RESOURCES, Node
from emulator.cluster.shape import UNIT, Placement, Role, Shape, Shares, units
from emulator.cluster.tree import Tree
from emulator.protocol import NodeDescription

UNLIMITED = 1 << 80
TOP_LEVEL = 255
_TOP_AMOUNT, _ROUND_UP = TOP_LEVEL * UNIT, UNIT - 1


class Pool:
    """One resource across the nodes, in millionths."""

    __slots__ = (
        "_levels",
        "_open",
        "capacity",
        "free",
        "held",
        "spare",
        "top",
        "total",
        "up",
        "used",
    )

    def __init__(self, capacity: list[int], up: bytearray) -> None:
        self.capacity = capacity
        self.up = up
        self.free = list(capacity)
        self.used = 0
        self.held = 0
        """The part of `used` that is in no placement."""
        self.total = 0
        """The capacity of the nodes that are not off."""
        self.spare = 0
        """What is free on the nodes that are up."""
        self._levels: bytearray | None = None
        self._open: bytearray | None = None
        self.top = min(TOP_LEVEL, -(-max(capacity) // UNIT))

    def copy(self) -> "Pool":
        """Backfilling copies the ledger twice a round, and `copy.copy` is slow with slots."""
        twin = Pool.__new__(Pool)
        twin.capacity, twin.up, twin.top, twin.free = self.capacity, self.up, self.top, self.free[:]
        twin.used, twin.held, twin.total, twin.spare = self.used, self.held, self.total, self.spare
        twin._levels, twin._open = self._levels and self._levels[:], self._open and self._open[:]
        return twin

    # Byte arrays make "the first node with this much free" one fast search. They are kept up to
    # date only from their first use, because the Progressor's ledger seldom searches at all.

    @property
    def levels(self) -> bytearray:
        """The whole units free on each node, rounded up; 0 unless it is up."""
        if self._levels is None:
            self._levels = bytearray(len(self.free))
            for node in range(len(self.free)):
                self.add(node, 0)
        return self._levels

    @property
    def open(self) -> bytearray:
        """1 for each node that is up and has anything free."""
        if self._open is None:
            self._open = bytearray(level > 0 for level in self.levels)
        return self._open

    def add(self, node: int, amount: int) -> bool:
        """Make `amount` more free on a node, or less. False if that overdraws it."""
        if self._levels or not self.up[node]:
            return self.add_each(((node, "", 1),), amount)
        self.free[node] = left = self.free[node] + amount
        self.used -= amount
        self.spare += amount
        return left >= 0

    def add_each(self, placement: Placement, amount: int) -> bool:
        """`add` for each task of a placement."""
        free, levels, fits = self.free, self._levels, True
        for node, _, count in placement:
            change = amount * count
            free[node] = left = free[node] + change
            self.used -= change
            if left < 0:
                fits, left = False, 0
            if self.up[node]:
                self.spare += change
            else:
                left = 0
            if levels:
                levels[node] = (left + _ROUND_UP) // UNIT if left < _TOP_AMOUNT else TOP_LEVEL
                if self._open:
                    self._open[node] = left > 0
        return fits

    def nodes_at(self, levels: range) -> Iterator[int]:
        """The nodes that are up with so many units free (rounded up), lowest index first."""
        find = self.levels.find
        for level in levels:
            node = find(level)
            while node >= 0:
                yield node
                node = find(level, node + 1)


class Ledger:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes = list(nodes)
        self.resources = tuple(r for r in RESOURCES if any(r in node.capacity for node in nodes))
        self.up = bytearray(len(nodes))
        self.pools = {
            r: Pool(
                [units(n.capacity[r]) if r in n.capacity else UNLIMITED for n in nodes], self.up
            )
            for r in self.resources
        }
        self.size = 0
        """How many nodes are not off."""
        self.devices: dict[int, dict[int, dict[str, int]]] = {}
        """The GPUs that are shared: node, device, job, millionths."""
        self.widest_gaps: dict[int, int] = {}
        """For each node that has shared GPUs, the most millionths that are left on one."""
        self.mixed = MixedNodes(nodes) if any(node.gpu_counts for node in nodes) else None
        self.held: dict[int, dict[str, float]] = {}
        """What the cluster itself holds on a node, outside any job's placement."""
        self.taken_whole: dict[int, int] = {}
        """The nodes that exclusive jobs have, each with how many such jobs are booked on it."""
        self._unreserved: dict[int, int] = {}
        """For each node that has any, its tasks that reserve nothing, which no pool shows."""
        self._counted = bytearray(len(nodes))
        self._tree: Tree | None = None
        for node in nodes:
            self._follow_state(node.id)

    @property
    def tree(self) -> Tree:
        """Which nodes are near which. Its uplinks are not known here."""
        if self._tree is None:
            self._tree = Tree(self.nodes)
        return self._tree

    def copy(self) -> "Ledger":
        """A scratch ledger to try things on. It shares the nodes, so leave their state alone."""
        twin = copy.copy(self)
        twin.pools = {resource: pool.copy() for resource, pool in self.pools.items()}
        twin.devices = {
            node: {device: dict(users) for device, users in devices.items()}
            for node, devices in self.devices.items()
        }
        twin.widest_gaps = dict(self.widest_gaps)
        twin.held, twin.mixed = dict(self.held), self.mixed and self.mixed.copy()
        twin.taken_whole, twin._unreserved = dict(self.taken_whole), dict(self._unreserved)
        return twin

    def free(self, resource: str, node: int | None = None) -> float:
        """What is free on one node or on all that are up. A partly used GPU does not count."""
        pool = self.pools.get(resource)
        if pool is None:
            return float("inf")
        if node is None:
            return pool.spare / UNIT
        return pool.free[node] / UNIT if self.up[node] else 0.0

    def capacity(self, resource: str) -> float:
        pool = self.pools.get(resource)
        return float("inf") if pool is None or pool.total >= UNLIMITED else pool.total / UNIT

    def take(
        self, job: str, shape: Shape, placement: Placement, shares: Shares | None = None
    ) -> bool:
        """Book a placement. False if it overdraws a node; it is booked all the same.

        `shares`, as `give` returned them, put a job back on the very devices that it had.
        """
        fits = self.mixed is None or self.mixed.take(job, shape, placement, shares)
        if shape.exclusive:
            return self._book_whole_nodes(shape, placement, -1) and fits
        if self.taken_whole:
            fits &= self.taken_whole.keys().isdisjoint([node for node, _, _ in placement])
        if shape.sole_resource:
            pool = self.pools[shape.sole_resource]
            return pool.add_each(placement, -shape.sole_amount) and fits
        for node, role, count in placement:
            if not shape.roles[role].needs:
                _add_count(self._unreserved, node, count)
            for resource, amount in shape.roles[role].needs:
                if not self.pools[resource].add(node, -amount * count):
                    fits = False
        if shape.node_needs:
            fits &= self._book_node_needs(shape, placement, -1)
        if shape.shares_gpus:
            fits &= self._take_shares(job, shape, placement, shares)
        return fits

    def give(self, job: str, shape: Shape, placement: Placement) -> Shares | None:
        """Free a placement that `take` booked."""
        typed = None if self.mixed is None else self.mixed.give(job, placement) or None
        if shape.sole_resource:
            pool = self.pools[shape.sole_resource]
            pool.add_each(placement, shape.sole_amount)
            return typed
        if shape.exclusive:
            self._book_whole_nodes(shape, placement, 1)
            return typed
        for node, role, count in placement:
            if not shape.roles[role].needs:
                _add_count(self._unreserved, node, -count)
            for resource, amount in shape.roles[role].needs:
                self.pools[resource].add(node, amount * count)
        if shape.node_needs:
            self._book_node_needs(shape, placement, 1)
        return self._give_shares(job, placement) + (typed or []) if shape.shares_gpus else typed

    def room(self, node: int, shape: Shape, role: Role) -> int:
        """How many more tasks of a role fit on a node."""
        if not self.up[node] or node in self.taken_whole:
            return 0
        tasks = role.per_node
        for resource, amount in role.needs:
            pool = self.pools[resource]
            fitting = pool.free[node] // amount
            if fitting < tasks:
                tasks = fitting
        if shape.plain:
            return tasks
        if shape.constraints.node_filter and not shape.constraints.admits(self.nodes[node]):
            return 0
        if shape.exclusive and (node in self._unreserved or self._in_use(node, self.pools)):
            return 0
        if share := role.gpu_share:
            on_whole = self.pools["gpu"].free[node] // UNIT * (UNIT // share)
            tasks = min(tasks, on_whole + sum([gap // share for gap in self.gaps(node).values()]))
        for resource, amount in shape.node_needs.items():
            left = self.pools[resource].free[node] - amount
            tasks = _tasks_within(left, dict(role.needs).get(resource, 0), tasks)
        if self.mixed and shape.gpu_types and node in self.mixed.pieces:
            accepted = sum(self.mixed.free(node, shape.gpu_types).values())
            tasks = _tasks_within(accepted - shape.node_needs.get("gpu", 0), role.gpu_need, tasks)
        return tasks

    def gpu_types_held(self, job: str, node: int) -> Collection[str]:
        """The types of the GPUs that a job has on one of its nodes."""
        if self.mixed and node in self.mixed.pieces:
            return [name for name, holder, _ in self.mixed.pieces[node] if holder == job]
        return self.nodes[node].gpu_types

    def gaps(self, node: int) -> dict[int, int]:
        """The millionths left on each of a node's shared GPUs."""
        return {d: UNIT - sum(users.values()) for d, users in self.devices.get(node, {}).items()}

    def overdrawn(self, node: int) -> list[str]:
        """What a node has too little of for all that is booked on it."""
        lacking = [resource for resource, pool in self.pools.items() if pool.free[node] < 0]
        if self.mixed and node in self.mixed.pieces and "gpu" not in lacking:
            lacking += [name for name, left in self.mixed.free(node, ()).items() if left < 0]
        if lacking or node not in self.taken_whole:
            return lacking
        unlimited = [r for r, pool in self.pools.items() if pool.capacity[node] >= UNLIMITED]
        shared = self.taken_whole[node] > 1 or node in self._unreserved
        return ["room beside an exclusive job"] if shared or self._in_use(node, unlimited) else []

    def _in_use(self, node: int, resources: Iterable[str]) -> bool:
        return any(self.pools[r].free[node] < self.pools[r].capacity[node] for r in resources)

    def hold(self, node: int, amounts: Mapping[str, float]) -> None:
        """Set what the cluster itself holds on a node."""
        before = self.held.pop(node, {})
        for resource, pool in self.pools.items():
            if more := units(amounts.get(resource, 0)) - units(before.get(resource, 0)):
                pool.add(node, -more)
                pool.held += more
        if any(amounts.values()):
            self.held[node] = dict(amounts)

    def set_health(self, node: int, health: str) -> None:
        self.nodes[node].health = health
        self._follow_state(node)

    def set_member(self, node: int, member: bool) -> None:
        self.nodes[node].member = member
        self._follow_state(node)

    def all_up(self) -> bool:
        """Whether no node of the cluster is down or draining."""
        return self.up.count(1) == self.size

    def switched_by_resize(self, size: int) -> list[int]:
        """The nodes that join the cluster or leave it when it takes this size."""
        return [node.id for node in self.nodes if node.member != (node.id < size)]

    def _follow_state(self, node: int) -> None:
        opened = self.nodes[node].up - self.up[node]
        joined = self.nodes[node].member - self._counted[node]
        self.up[node] += opened
        self._counted[node] += joined
        self.size += joined
        for pool in self.pools.values():
            pool.total += joined * pool.capacity[node]
            pool.spare += opened * pool.free[node]
            pool.add(node, 0)

    def describe(self, node: int) -> NodeDescription:
        """A node as the protocol shows it."""
        description = self.nodes[node].describe()
        description["held"] = self.held.get(node, {})
        description["shared"] = [
            (device, job, amount / UNIT)
            for device, users in self.devices.get(node, {}).items()
            for job, amount in users.items()
        ]
        if self.mixed and node in self.mixed.pieces:
            description["typed"] = [(of, job, n / UNIT) for of, job, n in self.mixed.pieces[node]]
        return description

    def update(self, description: NodeDescription) -> None:
        """Take over what `describe` said of a node, once its jobs are booked."""
        node = Node.from_description(description)
        self.nodes[node.id] = node
        self._follow_state(node.id)
        self.hold(node.id, description["held"])
        for job in {job for users in self.devices.get(node.id, {}).values() for job in users}:
            self._give_shares(job, ((node.id, "", 0),))
        for device, job, amount in description["shared"]:
            self._share(job, node.id, device, round(amount * UNIT))
        if self.mixed and "typed" in description:
            typed = description["typed"]
            self.mixed.pieces[node.id] = [(of, job, round(n * UNIT)) for of, job, n in typed]

    def _book_node_needs(self, shape: Shape, placement: Placement, sign: int) -> bool:
        fits = True
        for node in {node for node, _, _ in placement}:
            for resource, amount in shape.node_needs.items():
                fits &= self.pools[resource].add(node, sign * amount)
        return fits

    def _book_whole_nodes(self, shape: Shape, placement: Placement, sign: int) -> bool:
        nodes = {node for node, _, _ in placement}
        for node in nodes:
            _add_count(self.taken_whole, node, -sign)
            for resource, pool in self.pools.items():
                if pool.capacity[node] < UNLIMITED:
                    asked = shape.node_needs.get(resource, 0) + sum(
                        units(shape.roles[role].demand.get(resource, 0)) * count
                        for on, role, count in placement
                        if on == node
                    )
                    pool.add(node, sign * max(asked, pool.capacity[node]))
        return not any(map(self.overdrawn, nodes))

    def _take_shares(
        self, job: str, shape: Shape, placement: Placement, shares: Shares | None
    ) -> bool:
        fits = True
        if shares is not None:
            for node, device, amount in shares:
                if isinstance(device, int):
                    fits &= self._share(job, node, device, amount)
            return fits
        for node, role, count in placement:
            amount = shape.roles[role].gpu_share
            for _ in range(count if amount else 0):
                gaps = self.gaps(node)
                fitting = [(gap, device) for device, gap in gaps.items() if gap >= amount]
                device = min(fitting)[1] if fitting else min(set(range(len(gaps) + 1)) - set(gaps))
                fits &= self._share(job, node, device, amount)
        return fits

    def _share(self, job: str, node: int, device: int, amount: int) -> bool:
        pool, fits = self.pools["gpu"], True
        users = self.devices.setdefault(node, {}).setdefault(device, {})
        if not users:
            # A shared device leaves the free GPUs whole, but only its pieces count as used.
            fits = pool.add(node, -UNIT)
            pool.used -= UNIT
        users[job] = users.get(job, 0) + amount
        pool.used += amount
        self._note_gaps(node)
        return fits and sum(users.values()) <= UNIT

    def _give_shares(self, job: str, placement: Placement) -> Shares:
        pool, shares = self.pools["gpu"], Shares()
        for node, _, _ in placement:
            devices = self.devices.get(node, {})
            for device, users in list(devices.items()):
                if job in users:
                    shares.append((node, device, users[job]))
                    pool.used -= users.pop(job)
                    if not users:
                        del devices[device]
                        pool.add(node, UNIT)
                        pool.used += UNIT
            self._note_gaps(node)
        return shares

    def _note_gaps(self, node: int) -> None:
        if devices := self.devices.get(node):
            self.widest_gaps[node] = UNIT - min([sum(users.values()) for users in devices.values()])
        else:
            self.devices.pop(node, None)
            self.widest_gaps.pop(node, None)


def _tasks_within(amount: int, per_task: int, at_most: int) -> int:
    if amount < 0:
        return 0
    return min(at_most, amount // per_task) if per_task else at_most


def _add_count(counts: dict[int, int], node: int, change: int) -> None:
    counts[node] = counts.get(node, 0) + change
    if not counts[node]:
        del counts[node]
