"""Which limits of QOS and associations bind a job, and Slurm's reason for each."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from emulator.slurm.accounting import Accounts
from emulator.slurm.site import Limits, Partition, Qos, Tres
from emulator.slurm.submission import Submission

Counted = Literal["running", "run_minutes", "submitted", "alone"]
JOBS, WALL = "jobs", "wall"
_UNLIMITED = Limits()


class Rule(NamedTuple):
    scope: str
    """The jobs that are counted together, such as those of one user in one QOS."""
    counted: Counted
    measure: str
    """`jobs`, `wall`, or the name of a trackable resource."""
    limit: float
    reason: str


class _Kind(NamedTuple):
    field: str
    """Of `Limits`."""
    among: Literal["group", "user", "account"]
    counted: Counted
    reason: str
    """With `{of}` for `QOS` or `Assoc`, and `{}` for the resource."""
    measure: str = JOBS
    """Unless the field has an amount for each resource."""


_KINDS = (
    _Kind("group_jobs", "group", "running", "{of}GrpJobsLimit"),
    _Kind("group_tres", "group", "running", "{of}Grp{}Limit"),
    _Kind("group_tres_run_minutes", "group", "run_minutes", "{of}Grp{}RunMinutesLimit"),
    _Kind("group_submit", "group", "submitted", "{of}GrpSubmitJobsLimit"),
    _Kind("tres_per_job", "user", "alone", "{of}Max{}PerJobLimit"),
    _Kind("wall_per_job", "user", "alone", "{of}MaxWallDurationPerJobLimit", WALL),
    _Kind("jobs_per_account", "account", "running", "MaxJobsPerAccount"),
    _Kind("tres_per_account", "account", "running", "Max{}PerAccount"),
    _Kind("submit_per_account", "account", "submitted", "MaxSubmitJobsPerAccount"),
    _Kind("jobs_per_user", "user", "running", "{of}MaxJobsPerUserLimit"),
    _Kind("tres_per_user", "user", "running", "{of}Max{}PerUserLimit"),
    _Kind("submit_per_user", "user", "submitted", "{of}MaxSubmitJobPerUserLimit"),
)
_WORDS = {"cpu": "Cpu", "mem": "Memory", "node": "Node", "billing": "Billing"}
_IRREGULAR = {
    "AssocMaxJobsPerUserLimit": "AssocMaxJobsLimit",
    "AssocMaxSubmitJobPerUserLimit": "AssocMaxSubmitJobLimit",
    "AssocGrpMemoryLimit": "AssocGrpMemLimit",
    "QOSGrpMemoryLimit": "QOSGrpMemLimit",
    "AssocMaxMemoryPerJobLimit": "AssocMaxMemPerJob",
    "AssocGrpCpuRunMinutesLimit": "AssocGrpCPURunMinutesLimit",
    "QOSGrpCpuRunMinutesLimit": "QOSGrpCPURunMinutesLimit",
}


def _reason(kind: _Kind, of: str, measure: str) -> str:
    word = _WORDS.get(measure, "GRES") if measure not in (JOBS, WALL) else ""
    reason = kind.reason.format(word, of=of)
    if reason in _IRREGULAR:
        return _IRREGULAR[reason]
    return reason.removesuffix("Limit") if word in ("Memory", "Billing", "GRES") else reason


class Bounds(NamedTuple):
    rules: tuple[Rule, ...] = ()
    scopes: tuple[str, ...] = ()
    """All that the job counts toward, even where another limit decides for the job itself."""

    def broken_alone(self, tres: Tres, time_limit: float | None) -> list[Rule]:
        """The rules that a job breaks with no other running, apart from that on its time."""
        minutes = (time_limit or 0) / 60
        return [
            rule
            for rule in self.rules
            if rule.measure != WALL
            and amount_of(rule, tres) * (minutes if rule.counted == "run_minutes" else 1)
            > rule.limit
        ]

    @property
    def wall(self) -> Rule | None:
        return next((rule for rule in self.rules if rule.measure == WALL), None)


def amount_of(rule: Rule, tres: Tres) -> float:
    return 1 if rule.measure == JOBS else tres.get(rule.measure, 0)


class LimitFinder:
    def __init__(self, accounts: Accounts) -> None:
        self._accounts = accounts
        self._found: dict[tuple[str, ...], Bounds] = {}

    def bounds(self, job: Submission, partition: Partition) -> Bounds:
        if not self._accounts.site.enforces_limits:
            return Bounds()
        key = (job["account"], job["user"], job["qos"], partition.name)
        if key not in self._found:
            self._found[key] = self._work_out(job, partition)
        return self._found[key]

    def _work_out(self, job: Submission, partition: Partition) -> Bounds:
        """The first that sets a limit decides, but an account's Grp limit holds at each level."""
        rules: list[Rule] = []
        scopes: list[str] = []
        decided: set[tuple[str, str]] = set()
        for of, limits, scope_of in self._setters(job, partition):
            for kind in _KINDS:
                given = getattr(limits, kind.field)
                amounts = given if isinstance(given, dict) else {kind.measure: given}
                for measure, limit in amounts.items():
                    if limit is None:
                        continue
                    scopes.append(scope := scope_of[kind.among])
                    if (kind.field, measure) not in decided:
                        reason = _reason(kind, of, measure)
                        rules.append(Rule(scope, kind.counted, measure, limit, reason))
                    if of == "QOS" or kind.among != "group":
                        decided.add((kind.field, measure))
        return Bounds(tuple(rules), tuple(dict.fromkeys(scopes)))

    def _setters(
        self, job: Submission, partition: Partition
    ) -> Iterator[tuple[str, Limits, dict[str, str]]]:
        accounts = self._accounts
        own = accounts.qos(job["qos"])
        order: list[Qos] = [own]
        if partition.qos and partition.qos != own.name:
            order.insert("overpartqos" in own.flags, accounts.qos(partition.qos))
        for qos in order:
            scopes = {who: f"qos {qos.name} {who} {job[who]}" for who in ("user", "account")}
            yield "QOS", qos.limits, {**scopes, "group": f"qos {qos.name}"}
        lineage = accounts.lineage(accounts.find(job["account"], job["user"], partition.name))
        for index, association in lineage:
            if association.limits != _UNLIMITED:
                user = f"association {lineage[0][0]}"
                scopes = {"group": f"association {index}", "user": user, "account": user}
                yield "Assoc", association.limits, scopes
