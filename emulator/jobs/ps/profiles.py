"""Measured speeds, as in DL2's `config_speed.txt`. The file is parsed, never evaluated."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from emulator.support.errors import InputError, excerpt
from emulator.support.text import read_text

FILE_NAME = "config_speed.txt"
_MODES = {"dist_sync": "sync", "dist_device_sync": "sync", "dist_async": "async"}
_MOST_BYTES = 64 << 20
_MOST_POINTS = 4096
_MOST_TASKS = 4096
_NAME, _WHOLE, _LIST = r"""u?['"]([^'"]+)['"]""", r"([0-9]{1,9})L?", r"\[([^\[\]]*)\]"
_LINE = re.compile(
    r"\(\s*" + r"\s*,\s*".join([_NAME] * 2 + [_WHOLE] * 3 + [_LIST] * 3) + r"[\s,]*\),?\s*(?:#.*)?"
)
_FORM = "('model', 'dist_sync', batch, p, w, [worker speeds], [PS cores], [worker cores])"

Size = tuple[int, int]
"""Parameter servers and workers."""


@dataclass
class Profile:
    """One model in one mode."""

    speeds: dict[Size, float] = field(default_factory=dict)
    """Samples a second, over all workers."""
    cores: dict[Size, tuple[float, float]] = field(default_factory=dict)
    """What a parameter server and a worker use, on average."""
    lines: dict[Size, int] = field(default_factory=dict)

    def cores_near(self, ps: int, workers: int) -> tuple[float, float]:
        if (ps, workers) not in self.cores:
            nearest = min(self.speeds, key=lambda at: (at[0] - ps) ** 2 + (at[1] - workers) ** 2)
            self.cores[ps, workers] = self.cores[nearest]
        return self.cores[ps, workers]


def read_profiles(path: Path) -> dict[tuple[str, str], Profile]:
    """By model and mode. A folder stands for the `config_speed.txt` in it."""
    path = path / FILE_NAME if path.is_dir() else path
    return _parse(str(path), read_text(path, _MOST_BYTES))


@lru_cache(maxsize=2)  # every fork of a run reads the file again
def _parse(name: str, text: str) -> dict[tuple[str, str], Profile]:
    profiles: dict[tuple[str, str], Profile] = {}
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line and not line.startswith("#"):
            try:
                _add(profiles, line, number)
            except ValueError as error:
                raise InputError(f"{name}: line {number}: {error}") from None
    if not profiles:
        raise InputError(f"{name}: the file is empty apart from comments")
    return profiles


def _add(profiles: dict[tuple[str, str], Profile], line: str, number: int) -> None:
    found = _LINE.fullmatch(line)
    if found is None:
        raise ValueError(f"should be {_FORM}, not {excerpt(line)}")
    model, mode = found[1], found[2]
    if mode not in _MODES:
        raise ValueError(f"the mode should be dist_sync or dist_async, not {excerpt(mode)}")
    size = ps, workers = int(found[4]), int(found[5])
    if not (1 <= ps <= _MOST_TASKS and 1 <= workers <= _MOST_TASKS):
        raise ValueError(f"p and w should be from 1 to {_MOST_TASKS}, not {ps} and {workers}")
    speeds, ps_cores, worker_cores = map(_numbers, found.groups()[5:])
    if len(speeds) > workers:
        raise ValueError(f"{len(speeds)} worker speeds, but w is {workers}")
    profile = profiles.setdefault((model, _MODES[mode]), Profile())
    if profile.lines.setdefault(size, number) != number:
        raise ValueError(f"{excerpt(model)} at {size} is repeated from line {profile.lines[size]}")
    if len(profile.lines) > _MOST_POINTS:
        raise ValueError(f"{excerpt(model)} has more than {_MOST_POINTS} measurements")
    profile.speeds[size] = sum(speeds)
    profile.cores[size] = (_mean(ps_cores), _mean(worker_cores))


def _numbers(text: str) -> list[float]:
    items = text.strip().removesuffix(",")
    try:
        numbers = [float(item) for item in items.split(",")] if items else []
    except ValueError:
        raise ValueError(f"{excerpt(f'[{text}]')} is not a list of numbers") from None
    if not all(abs(number) < 1e15 for number in numbers):
        raise ValueError(f"{excerpt(f'[{text}]')} holds a number that is too large or not finite")
    return numbers


def _mean(values: list[float]) -> float:
    return max(0.0, math.fsum(values) / len(values)) if values else 0.0


def interpolate(speeds: Mapping[Size, float], most: int) -> list[list[float]]:
    """`table[p][w]` up to `most`, by DL2's linear radial basis: s(x) = Σ λi·‖x − xi‖."""
    return _interpolate(tuple(speeds.items()), most)


@lru_cache(maxsize=64)
def _interpolate(speeds: tuple[tuple[Size, float], ...], most: int) -> list[list[float]]:
    import numpy as np

    side = most + 1
    if len(speeds) == 1:  # the basis is zero at a lone point
        return [[speeds[0][1]] * side for _ in range(side)]
    ps, workers = np.array([at for at, _ in speeds], float).T
    weights = np.linalg.solve(
        np.hypot(ps[:, None] - ps, workers[:, None] - workers), [speed for _, speed in speeds]
    )
    grid_ps, grid_workers = np.divmod(np.arange(side * side)[:, None], side)
    values = np.hypot(grid_ps - ps, grid_workers - workers) @ weights
    table: list[list[float]] = values.reshape(side, side).tolist()
    for (p, w), speed in speeds:
        if p < side and w < side:
            table[p][w] = speed  # without the solver's rounding, so that a zero stays one
    return table
