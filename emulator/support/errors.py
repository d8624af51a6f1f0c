"""The errors that users meet, and the helpers that word them."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the file, the key or line, and the cause."""


class RunError(RuntimeError):
    """A run that started and could not finish. Its outputs so far are written."""


class PolicyError(RunError):
    """A policy raised an exception, or returned something that is no decision."""


def suggest(name: str, known: Iterable[str]) -> str:
    """Point at the known name nearest to a mistyped one, listing them all if none is close."""
    names = sorted(known)
    if not names:
        return "none is accepted here"
    if close := get_close_matches(name.lower(), names, n=1, cutoff=0.5):
        return f'did you mean "{close[0]}"?'
    return f"the known ones are {', '.join(names)}"


def excerpt(value: object, limit: int = 60) -> str:
    """Quote a value from outside, short and without control characters."""
    text = repr(value[: limit + 1] if isinstance(value, str | bytes) else value)
    return text if len(text) <= limit else text[:limit] + "..."
