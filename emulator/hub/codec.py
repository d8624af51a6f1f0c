"""Messages as frames, in msgpack or JSON."""

import json
from typing import Any, NoReturn

import msgpack

from emulator.hub.message import Message

PROTOCOL = 1


def is_json(frame: bytes) -> bool:
    return frame[:64].lstrip().startswith(b"[")


def encode(message: Message, as_json: bool = False) -> bytes:
    if as_json:
        return json.dumps(message, separators=(",", ":")).encode()
    return msgpack.packb(message)


def decode(frame: bytes) -> Message:
    """Raises ValueError unless the frame holds a message."""
    try:
        value: Any = (
            json.loads(frame, parse_constant=_refuse) if is_json(frame) else msgpack.unpackb(frame)
        )
    except (ValueError, TypeError, RecursionError, msgpack.UnpackException):
        raise ValueError("the frame is neither msgpack nor a JSON array") from None
    match value:
        case [int() | float() as t, str(src), str(dest), str(kind), payload]:
            return (t, src, dest, kind, payload)
    raise ValueError("a message is the array [t, src, dest, type, payload]")


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")
