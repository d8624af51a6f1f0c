"""Accounts, users and QOS, from `sacctmgr dump` or from `sacctmgr show`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from emulator.slurm.files.conf import MOST_BYTES
from emulator.slurm.files.controller import preempt_mode
from emulator.slurm.files.settings import Findings, Setting, Settings
from emulator.slurm.files.tables import read_rows, required
from emulator.slurm.site import ROOT, Association, Limits, Qos
from emulator.support.errors import InputError, excerpt
from emulator.support.text import read_text
from emulator.traces.table import name_set

_ENTRY = re.compile(
    r"""(cluster|parent|account|user|qos)\s*-\s*('[^']*'|"[^"]*"|[^:'"]+)""", re.IGNORECASE
)
# Unquoted, only a typed GPU or a time may hold a colon.
_OPTION = re.compile(
    r"""\s*:\s*(\w+)\s*[-+]?=\s*('.*?'(?=:|$)|"[^"]*"|(?:gres/[\w-]+:|[^:]|:(?=\d))*)"""
)
_SHARES_OF_PARENT = ("parent", "2147483647")
_QOS_FLAGS = name_set(
    "overpartqos denyonlimit partitiontimelimit partitionmaxnodes partitionminnodes noreserve"
)


@dataclass
class Accounts:
    """A row has the keys `Account`, `User` and `ParentName` beside its settings."""

    cluster: str = ""
    rows: list[Settings] = field(default_factory=list)
    qos: dict[str, Settings] = field(default_factory=dict)


def read_dump(path: Path) -> Accounts:
    accounts, parent = Accounts(), ROOT
    for number, text in enumerate(read_text(path, MOST_BYTES).split("\n"), 1):
        if not (line := text.strip()) or line.startswith("#"):
            continue
        where = f"{path}: line {number}"
        kind, name, settings = _dump_line(line, where)
        if kind == "parent":
            parent = name
        elif kind == "qos":
            accounts.qos[name.lower()] = settings
        else:
            place = {
                "cluster": {"Account": ROOT},
                "account": {"Account": name, "ParentName": parent},
                "user": {"Account": parent, "User": name},
            }[kind]
            settings.update(Setting(key, value, where) for key, value in place.items())
            accounts.rows.append(settings)
            accounts.cluster = name if kind == "cluster" else accounts.cluster
    return accounts


def _dump_line(line: str, where: str) -> tuple[str, str, Settings]:
    if not (entry := _ENTRY.match(line)):
        raise InputError(
            f"{where}: {excerpt(line)} is no line of `sacctmgr dump`, such as Account - 'name'"
        )
    settings, position = Settings(), entry.end()
    while option := _OPTION.match(line, position):
        settings.update([Setting(option[1], option[2].strip("'\" "), where)])
        position = option.end()
    if line[position:].strip(": "):
        raise InputError(f"{where}: {excerpt(line[position:])} is no :Key=Value")
    return entry[1].lower(), entry[2].strip("'\" "), settings


def read_qos_rows(path: Path) -> dict[str, Settings]:
    rows = read_rows(path, ("Name",), "sacctmgr show qos -P")
    return {required(row, "Name").value.lower(): row for row in rows}


def qos_of(name: str, row: Settings, findings: Findings) -> Qos:
    for flag in row.parts("Flags"):
        if flag.key.lower() not in _QOS_FLAGS:
            findings.leave_out(flag)
    usage_factor = row.number("UsageFactor")
    return Qos(
        name,
        row.whole("Priority"),
        tuple(other.lower() for other in row.names("Preempt")),
        preempt_mode(row, findings),
        row.seconds("PreemptExemptTime"),
        # `sacctmgr show` prints a clock, and all else gives seconds.
        (row.seconds if ":" in row.text("GraceTime") else row.number)("GraceTime") or 0.0,
        1.0 if usage_factor is None else usage_factor,
        tuple(flag.lower() for flag in row.names("Flags")),
        replace(
            _limits(row),
            tres_per_user=row.tres("MaxTRESPU"),
            tres_per_account=row.tres("MaxTRESPA"),
            jobs_per_account=row.limit("MaxJobsPA"),
            submit_per_account=row.limit("MaxSubmitPA"),
        ),
    )


def _limits(row: Settings) -> Limits:
    """Those that an association and a QOS have in common."""
    return Limits(
        group_tres=row.tres("GrpTRES"),
        group_tres_run_minutes=row.tres("GrpTRESRunMins"),
        group_jobs=row.limit("GrpJobs"),
        group_submit=row.limit("GrpSubmit"),
        tres_per_job=row.tres("MaxTRES"),
        wall_per_job=row.whole_minutes("MaxWall"),
        jobs_per_user=row.limit("MaxJobsPU"),
        submit_per_user=row.limit("MaxSubmitPU"),
    )


def associations_of(rows: Iterable[Settings]) -> tuple[Association, ...]:
    """Root first, and each after its parent. Of a repeated one, the last counts."""
    found = {
        (a.account, a.user, a.partition): (a, row) for row in rows for a in [_association(row)]
    }
    if not found:
        return ()
    root, _ = found.pop((ROOT, None, None), (Association(ROOT), None))
    children = defaultdict(list)
    for association, row in found.values():
        children[association.parent].append((association, row))
    ordered = [root]
    for association in ordered:  # it grows as each account's children are added
        if association.user is None:
            ordered += [child for child, _ in children.pop(association.account, ())]
    for parent, ((_, row), *_) in children.items():
        where = required(row, "Account").where
        raise InputError(f"{where}: its parent {excerpt(parent)} is no account under root")
    return tuple(ordered)


def _association(row: Settings) -> Association:
    account, user = required(row, "Account").value.lower(), row.text("User") or None
    parent = row.text("ParentName").lower() or ROOT
    return Association(
        account,
        user,
        row.text("Partition") or None,
        account if user else None if account == ROOT else parent,
        None if row.text("Fairshare").lower() in _SHARES_OF_PARENT else row.whole("Fairshare", 1),
        row.limit("Priority"),
        row.text("DefaultQOS").lower() or None,
        _limits(row),
    )
