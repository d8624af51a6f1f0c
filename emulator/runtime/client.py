"""Giving commands to a run in another process."""

import os
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from secrets import token_hex
from typing import Self

import msgpack
import zmq

from emulator.hub.codec import decode
from emulator.hub.dealer import connect_dealer
from emulator.hub.requests import MOST_BYTES, QUEUE, Reply
from emulator.outputs.addresses import COMMAND_ENDPOINT, await_run, read_address
from emulator.outputs.lock import is_locked
from emulator.runtime.commanding import Commanding
from emulator.support.data import Data
from emulator.support.errors import InputError, RunError

_LOOK_SECONDS = 0.05
"""How often a client that waits checks whether the run has moved or ended."""
_RETRY_SECONDS = 2.0


class Connection(Commanding):
    """A client of a run. Use it from one thread at a time.

    A command that gets no answer is sent again, also to a run that has been resumed meanwhile, and
    never takes effect twice. After `timeout` it raises `RunError`.
    """

    def __init__(self, run: str | Path, timeout: float, keys: Path | None, client: str) -> None:
        self._timeout, self._keys, self._client = timeout, keys, client
        self._name = str(run)
        self._folder = None if "://" in self._name else Path(run).resolve()
        self._address: str | None = None
        self._socket: zmq.Socket[bytes] | None = None
        self._requests = (f"{prefix}-{n}" for prefix in [token_hex(8)] for n in count(1))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.disconnect()

    def disconnect(self) -> None:
        """Let go of the socket, as the end of a `with` block does. The run goes on."""
        if self._socket is not None:
            self._socket.close()
        self._socket = self._address = None

    def _ask(self, kind: str, payload: Data) -> Reply:
        payload = {"request": next(self._requests), **payload}
        frame = _frame(kind, payload)
        deadline, retry_at = time.monotonic() + self._timeout, 0.0
        if self._socket is None:
            self._follow()
        while True:
            if self._socket is None:
                time.sleep(_LOOK_SECONDS)
            else:
                if time.monotonic() >= retry_at:
                    retry_at = time.monotonic() + _RETRY_SECONDS + len(frame) / 100_000
                    with suppress(zmq.Again):
                        self._socket.send(frame, zmq.DONTWAIT)
                if (reply := self._reply_to(self._socket, payload["request"])) is not None:
                    return reply
            if self._follow():
                retry_at = 0.0
            if time.monotonic() > deadline:
                self.disconnect()  # so that what is still unsent never arrives
                raise self._no_answer(kind, payload["request"])

    def _reply_to(self, socket: zmq.Socket[bytes], request: object) -> Reply | None:
        """Others are late answers to commands that were sent twice."""
        try:
            while True:
                reply: Reply = decode(socket.recv())[4]
                if reply.get("request", request) == request:
                    return reply
        except zmq.Again:
            return None
        except (ValueError, AttributeError):
            raise RunError(f"{self._address} is not a run") from None

    def _follow(self) -> bool:
        """Connect to where the run listens now. True if that is a new place."""
        address: str | None = self._name
        if self._folder is not None:
            going = is_locked(self._folder)
            if not going and (self._folder / "summary.json").exists():
                if self._socket is not None and self._socket.poll(0):
                    return False  # its last answer
                raise InputError(f"{self._name}: the run has ended")
            address = read_address(self._folder, COMMAND_ENDPOINT) if going else None
        if address == self._address or (self._socket is not None and self._socket.poll(0)):
            return False
        self.disconnect()
        if address is not None:
            self._socket, self._address = self._connect(address), address
        return True

    def _connect(self, address: str) -> zmq.Socket[bytes]:
        if address.startswith("ipc://") and self._folder is not None:
            try:
                os.stat(address.removeprefix("ipc://"))
            except PermissionError:
                raise InputError(f"{self._name}: only the run's owner may reach it") from None
            except OSError:
                pass  # the run is ending
        socket = zmq.Context[zmq.Socket[bytes]].instance().socket(zmq.DEALER)
        try:
            connect_dealer(socket, address, self._keys, self._client)
        except InputError:
            socket.close()
            raise
        socket.rcvtimeo = round(_LOOK_SECONDS * 1000)
        return socket

    def _no_answer(self, kind: str, request: object) -> RunError:
        message = f"{self._name}: no answer in {self._timeout:g} s"
        if self._folder is not None and not is_locked(self._folder):
            message += "; the run has died, and `emulator resume` takes it up again"
        elif self._folder is None or self._keys is not None:
            message += "; is a run there, and do the keys match its commands.keys?"
        if kind != QUEUE:
            message += f" (the {kind} may have been taken; its request is {request})"
        return RunError(message)


def connect(
    run: str | os.PathLike[str],
    *,
    timeout: float = 30.0,
    keys: str | os.PathLike[str] | None = None,
    client: str = "client",
) -> Connection:
    """Connect to a run that is going on, by its folder or by its `commands.endpoint`.

    It waits for a run that is just starting. `keys` is a folder with the CURVE keys of the run and
    of this `client`.
    """
    if "://" not in (name := os.fspath(run)):
        await_run(Path(name), timeout)
    return Connection(name, timeout, None if keys is None else Path(keys), client)


def _frame(kind: str, payload: Data) -> bytes:
    try:
        frame: bytes = msgpack.packb([0, "client", "progressor", kind, payload])
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"a command holds only strings and numbers: {error}") from None
    if len(frame) > MOST_BYTES:
        raise InputError(f"a submission is at most {MOST_BYTES >> 20} MiB; split it")
    return frame
