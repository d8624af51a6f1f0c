"""The transport with a thread for each component, and every message as msgpack over ZeroMQ."""

import math
from collections.abc import Callable
from queue import Empty

import zmq

from emulator.hub.message import SCHEDULER, Message
from emulator.hub.threads import PortInbox, Senders, ThreadHub
from emulator.support.data import pack, unpack


class SocketInbox:
    def __init__(self, socket: zmq.Socket[bytes]) -> None:
        self.socket = socket

    def get(self, block: bool = True, timeout: float | None = None) -> Message:
        if timeout is not None and not self.socket.poll(math.ceil(timeout * 1000)):
            raise Empty
        message: Message = tuple(unpack(self.socket.recv()))
        return message


class SocketHub(ThreadHub):
    """Each component pulls from a socket of its own, to which every sender pushes."""

    def _thread_groups(self) -> list[tuple[str, ...]]:
        return self._one_each()

    def _open(self) -> None:
        self._context = zmq.Context[zmq.Socket[bytes]]()
        self._sockets: list[zmq.Socket[bytes]] = []
        self._inboxes = {}
        for name in self.components:
            inbox = self._inboxes[name] = SocketInbox(self._socket(zmq.PULL))
            inbox.socket.bind(f"inproc://{name}")
            if name == SCHEDULER and self.port is not None:
                self._inboxes[name] = PortInbox(self.port, inbox, inbox.socket)

    def _senders(self) -> Senders:
        return {name: self._sender(name) for name in self.components}

    def _sender(self, dest: str) -> Callable[[Message], object]:
        socket = self._socket(zmq.PUSH)
        socket.connect(f"inproc://{dest}")
        return lambda message: socket.send(pack(message))

    def _socket(self, kind: int) -> zmq.Socket[bytes]:
        socket = self._context.socket(kind)
        socket.linger = 0
        self._sockets.append(socket)
        return socket

    def _close(self, all_stopped: bool) -> None:
        # Closing a socket under a thread that may yet use it can crash the process.
        if all_stopped:
            self._context.destroy()
