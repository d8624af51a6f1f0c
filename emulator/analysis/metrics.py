"""A user's own figures: functions of a run's tables."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Literal

from emulator.analysis.measures import Measure
from emulator.analysis.results import Result, load_run
from emulator.config.loading import plain
from emulator.support.errors import InputError, excerpt, suggest
from emulator.support.users_code import failure_text, import_source

_DIRECTIONS = {"lower": -1, "higher": 1, None: 0}
_RESULT_COLUMNS = ("run", "status", "error", "oracle", "seed")


class MetricError(InputError):
    """A metric failed on a run, which is itself whole."""


@dataclass(frozen=True)
class Metric:
    """A function for `metrics=`, with how to show it. A bare function serves as well."""

    function: Callable[[Result], float | None]
    """Takes a run, and returns a number, or None or NaN where it has no value."""
    unit: str = ""
    """`"s"` is shown in the unit of time that suits it, and `"%"` marks a share from 0 to 1."""
    better: Literal["lower", "higher"] | None = None
    """Without it, no policy is named the best."""


Metrics = Mapping[str, Metric | Callable[[Result], float | None]]


def checked_metrics(metrics: Metrics | None) -> dict[str, Metric]:
    checked = {}
    for name, given in (metrics or {}).items():
        if not (isinstance(name, str) and re.fullmatch(r"\w[\w -]*", name)):
            raise InputError(f"metrics: {excerpt(name)} should be a name of letters and digits")
        checked[name] = metric = given if isinstance(given, Metric) else Metric(given)
        if not callable(metric.function):
            raise InputError(f"the metric {name} should be a function, not {excerpt(given)}")
        if metric.better not in _DIRECTIONS:
            raise InputError(f'the metric {name}: better should be "lower" or "higher"')
    return checked


def parse_metrics(arguments: Iterable[str]) -> dict[str, Metric]:
    """Each is `FILE.py:FUNCTION` or `MODULE:FUNCTION`, perhaps after `NAME=`."""
    metrics = {}
    for argument in arguments:
        name, _, reference = argument.rpartition("=")
        source, _, function = reference.rpartition(":")
        if not source:
            raise InputError(f"--metric {excerpt(argument)}: should be [NAME=]FILE.py:FUNCTION")
        members = vars(import_source(source, "--metric", InputError))
        if function not in members:
            hint = suggest(function, [name for name in members if not name.startswith("_")])
            raise InputError(f"--metric: {source} has no {excerpt(function)}; {hint}")
        metrics[name or function] = members[function]
    return checked_metrics(metrics)


def described(metrics: Mapping[str, Metric]) -> dict[str, Measure]:
    return {
        name: Measure(name, name.replace("_", " "), metric.unit, _DIRECTIONS[metric.better])
        for name, metric in metrics.items()
    }


def check_names(metrics: Iterable[str], taken: Iterable[str]) -> None:
    for name in {*taken, *_RESULT_COLUMNS}.intersection(metrics):
        raise MetricError(f"the metric {name}: a run has a figure of that name; choose another")


def values_of(metrics: Mapping[str, Metric], run: Result) -> dict[str, float | None]:
    check_names(metrics, run.summary)
    return {name: _value(name, metric, run) for name, metric in metrics.items()}


def _value(name: str, metric: Metric, run: Result) -> float | None:
    try:
        # A copy of its own, since a function may well change the tables that it is given.
        value = metric.function(load_run(run.path))
    except (Exception, SystemExit) as error:
        error = error.with_traceback(error.__traceback__ and error.__traceback__.tb_next)
        raise MetricError(failure_text(f"the metric {name} on {run.folder}", error)) from None
    if getattr(value, "ndim", None) == 0:
        value = plain(value)
    if value is not None and (not isinstance(value, Real) or math.isinf(value)):
        raise MetricError(
            f"the metric {name} on {run.folder} should give a finite number, not {excerpt(value)}"
        )
    return None if value is None or math.isnan(value) else float(value)
