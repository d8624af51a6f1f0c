"""A job as the pods that a user of Kubernetes would write for it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from emulator.bridges.kubernetes.nodes import ALL_SEATS, SEATS, Nodes, requests, taints_of
from emulator.bridges.kubernetes.objects import GPU, Amounts
from emulator.cluster.nodes import Node
from emulator.cluster.shape import UNIT, Shape
from emulator.config.topology import NODE

Tasks = tuple[tuple[str, int], ...]
"""How many tasks of each role one pod stands for."""


class NeverFits(Exception):
    """Not even the empty cluster would hold a job's pods. The message says why."""


class Layout(NamedTuple):
    pods: list[Tasks]
    apart: bool
    """Whether each pod needs a node to itself, among the pods of its job."""


@dataclass(frozen=True)
class Gang:
    layout: Layout
    domains: list[frozenset[int]]
    """All its pods must be on the nodes of one of these."""
    preferred: list[frozenset[int]]
    """Its later pods are drawn to the one of these that has its first."""
    tolerated: list[str]
    """The keys of the taints that do not repel it."""

    def allowed_nodes(self, taken: Collection[int]) -> frozenset[int]:
        """For its next pod, when the earlier ones are on these nodes."""
        domains = [domain for domain in self.domains if domain.issuperset(taken)]
        allowed = domains[0] if len(domains) == 1 else frozenset[int]().union(*domains)
        return allowed.difference(taken) if self.layout.apart else allowed

    def preferred_nodes(self, taken: Sequence[int]) -> frozenset[int]:
        return next((each for each in self.preferred if taken and taken[0] in each), frozenset())


def pod_requests(shape: Shape, tasks: Tasks) -> Amounts:
    """A task that needs a part of a GPU takes a whole one, since Kubernetes counts no less."""
    millionths = Counter(shape.node_needs)
    for name, count in tasks:
        role = shape.roles[name]
        for resource, amount in (*role.needs, ("gpu", UNIT if role.gpu_share else 0)):
            millionths[resource] += amount * count
    return requests(millionths) | {SEATS: ALL_SEATS if shape.exclusive else 1}


def gang_of(shape: Shape, cluster: Sequence[Node], nodes: Nodes, tolerated: Iterable[str]) -> Gang:
    """The first layout that some nodes could hold if they were empty."""
    # Naming a node's label tolerates a taint with the same key, as for dedicated nodes.
    selected = (word.partition("=")[0] for each in shape.constraints.features for word in each)
    keys = sorted({*tolerated, *selected, *([GPU] if shape.gpus else [])})
    admitted = [
        domain
        for each in _narrowest(shape)
        for domain in _by_domain(
            [cluster[n] for n in nodes.order if _admits(each, cluster[n])], shape.constraints.level
        )
    ]
    preferred = _by_domain(cluster, level) if (level := shape.constraints.preferred) else []
    tainted = {
        node
        for node in nodes.order
        if any(taint.repels and taint.key not in keys for taint in taints_of(cluster[node]))
    }
    usable = [[nodes.capacity[node] for node in sorted(each - tainted)] for each in admitted]
    for layout in _layouts(shape, max(map(len, usable), default=0)):
        fitting = [
            d for d, room in zip(admitted, usable, strict=True) if _holds(room, shape, layout)
        ]
        if fitting:
            return Gang(layout, fitting, preferred, keys)
    causes = {
        "it does not tolerate the taints of some": any(tainted & each for each in admitted),
        "each of its tasks takes a whole GPU": shape.shares_gpus,
        "it cannot choose among the GPU types of one node": shape.gpu_types
        and any(node.gpu_counts for node in cluster),
    }
    because = " and ".join(cause for cause, applies in causes.items() if applies)
    raise NeverFits(because or "its tasks are split evenly, and amounts are rounded up")


def _narrowest(shape: Shape) -> list[Shape]:
    """Shapes whose admitted nodes may be mixed at will, as for one partition and one GPU type."""
    return [leaf for each in shape.alternatives for leaf in _narrowest(each)] or [shape]


def _admits(shape: Shape, node: Node) -> bool:
    """To Kubernetes the GPUs of a node are all alike, so a job must accept each type of them."""
    any_gpu = not shape.gpu_types or shape.gpu_types.issuperset(node.gpu_counts)
    return any_gpu and shape.constraints.admits(node)


def _by_domain(nodes: Iterable[Node], level: str | None) -> list[frozenset[int]]:
    """The nodes of each domain at a level of the topology. With no level, all are together."""
    domains: defaultdict[object, set[int]] = defaultdict(set)
    for node in nodes:
        domains[node.id if level == NODE else node.domains.get(level or "")].add(node.id)
    return [frozenset(each) for each in domains.values()]


def _layouts(shape: Shape, nodes: int) -> Iterator[Layout]:
    constraints, roles = shape.constraints, shape.roles.values()
    tasks = sum(role.requested for role in roles)
    most = 1 if constraints.level == NODE else min(tasks, constraints.max_nodes or tasks)
    least = max(constraints.min_nodes, *(-(-role.requested // role.per_node) for role in roles))
    if least == 1 and not shape.node_needs and not shape.exclusive:
        yield Layout(_dealt(shape, most), apart=False)
    for pods in range(least, min(most, nodes) + 1):
        yield Layout(_dealt(shape, pods), apart=True)


def _dealt(shape: Shape, pods: int) -> list[Tasks]:
    """The job's tasks, split as evenly as can be."""
    hands: list[list[tuple[str, int]]] = [[] for _ in range(pods)]
    first = 0
    for name, role in shape.roles.items():
        each, extra = divmod(role.requested, pods)
        for index in range(min(pods, role.requested)):
            hands[(first + index) % pods].append((name, each + (index < extra)))
        first += extra
    return [tuple(hand) for hand in hands]


def _holds(capacities: Iterable[Amounts], shape: Shape, layout: Layout) -> bool:
    left = Counter(layout.pods)
    needs = {tasks: pod_requests(shape, tasks) for tasks in left}
    largest_first = sorted(left, key=lambda tasks: -needs[tasks].get(GPU, 0))
    for capacity in capacities:
        free = dict(capacity)
        for tasks in largest_first:
            fitting = min(left[tasks], *(free[r] // n for r, n in needs[tasks].items()))
            if layout.apart and fitting:
                left[tasks] -= 1
                break
            left[tasks] -= fitting
            for resource, amount in needs[tasks].items():
                free[resource] -= amount * fitting
        if not left.total():
            return True
    return False
