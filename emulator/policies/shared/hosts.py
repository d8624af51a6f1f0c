"""Hosts as a policy sees them, and the analytic score of a placement."""

from emulator.cluster.draw import Draw
from emulator.cluster.nodes import Node
from emulator.policies import JobView, View


class Host:
    """A node that can take tasks, with the ones that it has."""

    __slots__ = ("cores", "draw", "id", "per_delay", "per_watt", "speed", "tasks", "top_speed")

    def __init__(self, node: Node) -> None:
        self.id = node.id
        self.cores = node.capacity["cpu"]
        self.speed = node.speed
        self.draw = Draw.of(node)
        weights = node.labels["cost"]
        self.per_watt: float = weights["per_watt"]
        self.per_delay: float = weights["per_delay"]
        self.top_speed: float = weights["top_speed"]
        self.tasks: list[JobView] = []

    def rate(self, tasks: float) -> float:
        """How fast each of so many tasks advances."""
        return self.speed * self.cores / max(tasks, self.cores)

    def cost(self, tasks: float) -> float:
        """The cost of an interval with so many tasks. Below one, the host sleeps for the rest."""
        draw = self.draw
        watts = draw.empty + min(tasks, 1.0) * (draw.watts(tasks / self.cores) - draw.empty)
        delay = tasks * (1 - self.rate(tasks) / self.top_speed)
        return self.per_watt * watts + self.per_delay * delay

    def score(self, tasks: float) -> float:
        """The cost times the crowding, since a crowded host stays so for longer.

        Without that factor, one more task on a full host always looks cheaper than waking another.
        """
        return self.cost(tasks) * max(1.0, tasks / self.cores)


def open_hosts(view: View) -> list[Host]:
    """The nodes that are up and have cores, in order."""
    hosts = {node.id: Host(node) for node in view.nodes if node.up and node.capacity["cpu"]}
    for job in view.jobs:
        if job.placement and (host := hosts.get(job.placement[0][0])):
            host.tasks.append(job)
    return list(hosts.values())
