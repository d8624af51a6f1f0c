"""A cluster from a list of its nodes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from emulator.bridges.kubernetes.node_list import read_kubernetes_nodes
from emulator.config.cluster import MOST_NODES, NodeGroup
from emulator.config.schema import Params
from emulator.runtime.sizing import with_groups
from emulator.slurm.cluster import UNTYPED
from emulator.slurm.listed_nodes import MPS, SHARDS
from emulator.slurm.values import gres_gpus, gres_shards
from emulator.support.errors import InputError, excerpt
from emulator.support.text import TextFile
from emulator.support.units import plural
from emulator.traces.spelling import respelled
from emulator.traces.table import Row, Table, headers

SINFO = "sinfo -N -h -o '%N|%c|%m|%G'"
_LARGEST = 1e9
_PAI_COLUMNS = ["machine", "gpu_type", "cap_cpu", "cap_mem", "cap_gpu"]
_HELIOS_NODE = 8


class Machine(NamedTuple):
    gpu: int
    cpu: float | None
    mem: float | None
    gpu_type: str | None
    gpu_counts: tuple[tuple[str, int], ...] = ()
    """Only if it has several types."""
    shards: int = 0
    mps: int = 0

    def labels(self) -> dict[str, str] | None:
        parts = {SHARDS: self.shards, MPS: self.mps}
        return {label: str(count) for label, count in parts.items() if count} or None


@dataclass(frozen=True)
class _Columns:
    telling: tuple[str, ...]
    name: str = "name"
    gpu: str = "gpu"
    cpu: str = "cpu"
    mem: str = "mem"
    gpu_type: str = "gpu_type"
    per_core: int = 1
    per_gib: int = 1


_TABLES = (
    _Columns(
        ("sn", "cpu_milli", "memory_mib"),
        "sn",
        "gpu",
        "cpu_milli",
        "memory_mib",
        "model",
        1000,
        1024,
    ),
    _Columns(tuple(_PAI_COLUMNS), "machine", "cap_gpu", "cap_cpu", "cap_mem"),
    _Columns(("machineid", "number_of_gpus"), "machineid", "number_of_gpus"),
    _Columns(
        ("node_name", "gpu_capacity_num"),
        "node_name",
        "gpu_capacity_num",
        "cpu_num",
        gpu_type="gpu_model",
    ),
    *(_Columns((name, amount)) for name in ("name", "nodes") for amount in ("gpu", "cpu")),
)


@dataclass
class NodeList:
    machines: Counter[Machine] = field(default_factory=Counter)
    names: defaultdict[Machine, list[str]] = field(default_factory=lambda: defaultdict(list))
    notes: list[str] = field(default_factory=list)
    own_groups: list[NodeGroup] = field(default_factory=list)
    """From a list that says more of a node than a `Machine` holds."""

    def groups(self) -> list[NodeGroup]:
        """Like nodes are numbered together, in the order in which each sort first appears."""
        return self.own_groups or [
            NodeGroup(
                nodes=count,
                names=self.names[machine] if len(self.names[machine]) == count else None,
                gpu=machine.gpu,
                cpu=machine.cpu,
                mem=machine.mem,
                gpu_type=machine.gpu_type,
                gpu_counts=dict(machine.gpu_counts) or None,
                labels=machine.labels(),
            )
            for machine, count in self.machines.items()
        ]

    def total(self, resource: str) -> float:
        return sum((getattr(m, resource) or 0) * count for m, count in self.machines.items())

    def describe(self) -> str:
        gpus, cores, memory = (round(self.total(r)) for r in ("gpu", "cpu", "mem"))
        totals = [plural(n, unit) for n, unit in ((gpus, "GPU"), (cores, "core")) if n]
        totals += [f"{memory:,} GiB"] if memory else []
        return f"{plural(self.machines.total(), 'node')} with {', '.join(totals) or 'nothing'}"


def with_node_list(params: Params) -> Params:
    path = Path(params.cluster.node_list or "")
    if (nodes := read_node_list(path)) is None:
        raise InputError(
            f"{path}: line 1: this is no node list; give the output of {SINFO} or of kubectl get"
            " nodes -o json, Alibaba's or Philly's list of machines, or a CSV with"
            " name,gpu,cpu,mem,gpu_type"
        )
    notes = [f"the cluster is that of {path.name}: {nodes.describe()}", *nodes.notes]
    return with_groups(params, nodes.groups(), notes)


def read_node_list(path: Path) -> NodeList | None:
    """None for a file of no known format."""
    file, nodes = TextFile(path), NodeList()
    if groups := read_kubernetes_nodes(file, nodes.notes):
        nodes.own_groups = groups
        for each in groups:
            nodes.machines[Machine(each.gpu or 0, each.cpu, each.mem, each.gpu_type)] += each.nodes
        return nodes
    if (rows := _rows(file, nodes.notes)) is None:
        return None
    seen: dict[str, Machine] = {}
    total = 0
    for row, name, machine, count in rows:
        if name.lower() == "total":
            nodes.notes.append(f"skipped the totals on line {row.line}")
            continue
        # sinfo lists a node once for each of its partitions.
        if name and name in seen:
            if seen[name] != machine:
                raise row.error(f"node {excerpt(name)} is listed before with other resources")
            continue
        seen[name] = machine
        if name:
            nodes.names[machine].append(name)
        if count:
            nodes.machines[machine] += count
        if (total := total + count) > MOST_NODES:
            raise row.error(f"over {MOST_NODES:,} nodes")
    if not total:
        raise InputError(f"{path}: the list has no nodes")
    nodes.notes += row.table.notes
    return nodes


Rows = Iterator[tuple[Row, str, Machine, int]]
"""With each row, the node's name, what it has, and how many such there are."""


