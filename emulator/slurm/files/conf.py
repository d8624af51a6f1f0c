"""The syntax of `slurm.conf` and `gres.conf`: pairs, comments, joined lines and includes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from os.path import isfile
from pathlib import Path

from emulator.slurm.files.settings import Setting, Settings
from emulator.support.errors import InputError, excerpt
from emulator.support.input_files import declare_input
from emulator.support.text import read_text

MOST_BYTES = 64 << 20
MOST_INCLUDES = 1000
_DEEPEST = 50
_COMMENT = re.compile(r"(?<!\\)#.*")
_INCLUDE = re.compile(r'include\s+"?([^"=]+)"?', re.IGNORECASE)
# An empty list of nodes must not swallow the pair after it.
_PAIR = re.compile(
    r'([\w.]+)\s*[-+*/]?=(?:(?<=nodes=)(?=\s+\w+=)|\s*(?:"([^"]*)"|([^\s"]\S*)|$))(?:\s+|$)',
    re.IGNORECASE,
)
_RECORDS = frozenset(("nodename", "partitionname", "nodeset", "downnodes", "frontendname"))


def has_text(path: Path) -> bool:
    """A command with nothing to show leaves an empty file, which counts as none."""
    declare_input(path)
    try:
        return path.is_file() and (path.stat().st_size > 64 or bool(path.read_bytes().strip()))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


class ConfReader:
    """Reads files as lines of pairs. An included file is looked for in each of `folders`."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self._cluster_name = ""
        self._size = 0
        self.opened: list[Path] = []

    def lines(self, path: Path, including: tuple[Path, ...] = ()) -> Iterator[list[Setting]]:
        self.opened.append(path)
        text = read_text(path, MOST_BYTES) if has_text(path) or not including else ""
        self._size += len(text)
        for number, line in _logical_lines(text):
            where = f"{path}: line {number}"
            if match := _INCLUDE.fullmatch(line):
                chain = (*including, path.resolve())
                yield from self.lines(self._included(match[1], where, chain), chain)
                continue
            pairs = _pairs(line, where)
            for pair in pairs:
                if pair.key.lower() == "clustername":
                    self._cluster_name = pair.value.lower()
            yield pairs

    def _included(self, name: str, where: str, chain: tuple[Path, ...]) -> Path:
        if len(self.opened) > MOST_INCLUDES or len(chain) > _DEEPEST or self._size > MOST_BYTES:
            raise InputError(
                f"{where}: the limit is {MOST_INCLUDES:,} includes, {_DEEPEST} deep,"
                f" of {MOST_BYTES >> 20} MiB in all"
            )
        path = Path(name.replace("%c", self._cluster_name))
        # The folder's copy comes first, or the /etc/slurm of this machine would undo a what-if.
        parts = path.parts
        tails = [parts[n:] for n in range(1, len(parts))] if path.is_absolute() else [parts]
        places = [folder.joinpath(*tail) for folder in self._folders for tail in tails]
        found = list(filter(isfile, [*places, path] if path.is_absolute() else places))
        if not found:
            raise InputError(
                f"{where}: the included file {excerpt(name, 200)} is missing;"
                f" put a copy in {self._folders[0]}"
            )
        if found[0].resolve() not in chain:
            return found[0]
        if found[-1] == path and path.resolve() not in chain:
            return path
        raise InputError(f"{where}: Include {excerpt(name, 200)} is circular")


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line without its comment, joined to those that continue it."""
    pieces: list[str] = []
    for number, line in enumerate([*text.split("\n"), ""], 1):
        piece = _COMMENT.sub("", line).replace("\\#", "#").rstrip()
        pieces.append(piece.removesuffix("\\"))
        if not piece.endswith("\\"):
            if joined := "".join(pieces).strip():
                yield number - len(pieces) + 1, joined
            pieces = []


def _pairs(line: str, where: str) -> list[Setting]:
    if line.partition("=")[0].strip().lower() not in _RECORDS:
        line = re.sub(r",\s+", ",", line)  # a long list of options is often indented
    pairs, position = [], 0
    while position < len(line):
        if not (match := _PAIR.match(line, position)):
            rest = line[position:]
            cause = "has a quote that is never closed" if rest.count('"') % 2 else "is no Key=Value"
            raise InputError(f"{where}: {excerpt(rest)} {cause}")
        pairs.append(Setting(match[1], match[2] or match[3] or "", where))
        position = match.end()
    return pairs


@dataclass
class Conf:
    """The lines of `slurm.conf` by what they describe, each with what `DEFAULT` lines give it."""

    cluster: Settings = field(default_factory=Settings)
    nodes: list[tuple[Setting, Settings]] = field(default_factory=list)
    """With each line's `NodeName`; `node_sets` and `down_nodes` are alike."""
    node_sets: list[tuple[Setting, Settings]] = field(default_factory=list)
    down_nodes: list[tuple[Setting, Settings]] = field(default_factory=list)
    partitions: dict[str, Settings] = field(default_factory=dict)


def read_conf(path: Path, reader: ConfReader) -> Conf:
    conf = Conf()
    defaults = {"nodename": Settings(), "partitionname": Settings()}
    for first, *rest in reader.lines(path):
        kind = first.key.lower()
        if kind not in _RECORDS:
            conf.cluster.update([first, *rest])
        elif not first.value:
            raise InputError(f"{first.where}: {first.key} has no value")
        elif kind in defaults and first.value.lower() == "default":
            defaults[kind].update(rest)
        elif kind == "nodename":
            conf.nodes.append((first, Settings([*defaults[kind], *rest])))
        elif kind == "partitionname":
            # Slurm lets a later line of the same name take the earlier one's place.
            conf.partitions.pop(first.value, None)
            conf.partitions[first.value] = Settings([*defaults[kind], *rest])
        elif kind == "nodeset":
            conf.node_sets.append((first, Settings(rest)))
        elif kind == "downnodes":
            conf.down_nodes.append((first, Settings(rest)))
    return conf
