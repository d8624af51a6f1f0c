"""Reading the jobs of a JSON file one at a time, so that its size does not matter."""

import json
import re
from collections.abc import Iterator
from typing import Any

from emulator.support.errors import InputError
from emulator.support.text import TextFile
from emulator.traces.table import LARGEST

LARGEST_VALUE = 64 << 20
"""Characters in one job, or in one other member of the outermost object."""
DEEPEST = 100
_START = re.compile(r'[ \t]*(?:\{\s*["}]|\[\s*[\[{\]])')
_SPACE = re.compile(r"\s*").match
_decode = json.JSONDecoder().raw_decode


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
    if type(value) not in (str, int, float):
        return ""
    # JSON can hold half a surrogate pair, which no file that we write can.
    return str(value).encode(errors="replace").decode().strip()


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


class JsonStream:
    """Goes through an array of jobs, or an object whose `jobs` is one, or several of either."""

    def __init__(self, file: TextFile, start: int) -> None:
        self._path = file.path
        self._chunks = file.chunks()
        self._text, self._position = "", start
        self._line, self._counted = 1, 0
        self.members: dict[str, Any] = {}
        """The other members of the outermost object, once the jobs are read."""

    def jobs(self) -> Iterator[tuple[int, Any]]:
        """Each job with its first line."""
        while opening := self._peek():
            if opening == "[":
                yield from self._elements()
                continue
            self._expect("{")
            while self._peek() != "}":
                key = str(self._value()).lower()
                self._expect(":")
                if key == "jobs" and self._peek() == "[":
                    yield from self._elements()
                else:
                    self.members[key] = self._value()
                if self._peek() != "}":
                    self._expect(",")
            self._expect("}")

    def _elements(self) -> Iterator[tuple[int, Any]]:
        self._expect("[")
        while self._peek() != "]":
            yield self._line_at(self._position), self._value()
            if self._peek() != "]":
                self._expect(",")
        self._expect("]")

    def _peek(self) -> str:
        """The next character that is not blank; empty at the end of the file."""
        while True:
            if self._position < len(self._text):
                space = _SPACE(self._text, self._position)
                self._position = space.end() if space else self._position
            if self._position < len(self._text):
                return self._text[self._position]
            if not self._extend():
                return ""

    def _expect(self, mark: str) -> None:
        if (found := self._peek()) != mark:
            cause = f"expected {mark!r}, not {found!r}" if found else "the file is cut short"
            raise self._error(self._position, f"not valid JSON: {cause}")
        self._position += 1

    def _value(self) -> Any:
        self._peek()
        while True:
            try:
                value, end = _decode(self._text, self._position)
                # A number near the end of what is read so far may go on.
                if end + 2 < len(self._text) or not self._extend():
                    break
            except json.JSONDecodeError as error:
                at_end = error.pos + 16 >= len(self._text) or error.msg.startswith("Unterminated")
                if not (at_end and self._extend()):
                    cause = "the file is cut short" if at_end else error.msg.lower()
                    raise self._error(error.pos, f"not valid JSON: {cause}") from None
            except RecursionError:
                raise self._too_deep() from None
            except ValueError:
                raise self._error(self._position, "a number is too long") from None
        text, start = self._text, self._position
        if text.count("{", start, end) + text.count("[", start, end) > DEEPEST:
            self._check_depth(value)
        self._position = end
        return value

    def _check_depth(self, value: Any) -> None:
        level = [value]
        for _ in range(DEEPEST):
            level = [
                item
                for holder in level
                if type(holder) in (dict, list)
                for item in (holder.values() if type(holder) is dict else holder)
            ]
            if not level:
                return
        raise self._too_deep()

    def _too_deep(self) -> InputError:
        return self._error(self._position, f"JSON is nested deeper than {DEEPEST} levels")

    def _extend(self) -> bool:
        """Read on, doubling what is pending so that a long value is not parsed too often."""
        done = min(self._position, len(self._text))
        pending = len(self._text) - done
        if pending > LARGEST_VALUE:
            raise self._error(done, f"a JSON value is larger than {LARGEST_VALUE >> 20} MiB")
        pieces, added = [], 0
        for chunk in self._chunks:
            pieces.append(chunk)
            added += len(chunk)
            if added > min(pending, LARGEST_VALUE - pending):
                break
        if added:
            self._line_at(done)
            self._text = self._text[done:] + "".join(pieces)
            self._position, self._counted = self._position - done, 0
        return added > 0

    def _line_at(self, position: int) -> int:
        self._line += self._text.count("\n", self._counted, position)
        self._counted = max(self._counted, position)
        return self._line

    def _error(self, position: int, cause: str) -> InputError:
        return InputError(f"{self._path}: line {self._line_at(position)}: {cause}")


def stream_with(file: TextFile, *keys: str) -> JsonStream | None:
    """The file's jobs, if it is JSON and the first of them has one of these keys."""
    if (start := json_start(file)) is None:
        return None
    for _, job in JsonStream(file, start).jobs():
        if isinstance(job, dict):
            known = any(name.lower() in keys for name in job)
            return JsonStream(file, start) if known else None
    return None