def _rows(file: TextFile, notes: list[str]) -> Rows | None:
    for number, delimiter, cells in headers(file):
        table = Table(file.path, file, delimiter, cells, number)
        if _is_sinfo(cells):
            columns = ["name", "cpus", "memory", "gres", *[""] * (len(cells) - 4)]
            return _sinfo(Table(file.path, file, delimiter, columns, number - 1))
        if {"date", "total"} <= set(cells):
            return _helios(table, notes)
        for layout in _TABLES:
            names = {*layout.telling, layout.gpu, layout.cpu, layout.mem, layout.gpu_type}
            if set(layout.telling) <= set(respelled(cells, names)) and "submit" not in cells:
                table.columns = respelled(cells, names)
                table.number_columns = (layout.cpu, layout.mem)
                return (_listed(row, layout) for row in table.rows())
        if len(cells) == len(_PAI_COLUMNS) and re.fullmatch(r"[0-9a-f]{20,}", cells[0]):
            table = Table(file.path, file, delimiter, _PAI_COLUMNS, number - 1)
            return (_listed(row, _TABLES[1]) for row in table.rows())
    return None


def _is_sinfo(cells: list[str]) -> bool:
    """Loosely, so that a first line with a bad number is refused, not taken for a title."""
    if len(cells) < 4 or any(cells[4:]) or not any(cell[:1].isdecimal() for cell in cells[1:3]):
        return False
    return cells[3] in ("", "(null)", "gpu") or bool(re.match(r"[a-z][\w/-]*:", cells[3]))


def _amount(row: Row, column: str, per_unit: int = 1) -> float | None:
    return row.number(column, largest=_LARGEST) / per_unit if row.text(column) else None


def _listed(row: Row, columns: _Columns) -> tuple[Row, str, Machine, int]:
    if not row.text(columns.cpu):
        row.required(columns.gpu)
    gpus = row.whole(columns.gpu) if _amount(row, columns.gpu) else 0
    machine = Machine(
        gpus,
        _amount(row, columns.cpu, columns.per_core),
        _amount(row, columns.mem, columns.per_gib),
        row.text(columns.gpu_type) or None if gpus else None,
    )
    if row.text("nodes"):
        return row, "", machine, row.whole("nodes")
    return row, row.text(columns.name), machine, 1


def _sinfo(table: Table) -> Rows:
    for row in table.rows():
        name = row.required("name")
        if "[" in name or "," in name:
            raise row.error(f"{excerpt(name)} stands for several nodes; list them with {SINFO}")
        for column in ("cpus", "memory"):
            row.cells[column] = row.required(column).rstrip("+")
        try:
            gpus = gres_gpus(row.text("gres"))
        except ValueError:
            raise row.error(f"gres {excerpt(row.text('gres'))} has too many GPUs") from None
        commonest = max(gpus, key=gpus.__getitem__, default="")
        # Slurm reports 1 MB where memory is not configured.
        memory = _amount(row, "memory", 1024) if row.number("memory") > 1 else None
        machine = Machine(int(sum(gpus.values())), _amount(row, "cpus"), memory, commonest or None)
        if len(counts := [(of or UNTYPED, int(n)) for of, n in gpus.items() if n]) > 1:
            machine = machine._replace(gpu_counts=tuple(counts))
        shards, mps = (gres_shards(row.text("gres"), part) for part in ("shard", "mps"))
        yield row, name, machine._replace(shards=shards, mps=mps), 1


def _helios(table: Table, notes: list[str]) -> Rows:
    """Helios gives only the number of GPUs, day by day."""
    if row := max(table.rows(), key=lambda row: row.whole("total"), default=None):
        notes.append(f"that is its size on {row.text('date')}, the largest, in nodes of 8 GPUs")
        whole, rest = divmod(row.whole("total"), _HELIOS_NODE)
        yield row, "", Machine(_HELIOS_NODE, None, None, None), whole
        yield row, "", Machine(rest, None, None, None), int(rest > 0)
