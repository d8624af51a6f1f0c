"""The ROUTER socket that an external scheduler attaches to."""

import ipaddress
import math
import os
import socket as system_socket
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import zmq
from zmq.utils.monitor import recv_monitor_message

from emulator.config.schema import Params
from emulator.hub.message import PEER, SCHEDULER, Message
from emulator.hub.payloads import Frame, Peer

HEARTBEAT_MS = 1000
HEARTBEAT_LAPSE_MS = 5000
_LINGER_MS = 400
_EAGER_SECONDS = 0.0004
_FIRST_PART, _LAST_PART = int(zmq.SNDMORE | zmq.DONTWAIT), int(zmq.DONTWAIT)
_QUEUED_IN, _QUEUED_OUT = 16, 1000
_HARD_LIMIT = 4
"""Frames up to so many times `max_frame` get an error; ZeroMQ drops the sender of a larger one."""


class Port:
    """Turns traffic into the messages `frame` and `gone`. Only one thread may use it."""

    def __init__(self, params: Params) -> None:
        self._context = zmq.Context[zmq.Socket[bytes]]()
        self._socket = socket = self._context.socket(zmq.ROUTER)
        socket.linger = _LINGER_MS
        socket.router_mandatory = socket.router_handover = 1
        socket.rcvhwm, socket.sndhwm = _QUEUED_IN, _QUEUED_OUT
        socket.maxmsgsize = max(1 << 20, int(params.scheduler.max_frame * _HARD_LIMIT * (1 << 20)))
        socket.heartbeat_ivl, socket.heartbeat_timeout = HEARTBEAT_MS, HEARTBEAT_LAPSE_MS
        self._monitor = socket.get_monitor_socket(zmq.EVENT_ACCEPTED | zmq.EVENT_DISCONNECTED)
        self._peers: dict[int, bytes | None] = {}
        """Each open connection by its file descriptor, with its peer once that has spoken."""
        self._poller = zmq.Poller()
        self._readers: dict[Any, Callable[[], list[Message]]] = {}
        self.watch(self._monitor, self._connection_changes)
        self.watch(socket, self._frame)
        self._doorkeeper = None
        try:
            if params.scheduler.keys:
                from emulator.hub.keys import Doorkeeper

                self._doorkeeper = Doorkeeper(socket, Path(params.scheduler.keys))
            self.address = self._bind(params)
        except BaseException:
            self.close()
            raise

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

    def close(self) -> None:
        self._socket.disable_monitor()
        self._monitor.close(0)
        self._socket.close()
        if self._doorkeeper:
            self._doorkeeper.stop()
        self._context.term()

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

    def _bind(self, params: Params) -> str:
        endpoint = params.scheduler.endpoint
        scheme, _, place = endpoint.partition("://")
        host, _, port = place.rpartition(":")
        if scheme == "ipc" and Path(place).exists():
            # ZeroMQ would delete whatever is there.
            if not Path(place).is_socket() or _answers(place):
                raise params.error("scheduler.endpoint", f"{endpoint}: address already in use")
        elif scheme == "tcp" and (port == "*" or (port.isdecimal() and int(port) < 65536)):
            if not _is_loopback(host) and not (self._doorkeeper or params.scheduler.allow_insecure):
                raise params.error(
                    "scheduler.endpoint",
                    f"{endpoint} is beyond loopback, where anyone could attach;"
                    " set scheduler.keys (see `emulator keys`), or scheduler.allow_insecure = true",
                )
            self._socket.ipv6 = host.startswith("[")
            endpoint = f"tcp://{'127.0.0.1' if host == 'localhost' else host}:{port}"
        elif scheme != "ipc":
            raise params.error("scheduler.endpoint", "should be tcp://HOST:PORT or ipc://PATH")
        try:
            self._socket.bind(endpoint)
        except zmq.ZMQError as error:
            cause = zmq.strerror(error.errno or 0).lower()
            raise params.error("scheduler.endpoint", f"{endpoint}: {cause}") from None
        return self._socket.getsockopt_string(zmq.LAST_ENDPOINT)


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


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host in ("localhost", "lo")


def _answers(path: str) -> bool:
    with system_socket.socket(system_socket.AF_UNIX) as probe:
        return probe.connect_ex(path) == 0
