"""Reading the files of a run that may still be going, or that was cut short."""

import ast
import json
import os
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from emulator.outputs import FORMAT
from emulator.outputs.folder import STATS
from emulator.protocol import NodeDescription
from emulator.support.data import Data
from emulator.support.errors import InputError
from emulator.support.text import decode

SWEEP = "sweep.json"
_PYTHON_2_LONG = re.compile(r"(?<=\d)L(?=\s*[,\]}])")
_MALFORMED = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)


def is_run(folder: Path) -> bool:
    return os.path.isfile(folder / STATS)


def is_sweep(folder: Path) -> bool:
    return os.path.isfile(folder / SWEEP)


def read_text(path: Path, *, users_file: bool = False) -> str:
    """Empty for a file that is not there yet. Ours are UTF-8; a user's may be saved in any way."""
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise InputError(f"{path}: {(error.strerror or 'cannot be read').lower()}") from None
    text = decode(content) if users_file else content.decode("utf-8-sig", errors="replace")
    # A crash of the machine can leave zeros where the last writes should be.
    return text.rstrip("\0")


def read_json(path: Path) -> Data:
    document = _read_document(path, json.loads, "JSON")
    if not isinstance(found := document.get("format", FORMAT), int) or found > FORMAT:
        raise InputError(f"{path}: format {found!r} needs a newer version; this one reads {FORMAT}")
    return document


def read_toml(path: Path) -> Data:
    return _read_document(path, tomllib.loads, "TOML")


def whole_rows(text: str) -> str:
    """CSV without a last row that is half written, perhaps inside a quoted cell."""
    end = text.rfind("\n") + 1
    quotes = text.count('"', 0, end)
    while quotes % 2:
        start = text.rfind("\n", 0, end - 1) + 1
        quotes -= text.count('"', start, end)
        end = start
    return text[:end]


def parse_record(line: str) -> Data | None:
    """A dict as JSON, or as the Python 2 literal that the original Optimus writes."""
    try:
        record = json.loads(line)
    except _MALFORMED:
        try:
            record = ast.literal_eval(_PYTHON_2_LONG.sub("", line.strip()))
        except _MALFORMED:
            return None
    return record if isinstance(record, dict) else None


def read_records(path: Path, *, users_file: bool = False) -> list[Data]:
    """A dict a line. Only the last line may be broken, and is then left out."""
    lines = re.split(r"\r\n?|\n", read_text(path, users_file=users_file).rstrip())
    records = []
    for number, line in enumerate(lines, 1):
        if (record := parse_record(line)) is not None:
            records.append(record)
        elif line.strip() and number < len(lines):
            raise InputError(f"{path}: line {number}: should be one dict")
    return records


def node_after(line: Data, nodes: dict[int, NodeDescription]) -> NodeDescription | None:
    """Apply a line of `cluster.jsonl` to `nodes`, and give the node that it is about, if any."""
    if "on" in line:
        node: NodeDescription = {**nodes[line["on"]], "held": line["held"]}
    elif "node" in line:
        node = line["node"]
    else:
        return None
    nodes[node["id"]] = node
    return node


def flatten(tables: Data, *, lists: bool = False) -> Data:
    """Nested tables under dotted keys; with `lists`, the tables in lists too."""
    flat: Data = {}
    for key, value in tables.items():
        if lists and isinstance(value, list) and value and isinstance(value[0], dict):
            value = dict(enumerate(value))
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": v for inner, v in flatten(value, lists=lists).items()}
        else:
            flat[str(key)] = value
    return flat


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _read_document(path: Path, parse: Callable[[str], Any], language: str) -> Data:
    if not (text := read_text(path)).strip():
        return {}
    try:
        document = parse(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid {language}: {error}") from None
    if not isinstance(document, dict):
        raise InputError(f"{path}: should hold one {language} object")
    return document
