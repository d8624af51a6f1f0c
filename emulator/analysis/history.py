"""What was where, and when: a run's nodes, shapes and placements, as it recorded them."""

from collections import defaultdict
from functools import cached_property, lru_cache
from typing import NamedTuple, cast

from emulator.analysis.reading import node_after
from emulator.analysis.results import Result
from emulator.cluster.nodes import OFF, RESOURCES, Node
from emulator.cluster.shape import Placement, Shape
from emulator.engine.lifecycle import LAST_CAUSES
from emulator.engine.records import ShapeRecord
from emulator.outputs.folder import ALLOCATIONS, CLUSTER
from emulator.protocol import NodeDescription
from emulator.support.data import pack
from emulator.support.errors import InputError, excerpt

DIGITS = 6
"""Of the times in the CSV files."""

Span = tuple[float, float]


class Move(NamedTuple):
    """A row of `allocations.csv`."""

    time: float
    job: str
    cause: str
    shape: int
    placement: str


class Stay(NamedTuple):
    """A job's time on one placement."""

    start: float
    end: float
    job: str
    shape: int
    placement: str


class History:
    def __init__(self, run: Result) -> None:
        self.run = run = run.recorded
        # Read this first: in a live run, the nodes and shapes must be at least as recent.
        table = run.allocations
        self.nodes: list[NodeDescription] = []
        """Each node as it was at the start."""
        self.node_changes: list[tuple[float, NodeDescription]] = []
        self.shapes: dict[int, Shape] = {}
        try:
            self._read_cluster()
        except (KeyError, TypeError, AttributeError):
            raise InputError(f"{run.folder / CLUSTER}: a line is no node and no shape") from None
        known = table["shape"].isin(self.shapes).cummin().astype(bool)
        columns = (table.loc[known, column].tolist() for column in Move._fields)
        self.moves = list(map(Move, *columns))
        last = self.moves[-1].time if self.moves else 0.0
        self.end: float = round(max(run.summary.get("time", 0.0), last), DIGITS)
        self.placement = lru_cache(maxsize=None)(self._parse_placement)

    def _read_cluster(self) -> None:
        latest: dict[int, NodeDescription] = {}
        for line in self.run.cluster:
            if (node := node_after(line, latest)) is None:
                continue
            time, is_new = round(line["time"], DIGITS), node["id"] == len(self.nodes)
            if is_new:
                Node.from_description(node)
                self.nodes.append({**node, "state": OFF} if time else node)  # a branch added it
            if time or not is_new:
                self.node_changes.append((time, node))
        self.resources = [r for r in RESOURCES if any(r in n["capacity"] for n in self.nodes)]
        for line in self.run.cluster:
            if "shape" in line:
                self.shapes[line["shape"]] = Shape.from_description(
                    cast(ShapeRecord, line), self.resources
                )

    def _parse_placement(self, text: str, shape: int) -> Placement:
        roles = self.shapes[shape].roles
        try:
            entries = (entry.split(":") for entry in text.split())
            placement = tuple([(int(node), role, int(count)) for node, role, count in entries])
            if all(0 <= node < len(self.nodes) and role in roles for node, role, _ in placement):
                return placement
        except ValueError:
            pass
        raise InputError(f"{self.run.folder / ALLOCATIONS}: {excerpt(text)} is not a placement")

    @cached_property
    def moves_of(self) -> dict[str, list[Move]]:
        by_job = defaultdict(list)
        for move in self.moves:
            by_job[move.job].append(move)
        return dict(by_job)

    @cached_property
    def stays(self) -> list[Stay]:
        """In order of start."""
        following: dict[str, float] = {}
        stays = []
        for time, job, _, shape, placement in reversed(self.moves):
            if placement and (end := following.get(job, self.end)) > time:
                stays.append(Stay(time, end, job, shape, placement))
            following[job] = time
        return stays[::-1]

    def unplaced(self, job: str, submitted: float, end: float) -> list[Span]:
        """When a job had no placement, up to `end` unless it ended before."""
        spans = []
        since: float | None = submitted
        for move in self.moves_of.get(job, ()):
            if since is not None and move.time > since:
                spans.append((since, move.time))
            since = None if move.placement or move.cause in LAST_CAUSES else move.time
        if since is not None and end > since:
            spans.append((since, end))
        return spans

    def amounts(self, shape_id: int, placement: str, resource: str) -> dict[int, float]:
        """How much of a resource a placement keeps from others, by node."""
        shape = self.shapes[shape_id]
        asked = shape.demand_by_node(self.placement(placement, shape_id), resource)
        if shape.exclusive:
            return {node: self.nodes[node]["capacity"].get(resource, 0) for node in asked}
        return asked

    @cached_property
    def insisting(self) -> dict[int, int]:
        """For a shape with a preferred level, the one that its jobs have while they wait for it."""
        strict = {
            pack([shape.description, shape.constraints.relaxed()]): shape.id
            for shape in self.shapes.values()
            if shape.constraints.insists
        }
        return {
            shape.id: strict[key]
            for shape in self.shapes.values()
            if strict
            and (key := pack([shape.description, shape.constraints.description])) in strict
        }

    @cached_property
    def fixed_sizes(self) -> bool:
        """Whether the scheduler has given every job exactly the size that it asked for."""
        granted = {(m.shape, m.placement) for m in self.moves if m.cause == "scheduled"}
        return bool(granted) and all(
            role.requested == sum(n for _, of, n in self.placement(text, shape) if of == name)
            for shape, text in granted
            for name, role in self.shapes[shape].roles.items()
            if role.min < role.max
        )

    def least_counts(self, shape: int) -> dict[str, int]:
        """The tasks of each role with which a job could have started."""
        return {
            name: role.requested
            if role.min == role.requested or self.fixed_sizes
            else max(role.min, 1)
            for name, role in self.shapes[shape].roles.items()
        }

    @cached_property
    def main_resource(self) -> str | None:
        """The first that the cluster limits and a job asks for."""
        demands = [role.demand for shape in self.shapes.values() for role in shape.roles.values()]
        demands += [shape.node_demand for shape in self.shapes.values()]
        return next((r for r in self.resources if any(each.get(r) for each in demands)), None)
