"""Plain data: what messages, snapshots and stored files are made of."""

from typing import Any

import msgpack

Data = dict[str, Any]
"""A map of strings to numbers, strings, None, lists and other such maps."""


def pack(value: object) -> bytes:
    return msgpack.packb(value)


def unpack(packed: bytes) -> Any:
    return msgpack.unpackb(packed, strict_map_key=False)


def detached(value: Data) -> Data:
    """A copy that shares nothing with the original. Raises TypeError if it is not plain data."""
    copy: Data = unpack(pack(value))
    return copy
