"""Slurm's expressions of features, as in `--constraint="(a|b)&c"`."""

import re
from collections.abc import Iterator

_TOKEN = re.compile(r"[&|,()\[\]]|[^&|,()\[\]\s]+")
_MOST_ALTERNATIVES = 64
_DEEPEST = 8

Alternatives = list[frozenset[str]]


def alternatives(expression: str) -> Alternatives:
    """The sets of features, one of which each node must have. None at all admits every node.

    A feature with a count, as in `gpu*2`, binds only some of a job's nodes, and is left out.
    """
    found = _read(iter(_TOKEN.findall(expression)), 0)
    return found if all(found) else []


def _read(tokens: Iterator[str], depth: int) -> Alternatives:
    """Slurm goes from left to right: `&` binds no tighter than `|`."""
    found: Alternatives = [frozenset()]
    operator = "&"
    for token in tokens:
        if token in ")]":
            break
        if token in "&,|":
            operator = token
            continue
        if token in "([":
            term = _read(tokens, depth + 1) if depth < _DEEPEST else [frozenset()]
        else:
            term = [frozenset() if "*" in token else frozenset({token})]
        found = found + term if operator == "|" else [a | b for a in found for b in term]
        found, operator = list(dict.fromkeys(found))[:_MOST_ALTERNATIVES], "&"
    return found
