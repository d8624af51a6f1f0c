"""Steps a second by model, size and type of GPU, after Gavel (Narayanan et al., OSDI 2020)."""

import json
import re
import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from emulator.config.schema import Params
from emulator.support.errors import InputError, excerpt, suggest
from emulator.support.text import read_text

CATALOGUE = Path(__file__).with_name("catalogue.toml")
_CATALOGUE_SIZES = (1, 2, 4, 8)
_MOST_BYTES = 64 << 20
_MOST_RATE = 1e12
_KEY = re.compile(r"\(\s*u?['\"](.+)['\"]\s*,\s*(\d{1,6})\s*\)")


class Throughputs(NamedTuple):
    source: str
    types: tuple[str, ...]
    """In lower case."""
    rates: dict[str, dict[int, dict[str, float]]]
    """By model, GPUs and type. A job cannot run where its rate is 0."""

    def why_unknown(self, model: str, gpus: float) -> str | None:
        if model not in self.rates:
            return f"{self.source} has no model {excerpt(model)}; {suggest(model, self.rates)}"
        if gpus not in self.rates[model]:
            sizes = ", ".join(map(str, sorted(self.rates[model])))
            return f"{self.source} has {model} on {sizes} GPUs, not on {gpus:g}"
        if not any(self.rates[model][int(gpus)].values()):
            return f"{self.source} has no rate above 0 for {model} on {gpus:g} GPUs"
        return None


def table_file(params: Params) -> Path | None:
    """`workload.profiles`, unless it is a folder, which is for other kinds of job."""
    profiles = params.workload.profiles
    return None if profiles is None or Path(profiles).is_dir() else Path(profiles)


def throughputs(params: Params) -> Throughputs:
    path = table_file(params)
    return built_in() if path is None else read_table(path)


@cache
def built_in() -> Throughputs:
    rates: dict[str, dict[int, dict[str, float]]] = {}
    catalogue = tomllib.loads(CATALOGUE.read_text("utf-8"))
    for model, entry in catalogue["models"].items():
        powers = entry.get("scaling")
        rates[model] = {
            gpus: {
                name: rate * gpus ** (powers[index] if powers else 0)
                for index, (name, rate) in enumerate(
                    zip(catalogue["types"], entry["one_gpu"], strict=True)
                )
            }
            for gpus in (_CATALOGUE_SIZES if powers else (1,))
        }
    return Throughputs("the built-in catalogue", tuple(catalogue["types"]), rates)


def read_table(path: Path) -> Throughputs:
    """The rates of jobs that share GPUs, and the `_unconsolidated` tables, are left out."""
    text = read_text(path, _MOST_BYTES)

    def refuse(cause: str, *keys: str) -> InputError:
        return InputError(f"{path}: line {_line_of(text, keys)}: {cause}")

    try:
        tables = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: line {error.lineno}: not JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise refuse("not a table of throughputs") from None
    if not isinstance(tables, dict) or not tables:
        raise refuse("should map each type of GPU to its throughputs")
    types = [name for name in tables if not name.endswith("_unconsolidated")]
    rates: dict[str, dict[int, dict[str, float]]] = {}
    for name in types:
        if not isinstance(tables[name], dict):
            raise refuse(f"{excerpt(name)} should map jobs to their throughputs", name)
        for key, entry in tables[name].items():
            if not (job := _KEY.fullmatch(key)):
                raise refuse(f"{excerpt(key)} should be like \"('MODEL', GPUS)\"", name, key)
            if not isinstance(entry, dict) or "null" not in entry:
                raise refuse(f'{key} on {name} lacks "null", its rate alone', name, key)
            rate = entry["null"]
            if type(rate) not in (int, float) or not 0 <= rate <= _MOST_RATE:
                cause = f"the rate of {key} on {name}, {excerpt(rate)}, is not a number from 0 up"
                raise refuse(cause, name, key, "null")
            rates.setdefault(job[1], {}).setdefault(int(job[2]), {})[name.lower()] = rate
    for model, sizes in rates.items():
        for gpus, by_type in sizes.items():
            for name in types:
                if name.lower() not in by_type:
                    raise refuse(f"{name} lacks {model} on {gpus} GPUs; 0 would bar it", name)
    return Throughputs(str(path), tuple(name.lower() for name in types), rates)


def _line_of(text: str, keys: tuple[str, ...]) -> int:
    """Where these nested keys lead. A key that opens a list is for a pair of jobs."""
    position = 0
    for key in keys:
        spelled = re.escape(json.dumps(key, ensure_ascii=False))
        opening = re.compile(rf"{spelled}\s*:\s*[^\s\[]")
        if found := opening.search(text, position):
            position = found.start()
    return text.count("\n", 0, position) + 1
