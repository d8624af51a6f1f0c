"""Reading the jobs of a JSON file one at a time, so that its size does not matter."""

import io
import re
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from typing import Any

from emulator.support.errors import InputError
from emulator.support.text import LONGEST_LINE, TextFile
from emulator.traces.table import LARGEST

LARGEST_VALUE = 64 << 20
"""Characters in one job, or in one other member of the outermost object."""
DEEPEST = 100
_START = re.compile(r'[ \t]*(?:\{\s*["}]|\[\s*[\[{\]])')
_NOT_FINITE = re.compile(r'(?<=":) *(?:NaN|-?Infinity)\b')
"""Not JSON, but what Python writes for a number that is missing or unlimited."""
_LAST_COMMA = re.compile(r",(?= *\n\s*[\]}])")
"""Not JSON either, but what is left when the last job is deleted by hand."""

Event = tuple[str, Any]
"""ijson's name for a token, and its value."""


def json_start(file: TextFile) -> int | None:
    """Where JSON begins in the file's text, after any title."""
    position = 0
    for line in file.head:
        if _START.match(file.start, position):
            return position
        if "|" in line or line.count(",") > 3:
            break  # a table, a cell of which may hold JSON
        position += len(line) + 1
    return None


def member(value: Any, *keys: str) -> Any:
    """What lies down a path of lower-case keys in any letter case, or None."""
    for key in keys:
        if not isinstance(value, dict):
            return None
        found = value.get(key)
        if found is None:
            found = next((item for name, item in value.items() if name.lower() == key), None)
        value = found
    return value


def as_number(value: Any) -> float | None:
    """A number that a time or an amount could be, or else None."""
    if isinstance(value, str):
        try:
            value = float(value)
        except ValueError:
            return None
    return float(value) if type(value) in (int, float) and 0 <= value <= LARGEST else None


def as_text(value: Any) -> str:
    return str(value).strip() if type(value) in (str, int, float) else ""


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


class JsonStream:
    """Goes through an array of jobs, or an object whose `jobs` is one, or several of either."""

    def __init__(self, file: TextFile, start: int) -> None:
        self._path = file.path
        self._line = 1 + file.start.count("\n", 0, start)
        self._size = 0
        """Characters read since the present job or member began."""
        self._events = self._parse(self._pieces(file, start))
        self.members: dict[str, Any] = {}
        """The other members of the outermost object, once the jobs are read."""

    def jobs(self, array: str = "jobs") -> Iterator[tuple[int, Any]]:
        """Each job with its first line, or each element of another array."""
        for kind, _ in self._events:
            if kind == "start_array":
                yield from self._elements()
            elif kind == "start_map":
                for _, key in self._until("end_map"):
                    event = next(self._events)
                    if key.lower() == array and event[0] == "start_array":
                        yield from self._elements()
                    else:
                        self.members[key.lower()] = self._value(event)
            else:
                raise self._error("not valid JSON: expected an object or an array")

    def _elements(self) -> Iterator[tuple[int, Any]]:
        for event in self._until("end_array"):
            yield self._line, self._value(event)

    def _until(self, end: str) -> Iterator[Event]:
        return iter(self._events.__next__, (end, None))

    def _value(self, event: Event, depth: int = 1) -> Any:
        kind, value = event
        if depth == 1:
            self._size = 0
        elif depth > DEEPEST:
            raise self._error(f"JSON is nested deeper than {DEEPEST} levels")
        if kind == "start_map":
            keys = self._until("end_map")
            return {key: self._value(next(self._events), depth + 1) for _, key in keys}
        if kind == "start_array":
            return [self._value(item, depth + 1) for item in self._until("end_array")]
        return float(value) if type(value) is Decimal else value

    def _parse(self, pieces: Iterator[str]) -> Iterator[Event]:
        """ijson tells no positions, so it gets a line at a time."""
        import ijson

        events = ijson.sendable_list()
        # With `use_float` it would refuse 2**64 - 2, which is how Slurm writes "no value".
        parser = ijson.basic_parse_coro(events, multiple_values=True)
        try:
            for piece in pieces:
                self._size += len(piece)
                if self._size > LARGEST_VALUE:
                    raise self._error(f"a JSON value is larger than {LARGEST_VALUE >> 20} MiB")
                parser.send(piece.encode())
                yield from events
                events.clear()
                self._line += piece.endswith("\n")
            parser.close()
            yield from events
        except ijson.JSONError as error:
            cause = str(error).partition("\n")[0].replace("premature EOF", "the file is cut short")
            raise self._error(f"not valid JSON: {cause.rpartition(' error: ')[2]}") from None
        except UnicodeDecodeError:
            raise self._error("not valid JSON: a string holds half a surrogate pair") from None
        except (InvalidOperation, SystemError):
            raise self._error("a number is too long") from None

    @staticmethod
    def _pieces(file: TextFile, start: int) -> Iterator[str]:
        """Lines, the long ones in parts that start at a comma so that no mend is cut in two."""
        rest = ""
        for chunk in file.chunks():
            chunk, start = chunk[start:], max(0, start - len(chunk))
            text = rest + chunk
            end = text.rfind(",", -LONGEST_LINE)
            end = len(text) if end < 0 else end
            yield from _mended_lines(text[:end])
            rest = text[end:]
        yield from _mended_lines(rest)

    def _error(self, cause: str) -> InputError:
        return InputError(f"{self._path}: line {self._line}: {cause}")


def _mended_lines(text: str) -> Iterator[str]:
    return io.StringIO(_LAST_COMMA.sub("", _NOT_FINITE.sub("null", text)))


def stream_with(file: TextFile, *keys: str) -> JsonStream | None:
    """The file's jobs, if it is JSON and the first of them has one of these keys."""
    if (start := json_start(file)) is None:
        return None
    for _, job in JsonStream(file, start).jobs():
        if isinstance(job, dict):
            known = any(name.lower() in keys for name in job)
            return JsonStream(file, start) if known else None
    return None
