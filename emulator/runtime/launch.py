"""Running from start to end, into a run folder."""

import gc
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from emulator.components.gateway import Gateway
from emulator.components.scheduler import Scheduler
from emulator.hub.base import Hub
from emulator.hub.inline import InlineHub
from emulator.hub.message import FAILED, INTERRUPTED
from emulator.hub.supervisor import Supervisor
from emulator.hub.threads import ThreadHub
from emulator.outputs.folder import RunFolder, check_unused, claim
from emulator.runtime.setup import Setup, extra_columns
from emulator.support.data import Data
from emulator.support.errors import RunError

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


class Launch:
    """A run whose inputs are all checked and whose port is bound. It has written nothing yet."""

    def __init__(self, setup: Setup, out: Path | None = None) -> None:
        self.setup = setup
        self._out = out
        if out is not None:
            check_unused(out)
        self.policy = setup.new_policy() if setup.policy_class else None
        self.world = setup.new_world()
        self._port: Port | None = None
        if self.policy is None:
            from emulator.hub import port

            self._port = port.Port(setup.params)

    @property
    def endpoint(self) -> str | None:
        return self._port.address if self._port else None

    def close(self) -> None:
        if self._port is not None:
            self._port.close()
            self._port = None

    def run(
        self,
        on_start: Callable[[Path], None] | None = None,
        on_progress: Callable[[Data], None] | None = None,
    ) -> Outcome:
        setup = self.setup
        with ExitStack() as stack:
            stack.callback(self.close)
            signals = stack.enter_context(_stop_signals())
            folder = RunFolder(claim(self._out, setup.label), extra_columns(self.world))
            folder.begin(setup.resolved_params(self.policy), setup.about(), self.endpoint)
            scheduler = (
                Scheduler(self.policy, setup.label) if self.policy else Gateway(setup.params)
            )
            components = [*setup.components(self.world, folder), scheduler]
            supervisor = Supervisor(on_progress)
            hub = _hub_class(setup.params.hub.transport)(supervisor, components, self._port)
            signals.direct_at(hub)
            if on_start:
                on_start(folder.path)
            stack.enter_context(_rare_collections())
            hub.run()
        assert supervisor.summary is not None
        return Outcome(folder.path, supervisor.summary, hub.error)


def _hub_class(transport: str) -> type[Hub]:
    if transport == "zmq":
        from emulator.hub.sockets import SocketHub

        return SocketHub
    return InlineHub if transport == "inline" else ThreadHub


class _StopSignals:
    """Holds on to a signal that comes before there is a hub to tell."""

    def __init__(self) -> None:
        self._hub: Hub | None = None
        self._early = False

    def __call__(self, number: int, frame: object) -> None:
        self._early = True
        if self._hub is not None:
            self._hub.interrupt()

    def direct_at(self, hub: Hub) -> None:
        self._hub = hub
        if self._early:
            hub.interrupt()


@contextmanager
def _stop_signals() -> Iterator[_StopSignals]:
    handler = _StopSignals()
    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield handler
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)


@contextmanager
def _rare_collections() -> Iterator[None]:
    """The engine makes no reference cycles, so frequent collections would only cost time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000, *thresholds[1:])
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
