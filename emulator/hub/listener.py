"""Binding a ROUTER socket where the params say, with keys where others could reach it."""

import ipaddress
import os
import socket as system_socket
from contextlib import ExitStack, suppress
from pathlib import Path

import zmq

from emulator.config.commands import CommandParams
from emulator.config.schema import Params, SchedulerParams

_LINGER_MS = 400
_QUEUED_IN, _QUEUED_OUT = 16, 1000


def new_router(held: ExitStack, most_bytes: int) -> zmq.Socket[bytes]:
    """ZeroMQ drops the sender of a frame above `most_bytes`. Closing `held` closes the socket."""
    context = zmq.Context[zmq.Socket[bytes]]()
    held.callback(context.term)
    socket = held.enter_context(context.socket(zmq.ROUTER))
    socket.linger, socket.maxmsgsize = _LINGER_MS, most_bytes
    socket.router_mandatory = socket.router_handover = 1
    socket.rcvhwm, socket.sndhwm = _QUEUED_IN, _QUEUED_OUT
    return socket


def listen(
    held: ExitStack,
    socket: zmq.Socket[bytes],
    endpoint: str,
    params: Params,
    settings: SchedulerParams | CommandParams,
) -> str:
    """Bind the socket, and return an address that holds from any working directory."""
    table = "commands" if isinstance(settings, CommandParams) else "scheduler"
    key, given = f"{table}.endpoint", endpoint
    if settings.keys:
        from emulator.hub.keys import Doorkeeper

        held.callback(Doorkeeper(socket, Path(settings.keys)).stop)
    scheme, _, place = endpoint.partition("://")
    host, _, port = place.rpartition(":")
    is_file = scheme == "ipc" and place not in ("", "*") and not place.startswith("@")
    if is_file:
        place = os.path.abspath(place)
        endpoint = f"ipc://{place}"
        # ZeroMQ would delete whatever is there.
        if os.path.lexists(place) and (not Path(place).is_socket() or answers(place)):
            raise params.error(key, f"{given}: address already in use")
        if len(os.fsencode(place)) > zmq.IPC_PATH_MAX_LEN:
            limit = f"a socket's whole path has at most {zmq.IPC_PATH_MAX_LEN} bytes"
            raise params.error(key, f"{endpoint}: {limit}")
    elif scheme == "tcp" and (port == "*" or (port.isdecimal() and int(port) < 65536)):
        if not _is_loopback(host) and not (settings.keys or settings.allow_insecure):
            raise params.error(
                key,
                f"{endpoint} is beyond loopback, where anyone could attach;"
                f" set {table}.keys (see `emulator keys`), or {table}.allow_insecure = true",
            )
        socket.ipv6 = host.startswith("[")
        endpoint = f"tcp://{'127.0.0.1' if host == 'localhost' else host}:{port}"
    elif scheme != "ipc":
        raise params.error(key, "should be tcp://HOST:PORT or ipc://PATH")
    try:
        socket.bind(endpoint)
    except zmq.ZMQError as error:
        raise params.error(key, f"{endpoint}: {zmq.strerror(error.errno or 0).lower()}") from None
    if is_file:
        held.callback(_remove, place)
    return socket.getsockopt_string(zmq.LAST_ENDPOINT)


def _remove(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host in ("localhost", "lo")


def answers(path: str) -> bool:
    with system_socket.socket(system_socket.AF_UNIX) as probe, suppress(OSError):
        return probe.connect_ex(path) == 0
    return False
