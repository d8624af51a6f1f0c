"""A run as its folder holds it."""

import json
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import cast

from emulator.config.loading import Overrides, parse_overrides, read_toml
from emulator.config.schema import Params
from emulator.engine.records import CommandRecord, DecisionRecord, JournalRecord
from emulator.engine.workload import Workload
from emulator.outputs import FORMAT
from emulator.outputs.folder import MANIFEST, PARAMS, SUMMARY
from emulator.outputs.journal import JOURNAL, read_journal
from emulator.outputs.lines import Manifest
from emulator.protocol import JobSpec
from emulator.runtime.corrections import corrections_since
from emulator.runtime.inputs import open_inputs
from emulator.runtime.setup import Setup, load_params
from emulator.support.data import Data
from emulator.support.errors import InputError
from emulator.version import VERSION

MOVABLE = (
    "workload.trace",
    "workload.profiles",
    "trace.tasks",
    "cluster.node_list",
    "slurm.site",
    "plugins",
)
"""The keys that may be pointed at an input's new place. Its content must be the same there."""


@dataclass
class Stage:
    """The stretch of a run over which one set of params holds. Only a branch has several."""

    setup: Setup
    start: float
    until: float


@dataclass
class JournalEnd:
    time: float = 0.0
    round: int = 0
    size: int = 0


class StoredRun:
    def __init__(
        self, folder: Path, overrides: Overrides = None, *, branching: bool = False
    ) -> None:
        """Of `overrides`, it takes those that say where an input has moved to."""
        self.folder = folder
        if not (folder / MANIFEST).is_file() or not (folder / PARAMS).is_file():
            cause = (
                f"holds no run (no {MANIFEST} and {PARAMS})"
                if folder.is_dir()
                else "no such folder"
            )
            if (folder / "training.json").exists():
                cause = "holds a training, which `emulator train` resumes"
            raise InputError(f"{folder}: {cause}")
        self.manifest = cast(Manifest, _read_versioned(folder / MANIFEST))
        self.summary = _read_versioned(folder / SUMMARY) if (folder / SUMMARY).exists() else None
        given = parse_overrides(overrides).items()
        self.moved = {key: value for key, value in given if self._is_move(key, value, branching)}

    def _is_move(self, key: str, value: object, branching: bool) -> bool:
        """A branch may also have other plug-ins, or another list of nodes, from its start on."""
        if key == "plugins":
            stored = read_toml(self.folder / PARAMS).get("plugins", [])
            return _file_names(value) == _file_names(stored)
        if key == "cluster.node_list" and branching:
            stored = read_toml(self.folder / PARAMS).get("cluster", {}).get("node_list")
            return stored is not None and not Path(stored).exists()
        return key in MOVABLE

    @property
    def finished(self) -> bool:
        return self.summary is not None and self.summary.get("status") == "finished"

    @property
    def version(self) -> str:
        return self.manifest.get("version", VERSION)

    @property
    def text_escaped(self) -> bool:
        return self.manifest.get("text_escaped", False)

    def params(self, overrides: Overrides = None) -> Params:
        return load_params(self.folder / PARAMS, self.moved | parse_overrides(overrides))

    @cached_property
    def workload(self) -> Workload:
        """Refuses inputs that are no longer what the run began with."""
        # A generator may size its load to the cluster, so a branch keeps its first params for this.
        history = self.manifest.get("history")
        params = load_params(history[0]["params"], self.moved) if history else self.params()
        self._check_present(params)
        setup = Setup(*open_inputs(params, None), None)
        if params.cluster.node_list and self._machines(setup.params) != self._machines(params):
            path = params.cluster.node_list
            raise InputError(f"{path}: the nodes changed since the run in {self.folder} began")
        about = setup.about()
        if "site_hash" in about:
            from emulator.runtime.sites import check_same_site

            check_same_site(self.params() if history else params, about, self.manifest, self.folder)
        for key in ("trace", "profiles"):
            if about.get(f"{key}_hash") != self.manifest.get(f"{key}_hash"):
                path = getattr(params.workload, key)
                raise InputError(f"{path}: the {key} changed since the run in {self.folder} began")
        if params.workload.open:
            from emulator.runtime.open_runs import opened

            return opened(setup.params, setup.workload)[1]
        return setup.workload

    def _machines(self, params: Params) -> object:
        """As far as the run's version read them. Version 0.1 kept four facts of a node."""
        groups = params.cluster.groups
        if self.version != "0.1.0":
            return [group.model_dump(exclude={"names"}) for group in groups]
        return Counter((g.gpu, g.cpu, g.mem, g.gpu_type) for g in groups for _ in range(g.nodes))

    def _check_present(self, params: Params) -> None:
        inputs = {
            "workload.trace": params.workload.trace,
            "workload.profiles": params.workload.profiles,
            "cluster.node_list": params.cluster.node_list,
        }
        for key, path in inputs.items():
            if path is not None and not Path(path).exists():
                raise InputError(
                    f"{path}: no such file or folder; if it has moved, give resume or replay its"
                    f" new place with --set {key}=PATH"
                )

    def corrections(self) -> str:
        """What to add to a message that the run does not repeat."""
        setups = [stage.setup for stage in self.stages()]
        return corrections_since(self.version, setups)

    def stages(self, last: Setup | None = None) -> list[Stage]:
        """None of them needs its policy, which `last` may bring for the final one."""
        stages, start = [], 0.0
        for earlier in self.manifest.get("history", ()):
            setup = Setup(load_params(earlier["params"], self.moved), self.workload, None)
            stages.append(Stage(setup, start, earlier["until"]))
            start = earlier["until"]
        stages.append(Stage(last or Setup(self.params(), self.workload, None), start, math.inf))
        for before, after in pairwise(stages):
            after.setup.earlier_nodes = len(before.setup.nodes())
        return stages

    def entries(self, offset: int = 0) -> Iterator[JournalRecord]:
        return (entry for entry, _ in read_journal(self.folder / JOURNAL, offset))

    def submitted(self) -> Iterator[JobSpec]:
        """The jobs that came by a command."""
        for entry in self.entries():
            for command in entry.commands if isinstance(entry, CommandRecord) else ():
                yield from command.get("specs", ())

    def journal_end(self, offset: int = 0) -> JournalEnd:
        """Its last whole entry from `offset` on."""
        end = JournalEnd(size=offset)
        for entry, end.size in read_journal(self.folder / JOURNAL, offset):
            if isinstance(entry, DecisionRecord):
                end.time, end.round = max(end.time, entry.time), entry.round
            elif isinstance(entry, CommandRecord) and entry.answered is not None:
                end.time, end.round = max(end.time, entry.time), entry.answered
        return end

    def time_reached(self) -> float:
        """Up to when the folder says what the scheduler did."""
        if self.summary is not None and "time" in self.summary:
            return float(self.summary["time"])
        return self.journal_end().time


def _file_names(paths: object) -> list[str]:
    return [Path(str(path)).name for path in (paths if isinstance(paths, list) else [paths])]


def _read_versioned(path: Path) -> Data:
    try:
        content: Data = json.loads(path.read_bytes())
        version = int(content["format"])
    except (OSError, ValueError, TypeError, KeyError):
        raise InputError(f"{path}: the file is damaged") from None
    if version > FORMAT:
        raise InputError(f"{path}: format {version} is newer than this program reads ({FORMAT})")
    return content
