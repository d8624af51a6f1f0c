"""Checking a run's inputs, and building its components from them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from emulator.cluster.nodes import Node, build_nodes
from emulator.cluster.wiring import wire
from emulator.components.generator import Generator
from emulator.components.progressor import Progressor
from emulator.components.statsor import Statsor
from emulator.config.loading import Overrides, ParamsSource, read_params
from emulator.config.schema import EXTERNAL, FROM_PYTHON, Params
from emulator.engine.service import Service
from emulator.engine.workload import Workload
from emulator.engine.world import World
from emulator.hub.message import Component
from emulator.outputs.figures import Figures
from emulator.outputs.lines import About
from emulator.outputs.sink import Sink
from emulator.policies import Policy
from emulator.policies.registry import (
    given_class,
    is_started,
    name_of,
    policy_class,
    short_name,
    start_policy,
)
from emulator.runtime.inputs import Jobs, open_inputs
from emulator.runtime.limits import check_length
from emulator.services.measuring import MeasureParams, check_measured
from emulator.slurm.params import SlurmParams
from emulator.support.compiled import say_if_stale
from emulator.support.data import Data
from emulator.support.errors import InputError
from emulator.support.streams import derive_seed


def load_params(source: ParamsSource | Params, overrides: Overrides = None) -> Params:
    if not isinstance(source, Params):
        return read_params(source, overrides)
    return read_params(source.resolved(), overrides) if overrides else source


def with_defaults(stored: Data, present: Data) -> Data:
    """Stored params, with the defaults of keys that a later version added.

    Only the plug-ins of the `present` params are imported, so that a folder never runs code.
    """
    filled = load_params({**stored, "plugins": present.get("plugins", [])}).resolved()
    del filled["plugins"]
    return {**filled, "plugins": stored["plugins"]} if "plugins" in stored else filled


@dataclass
class Setup:
    """Checked inputs, from which any number of runs can be built."""

    params: Params
    workload: Workload
    policy_class: type[Policy] | None
    """None for an external scheduler."""
    earlier_nodes: int = 0
    """In a branch: the most nodes that the run has had. Those taken away remain, switched off."""
    instance: Policy | None = None
    """The params' policy, where that was given as an object of `policy_class`."""

    @classmethod
    def of(
        cls,
        params: Params,
        workload: "Jobs | None" = None,
        policy: Policy | type[Policy] | None = None,
    ) -> "Setup":
        """`policy` will run in place of the one in the params, or is what `FROM_PYTHON` names."""
        name, registry = params.scheduler.policy, params.registry
        where = params.origin.locate("scheduler.policy")
        given, instance = None if policy is None else given_class(policy), None
        found: type[Policy] | None
        if given and name.startswith(FROM_PYTHON):
            found, given, instance = given, None, policy if isinstance(policy, Policy) else None
        else:
            found = None if name == EXTERNAL else policy_class(name, where, registry)
        params, workload = open_inputs(params, workload)
        if not params.cluster.size:
            raise params.error("cluster.nodes", "is required, or else groups, node_list or infer")
        check_length(params, workload)
        check_measured(params, workload)
        if params.workload.open:
            from emulator.runtime.open_runs import opened

            params, workload = opened(params, workload, given or found)
        kinds = [kind for kind in workload.kinds if registry.kinds[kind].scheduled(params)]
        if (running := given or found) and not _handles(running, kinds):
            able = [n for n in registry.policies.added if _handles(registry.policies[n], kinds)]
            raise params.error(
                "scheduler.policy",
                f"{name_of(given, registry) if given else short_name(name)} cannot schedule"
                f" {' and '.join(kinds)} jobs; these can: {', '.join(able)}",
            )
        say_if_stale()
        return cls(params, workload, found, instance=instance)

    @property
    def label(self) -> str:
        return short_name(self.params.scheduler.policy)

    def label_of(self, policy: Policy) -> str:
        own = type(policy) is self.policy_class
        return self.label if own else name_of(type(policy), self.params.registry)

    @cached_property
    def _profiles_hash(self) -> str | None:
        return _content_hash(self.params.workload.profiles)

    def about(self) -> About:
        about: About = {
            "policy": self.label,
            "seed": self.params.seed,
            "jobs": self.workload.count,
            "kinds": list(self.workload.kinds),
            "arrival": self.workload.arrival,
            "distribution": self.workload.distribution,
            "trace_hash": self.workload.trace_hash,
            "profiles_hash": self._profiles_hash,
            "notes": [*self.params.notes, *self.workload.notes],
        }
        if self.workload.window:
            about["window"] = list(self.workload.window)
        if (measured := self.params.section(MeasureParams)).is_bounded:
            about["measured"] = {"start": measured.start, "length": measured.length}
        if self.params.has(SlurmParams):
            from emulator.slurm.site_folder import site_of

            about["site_hash"] = site_of(self.params).content_hash
        return about

    def resolved_params(self, policy: Policy | None) -> Data:
        tables = self.params.resolved()
        if policy is not None:
            # Only those that were given, so that the file still suits another policy.
            options = policy.options.model_dump(exclude_unset=True, exclude_none=True)
            tables["scheduler"]["options"] = options
        return tables

    def new_policy(self, given: Policy | type[Policy] | None = None) -> Policy:
        """The params' policy or the given one, started. One that has been started is left so."""
        if isinstance(given, Policy) and is_started(given):
            return given
        if (policy := given or self.instance or self.policy_class) is None:
            raise InputError("an external scheduler has no policy in this process")
        params, seed = self.params, derive_seed(self.params.seed, "policy")
        return start_policy(policy, params.scheduler.options, seed, params.origin)

    def nodes(self) -> list[Node]:
        cluster = self.params.cluster
        most = max(cluster.max_nodes or cluster.size, self.earlier_nodes)
        return wire(build_nodes(cluster.model_copy(update={"max_nodes": most})), self.params)

    def new_world(self) -> World:
        """Kinds take part in the order of their names, and then services by their `order`."""
        params, workload = self.params, self.workload
        kinds: list[type[Service]] = [params.registry.kinds[kind] for kind in workload.kinds]
        wanted = [s for s in params.registry.services.values() if s.wanted(params, workload.fields)]
        services = sorted(wanted, key=lambda service: service.order)
        return World(params, self.nodes(), workload.count, [*kinds, *services])

    def components(self, world: World, sink: Sink, label: str | None = None) -> list[Component]:
        """All but the Timer and the Scheduler."""
        about: About = {**self.about(), "policy": label or self.label}
        return [
            Generator(self.workload.jobs),
            Progressor(world, self.workload, self.new_world),
            Statsor(Figures(about, self.workload.kinds, self.params.clock.slot), sink),
        ]


def extra_columns(world: World) -> list[str]:
    return list(dict.fromkeys(c for service in world.services.values() for c in service.columns))


def _content_hash(name: str | None) -> str | None:
    """Of a file, or of the CSV files within two levels of a folder."""
    if name is None:
        return None
    path = Path(name)
    files = [path] if path.is_file() else sorted([*path.glob("*.csv"), *path.glob("*/*.csv")])
    try:
        return sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None


def _handles(policy: type[Policy], kinds: Iterable[str]) -> bool:
    return policy.kinds is None or set(kinds) <= set(policy.kinds)
