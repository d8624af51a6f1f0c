"""The transport with one thread and one queue."""

import socket
import time
from collections import deque
from collections.abc import Iterable
from functools import partial
from math import inf
from threading import Event
from typing import TYPE_CHECKING

from emulator.hub.base import Hub, ring_alarm
from emulator.hub.message import CLIENT, HUB, PEER, SCHEDULER, Component, Message
from emulator.hub.supervisor import POLL_SECONDS, Supervisor

if TYPE_CHECKING:
    from emulator.hub.port import Port


class InlineHub(Hub):
    def __init__(
        self, supervisor: Supervisor, components: Iterable[Component], port: "Port | None" = None
    ) -> None:
        super().__init__(supervisor, components, port)
        self.queue: deque[Message] = deque([(0.0, HUB, HUB, "start", None)])
        self._routes = {name: component.handlers for name, component in self.components.items()}
        if port is not None:
            self._routes[PEER] = {"frame": port.send}
        self._serving = ""
        self._posted: Event | None = None

    def run(self) -> None:
        """Also returns when nothing is left to do, as when a stepping caller owes a decision."""
        if self.desk is None:
            self._run()
            return
        self._routes[CLIENT] = {"replies": self.desk.deliver}
        # The desk has a thread of its own, which must wake this one from either sort of wait.
        reader, self._bell = socket.socketpair()
        self._posted = Event()
        with reader, self._bell:
            if self.port is not None:
                self.port.watch(reader, partial(_clear, reader))
            try:
                self.desk.start(self._post)
                self._run()
            finally:
                self.desk.stop()

    def _post(self, message: Message) -> None:
        self.queue.append(message)
        if self.port is not None:
            self._bell.send(b"\0")
        elif self._posted is not None:
            self._posted.set()

    def _run(self) -> None:
        while True:
            self._drain()
            if self.supervisor.summary is not None or not self._wait():
                return

    def interrupt(self) -> None:
        super().interrupt()
        if self._serving == SCHEDULER and self.port is None:
            self._serving = ""
            raise KeyboardInterrupt  # a policy that is slow to decide holds the only thread

    def _drain(self) -> None:
        queue, routes, tap = self.queue, self._routes, self.tap
        while queue or self._interrupted:
            if self._interrupted:
                self._interrupted = False
                queue.append((0.0, HUB, HUB, "interrupt", None))
            message = queue.popleft()
            t, _, dest, kind, payload = message
            try:
                if tap:
                    tap(message)
                self._serving = dest
                queue.extend(routes[dest][kind](t, payload))
                self._serving = ""
            except KeyboardInterrupt:
                if not self._interrupted:
                    raise
            except Exception as error:
                self._serving = ""
                queue.append(self._failure(message, error))

    def _wait(self) -> bool:
        alarms = [c.alarm for c in self.components.values() if c.alarm is not None]
        if not alarms and self.port is None:
            return False
        now = time.monotonic()
        timeout = max(0.0, min(min(alarms, default=inf) - now, POLL_SECONDS))
        if self.port is not None:
            self.queue.extend(self.port.receive(timeout))
        elif self._posted is None:
            time.sleep(timeout)
        elif self._posted.wait(timeout):
            self._posted.clear()
        self.queue.extend(filter(None, map(ring_alarm, self.components.values())))
        return True


def _clear(bell: socket.socket) -> list[Message]:
    bell.recv(4096)
    return []
