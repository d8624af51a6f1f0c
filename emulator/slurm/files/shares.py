"""What `sshare -a -l -P` prints: each association's usage, and the tree by its indents."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from emulator.slurm.files.settings import Setting, Settings
from emulator.slurm.files.tables import date_of
from emulator.slurm.site import Usage, UsageSnapshot
from emulator.support.errors import InputError
from emulator.support.text import TextFile
from emulator.traces.table import DELIMITERS, headers
from emulator.traces.times import Dates

_STAMP = re.compile(r"#\s*(\d\S+)")
_KEPT = ("account", "user", "partition", "rawshares")


@dataclass
class Shares:
    snapshots: list[UsageSnapshot] = field(default_factory=list)
    rows: list[Settings] = field(default_factory=list)
    """The last snapshot's associations, with the keys that `sacctmgr show assoc` gives them."""


def read_shares(path: Path, dates: Dates) -> Shares:
    """A line `# DATE` starts each of several snapshots."""
    file, shares = TextFile(path), Shares()
    found = (each for each in headers(file, DELIMITERS) if {"account", "rawusage"} <= set(each[2]))
    if (header := next(found, None)) is None:
        raise InputError(f"{path}: line 1: this is not what `sshare -a -l -P` prints")
    first, delimiter, columns = header
    time: float | None = None
    blocks: list[tuple[float | None, list[Usage]]] = []
    above: list[str] = []
    for number, line in enumerate(file.lines(), 1):
        where = f"{path}: line {number}"
        cells = dict(zip(columns, (c.strip('"') for c in line.split(delimiter)), strict=False))
        account = cells.get("account", "").strip().lower()
        if stamp := _STAMP.match(line):
            time = date_of(Setting("the time", stamp[1].rstrip(DELIMITERS), where), dates)
        elif number < first or not account or account.startswith("#"):
            continue
        elif cells.get("rawusage", "").strip().lower() == "rawusage":
            blocks.append((time, []))
            time, shares.rows = None, []
        elif "rawusage" not in cells:
            raise InputError(f"{where}: the line is cut short")
        else:
            row = Settings(Setting(k, cells[k].strip(), where) for k in _KEPT if cells.get(k))
            user, partition = row.text("User") or None, row.text("Partition") or None
            amount = Settings([Setting("RawUsage", cells["rawusage"], where)]).number("RawUsage")
            blocks[-1][1].append(Usage(account, user, partition, amount or 0.0))
            if not user:
                depth = len(cells["account"]) - len(cells["account"].lstrip())
                above[depth:] = [account]
                row.update(Setting("ParentName", parent, where) for parent in above[-2:-1])
            shares.rows.append(row)
    shares.snapshots = [UsageSnapshot(time, tuple(usage)) for time, usage in blocks]
    return shares
