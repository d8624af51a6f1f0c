"""The socket with which a scheduler or a client connects to a run."""

from pathlib import Path

import zmq

from emulator.support.errors import InputError


def connect_dealer(socket: zmq.Socket[bytes], address: str, keys: Path | None, client: str) -> None:
    """`keys` is a folder with the CURVE keys of the run and of this `client`."""
    socket.linger, socket.ipv6 = 0, "[" in address
    keep_alive(socket)
    if keys is not None:
        from emulator.hub.keys import use_client_keys

        use_client_keys(socket, Path(keys), client)
    try:
        socket.connect(address)
    except zmq.ZMQError:
        raise InputError(f"{address}: should be tcp://HOST:PORT or ipc://PATH") from None


def keep_alive(socket: zmq.Socket[bytes]) -> None:
    """Notice within a minute that the other machine has gone, without troubling its process."""
    socket.tcp_keepalive, socket.tcp_keepalive_idle = 1, 30
    socket.tcp_keepalive_intvl, socket.tcp_keepalive_cnt = 5, 5
