"""Going on with a run that stopped, in its own folder or as a branch in another."""

import math
from contextlib import ExitStack
from pathlib import Path

from emulator.cluster.nodes import Node
from emulator.components.replayer import Divergence
from emulator.components.scheduler import Scheduler
from emulator.config.loading import Overrides, parse_overrides
from emulator.config.schema import Params
from emulator.engine.records import CommandRecord
from emulator.outputs.addresses import COMMAND_ENDPOINT, read_address
from emulator.outputs.checkpoints import read_checkpoints
from emulator.outputs.control import read_status
from emulator.outputs.files import AppendFile
from emulator.outputs.folder import ENDPOINT, RunFolder, claim, describe_run
from emulator.outputs.journal import HEADER, JOURNAL, mark_as_having_commands, packed_entries
from emulator.outputs.lines import About, EarlierStage
from emulator.outputs.lock import FolderLock
from emulator.outputs.sink import Sink
from emulator.protocol import Checkpoint
from emulator.runtime.corrections import may_be_misread
from emulator.runtime.launch import Launch, Start
from emulator.runtime.repeat import repeat
from emulator.runtime.setup import Setup, extra_columns, load_params
from emulator.runtime.stored import Stage, StoredRun
from emulator.runtime.topologies import check_same_tree
from emulator.support.data import Data, unpack
from emulator.support.errors import InputError, RunError
from emulator.support.signals import StopSignals, abandon

_HARMLESS = (
    "clock.speed",
    "hub.",
    "checkpoint.",
    "commands.",
    "scheduler.heartbeat",
    *(f"scheduler.{key}" for key in ("endpoint", "timeout", "max_frame", "keys", "allow_insecure")),
)
"""The keys that cannot change a run's results."""


def changes_to_results(run: StoredRun, overrides: Overrides) -> list[str]:
    keys = parse_overrides(overrides)
    return [key for key in keys if not key.startswith(_HARMLESS) and key not in run.moved]


class Resume(Launch):
    """Restores the newest whole checkpoint, repeats the journal from there, and goes on.

    The folder's files change only once that has worked.
    """

    def __init__(self, folder: Path, overrides: Overrides = None) -> None:
        StoredRun(folder)  # leave no lock file in a folder that holds no run
        self._lock = FolderLock(folder)
        try:
            self._run = run = StoredRun(folder, overrides)
            for key in changes_to_results(run, overrides):
                raise InputError(
                    f"--set {key}: this would change the results in {folder};"
                    " add --at TIME or --out DIR to make a branch"
                )
            if run.finished:
                raise InputError(f"{folder}: the run has finished; --at TIME makes a branch of it")
            _forget_addresses(folder)
            super().__init__(Setup.of(run.params(overrides), run.workload))
        except BaseException:
            self._lock.release()
            raise

    def _open(self, stack: ExitStack, signals: StopSignals) -> Start:
        stack.callback(self._lock.release)
        return self._catch_up(self._run, stack, signals)

    def _catch_up(self, run: StoredRun, stack: ExitStack, signals: StopSignals) -> Start:
        setup, stages = self.setup, run.stages(self.setup)
        # A checkpoint counts its place among the jobs, so it holds only if they are the same.
        misread = may_be_misread(run.version, run.workload)
        checkpoint = None if misread else self._newest_checkpoint(run.folder)
        sizes = checkpoint["sizes"] if checkpoint else {}
        end = run.journal_end(sizes.get(JOURNAL, 0))
        if checkpoint:
            end.time, end.round = (
                max(end.time, checkpoint["time"]),
                max(end.round, checkpoint["round"]),
            )
        reached = (
            run.summary.get("time", 0) if run.summary else read_status(run.folder).get("time", 0)
        )

        keep = setup.params.checkpoint.keep
        folder = RunFolder(run.folder, columns_of(stages), keep, escape=run.text_escaped)
        stack.callback(folder.release)
        folder.rewrite_from(sizes, end.size)
        if not checkpoint:
            folder.begin(run.manifest)
        signals.direct_at(abandon)
        try:
            scheduler = self._scheduler(run, stages, checkpoint)
            state = repeat(
                run,
                stages,
                folder,
                limit=end.time,
                last_round=end.round,
                checkpoint=checkpoint,
                shadow=scheduler,
            )
        except Divergence as divergence:
            raise RunError(
                f"{run.folder}: the run does not repeat its journal, so it was left as it is:"
                f" {divergence}{run.corrections()}"
            ) from None
        signals.direct_at(None)
        if state.summary is None:
            stopped = run.summary["reason"] if run.summary else None
            folder.log("run resumed", time=state.world.now, stopped=stopped, remarks=self.remarks)
            folder.commit()
        if scheduler and not state.world.subscription.came_from(scheduler.hello):
            scheduler.view = None  # the policy has been edited, and must introduce itself again
        self.remarks.append(f"Going on from {state.world.now:.12g} s{run.corrections()}")
        paced_from = reached if setup.params.scheduler.sync == "lockstep" else 0.0
        return Start(folder, state.components, scheduler, paced_from, state.summary)

    def _newest_checkpoint(self, folder: Path) -> Checkpoint | None:
        for path, state in read_checkpoints(folder):
            if state is not None and all(
                (folder / name).is_file() and (folder / name).stat().st_size >= size
                for name, size in state["sizes"].items()
            ):
                return state
            cause = "is damaged" if state is None else "is ahead of the output files"
            self.remarks.append(f"{path} {cause}; falling back to an earlier point")
        return None

    def _scheduler(
        self, run: StoredRun, stages: list[Stage], checkpoint: Checkpoint | None
    ) -> Scheduler | None:
        """As it was at the checkpoint."""
        if self.policy is None:
            return None
        scheduler = Scheduler(self.policy, self.setup.label)
        if checkpoint and "scheduler" in checkpoint:
            scheduler.restore(unpack(checkpoint["scheduler"]))
        elif checkpoint:
            time, number = checkpoint["time"], checkpoint["round"]
            repeat(run, stages, Sink(), limit=time, last_round=number, shadow=scheduler, hear=False)
        return scheduler


