"""Running from start to end, into a run folder."""

import gc
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from emulator.components.gateway import Gateway
from emulator.components.scheduler import Scheduler
from emulator.components.timer import Timer
from emulator.hub.base import Hub
from emulator.hub.inline import InlineHub
from emulator.hub.message import FAILED, INTERRUPTED, Component, Message
from emulator.hub.supervisor import Supervisor
from emulator.hub.threads import ThreadHub
from emulator.outputs.control import ControlFiles
from emulator.outputs.files import AppendFile
from emulator.outputs.folder import RunFolder, check_unused, claim, describe_run
from emulator.outputs.journal import HEADER, MESSAGES, read_entries
from emulator.policies.registry import close_policy
from emulator.protocol import Progress
from emulator.runtime.reception import Reception
from emulator.runtime.setup import Setup, extra_columns
from emulator.support.data import Data, pack
from emulator.support.errors import PolicyError, RunError
from emulator.support.signals import StopSignals
from emulator.support.starting import announce_started

if TYPE_CHECKING:
    from emulator.hub.port import Port


@dataclass
class Outcome:
    folder: Path
    summary: Data
    error: BaseException | None

    def check(self) -> None:
        """Raise unless the run finished."""
        if self.summary["status"] == INTERRUPTED:
            raise KeyboardInterrupt
        if self.summary["status"] == FAILED:
            if isinstance(self.error, RunError):
                raise self.error
            raise RunError(self.summary["reason"]) from self.error
        if isinstance(self.error, PolicyError):  # it failed on hearing that the run had ended
            raise self.error


@dataclass
class Start:
    """Where a run stands when its clock starts."""

    folder: RunFolder
    components: list[Component]
    """All but the Timer and the Scheduler."""
    scheduler: Scheduler | None
    """None for an external one."""
    paced_from: float = 0.0
    summary: Data | None = None
    """Set if the run is over already."""


class Launch:
    """A run whose inputs are all checked and whose port is bound. It has written nothing yet."""

    def __init__(self, setup: Setup, out: Path | None = None) -> None:
        self.setup = setup
        self.remarks: list[str] = []
        """What the user should know of how the run starts."""
        self._out = out
        if out is not None:
            check_unused(out)
        self.policy = setup.new_policy() if setup.policy_class else None
        self._port: Port | None = None
        with ExitStack() as held:
            if self.policy is None:
                from emulator.hub import port

                self._port = held.enter_context(closing(port.Port(setup.params)))
            else:
                held.callback(close_policy, self.policy)
            self.world = setup.new_world()
            self._reception = held.enter_context(closing(Reception(setup)))
            self._held = held.pop_all()

    @property
    def endpoint(self) -> str | None:
        return self._port.address if self._port else None

    def close(self) -> None:
        """Close the policy or the port. `run` does so too, however it ends."""
        self._port = None
        self._held.close()

    def run(
        self,
        on_start: Callable[[Path], None] | None = None,
        on_progress: Callable[[Progress], None] | None = None,
    ) -> Outcome:
        """`on_progress` gets what `status.json` holds, about ten times a second."""
        params = self.setup.params
        with ExitStack() as stack:
            stack.callback(self.close)
            stack.enter_context(rare_collections())
            signals = stack.enter_context(StopSignals())
            start = self._open(stack, signals)
            path = start.folder.path
            if start.summary is not None:
                return Outcome(path, start.summary, None)
            start.folder.announce(self.endpoint)
            interval = params.checkpoint.interval if params.checkpoint.enabled else math.inf
            timer = Timer(
                params.clock.pace, paced_from=start.paced_from, checkpoint_interval=interval
            )
            supervisor = Supervisor(_Console(path, on_progress))
            components = [timer, *start.components, start.scheduler or Gateway(params)]
            hub = _hub_class(params.hub.transport)(supervisor, components, self._port)
            hub.desk = self._reception.desk(start.folder)
            stack.callback(self._reception.close)  # while the folder is still locked
            if params.hub.record:
                hub.tap = stack.enter_context(_recorder(path / MESSAGES))
            signals.direct_at(hub.interrupt)
            announce_started()
            if on_start:
                on_start(path)
            hub.run()
        assert supervisor.summary is not None
        return Outcome(path, supervisor.summary, hub.error)

    def _open(self, stack: ExitStack, signals: StopSignals) -> Start:
        setup = self.setup
        path, lock = claim(self._out, setup.label)
        stack.callback(lock.release)
        describe_run(path, setup.resolved_params(self.policy), setup.about())
        folder = RunFolder(path, extra_columns(self.world), setup.params.checkpoint.keep)
        stack.callback(folder.release)
        folder.begin(setup.about())
        scheduler = Scheduler(self.policy, setup.label) if self.policy else None
        return Start(folder, setup.components(self.world, folder), scheduler)


class _Console(ControlFiles):
    def __init__(self, folder: Path, on_progress: Callable[[Progress], None] | None) -> None:
        super().__init__(folder)
        self._on_progress = on_progress

    def show(self, status: Progress) -> None:
        super().show(status)
        if self._on_progress:
            self._on_progress(status)


def _hub_class(transport: str) -> type[Hub]:
    if transport == "zmq":
        from emulator.hub.sockets import SocketHub

        return SocketHub
    return InlineHub if transport == "inline" else ThreadHub


@contextmanager
def _recorder(path: Path) -> Iterator[Callable[[Message], None]]:
    file, lock = AppendFile(path), threading.Lock()
    failures: list[OSError] = []
    file.cut(max((end for _, end in read_entries(path)), default=0))
    if not file.size:
        file.write_bytes(HEADER)

    def record(message: Message) -> None:
        # The states that a checkpoint gathers are in its own file.
        packed = pack((*message[:4], None) if message[3] == "checkpoint" else message)
        with lock:
            # After a failed write, record nothing, or the messages that stop the run would fail
            # too.
            if not failures:
                file.write_bytes(packed)
                try:
                    file.flush()
                except OSError as error:
                    failures.append(error)
                    raise RunError(f"{path}: cannot be written: {error.strerror}") from None

    try:
        yield record
    finally:
        file.close()


@contextmanager
def rare_collections() -> Iterator[None]:
    """The engine makes no reference cycles, so frequent collections would only cost time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000, *thresholds[1:])
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
