"""A run's topology: reading its file, and checking it against the other inputs."""

from pathlib import Path

from emulator.cluster.nodes import build_nodes
from emulator.cluster.wiring import wire
from emulator.config.schema import Params
from emulator.config.topology import Level, TopologyParams
from emulator.engine.workload import Workload
from emulator.support.errors import excerpt, suggest
from emulator.support.units import plural

_KINDS_THAT_SEND_NOTHING = ("inference", "ps", "redundant", "shared")


def with_topology_file(params: Params) -> Params:
    """The file's switches become the levels' `members`, so a run folder does not need the file."""
    if not params.has(TopologyParams) or not (settings := params.section(TopologyParams)).file:
        return params
    from emulator.slurm.files.topology import read_topology

    if params.cluster.infer or not params.cluster.size:
        raise params.error("topology.file", "names nodes, so give the cluster's nodes too")
    path = Path(settings.file)
    switches = read_topology(path, [node.name for node in build_nodes(params.cluster)])
    found, given = switches.levels, settings.levels
    if len(given) > len(found):
        cause = f"has {plural(len(given), 'level')}, and {path} has {len(found)}"
        raise params.error("topology.levels", cause)
    if len(given) < len(found) and len(found[-1]) == switches.roots == 1 and not switches.unlisted:
        found = found[:-1]  # its one top switch is the level `cluster`
    unnamed = [Level(name=f"level{height}") for height in range(len(given), len(found))]
    levels = [
        level.model_copy(update={"size": None, "members": members})
        for level, members in zip([*given, *unnamed], found, strict=True)
    ]
    if len({level.name for level in levels}) < len(levels):
        raise params.error("topology.levels", f"a name is taken by a further level of {path}")
    sizes = [
        f"{len(members):,} of {level.name}" for level, members in zip(levels, found, strict=True)
    ]
    notes = [f"the topology is that of {path.name}: {', '.join(sizes) or 'one switch'}"]
    if switches.unlisted:
        count, first = plural(len(switches.unlisted), "node"), excerpt(switches.unlisted[0])
        notes.append(f"{path.name} leaves out {count}, such as {first}; each is a domain by itself")
    if switches.roots > 1:
        notes.append(f"no switch joins its {switches.roots:,} trees, so no job spans two of them")
    disjoint = settings.disjoint or switches.roots > 1
    resolved = settings.model_copy(update={"file": None, "levels": levels, "disjoint": disjoint})
    return params.with_section("topology", resolved).with_notes(notes)


def with_topology_checked(params: Params, workload: Workload) -> Params:
    settings, notes = params.section(TopologyParams), []
    for key, level in (("required", settings.required), ("preferred", settings.preferred)):
        if level is not None and (why := settings.why_no_level(level)):
            raise params.error(f"topology.{key}", why)
    if params.resolved().get("training", {}).get("interference"):
        cause = "stands in for the links that [topology] models; set it to 0, or leave that out"
        raise params.error("training.interference", cause)
    if others := [kind for kind in workload.kinds if kind != "rigid"]:
        if settings.disjoint:
            cause = f"{others[0]} jobs cannot be kept within one tree, so the trees must be joined"
            raise params.error("topology.disjoint", cause)
        if settings.required or settings.preferred:
            notes.append(f"{' and '.join(others)} jobs have no required or preferred level")
    if silent := [kind for kind in others if kind in _KINDS_THAT_SEND_NOTHING]:
        notes.append(f"[topology] does not slow {' or '.join(silent)} jobs, which load no links")
    if params.cluster.size:
        nodes = wire(build_nodes(params.cluster), params)
        sorts = {name.lower() for node in nodes for name in (node.group, node.gpu_type) if name}
        for name in settings.node_uplinks:
            if name.lower() not in sorts:
                cause = f"no group and no type of GPU has this name; {suggest(name, sorts)}"
                raise params.error(f"topology.node_uplinks.{name}", cause)
    regrouped = params.cluster.node_list and len(params.cluster.groups) > 1
    if regrouped and any(level.size for level in settings.levels):
        notes.append(
            "a level's size counts nodes with like ones together, not in the list's order;"
            " members or topology.file place them by name"
        )
    return params.with_notes(notes)


def check_same_tree(before: Params, after: Params) -> None:
    """A branch may change what links carry, but running jobs were placed on this tree."""
    if _structure(before) != _structure(after):
        raise after.error(
            "topology",
            "a branch may change uplinks, sharing, communication and wait, but not the tree or the"
            " levels that jobs ask for",
        )


def _structure(params: Params) -> object:
    if not params.has(TopologyParams):
        return None
    settings = params.section(TopologyParams)
    levels = [(level.name, level.size, level.members) for level in settings.levels]
    return levels, settings.disjoint, settings.required, settings.preferred
