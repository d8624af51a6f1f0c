"""Pods and nodes as the Kubernetes API spells them."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from emulator.support.data import Data

GPU = "nvidia.com/gpu"
HOSTNAME = "kubernetes.io/hostname"
TAINTS = "taints"
"""The label in which one of the emulator's nodes lists its taints, joined by commas."""
EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")

Amounts = Mapping[str, int]
"""By Kubernetes' names, in the whole units that it counts in: thousandths for `cpu`."""


class Taint(NamedTuple):
    key: str
    value: str
    effect: str

    @classmethod
    def parse(cls, text: str) -> "Taint":
        """From `KEY[=VALUE][:EFFECT]`, which `kubectl taint` takes."""
        pair, _, effect = text.strip().partition(":")
        key, _, value = pair.partition("=")
        return cls(key, value, effect or EFFECTS[0])

    def __str__(self) -> str:
        return f"{self.key}{'=' if self.value else ''}{self.value}:{self.effect}"

    @property
    def repels(self) -> bool:
        return self.effect != "PreferNoSchedule"


def node(
    name: str,
    allocatable: Amounts,
    labels: Mapping[str, str],
    taints: Iterable[Taint] = (),
    *,
    unschedulable: bool = False,
) -> Data:
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "uid": name, "labels": {HOSTNAME: name, **labels}},
        "spec": {"unschedulable": unschedulable, "taints": [each._asdict() for each in taints]},
        "status": {"allocatable": _quantities(allocatable)},
    }


def pod_spec(profile: str, requests: Amounts, priority: int = 0) -> Data:
    container = {"name": "task", "resources": {"requests": _quantities(requests)}}
    return {"schedulerName": profile, "priority": priority, "containers": [container]}


def pod(number: int, spec: Data) -> Data:
    """Its start time rises with its number, since preemption prefers victims that started last."""
    name, started = f"pod-{number}", datetime.fromtimestamp(number, UTC)
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "uid": name, "namespace": "default"},
        "spec": spec,
        "status": {"phase": "Pending", "startTime": f"{started:%Y-%m-%dT%H:%M:%SZ}"},
    }


def name_of(item: Data) -> str:
    return str(item["metadata"]["name"])


def nominated(pending: Data, node_name: str) -> Data:
    """The scheduler tries a pod's nominated node before any other."""
    return {**pending, "status": {**pending["status"], "nominatedNodeName": node_name}}


def bound(pending: Data, node_name: str) -> Data:
    status = {"phase": "Running", "startTime": pending["status"]["startTime"]}
    return {**pending, "spec": {**pending["spec"], "nodeName": node_name}, "status": status}


def requirement(label: str, operator: str, values: Iterable[object]) -> Data:
    return {"key": label, "operator": operator, "values": [str(value) for value in values]}


def affinity(*alternatives: Data, only_node: str = "") -> Data:
    """A node must meet one of these requirements. Naming the only node spares trying the others."""
    name = {"matchFields": [requirement("metadata.name", "In", [only_node])]} if only_node else {}
    terms = {"nodeSelectorTerms": [{"matchExpressions": [each], **name} for each in alternatives]}
    return {"requiredDuringSchedulingIgnoredDuringExecution": terms}


def preference(*alternatives: Data) -> Data:
    """A node scores higher if it meets one of these requirements."""
    terms = [{"weight": 100, "preference": {"matchExpressions": [each]}} for each in alternatives]
    return {"preferredDuringSchedulingIgnoredDuringExecution": terms}


def _quantities(amounts: Amounts) -> dict[str, str]:
    return {name: f"{n}m" if name == "cpu" else str(n) for name, n in amounts.items()}
