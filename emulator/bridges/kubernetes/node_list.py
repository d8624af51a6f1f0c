"""A cluster from the output of `kubectl get nodes -o json`."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from emulator.bridges.kubernetes.objects import EFFECTS, GPU, HOSTNAME, TAINTS, Taint
from emulator.config.cluster import ENGINE_LABELS, MOST_NODES, NodeGroup
from emulator.support.errors import InputError, excerpt
from emulator.support.text import TextFile
from emulator.support.units import plural
from emulator.traces.json_stream import JsonStream, as_list, as_text, json_start, member

_NODE_KIND = re.compile(r'"kind"\s*:\s*"Node(List)?"', re.IGNORECASE)
_QUANTITY = re.compile(r"\+?((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)([A-Za-z]*)")
_SUFFIXES = {
    "n": 1e-9,
    "u": 1e-6,
    "m": 1e-3,
    "": 1.0,
    **{letter: 1000.0**power for power, letter in enumerate("kMGTPE", 1)},
    **{f"{letter}i": 1024.0**power for power, letter in enumerate("KMGTPE", 1)},
}
_LARGEST = 1e9
_GPUS = (GPU, "amd.com/gpu")
_GPU_TYPE_LABELS = (
    "nvidia.com/gpu.product",
    "cloud.google.com/gke-accelerator",
    "k8s.amazonaws.com/accelerator",
    "amd.com/gpu.product-name",
)
_MIG = "nvidia.com/mig-"


class _Machine(NamedTuple):
    gpu: int
    cpu: float
    mem: float
    labels: dict[str, str]
    taints: list[Taint]
    has_mig: bool


def read_kubernetes_nodes(file: TextFile, notes: list[str]) -> list[NodeGroup] | None:
    """In the file's order, with what each node can allocate. None for any other sort of file."""
    if (start := json_start(file)) is None or not _NODE_KIND.search(file.start):
        return None
    machines: dict[str, _Machine] = {}
    others = 0
    for line, item in _items(JsonStream(file, start)):
        if (as_text(member(item, "kind")) or "node").lower() != "node":
            others += 1
            continue
        name = as_text(member(item, "metadata", "name"))
        try:
            if not name:
                raise ValueError("has no metadata.name")
            machine = _machine(item)
            if machines.setdefault(name, machine) != machine:
                raise ValueError("is listed before with other resources, labels or taints")
            if len(machines) > MOST_NODES:
                raise ValueError(f"is one more than the limit of {MOST_NODES:,}")
        except ValueError as error:
            node = f"node {excerpt(name)}" if name else "a node"
            raise InputError(f"{file.path}: line {line}: {node} {error}") from None
    if not machines:
        raise InputError(f"{file.path}: the list has no nodes")
    notes += [f"skipped {plural(others, 'item')} of another kind than Node"] if others else []
    notes += _notes(list(machines.values()))
    return [
        _group(machine, list(names)) for machine, names in groupby(machines, machines.__getitem__)
    ]


def _items(stream: JsonStream) -> Iterator[tuple[int, Any]]:
    yield from stream.jobs("items")
    if as_text(stream.members.get("kind")).lower() == "node":  # from `kubectl get node NAME`
        yield 1, stream.members


def _machine(item: Any) -> _Machine:
    amounts = member(item, "status", "allocatable") or member(item, "status", "capacity")
    if not isinstance(amounts, dict):
        raise ValueError("has no status.allocatable")
    given = member(item, "metadata", "labels")
    labels = {k: as_text(v) for k, v in given.items()} if isinstance(given, dict) else {}
    labels.pop(HOSTNAME, None)  # it repeats the name, and would make every node a group of its own
    gpus = sum(_amount(amounts, name, default="0") for name in _GPUS)
    if gpus % 1:
        raise ValueError(f"has {gpus:g} GPUs, which is no whole number")
    has_mig = any(name.startswith(_MIG) and _amount(amounts, name) for name in amounts)
    cpu, mem = _amount(amounts, "cpu"), _amount(amounts, "memory", 1 << 30)
    return _Machine(int(gpus), cpu, mem, labels, _taints(item), has_mig)


def _amount(amounts: dict[str, Any], name: str, per_unit: int = 1, default: str = "") -> float:
    text = as_text(member(amounts, name)) or default
    if not text:
        raise ValueError(f"has no amount of {name}")
    if not (found := _QUANTITY.fullmatch(text)) or found[2] not in _SUFFIXES:
        raise ValueError(f"has {excerpt(text)} of {name}, which is no quantity such as 500m or 4Gi")
    if (amount := round(float(found[1]) * _SUFFIXES[found[2]] / per_unit, 9)) > _LARGEST:
        raise ValueError(f"has {excerpt(text)} of {name}, which is beyond any node")
    return amount


def _taints(item: Any) -> list[Taint]:
    taints = [
        Taint(*(as_text(member(each, field)) for field in Taint._fields))
        for each in as_list(member(item, "spec", "taints"))
    ]
    for taint in taints:
        if not taint.key or taint.effect not in EFFECTS:
            effects = ", ".join(EFFECTS)
            raise ValueError(
                f"has the taint {excerpt(str(taint))}; give a key, and one of {effects}"
            )
    cordoned = Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")
    if member(item, "spec", "unschedulable") is True and cordoned not in taints:
        taints.append(cordoned)
    return taints


def _group(machine: _Machine, names: list[str]) -> NodeGroup:
    """Each label is a feature too, so that a job can ask for it under any policy."""
    labels = {k: v for k, v in machine.labels.items() if k not in ENGINE_LABELS and k != TAINTS}
    if machine.taints:
        labels[TAINTS] = ",".join(map(str, machine.taints))
    types = (labels[key] for key in _GPU_TYPE_LABELS if labels.get(key) and machine.gpu)
    return NodeGroup(
        nodes=len(names),
        names=names,
        gpu=machine.gpu,
        cpu=machine.cpu,
        mem=machine.mem,
        gpu_type=next(types, None),
        labels=labels,
        features=[f"{key}={value}" if value else key for key, value in machine.labels.items()],
    )


def _notes(machines: list[_Machine]) -> Iterator[str]:
    repelling = Counter(taint.key for each in machines for taint in each.taints if taint.repels)
    if repelling:
        listed = ", ".join(f"{key} on {plural(n, 'node')}" for key, n in repelling.most_common(5))
        yield f"only the policy kube-scheduler heeds taints: {listed}"
    if sliced := sum(each.has_mig for each in machines):
        yield f"left out the MIG slices of {plural(sliced, 'node')}"
