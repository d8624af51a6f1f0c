"""The keys that a sweep varies, and their values."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from emulator.config.loading import ParamsSource, parse_value, plain
from emulator.runtime.setup import load_params
from emulator.support.data import Data
from emulator.support.errors import InputError, excerpt

MOST_POINTS = 100_000
_RANGE = re.compile(r"(-?\d{1,18})\.\.(-?\d{1,18})")
_TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|'[^']*'|.""", re.DOTALL)

Axes = dict[str, list[Any]]
"""The values of each varied key."""


def parse_axes(arguments: Iterable[str]) -> Axes:
    axes: Axes = {}
    for argument in arguments:
        key, equals, text = (part.strip() for part in argument.partition("="))
        if not key or not equals:
            raise InputError(f"--vary {excerpt(argument)}: should be KEY=A,B,C")
        if key in axes:
            raise InputError(f"--vary {key}: the key is given twice")
        axes[key] = parse_values(text, f"--vary {key}")
    return axes


def parse_values(text: str, where: str) -> list[Any]:
    """Values as for `--set`, between commas. `1..4` stands for 1, 2, 3 and 4."""
    values: dict[str, Any] = {}
    for part in _split(text):
        if not part:
            raise InputError(f"{where}: a value is empty")
        found = [parse_value(part)]
        if span := _RANGE.fullmatch(part):
            first, last = int(span[1]), int(span[2])
            if not 0 <= last - first < MOST_POINTS:
                raise InputError(f"{where}: {part} should rise, by less than {MOST_POINTS:,}")
            found = list(range(first, last + 1))
        for value in found:
            if repr(value) in values:
                raise InputError(f"{where}: {excerpt(value)} is given twice")
            values[repr(value)] = value
    return list(values.values())


def checked_axes(given: Mapping[str, Iterable[Any]]) -> Axes:
    """Axes from Python, whose values may be any collection, such as a NumPy array."""
    axes: Axes = {}
    for key, values in given.items():
        if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
            raise InputError(f"vary {key}: should be a list of values, not {excerpt(values)}")
        axes[key] = [plain(value) for value in itertools.islice(values, MOST_POINTS + 1)]
        if not 0 < len(set(map(repr, axes[key]))) == len(axes[key]):
            raise InputError(f"vary {key}: should have one value or more, and none twice")
    return axes


def seed_list(source: ParamsSource, overrides: Data, seeds: int | Iterable[int]) -> list[int]:
    """Those seeds, or so many from the params' own upwards. The seed leaves `overrides`."""
    if isinstance(seeds, Iterable):
        return list(seeds)
    if not 1 <= seeds <= MOST_POINTS:
        raise InputError(f"--seeds: should be from 1 to {MOST_POINTS:,}, not {seeds}")
    first = load_params(source, overrides).seed
    overrides.pop("seed", None)
    return list(range(first, first + seeds))


def _split(text: str) -> Iterator[str]:
    """At the commas outside brackets and quotes."""
    depth, part = 0, ""
    for token in _TOKEN.findall(text):
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if token == "," and depth <= 0:
            yield part.strip()
            part = ""
        else:
            part += token
    yield part.strip()


def product(axes: Axes) -> list[Data]:
    if (count := math.prod(map(len, axes.values()))) > MOST_POINTS:
        raise InputError(f"--vary: {count:,} points are too many; the limit is {MOST_POINTS:,}")
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
