"""Seeded random streams, independent of each other by name."""

from hashlib import sha256
from random import Random
from typing import Any


def derive_seed(seed: int, name: str) -> int:
    """A 32-bit seed, which every language's generators accept."""
    return int.from_bytes(sha256(f"{seed}/{name}".encode()).digest()[:4], "big")


def stream(seed: int, name: str) -> Random:
    """A random generator that depends only on the seed and the name."""
    return Random(f"{seed}/{name}")


def export_stream(random: Random) -> list[Any]:
    version, words, spare_gaussian = random.getstate()
    return [version, list(words), spare_gaussian]


def restore_stream(random: Random, state: list[Any]) -> None:
    version, words, spare_gaussian = state
    random.setstate((version, tuple(words), spare_gaussian))
