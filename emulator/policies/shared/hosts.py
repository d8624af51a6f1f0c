"""Hosts as a policy sees them, and the analytic score of a placement."""

from emulator.cluster.draw import Draw
from emulator.cluster.nodes import Node
from emulator.policies import JobView, View


class Host:
    """A node that has cores, with its tasks."""

    def __init__(self, node: Node) -> None:
        self.id = node.id
        self.up = node.up
        self.cores = node.capacity["cpu"]
        self.speed = node.speed
        self.draw = Draw.of(node)
        weights = node.labels["cost"]
        self.per_watt: float = weights["per_watt"]
        self.per_delay: float = weights["per_delay"]
        self.top_speed: float = weights["top_speed"]
        self.effort_price: float = weights["effort_price"]
        self.tasks: list[JobView] = []

    def rate(self, tasks: float) -> float:
        """How fast each of so many tasks advances."""
        return self.speed * self.cores / max(tasks, self.cores)

    def watts(self, tasks: float) -> float:
        """Below one task, the host is empty for the rest of the time."""
        draw = self.draw
        return draw.empty + min(tasks, 1.0) * (draw.watts(tasks / self.cores) - draw.empty)

    def delay(self, tasks: float) -> float:
        return tasks * (1 - self.rate(tasks) / self.top_speed)

    def score(self, tasks: float) -> float:
        """An interval's cost times the crowding, since a crowded host stays so for longer.

        Without that factor, one more task on a full host always looks cheaper than waking another.
        """
        cost = self.per_watt * self.watts(tasks) + self.per_delay * self.delay(tasks)
        return cost * max(1.0, tasks / self.cores)


def all_hosts(view: View) -> list[Host]:
    """The nodes that have cores, in order, whatever their state."""
    hosts = {node.id: Host(node) for node in view.nodes if node.capacity["cpu"]}
    for job in view.jobs:
        if job.placement and (host := hosts.get(job.placement[0][0])):
            host.tasks.append(job)
    return list(hosts.values())


def open_hosts(view: View) -> list[Host]:
    """The hosts that can take tasks."""
    return [host for host in all_hosts(view) if host.up]
