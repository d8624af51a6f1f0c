"""The ROUTER socket that takes clients' commands."""

import socket as system_socket
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Literal, NamedTuple

import zmq

from emulator.config.commands import CommandParams
from emulator.config.schema import Params
from emulator.hub.codec import decode, encode, is_json
from emulator.hub.listener import answers, listen, new_router
from emulator.hub.message import CLIENT, PROGRESSOR
from emulator.hub.requests import MOST_BYTES, Refused, Reply, Request
from emulator.support.data import Data, pack

Checker = Callable[[str, Data], Request]
_MOST_AT_ONCE = 256
_PRIVATE = "emulator-commands-"
_HARD_LIMIT = 4 * MOST_BYTES


class Caller(NamedTuple):
    """Where a reply goes, and how."""

    envelope: list[bytes]
    as_json: bool
    request: str | None


class CommandPort:
    """Only one thread may use it, apart from `wake`."""

    def __init__(self, params: Params, check: Checker) -> None:
        self._check = check
        settings = params.section(CommandParams)
        with ExitStack() as held:
            endpoint = settings.endpoint
            if endpoint is None:
                # Only its owner may enter such a folder. The run's own may have too long a path.
                private = tempfile.TemporaryDirectory(prefix=_PRIVATE, dir="/tmp")
                endpoint = f"ipc://{held.enter_context(private)}/socket"
            self._socket = new_router(held, _HARD_LIMIT)
            self.address = listen(held, self._socket, endpoint, params, settings)
            woken, self._waker = map(held.enter_context, system_socket.socketpair())
            self._poller = zmq.Poller()
            self._poller.register(self._socket, zmq.POLLIN)
            self._poller.register(woken, zmq.POLLIN)
            self.close = held.pop_all().close

    def wake(self) -> None:
        """From now on `receive` does not wait."""
        self._waker.send(b"\0")

    def receive(self) -> list[tuple[Caller, Request | Refused]]:
        """Wait for commands, and take those that have come."""
        self._poller.poll()
        received = []
        with suppress(zmq.Again):
            for _ in range(_MOST_AT_ONCE):
                *envelope, frame = self._socket.recv_multipart(zmq.DONTWAIT)
                received.append(self._read(envelope, frame))
        return received

    def send(self, caller: Caller, t: float, reply: Reply) -> None:
        if caller.request is not None:
            reply = {**reply, "request": caller.request}
        kind: Literal["ok", "error"] = "error" if "code" in reply else "ok"
        frame = encode((t, PROGRESSOR, CLIENT, kind, reply), caller.as_json)
        # A client that has gone, or does not read, must never hold up the run.
        with suppress(zmq.ZMQError):
            self._socket.send_multipart([*caller.envelope, frame], zmq.DONTWAIT)

    def _read(self, envelope: list[bytes], frame: bytes) -> tuple[Caller, Request | Refused]:
        # A REQ socket puts an empty part before its message, and expects it back.
        caller = Caller(envelope if envelope[1:] == [b""] else envelope[:1], is_json(frame), None)
        try:
            if caller.envelope != envelope:
                raise ValueError("a message is one frame")
            if len(frame) > MOST_BYTES:
                raise Refused("oversized", f"the frame is larger than {MOST_BYTES >> 20} MiB")
            message = decode(frame)
            if caller.as_json:
                pack(message)  # JSON can hold what the journal cannot, such as half a character
            _, _, _, kind, payload = message
            if not isinstance(payload := {} if payload is None else payload, dict):
                raise ValueError("the payload should be a map")
            if isinstance(payload.get("request"), str):
                caller = caller._replace(request=payload["request"])
            return caller, self._check(kind, payload)
        except Refused as refusal:
            return caller, refusal
        except Exception as error:  # no frame may stop the run
            return caller, Refused("malformed", str(error).encode(errors="replace").decode())


def remove_private_socket(address: str) -> None:
    """Clear away what a run that was killed has left."""
    path = Path(address.removeprefix("ipc://"))
    with suppress(OSError):
        if path.parent.name.startswith(_PRIVATE) and path.is_socket() and not answers(str(path)):
            path.unlink()
            path.parent.rmdir()
