"""The `[topology]` table."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from emulator.config.fields import FilePath, Section, key_error, setting
from emulator.support.errors import excerpt, suggest

NODE, CLUSTER = "node", "cluster"
"""The lowest level and the highest, which every tree has."""
MOST_LEVELS = 16
_SLOWEST, _FASTEST = 1e-6, 1e12


class Level(Section):
    """One level of switches, such as the racks. Each of its switches is a domain."""

    name: str = setting(..., "A word in lower case, by which jobs and outputs name the level")
    size: int | None = setting(
        None, "How many nodes or domains of the level below each one joins, in node order", ge=1
    )
    members: dict[str, list[str]] | None = setting(
        None, 'In place of `size`, each domain\'s children by name: { a = ["node0", "node3"] }'
    )
    uplink: float | None = setting(
        None, "Each domain's link upwards; left out, no limit", "Gbit/s", ge=_SLOWEST, le=_FASTEST
    )
    oversubscription: float | None = setting(
        None, "In place of `uplink`: the children's uplinks together over it", "×", ge=1e-3, le=1e6
    )

    @field_validator("name")
    @classmethod
    def _a_word(cls, name: str) -> str:
        if not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name):
            raise ValueError(f"should be a word in lower case, like rack, not {excerpt(name)}")
        if name in (NODE, CLUSTER):
            raise ValueError(f"every tree has the level {name}; list only those between the two")
        return name

    @model_validator(mode="after")
    def _said_once(self) -> Self:
        for one, other in (("size", "members"), ("uplink", "oversubscription")):
            if getattr(self, one) is not None and getattr(self, other) is not None:
                raise key_error(one, f"give either this or {other}, not both")
        return self


class TopologyParams(Section):
    """The network: a tree of switches above the nodes, whose links jobs share."""

    node_uplink: float | None = setting(
        None, "Each node's link; left out, no link is a limit", "Gbit/s", ge=_SLOWEST, le=_FASTEST
    )
    node_uplinks: dict[str, Annotated[float, Field(ge=_SLOWEST, le=_FASTEST)]] = setting(
        {}, "Exceptions, by the name of a group or a type of GPU: { A100 = 1600 }", "Gbit/s"
    )
    levels: list[Level] = setting(
        [], "The levels of switches, lowest first", max_length=MOST_LEVELS
    )
    file: FilePath | None = setting(
        None, "Slurm's topology.conf, which replaces each level's `size` or `members`"
    )
    disjoint: bool = setting(False, "Whether no link joins the domains of the highest level")
    sharing: Literal["max-min", "none"] = setting(
        "max-min", "Whether jobs share links fairly, or each has them to itself"
    )
    communication: float = setting(
        0.15, "The share of time in the network, for a rigid job that states none", ge=0, lt=1
    )
    required: str | None = setting(None, "The required level of a rigid job that states none")
    preferred: str | None = setting(None, "The preferred level of a rigid job that states none")
    wait: float = setting(
        300.0, "For how long after its submission a job insists on its preferred level", "s", ge=0
    )

    @model_validator(mode="after")
    def _is_a_tree(self) -> Self:
        limited = bool(self.node_uplinks)
        for index, level in enumerate(self.levels):
            if self.level_names.count(level.name) > 1:
                raise key_error(f"levels.{index}.name", f"two levels are called {level.name}")
            if level.size is None and level.members is None and self.file is None:
                raise key_error(f"levels.{index}.size", "is required, or members or topology.file")
            limited |= bool(level.uplink or level.oversubscription)
        if limited and self.node_uplink is None:
            raise key_error("node_uplink", "is required, since other links are measured against it")
        return self

    @property
    def level_names(self) -> list[str]:
        """From `node` up to `cluster`."""
        return [NODE, *(level.name for level in self.levels), CLUSTER]

    def why_no_level(self, name: str) -> str | None:
        if name in self.level_names:
            return None
        return f"{excerpt(name)} is no level of the topology; {suggest(name, self.level_names)}"
