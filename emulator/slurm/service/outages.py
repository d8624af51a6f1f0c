"""Taking nodes out of service when the site did."""

from typing import TYPE_CHECKING

from emulator.cluster.nodes import DOWN, DRAINING, UP, Node
from emulator.engine.service import Service
from emulator.support.saved import Converted, Saved, Stateful, pairs

if TYPE_CHECKING:
    from emulator.slurm.replay.window import Window

_SEVERITY = (UP, DRAINING, DOWN)


class Outages(Stateful):
    """A node is in the worst state that its outages or anything else, such as a fault, give it."""

    saved = Saved(
        spells=Converted("_spells", dict, pairs),
        otherwise=Converted("_otherwise", dict, pairs),
        returns="returns",
        rebuilt="_service _world _setting",
    )

    def __init__(self, service: Service) -> None:
        self._service, self._world = service, service.world
        self._spells: dict[int, list[str]] = {}
        """For each node that is out, the health that each of its outages gives it."""
        self._otherwise: dict[int, str] = {}
        """The health that such a node would have without them."""
        self._setting = False
        self.returns = 0
        """How many outages are yet to end."""

    def start(self, window: "Window") -> None:
        world, site = self._world, window.site
        number = {node.name: index for index, node in enumerate(site.nodes)}
        for node in site.nodes:
            if not node.in_service:
                self.begin(number[node.name], DOWN)
        for outage in site.outages:
            start, end = outage.start - window.origin, (outage.end or 0) - window.origin
            if end <= max(start, 0):
                continue
            spell = [number[outage.node], DOWN if outage.down else DRAINING]
            self.returns += 1
            world.call_at(start, self._service, ["out", *spell], late=True)
            world.call_at(end, self._service, ["back", *spell], late=True)

    def begin(self, node: int, health: str) -> None:
        self._otherwise.setdefault(node, self._world.nodes[node].health)
        self._spells.setdefault(node, []).append(health)
        self._apply(node)

    def end(self, node: int, health: str) -> None:
        self.returns -= 1
        self._spells[node].remove(health)
        self._apply(node)
        if not self._spells[node]:
            del self._spells[node], self._otherwise[node]

    def node_changed(self, node: Node) -> None:
        if not self._setting and node.id in self._spells and node.health != self._health(node.id):
            self._otherwise[node.id] = node.health
            self._apply(node.id)

    def _health(self, node: int) -> str:
        return max([self._otherwise[node], *self._spells[node]], key=_SEVERITY.index)

    def _apply(self, node: int) -> None:
        if (health := self._health(node)) != self._world.nodes[node].health:
            self._setting = True
            self._world.set_health(node, health)
            self._setting = False
