"""Sets of nodes as integers, with a bit for each node, since backfill combines millions of them."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

NodeSet = int


def node_set(nodes: Iterable[int]) -> NodeSet:
    found = 0
    for node in nodes:
        found |= 1 << node
    return found


def from_flags(flags: NDArray[np.bool_] | NDArray[np.uint8]) -> NodeSet:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def to_flags(nodes: NodeSet, size: int) -> NDArray[np.bool_]:
    packed = np.frombuffer(nodes.to_bytes(size // 8 + 1, "little"), np.uint8)
    return np.unpackbits(packed, bitorder="little").view(np.bool_)


def members(nodes: NodeSet) -> NDArray[np.intp]:
    return to_flags(nodes, nodes.bit_length()).nonzero()[0]
