"""The transport with a thread for each component, blocking on its inbox."""

import socket
import time
from collections import deque
from collections.abc import Callable
from queue import Empty, Queue, SimpleQueue
from threading import Thread
from typing import TYPE_CHECKING, Protocol

from emulator.hub.base import Hub, ring_alarm
from emulator.hub.message import CLIENT, HUB, PEER, PROGRESSOR, SCHEDULER, TIMER, Component, Message
from emulator.hub.supervisor import POLL_SECONDS

if TYPE_CHECKING:
    from emulator.hub.port import Port

_JOIN_SECONDS = 0.2
Senders = dict[str, Callable[[Message], object]]


class Inbox(Protocol):
    def get(self, block: bool = True, timeout: float | None = None) -> Message:
        """Raises `Empty` when the time is up."""


def new_queue(reader: str) -> Queue[Message] | SimpleQueue[Message]:
    """The faster `SimpleQueue` serves only the two busy components, which never wait for a time.

    On CPython 3.11 its `get` blocks for ever if a short timeout lapses just as the call begins.
    """
    return SimpleQueue() if reader in (PROGRESSOR, SCHEDULER) else Queue()


class ThreadHub(Hub):
    """Each sender puts a message straight into the inbox of its `dest`."""

    def run(self) -> None:
        self._open()
        self._scheduler_is_on = ""
        """The type of the message that the Scheduler is handling."""
        threads = [
            Thread(target=self._serve, args=names, name=names[0], daemon=True)
            for names in self._thread_groups()
        ]
        for thread in threads:
            thread.start()
        senders, inbox = self._senders(), self._inboxes[HUB]
        message: Message | None = (0.0, HUB, HUB, "start", None)
        try:
            if self.desk:
                self.desk.start(self._senders()[TIMER])
            while True:
                if message is not None:
                    self._deliver(self.supervisor, message, senders)
                if self.supervisor.summary is not None:
                    break
                if self._interrupted:
                    self._interrupted, message = False, (0.0, HUB, HUB, "interrupt", None)
                    continue
                try:
                    message = inbox.get(timeout=POLL_SECONDS)
                except Empty:
                    message = ring_alarm(self.supervisor)
        finally:
            if self.desk:
                self.desk.stop()
            for thread in threads:
                senders[thread.name]((0.0, HUB, thread.name, "exit", None))
            for thread in threads:
                thread.join(_JOIN_SECONDS)
                while thread.is_alive() and not self._may_hang(thread.name):
                    thread.join(_JOIN_SECONDS)
            self._close(all_stopped=not any(thread.is_alive() for thread in threads))

    def _may_hang(self, name: str) -> bool:
        """A policy may never return, nor a frozen Timer. Such a thread is left behind."""
        if name == SCHEDULER and not self.port:
            return self._scheduler_is_on not in ("", "end") or self._interrupted
        return name == TIMER

    def _thread_groups(self) -> list[tuple[str, ...]]:
        """The components of each thread. The first has the inbox, and the only alarm.

        An external scheduler has a process of its own. Its gateway shares the Progressor's thread,
        which saves two thread switches a decision.
        """
        if self.port is None:
            return self._one_each()
        return [(SCHEDULER, PROGRESSOR), *self._one_each(SCHEDULER, PROGRESSOR)]

    def _one_each(self, *but: str) -> list[tuple[str, ...]]:
        return [(name,) for name in self.components if name not in (HUB, *but)]

    def _open(self) -> None:
        queues = {name: new_queue(name) for name in self.components}
        self._inboxes: dict[str, Inbox] = dict(queues)
        self._puts: Senders = {name: queue.put for name, queue in queues.items()}
        if self.port is not None:
            self._bell = BellQueue()
            self._puts[SCHEDULER] = self._puts[PROGRESSOR] = self._bell.put
            self._inboxes[SCHEDULER] = PortInbox(self.port, self._bell, self._bell.reader)

    def _senders(self) -> Senders:
        """How the calling thread reaches each component."""
        return dict(self._puts)

    def _close(self, all_stopped: bool) -> None:
        if self.port is not None:
            self._bell.close()

    def _serve(self, *names: str) -> None:
        component, get = self.components[names[0]], self._inboxes[names[0]].get
        senders, local = self._senders(), deque[Message]()
        if len(names) > 1:
            senders |= dict.fromkeys(names, local.append)
        if self.port is not None and component.name == SCHEDULER:
            senders[PEER] = self._send_to_peer
        senders[CLIENT] = self._send_to_client
        while True:
            if local:
                message = local.popleft()
            elif component.alarm is None:
                message = get()
            elif alarm := ring_alarm(component):
                message = alarm
            else:
                try:
                    message = get(timeout=min(60.0, max(0.0, component.alarm - time.monotonic())))
                except Empty:
                    continue
            _, _, dest, kind, _ = message
            if kind == "exit":
                return
            if dest == SCHEDULER:
                self._scheduler_is_on = kind
            self._deliver(self.components[dest], message, senders)
            if dest == SCHEDULER:
                self._scheduler_is_on = ""

    def _send_to_peer(self, message: Message) -> None:
        assert self.port is not None
        if self.tap:
            self.tap(message)
        assert message[3] == "frame"
        self.port.send(message[0], message[4])

    def _send_to_client(self, message: Message) -> None:
        assert self.desk is not None and message[3] == "replies"
        self.desk.deliver(message[0], message[4])

    def _deliver(self, component: Component, message: Message, senders: Senders) -> None:
        try:
            if self.tap:
                self.tap(message)
            for outgoing in component.handle(message):
                _, _, dest, _, _ = outgoing
                senders[dest](outgoing)
        except BaseException as error:
            senders[HUB](self._failure(message, error))


class BellQueue:
    """A queue whose reader can wait for it and for a socket at once."""

    def __init__(self) -> None:
        self._queue = SimpleQueue[Message]()
        self.reader, self._writer = socket.socketpair()

    def put(self, message: Message) -> None:
        self._queue.put(message)
        self._writer.send(b"\0")

    def get(self, block: bool = True, timeout: float | None = None) -> Message:
        self.reader.recv(1)
        return self._queue.get()

    def close(self) -> None:
        self.reader.close()
        self._writer.close()


class PortInbox:
    """An inbox together with the port's frames. `signal` is readable while the inbox has mail."""

    def __init__(self, port: "Port", inbox: Inbox, signal: object) -> None:
        self._port, self._inbox = port, inbox
        self._ready: deque[Message] = deque()
        port.watch(signal, lambda: [inbox.get()])

    def get(self, block: bool = True, timeout: float | None = None) -> Message:
        while not self._ready:
            self._ready.extend(self._port.receive(timeout))
            if timeout is not None and not self._ready:
                raise Empty
        return self._ready.popleft()
