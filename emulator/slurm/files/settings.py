"""`Key=Value` pairs that know where they were written, and which of them have been read."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from emulator.slurm import hostlists
from emulator.slurm.site import Tres
from emulator.support.errors import InputError, excerpt

Meaning = TypeVar("Meaning")

_UNLIMITED = frozenset(("", "infinite", "unlimited", "none", "-1", "4294967295"))
_TIME = re.compile(r"(?:([0-9]{1,6})-)?([0-9]{1,9})(?::([0-9]{1,9}))?(?::([0-9]{1,9}))?")
# A spreadsheet may save a decimal comma. Before three digits, it might mark thousands instead.
_FRACTION = r"(?:\.[0-9]*|,(?![0-9]{3}$)[0-9]+)"
_AMOUNT = re.compile(rf"((?:[0-9]{{1,18}}{_FRACTION}?|\.[0-9]+)(?:e[-+]?[01]?[0-9])?)([kmgtp]?)b?")
_YES_NO = dict.fromkeys(("yes", "true", "up", "1"), True) | dict.fromkeys(
    ("no", "false", "down", "0"), False
)
_SPELLINGS = {
    "cpus": "procs",
    "sockets": "socketsperboard",
    "features": "feature",
    "oversubscribe": "shared",
    "fairshare": "share shares rawshares",
    "defaultqos": "defqos",
    "parentname": "parname",
    "grpsubmit": "grpsubmitjobs",
    "maxtres": "maxtresperjob maxtrespj",
    "maxwall": "maxwalldurationperjob maxwallduration",
    "maxtrespu": "maxtresperuser",
    "maxtrespa": "maxtresperaccount",
    "maxjobspu": "maxjobs maxjobsperuser",
    "maxjobspa": "maxjobsperaccount",
    "maxsubmitpu": "maxsubmit maxsubmitjobs maxsubmitjobspu maxsubmitjobsperuser",
    "maxsubmitpa": "maxsubmitjobspa maxsubmitjobsperaccount",
}
_USUAL_SPELLING = {other: key for key, others in _SPELLINGS.items() for other in others.split()}


def usual_spelling(key: str) -> str:
    lower = key.lower()
    return _USUAL_SPELLING.get(lower, lower)


class Setting(NamedTuple):
    key: str
    value: str
    where: str
    """The file and line, or the key of `slurm.set`."""
    is_change: bool = False
    """Whether it comes from `slurm.set`."""

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.where}: {self.key} {excerpt(self.value)} {cause}")

    def hosts(self) -> list[str]:
        try:
            return hostlists.expand(self.value)
        except ValueError as error:
            raise InputError(f"{self.where}: {error}") from None


@dataclass
class Findings:
    """What the readers have to tell the user."""

    notes: list[str] = field(default_factory=list)
    not_modelled: dict[str, str] = field(default_factory=dict)
    """Each key, option or flag that may affect scheduling, with where it first stands."""

    def leave_out(self, setting: Setting, name: str = "") -> None:
        name = name or setting.key
        if setting.is_change:
            raise InputError(f"{setting.where}: {name} is not modelled, so it would change nothing")
        self.not_modelled.setdefault(name, setting.where)


class Settings:
    """The pairs of one thing, such as a partition. A repeated key takes its last value."""

    def __init__(self, pairs: Iterable[Setting] = ()) -> None:
        self._pairs: dict[str, Setting] = {}
        self.asked: dict[str, str] = {}
        """The keys that a reader has asked for, with its spelling of each."""
        self.update(pairs)

    def __iter__(self) -> Iterator[Setting]:
        return iter(self._pairs.values())

    def update(self, pairs: Iterable[Setting]) -> None:
        for pair in pairs:
            self._pairs.pop(usual_spelling(pair.key), None)
            self._pairs[usual_spelling(pair.key)] = pair

    def unread(self) -> list[Setting]:
        return [pair for key, pair in self._pairs.items() if key not in self.asked]

    def get(self, key: str) -> Setting | None:
        self.asked[usual_spelling(key)] = key
        return self._pairs.get(usual_spelling(key))

    def last_of(self, *keys: str) -> Setting | None:
        """Of keys that overrule each other, the one that was set last."""
        given = [self.get(key) for key in keys]
        return next((pair for pair in reversed(self._pairs.values()) if pair in given), None)

    def text(self, key: str) -> str:
        pair = self.get(key)
        return pair.value.strip() if pair else ""

    def names(self, key: str) -> tuple[str, ...]:
        return tuple(self.text(key).lstrip("=").replace(",", " ").split())

    def parts(self, key: str) -> list[Setting]:
        """The options in a value such as `defer,bf_interval=10`."""
        if (pair := self.get(key)) is None:
            return []
        options = (option.partition("=") for option in self.names(key))
        return [pair._replace(key=name, value=value) for name, _, value in options]

    def _limited(self, key: str) -> Setting | None:
        return None if self.text(key).lower() in _UNLIMITED else self.get(key)

    def number(self, key: str, unit: str = "") -> float | None:
        """None if it is not set or is unlimited. `unit` is `m` for memory."""
        pair = self._limited(key)
        return None if pair is None else _amount(pair, unit)

    def limit(self, key: str, unit: str = "") -> int | None:
        number = self.number(key, unit)
        return None if number is None else int(number)

    def whole(self, key: str, default: int = 0, unit: str = "") -> int:
        number = self.limit(key, unit)
        return default if number is None else number

    def seconds(self, key: str) -> float | None:
        """A length of time, which a bare number gives in minutes."""
        if (pair := self._limited(key)) is None:
            return None
        if not (match := _TIME.fullmatch(pair.value.strip())):
            raise pair.error("is not a time such as 90 (minutes), 1:30:00 or 2-12")
        days, *clock = match.groups()
        numbers = [int(number) for number in clock if number]
        units = (3600, 60, 1) if days or len(numbers) == 3 else (60, 1)
        return float(int(days or 0) * 86400 + sum(map(int.__mul__, numbers, units)))

    def whole_minutes(self, key: str) -> float | None:
        """A length of time in seconds, rounded up to minutes as Slurm keeps it."""
        seconds = self.seconds(key)
        return None if seconds is None else math.ceil(seconds / 60) * 60.0

    def choice(self, key: str, meanings: Mapping[str, Meaning], default: Meaning) -> Meaning:
        if (pair := self.get(key)) is None or not pair.value:
            return default
        if pair.value.lower() not in meanings:
            raise pair.error(f"should be one of {', '.join(meanings)}")
        return meanings[pair.value.lower()]

    def flag(self, key: str, *, default: bool = False) -> bool:
        return self.choice(key, _YES_NO, default)

    def tres(self, key: str) -> Tres:
        """Amounts, as in `cpu=48,mem=64G`."""
        if self._limited(key) is None:
            return {}
        return {
            part.key.lower(): _amount(part, "m" if part.key.lower() == "mem" else "")
            for part in self._tres_parts(key)
            if part.value != "-1"
        }

    def weights(self, key: str) -> Tres:
        """Weights, as in `CPU=1,Mem=0.25G`, where a suffix names the unit that is weighed."""
        weights = {}
        for part in self._tres_parts(key):
            number, scale = _scaled(part, "m" if part.key.lower() == "mem" else "")
            weights[part.key.lower()] = number / scale
        return weights

    def _tres_parts(self, key: str) -> list[Setting]:
        parts, pair = self.parts(key), self.get(key)
        if pair and not all(part.value for part in parts):
            raise pair.error("should name each resource, as in cpu=48,gres/gpu=4")
        return parts


def _amount(pair: Setting, unit: str) -> float:
    number, scale = _scaled(pair, unit)
    return number * scale


def _scaled(pair: Setting, unit: str) -> tuple[float, float]:
    """The number, and how many of `unit` its suffix stands for."""
    if not (match := _AMOUNT.fullmatch(pair.value.strip().lower())):
        raise pair.error("is not a number from 0 up")
    powers = ("", "k", "m", "g", "t", "p")
    scale = 1024.0 ** (powers.index(match[2] or unit) - powers.index(unit))
    return float(match[1].replace(",", ".")), scale
