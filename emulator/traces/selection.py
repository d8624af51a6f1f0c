"""Taking some of a trace's jobs: time windows and filters."""

import operator
import re
from collections.abc import Callable
from typing import Any

from emulator.config.schema import Params
from emulator.protocol import Fields
from emulator.support.errors import excerpt, suggest
from emulator.support.units import duration, parse_duration
from emulator.traces.log import ID, LABELS, LINE, OPTIONAL, REQUEST, SUBMIT, Entry, JobLog
from emulator.traces.lost_work import warn_of_earlier, warn_of_filtered
from emulator.traces.params import LABEL_FIELDS, TraceParams
from emulator.traces.times import Dates
from emulator.traces.windows import window_start

_CONDITION = re.compile(r"\s*(\w+)\s*(<=|>=|!=|==?|<|>)\s*(.*?)\s*", re.DOTALL)
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_POSITIONS = {name: index for index, name in OPTIONAL.items()} | {"id": ID}
_NUMBERS = ("gpus", "cpus", "mem", "bw", "max_nodes", "duration", "estimate", "priority")
_TEXTS = ("id", "kind", "gpu_types", *LABEL_FIELDS)


def select(log: JobLog, origin: float, params: Params) -> float:
    """Drop the jobs that params leave out of a sorted log. Returns the new time 0."""
    settings = params.section(TraceParams)
    start, end = (_bound(key, log, origin, params) for key in ("start", "end"))
    if start is not None and end is not None and end <= start:
        raise params.error("trace.end", "should be after trace.start")
    earlier: list[Entry] = []
    if start is not None:
        earlier = _keep(log, "submitted before trace.start", lambda entry: entry[SUBMIT] >= start)
    if end is not None:
        _keep(log, "submitted from trace.end on", lambda entry: entry[SUBMIT] < end)
    failing: list[Entry] = []
    for condition in settings.where:
        test = _test(condition, log, params)
        failing += _keep(log, f"fails {condition}", test)
        earlier = list(filter(test, earlier))
    warn_of_filtered(log, failing)
    begin = origin if start is None else max(origin, start)
    if settings.window and log.entries:
        begin = _draw_window(log, settings.window, params)
        log.window = (begin - origin, begin - origin + settings.window)
        earlier += (entry for entry in log.before_window if entry[SUBMIT] < begin)
    if settings.first:
        for entry in log.entries[settings.first :]:
            log.drop("beyond trace.first", entry[LINE])
        del log.entries[settings.first :]
    if earlier:
        warn_of_earlier(log, earlier, begin)
    return begin


def _draw_window(log: JobLog, length: float, params: Params) -> float:
    submits = [entry[SUBMIT] for entry in log.entries]
    if length > (span := submits[-1] - submits[0]):
        raise params.error(
            "trace.window",
            f"a window of {duration(length)} is longer than {log.path}, whose jobs arrive over"
            f" {duration(span)}",
        )
    # Consecutive seeds take the files of a set in turn, and then each file's next window.
    turn = (params.seed - 1) // len(params.workload.traces or [log.path])
    start = window_start(submits, length, params.seed, turn)
    log.before_window = log.entries
    _keep(log, "outside trace.window", lambda entry: start <= entry[SUBMIT] < start + length)
    return start


def _keep(log: JobLog, reason: str, wanted: Callable[[Entry], bool]) -> list[Entry]:
    """Returns the others."""
    kept, others = [], []
    for entry in log.entries:
        if wanted(entry):
            kept.append(entry)
        else:
            log.drop(reason, entry[LINE])
            others.append(entry)
    log.entries = kept
    return others


def _bound(key: str, log: JobLog, origin: float, params: Params) -> float | None:
    settings = params.section(TraceParams)
    if (text := getattr(settings, key)) is None:
        return None
    if (offset := parse_duration(text)) is not None:
        return origin + offset
    try:
        date = Dates(settings).read(text)
    except ValueError as error:
        raise params.error(f"trace.{key}", f"{excerpt(text)} {error}") from None
    if log.epoch is None and not log.dated:
        raise params.error(f"trace.{key}", f'{log.path} has no dates; give a time like "7d"')
    return date if log.dated else date - (log.epoch or 0)


def _test(condition: str, log: JobLog, params: Params) -> Callable[[Entry], bool]:
    def error(cause: str) -> Exception:
        return params.error("trace.where", f"{excerpt(condition)}: {cause}")

    if not (match := _CONDITION.fullmatch(condition)):
        raise error('should be like "gpus>=1" or "tenant=a,b"')
    field, sign, given = match[1].lower(), match[2], match[3]
    sample: Fields = log.entries[0][REQUEST] if log.entries else {}
    known = {*_NUMBERS, *_TEXTS, *(k for k, v in sample.items() if type(v) in (int, float, str))}
    if field not in known:
        raise error(f"unknown field; {suggest(field, known)}")
    value = _getter(field)
    texts = [text.strip().lower() for text in given.split(",")]
    if field in _TEXTS or (field not in _NUMBERS and isinstance(sample[field], str)):
        if sign in _COMPARISONS:
            raise error(f"{field} is text, so only = and != apply")
        return lambda entry: (str(value(entry) or "").lower() in texts) != (sign == "!=")
    numbers = [parse_duration(text.removeprefix("-")) for text in texts]
    # The m of mem>=500m or cpus<500m is not minutes.
    mistaken = field in ("gpus", "cpus", "mem", "bw") and any(t.endswith("m") for t in texts)
    if None in numbers or mistaken or (sign in _COMPARISONS and len(numbers) > 1):
        raise error(f"{excerpt(given)} is not a number")
    signed = [(n or 0) * (-1 if t[0] == "-" else 1) for n, t in zip(numbers, texts, strict=True)]
    if compare := _COMPARISONS.get(sign):
        return lambda entry: bool(compare(value(entry) or 0, signed[0]))
    return lambda entry: ((value(entry) or 0) in signed) != (sign == "!=")


def _getter(field: str) -> Callable[[Any], Any]:
    index = _POSITIONS.get(field)

    def value(entry: Any) -> Any:
        if index is not None and entry[index] is not None:
            return entry[index]
        return entry[LABELS].get(field) or entry[REQUEST].get(field)

    return value
