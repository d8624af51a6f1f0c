"""The ROUTER socket that an external scheduler attaches to."""

import math
import os
import socket as system_socket
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

import zmq
from zmq.utils.monitor import recv_monitor_message

from emulator.config.schema import Params
from emulator.hub.dealer import keep_alive
from emulator.hub.listener import listen, new_router
from emulator.hub.message import PEER, SCHEDULER, Message
from emulator.hub.payloads import Frame, Peer

_PINGS = 5
"""In the time for which a peer may be silent."""
_EAGER_SECONDS = 0.0004
_FIRST_PART, _LAST_PART = int(zmq.SNDMORE | zmq.DONTWAIT), int(zmq.DONTWAIT)
_HARD_LIMIT = 4
"""Frames up to so many times `max_frame` get an error; ZeroMQ drops the sender of a larger one."""


class Port:
    """Turns traffic into the messages `frame` and `gone`. Only one thread may use it."""

    def __init__(self, params: Params) -> None:
        settings = params.scheduler
        self._peers: dict[int, bytes | None] = {}
        """Each open connection by its file descriptor, with its peer once that has spoken."""
        self._poller = zmq.Poller()
        self._readers: dict[Any, Callable[[], list[Message]]] = {}
        with ExitStack() as held:
            most_bytes = max(1 << 20, int(settings.max_frame * _HARD_LIMIT * (1 << 20)))
            self._socket = socket = new_router(held, most_bytes)
            keep_alive(socket)
            if lapse := math.ceil(settings.heartbeat * 1000):
                socket.heartbeat_ivl, socket.heartbeat_timeout = math.ceil(lapse / _PINGS), lapse
            self._monitor = socket.get_monitor_socket(zmq.EVENT_ACCEPTED | zmq.EVENT_DISCONNECTED)
            held.callback(self._monitor.close, 0)
            held.callback(socket.disable_monitor)
            self.watch(self._monitor, self._connection_changes)
            self.watch(socket, self._frame)
            self.address = listen(held, socket, settings.endpoint, params, settings)
            self.close = held.pop_all().close

    def watch(self, source: Any, read: Callable[[], list[Message]]) -> None:
        """Have `receive` call `read` whenever `source`, a socket of any sort, is readable."""
        key = source.fileno() if isinstance(source, system_socket.socket) else source
        self._poller.register(key, zmq.POLLIN)
        self._readers[key] = read

    def receive(self, timeout: float | None) -> list[Message]:
        ready = eager_poll(self._poller, None if timeout is None else math.floor(timeout * 1000))
        return [message for source, _ in ready for message in self._readers[source]()]

    def send(self, t: float, payload: Frame) -> list[Message]:
        # A peer that has gone, or does not read, must never hold up the run.
        with suppress(zmq.ZMQError):
            self._socket.send(payload["peer"], _FIRST_PART)
            self._socket.send(payload["frame"], _LAST_PART)
        return []

    def _frame(self) -> list[Message]:
        peer = self._socket.recv()
        body = last = self._socket.recv(copy=False)
        parts = 1
        while last.more:
            last = self._socket.recv(copy=False)
            parts += 1
        connection = int(body.get(zmq.SRCFD))
        messages = []
        if self._peers.get(connection) != peer:
            messages = self._connection_changes()
            if (former := self._peers.get(connection)) and former != peer:
                messages.append(_gone(former))
            for other, known in self._peers.items():
                if known == peer:  # a new connection has taken over its name
                    self._peers[other] = None
                    messages.append(_gone(peer))
        frame: Frame = {"peer": peer, "frame": body.bytes, "parts": parts}
        messages.append((0.0, PEER, SCHEDULER, "frame", frame))
        if connection in self._peers:
            self._peers[connection] = peer
        else:
            messages.append(_gone(peer))
        return messages

    def _connection_changes(self) -> list[Message]:
        messages = []
        while self._monitor.poll(0):
            event = recv_monitor_message(self._monitor)
            connection = int(event["value"])
            if peer := self._peers.pop(connection, None):
                messages.append(_gone(peer))
            if event["event"] == zmq.EVENT_ACCEPTED:
                self._peers[connection] = None
        return messages


def eager_poll(poller: zmq.Poller, milliseconds: int | None) -> list[tuple[Any, int]]:
    """An answer usually comes sooner than a sleeping core wakes, so look a while before waiting."""
    until = time.perf_counter() + _EAGER_SECONDS
    while not (ready := poller.poll(0)):
        if time.perf_counter() > until:
            return poller.poll(milliseconds)
        os.sched_yield()
    return ready


def _gone(peer: bytes) -> Message:
    return (0.0, PEER, SCHEDULER, "gone", Peer(peer=peer))
