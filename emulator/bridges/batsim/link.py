"""A Batsim scheduler's process, and the socket to it."""

import os
import threading
from collections.abc import Sequence
from contextlib import suppress

import zmq

from emulator.bridges.batsim import messages
from emulator.bridges.batsim.messages import Event, Reply
from emulator.bridges.child import Child
from emulator.support.errors import PolicyError

ENDPOINT = "{endpoint}"
_SECONDS_TO_EXIT = 5


class Link:
    """The scheduler listens on a Unix socket in a private folder, so nobody else can reach it."""

    def __init__(self, name: str, timeout: float) -> None:
        self._child = Child(name, timeout)
        self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        self._socket = self._context.socket(zmq.REQ)
        self._socket.linger, self._socket.reconnect_ivl = 0, 10
        self._in_use = threading.Lock()

    def start(self, command: Sequence[str]) -> None:
        endpoint = f"ipc://{self._child.folder}/socket"
        try:
            self._socket.connect(endpoint)
        except zmq.ZMQError as error:
            raise PolicyError(f"{endpoint}: {error.strerror}; set TMPDIR to a short path") from None
        # A scheduler in Python then repeats itself more often, and its last lines are not lost.
        environment = {"PYTHONHASHSEED": "0", "PYTHONUNBUFFERED": "1", **os.environ}
        self._child.start([word.replace(ENDPOINT, endpoint) for word in command], environment)

    def ask(self, now: float, events: Sequence[Event]) -> Reply:
        awaited = "replying"
        if any(map(messages.is_about_availability, events)):
            awaited += " to word of failed or repaired hosts, which few schedulers handle"
        frame = self._exchange(messages.encode(now, events), awaited)
        try:
            return messages.decode(frame, now)
        except ValueError as error:
            raise self.failure(str(error)) from None

    def end(self, now: float, last_events: Sequence[Event]) -> None:
        """Give the scheduler time to write results of its own. Ours no longer depend on it."""
        with suppress(PolicyError):
            if last_events:
                now = self.ask(now, last_events).now
            self._exchange(messages.encode(now, [messages.simulation_ends(now)]))
            self._child.wait_for_exit(_SECONDS_TO_EXIT)

    def failure(self, cause: str) -> PolicyError:
        return self._child.failure(cause)

    def close(self) -> None:
        """With the scheduler gone, a thread that waits for it lets go of the socket."""
        self._child.close()
        with self._in_use:
            self._context.destroy()

    def _exchange(self, request: bytes, awaited: str = "replying") -> bytes:
        with self._in_use:
            if self._socket.closed:
                raise self.failure("was stopped")
            self._socket.send(request)
            return self._child.wait_for(self._receive, awaited)

    def _receive(self, seconds: float) -> bytes | None:
        return self._socket.recv() if self._socket.poll(round(seconds * 1000)) else None
