"""Batsim's hosts: one for each GPU, or for each core, in the order of the nodes."""

import math
from collections import Counter
from collections.abc import Iterable

from emulator.cluster.ledger import UNLIMITED, Ledger
from emulator.cluster.shape import UNIT, Placement, Shape
from emulator.support.errors import PolicyError

_MOST_HOSTS = 1_000_000
_NOUNS = {"gpu": "GPU", "cpu": "core"}


class Hosts:
    def __init__(self, ledger: Ledger, resource: str | None) -> None:
        """Without a `resource`, hosts are GPUs if the cluster has any."""
        resource = resource or ("gpu" if 0 < ledger.capacity("gpu") < math.inf else "cpu")
        self._ledger, self._resource = ledger, resource
        if not 1 <= ledger.capacity(resource) <= _MOST_HOSTS:
            raise PolicyError(
                f"Batsim's hosts are the cluster's {_NOUNS[resource]}s, so cluster.{resource} must"
                f" give it between 1 and {_MOST_HOSTS:,} of them"
            )
        self.of_node: dict[int, range] = {}
        self.node_of: list[int] = []
        for node in ledger.nodes:
            if node.member and (count := ledger.pools[resource].capacity[node.id] // UNIT):
                self.of_node[node.id] = range(len(self.node_of), len(self.node_of) + count)
                self.node_of += [node.id] * count
        self._shares = {
            name: min(pool.capacity[node] // len(hosts) for node, hosts in self.of_node.items())
            for name, pool in ledger.pools.items()
            if self.of_node
        }
        """Millionths of each resource that every host can give its task."""

    def describe(self) -> list[tuple[str, dict[str, str]]]:
        """Each host's name and properties."""
        described = []
        for number, hosts in self.of_node.items():
            node = self._ledger.nodes[number]
            properties = {key: text for key, text in node.labels.items() if isinstance(text, str)}
            properties |= {**node.domains, "node": node.name, "speed": str(node.speed)}
            properties |= {"gpu_type": node.gpu_type} if node.gpu_type else {}
            names = [f"{node.name}-{index}" for index in range(len(hosts))]
            described += [(name if len(hosts) > 1 else node.name, properties) for name in names]
        return described

    def placement(self, shape: Shape, hosts: Iterable[int]) -> Placement:
        (role,) = shape.roles
        counts = Counter(self.node_of[host] for host in sorted(hosts))
        return tuple((node, role, count) for node, count in counts.items())

    def why_inexpressible(self, shape: Shape) -> str | None:
        """To a Batsim scheduler a job is a number of hosts, any of which will do."""
        if len(shape.roles) > 1:
            return "its tasks are not all alike"
        (role,) = shape.roles.values()
        noun, amount = _NOUNS[self._resource], role.demand.get(self._resource, 0)
        if amount != 1:
            return f"each of its tasks needs {amount:g} {noun}s, and a host is one {noun}"
        for resource, need in (*role.needs, ("gpu", UNIT if role.gpu_share else 0)):
            if need > (share := self._shares.get(resource, UNLIMITED)):
                each = f"{need / UNIT:g} {resource}"
                return (
                    f"each of its tasks needs {each}, and some {noun}s come with {share / UNIT:g}"
                )
        if binding := self._binding_constraints(shape):
            return f"it has the constraint {' and '.join(binding)}"
        return None

    def _binding_constraints(self, shape: Shape) -> list[str]:
        """Those that some choice of hosts would break."""
        (role,) = shape.roles.values()
        constraints, nodes = shape.constraints, [self._ledger.nodes[n] for n in self.of_node]
        harmless = set()
        if (constraints.max_nodes or 0) >= min(len(nodes), role.requested):
            harmless.add("max_nodes")
        if min(len(nodes), role.requested) == 1:
            harmless |= {"required", "preferred", "insists"}
        if all(map(constraints.admits, nodes)):
            harmless |= {"features", "nodes", "excluded_nodes"}
            if all(shape.gpu_types.issuperset(node.gpu_counts) for node in nodes):
                harmless.add("gpu_types")
            if len({name for node in nodes for name in node.gpu_types}) == 1:
                harmless.add("one_gpu_type")
            if constraints.partitions.intersection(*(node.partitions for node in nodes)):
                harmless.add("partitions")
        binding = [name for name in constraints if name not in harmless]
        if role.per_node < min(role.requested, max(map(len, self.of_node.values()))):
            binding.append("tasks_per_node")
        return binding
