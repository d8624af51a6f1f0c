"""Slurm's lists of names, such as `n[01-04,07],r[1-2]n[0-35]`."""

import math
import re
from itertools import product

from emulator.config.cluster import MOST_NODES
from emulator.support.errors import excerpt

_EXPRESSION = re.compile(r"(?:[^\s,\[\]]|\[[^\[\]]*\])+")
_BRACKETS = re.compile(r"\[([^\]]*)\]")
_RANGE = re.compile(r"([0-9]{1,18})(?:-([0-9]{1,18}))?")
_LONGEST_NAME = 255


def expand(hostlist: str, most: int = MOST_NODES) -> list[str]:
    """The names in the order written. Raises ValueError, with the cause, for a bad or huge list.

    ClusterShell's `NodeSet` will not do: it refuses `n[01-100]` and `n0[8-10]`, which Slurm takes.
    """
    if "[" not in hostlist and "]" not in hostlist:
        names = hostlist.replace(",", " ").split()
        if len(names) > most:
            raise _too_many(hostlist, most)
        return names
    if _EXPRESSION.sub("", hostlist).replace(",", "").strip():
        raise ValueError(f"the hostlist {excerpt(hostlist)} has a bracket with no partner")
    names = []
    for expression in _EXPRESSION.findall(hostlist):
        pieces = _BRACKETS.split(expression)
        texts, brackets = pieces[::2], [_ranges(piece, expression) for piece in pieces[1::2]]
        if sum(map(len, texts)) + sum(max(w for _, w in b) for b in brackets) > _LONGEST_NAME:
            raise ValueError(f"the hostlist {excerpt(expression)} has too long a name")
        if len(names) + math.prod(sum(len(span) for span, _ in b) for b in brackets) > most:
            raise _too_many(hostlist, most)
        endings = [
            [f"{number:0{width}}{text}" for span, width in bracket for number in span]
            for bracket, text in zip(brackets, texts[1:], strict=True)
        ]
        names += map("".join, product(texts[:1], *endings))
    return names


def _ranges(bracket: str, expression: str) -> list[tuple[range, int]]:
    """Each range of numbers, with the width to which zeros pad them."""
    ranges = []
    for part in bracket.split(","):
        match = _RANGE.fullmatch(part.strip())
        if not match or int(match[1]) > int(match[2] or match[1]):
            raise ValueError(
                f"the hostlist {excerpt(expression)} has {excerpt(part)},"
                " which is no rising range of numbers"
            )
        ranges.append((range(int(match[1]), int(match[2] or match[1]) + 1), len(match[1])))
    return ranges


def _too_many(hostlist: str, most: int) -> ValueError:
    return ValueError(f"the hostlist {excerpt(hostlist)} has over {most:,} names")


def name_order(name: str) -> tuple[str | int, ...]:
    """A key that sorts as Slurm does its nodes: `n2` before `n10`."""
    pieces = re.split(r"([0-9]{1,18})", name)
    return tuple(int(piece) if index % 2 else piece for index, piece in enumerate(pieces))
