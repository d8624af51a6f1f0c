"""Messages as frames, in msgpack or JSON."""

import json
from typing import Any, NoReturn

import msgpack

from emulator.hub.message import Message

Received = tuple[float, str, str, str, Any]
"""A message from outside, whose type and payload are not checked yet."""
_NUMBERS = (int, float)


def is_json(frame: bytes) -> bool:
    return frame[:64].lstrip().startswith(b"[")


def encode(message: Message, as_json: bool = False) -> bytes:
    if as_json:
        return json.dumps(message, separators=(",", ":")).encode()
    return msgpack.packb(message)


def decode(frame: bytes) -> Received:
    """Raises ValueError unless the frame holds a message."""
    try:
        value: Any = (
            json.loads(frame, parse_constant=_refuse) if is_json(frame) else msgpack.unpackb(frame)
        )
    except (ValueError, TypeError, RecursionError, msgpack.UnpackException) as error:
        if "map key" in str(error):
            raise ValueError("the keys of a map, such as job ids, should be strings") from None
        raise ValueError("the frame is neither msgpack nor a JSON array") from None
    if type(value) is list and len(value) == 5:
        t, src, dest, kind, payload = value
        if isinstance(t, _NUMBERS) and type(src) is type(dest) is type(kind) is str:
            return (t, src, dest, kind, payload)
    raise ValueError("a message is the array [t, src, dest, type, payload]")


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")
