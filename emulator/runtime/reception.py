"""Setting a run up to take commands."""

from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from emulator.config.commands import CommandParams
from emulator.hub.desk import Desk
from emulator.outputs.addresses import COMMAND_ENDPOINT
from emulator.outputs.files import write_atomically
from emulator.outputs.folder import RunFolder
from emulator.runtime.setup import Setup
from emulator.support.errors import RunError

if TYPE_CHECKING:
    from emulator.hub.command_port import CommandPort

_DELAY_SECONDS = 1.0
"""Most unpaced runs are over sooner, and so never pay for loading ZeroMQ."""


class Reception:
    """A run that expects commands binds its port at once, so that a bad address is bad input."""

    def __init__(self, setup: Setup) -> None:
        self._setup, self._held = setup, ExitStack()
        params = setup.params
        expected = params.workload.open or params.clock.pace or params.has(CommandParams)
        self._port = self._bind() if expected else None

    def desk(self, folder: RunFolder) -> Desk:
        folder.syncs_commands = self._setup.params.section(CommandParams).fsync
        if self._port is None:
            return Desk(partial(self._publish, folder.path), _DELAY_SECONDS)
        try:
            port = self._publish(folder.path)
        except OSError as error:
            raise RunError(
                f"{folder.path}: cannot write the run folder: {error.strerror}"
            ) from None
        return Desk(lambda: port, 0.0)

    def close(self) -> None:
        self._held.close()

    def _bind(self) -> "CommandPort":
        from emulator.hub.command_port import CommandPort
        from emulator.runtime.requests import RequestChecker

        try:
            port = CommandPort(self._setup.params, RequestChecker(self._setup))
        except OSError as error:
            cause = f"no socket can be made in /tmp ({error.strerror}); give an address"
            raise self._setup.params.error("commands.endpoint", cause) from None
        self._held.callback(port.close)
        return port

    def _publish(self, folder: Path) -> "CommandPort":
        port = self._port or self._bind()
        write_atomically(folder / COMMAND_ENDPOINT, port.address.encode())
        self._held.callback(_withdraw, folder / COMMAND_ENDPOINT)
        return port


def _withdraw(file: Path) -> None:
    with suppress(OSError):
        file.unlink()