class Branch(Resume):
    """A new run that shares another's past, and has other params from some time on."""

    def __init__(
        self, folder: Path, at: float | None, overrides: Overrides, out: Path | None
    ) -> None:
        self._source = source = StoredRun(folder, overrides, branching=True)
        reached = source.time_reached()
        self._at = at = reached if at is None else at
        if not 0 <= at <= reached:
            raise InputError(f"--at {at:.12g}: the run in {folder} covers 0 to {reached:.12g} s")
        self._past = [stage for stage in source.stages() if stage.start < at or stage.start == 0]
        base = self._past[-1].setup
        setup = Setup.of(
            _branch_params(base.params, parse_overrides(overrides), at), source.workload
        )
        setup.earlier_nodes = len(base.nodes())
        _check_nodes(base, setup)
        check_same_tree(base.params, setup.params)
        Launch.__init__(self, setup, out)

    def _open(self, stack: ExitStack, signals: StopSignals) -> Start:
        setup, source = self.setup, self._source
        path, lock = claim(self._out, f"{setup.label}-branch")
        stack.callback(lock.release)
        try:
            journal = AppendFile(path / JOURNAL)
            stack.callback(journal.close)
            journal.write_bytes(HEADER)
            self._copy_journal(journal)
        except OSError as error:
            raise RunError(f"{path}: cannot write the run folder: {error.strerror}") from None
        history: list[EarlierStage] = [
            {"until": min(stage.until, self._at), "params": stage.setup.params.resolved()}
            for stage in self._past
        ]
        about: About = {
            **setup.about(),
            "branch_of": str(source.folder.resolve()),
            "history": history,
        }
        describe_run(path, setup.resolved_params(self.policy), about)
        run = StoredRun(path)
        run.workload = source.workload
        return self._catch_up(run, stack, signals)

    def _copy_journal(self, journal: AppendFile) -> None:
        """Later commands come too: like the workload, they are what happens to the cluster."""
        has_commands = False
        for count, entry in enumerate(self._source.entries()):
            if isinstance(entry, CommandRecord):
                has_commands = True
                answered = entry.answered if entry.time < self._at else None
                journal.write_bytes(packed_entries([entry._replace(answered=answered)]))
            elif entry.time < self._at:
                journal.write_bytes(packed_entries([entry]))
            if count % 10_000 == 0:
                journal.flush()
        journal.flush()
        if has_commands:
            mark_as_having_commands(journal.path)


def _forget_addresses(folder: Path) -> None:
    """The resumed run may bind others, and no client should find the old ones."""
    if address := read_address(folder, COMMAND_ENDPOINT):
        from emulator.hub.command_port import remove_private_socket

        remove_private_socket(address)
    for name in (ENDPOINT, COMMAND_ENDPOINT):
        (folder / name).unlink(missing_ok=True)


def columns_of(stages: list[Stage]) -> list[str]:
    return list(dict.fromkeys(c for s in stages for c in extra_columns(s.setup.new_world())))


def _branch_params(base: Params, changes: Data, at: float) -> Params:
    params = load_params(base.resolved(), changes)
    for key, same in {
        "seed": params.seed == base.seed,
        "workload": params.workload.model_dump() == base.workload.model_dump(),
        "measure": params.resolved().get("measure") == base.resolved().get("measure"),
        "slurm": params.resolved().get("slurm") == base.resolved().get("slurm"),
        "clock.slot": params.clock.slot == base.clock.slot,
    }.items():
        if not same:
            raise params.error(key, "cannot change part-way through a run")
    if (params.clock.until or math.inf) < at:
        raise params.error("clock.until", f"is before the branch begins, at {at:.12g} s")
    return params


def _check_nodes(before: Setup, after: Setup) -> None:
    for old, new in zip(before.nodes(), after.nodes(), strict=False):
        if _hardware(old) != _hardware(new):
            cause = f"node {old.id} would change; a branch may only add or remove the last nodes"
            raise after.params.error("cluster", cause)


def _hardware(node: Node) -> tuple[object, ...]:
    gpus = node.gpu_type, node.gpu_counts
    return node.capacity, gpus, node.speed, node.features, node.labels, node.partitions
