"""A site's nodes, from `NodeName`, `DownNodes` and `NodeSet` lines and from `gres.conf`."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from emulator.config.cluster import MOST_NODES
from emulator.slurm.files.conf import Conf
from emulator.slurm.files.settings import Findings, Setting, Settings
from emulator.slurm.hostlists import name_order
from emulator.slurm.site import SiteNode
from emulator.support.errors import InputError, excerpt

_OUT_OF_SERVICE = re.compile("down|drain|fail|future", re.IGNORECASE)
_GRES = re.compile(r"([^:]+)(?::(?![0-9]+[kmgtp]?$)([^:]+))?(?::([0-9]{1,18}[kmgtp]?))?")
_MOST_OF_EACH = 1_000_000
_MOST_MEMORY = 1 << 39
_MOST_LISTED = 20 * MOST_NODES


def read_nodes(conf: Conf, gres: Iterable[Settings], findings: Findings) -> dict[str, SiteNode]:
    """By name, in Slurm's order."""
    nodes: dict[str, SiteNode] = {}
    for line, settings in conf.nodes:
        node, names = _node(settings, line, findings), line.hosts()
        if len(nodes) + len(names) > MOST_NODES:
            raise InputError(f"{line.where}: over {MOST_NODES:,} nodes")
        for name in names:
            if name in nodes:
                raise InputError(f"{line.where}: the node {excerpt(name)} is defined twice")
            nodes[name] = replace(node, name=name)
    for line, settings in conf.down_nodes:
        if _OUT_OF_SERVICE.match(settings.text("State") or "down"):
            for name in nodes.keys() & line.hosts():
                nodes[name] = replace(nodes[name], in_service=False)
    _add_gpu_types(nodes, gres)
    return {name: nodes[name] for name in sorted(nodes, key=name_order)}


def _node(settings: Settings, line: Setting, findings: Findings) -> SiteNode:
    threads = settings.whole("ThreadsPerCore") or 1
    cores = (settings.whole("Boards") or 1) * (settings.whole("Sockets") or 1)
    cores *= settings.whole("CoresPerSocket") or 1
    cpus = settings.whole("CPUs") or cores * threads
    # A site that counts only its cores as CPUs gives out no single threads.
    cpus_per_core = 1 if cpus == cores else threads
    cpus -= settings.whole("CoreSpecCount") * cpus_per_core
    memory = settings.whole("RealMemory", 1, "m") - settings.whole("MemSpecLimit", 0, "m")
    gpus, shards = _gpus_and_shards(settings, findings)
    if cpus < 1 or memory < 0:
        raise line.error("withholds from jobs more than it has")
    if max(cpus, sum(gpus.values())) > _MOST_OF_EACH or memory > _MOST_MEMORY:
        raise line.error("has more CPUs, GPUs or memory than any node")
    return SiteNode(
        "",
        cpus,
        cpus_per_core,
        memory,
        gpus,
        settings.names("Features"),
        settings.whole("Weight", 1),
        in_service=not _OUT_OF_SERVICE.match(settings.text("State")),
        shards=shards,
    )


def _gpus_and_shards(settings: Settings, findings: Findings) -> tuple[dict[str, int], int]:
    gpus, shards = Counter[str](), 0
    if (pair := settings.get("Gres")) is None:
        return {}, 0
    # What scontrol prints, and people paste, has each GPU's sockets in brackets.
    text = re.sub(r"\([^()]*\)|:no_consume", "", pair.value.lower())
    for entry in text.replace(",", " ").split():
        if not (match := _GRES.fullmatch(entry)):
            raise pair.error("should be like gpu:4 or gpu:a100:4")
        count = Settings([pair._replace(value=match[3] or "1")]).whole("Gres")
        if match[1] == "gpu":
            gpus[match[2] or ""] += count
        elif match[1] == "shard":
            shards += count
        else:
            findings.leave_out(pair, f"Gres={match[1]}")
    return dict(+gpus), shards


def _add_gpu_types(nodes: dict[str, SiteNode], gres: Iterable[Settings]) -> None:
    """`slurm.conf` says how many GPUs a node has, and may leave their types to `gres.conf`."""
    untyped = {name for name, node in nodes.items() if set(node.gpus) == {""}}
    typed: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for line in gres:
        if untyped and line.text("Name").lower() == "gpu" and line.text("Type"):
            files, hosts = line.get("File"), line.get("NodeName")
            count = line.whole("Count") or (len(files.hosts()) if files else 1)
            for name in untyped.intersection(hosts.hosts()) if hosts else untyped:
                typed[name][line.text("Type").lower()] += count
    for name, counts in typed.items():
        if counts.total() == nodes[name].gpus[""]:
            nodes[name] = replace(nodes[name], gpus=dict(+counts))


class NodeNames:
    """Says which nodes a value of `Nodes` stands for."""

    def __init__(self, conf: Conf, nodes: Mapping[str, SiteNode]) -> None:
        self._position = {name: index for index, name in enumerate(nodes)}
        self._sets: dict[str, tuple[str, ...]] = {}
        self._listed = 0
        by_feature = defaultdict(list)
        for node in nodes.values():
            for feature in node.features:
                by_feature[feature].append(node.name)
        for line, settings in conf.node_sets:
            members = {*self.of(settings.get("Nodes")), *by_feature[settings.text("Feature")]}
            self._sets[line.value] = self._ordered(members, line)

    def of(self, setting: Setting | None) -> tuple[str, ...]:
        if setting is None:
            return ()
        members: set[str] = set()
        for name in dict.fromkeys(setting.hosts()):
            if name in self._position:
                members.add(name)
            elif name in self._sets:
                members.update(self._sets[name])
            elif name.upper() == "ALL":
                members.update(self._position)
            else:
                raise InputError(f"{setting.where}: no NodeName or NodeSet defines {excerpt(name)}")
        return self._ordered(members, setting)

    def _ordered(self, members: set[str], setting: Setting) -> tuple[str, ...]:
        self._listed += len(members)
        if self._listed > _MOST_LISTED:
            raise InputError(
                f"{setting.where}: partitions and sets list over {_MOST_LISTED:,} nodes in all"
            )
        return tuple(sorted(members, key=self._position.__getitem__))
