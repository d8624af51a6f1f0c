"""Which file of a site folder gives what, and what is assumed where there is none."""

from functools import cached_property
from pathlib import Path

from emulator.slurm.files.accounts import Accounts, read_dump, read_qos_rows
from emulator.slurm.files.conf import ConfReader, has_text, read_conf
from emulator.slurm.files.outages import read_listing, read_scontrol_reservations
from emulator.slurm.files.settings import Settings
from emulator.slurm.files.shares import Shares, read_shares
from emulator.slurm.files.tables import of_cluster, read_rows
from emulator.slurm.site import ROOT, Site
from emulator.support.errors import InputError
from emulator.traces.times import Dates

ACCOUNTS = "assoc.psv or *.cfg"
_JOBS = ("jobs.psv", "jobs.psv.gz", "jobs.psv.bz2", "jobs.psv.xz", "jobs.psv.zst")
_DEFAULTS_THAT_CHANGED = ("PriorityType", "SelectType", "SelectTypeParameters")
_SPELL = ("NodeName", "TimeStart", "TimeEnd")


class SiteFolder:
    """Configuration and account files are taken from `config` where it has them."""

    def __init__(self, site: Path, dates: Dates, config: Path | None = None) -> None:
        self.dates = dates
        self.notes: list[str] = []
        self._accounts_from_shares = False
        self._site = site if site.is_dir() else site.parent
        self._folders = [config, self._site] if config else [self._site]
        self._reader = ConfReader(self._folders)
        self.opened = self._reader.opened
        main = [folder / "slurm.conf" for folder in self._folders] if site.is_dir() else [site]
        self.conf = read_conf(next(filter(Path.exists, main), main[-1]), self._reader)
        self._cluster_name = self.conf.cluster.text("ClusterName")
        # These defaults depend on Slurm's version, and the running controller knows its own.
        for key in _DEFAULTS_THAT_CHANGED:
            running = self.running_config.get(key)
            if running and not self.conf.cluster.get(key):
                self.conf.cluster.update([running])

    @property
    def jobs(self) -> Path:
        return next(filter(Path.exists, map(self._site.joinpath, _JOBS)), self._site / _JOBS[0])

    def _open(self, name: str, *folders: Path) -> Path | None:
        """The first of the folders' files of that name, by default the site's own."""
        path = next(filter(has_text, (folder / name for folder in folders or [self._site])), None)
        self.opened += [path] if path else []
        return path

    @cached_property
    def running_config(self) -> Settings:
        return self.listing("scontrol-config.txt")

    def listing(self, name: str) -> Settings:
        path = self._open(name)
        return read_listing(path) if path else Settings()

    @cached_property
    def shares(self) -> Shares:
        path = self._open("sshare.txt")
        return read_shares(path, self.dates) if path else Shares()

    def gres(self) -> list[Settings]:
        path = next(filter(has_text, (folder / "gres.conf" for folder in self._folders)), None)
        return [Settings(line) for line in self._reader.lines(path)] if path else []

    def accounts(self) -> Accounts:
        accounts = Accounts()
        for folder in self._folders:
            if not (accounts.rows and accounts.qos):
                dump = self._dump(folder)
                accounts.rows = accounts.rows or dump.rows or self._listed_associations(folder)
                if not accounts.qos:
                    path = self._open("qos.psv", folder)
                    accounts.qos = read_qos_rows(path) if path else dump.qos
        if not accounts.rows and self.shares.rows:
            self._accounts_from_shares, accounts.rows = True, self.shares.rows
        return accounts

    def _dump(self, folder: Path) -> Accounts:
        paths = list(filter(has_text, sorted(folder.glob("*.cfg"))))
        self.opened += paths
        dumps = list(map(read_dump, paths))
        if len(dumps) > 1:
            dumps = [dump for dump in dumps if dump.cluster.lower() == self._cluster_name.lower()]
            if len(dumps) != 1:
                names = " and ".join(path.name for path in paths)
                raise InputError(f"{folder}: keep only one of the sacctmgr dumps {names}")
        return dumps[0] if dumps else Accounts()

    def _listed_associations(self, folder: Path) -> list[Settings]:
        if (path := self._open("assoc.psv", folder)) is None:
            return []
        listed = read_rows(path, ("Account", "User"), "sacctmgr show assoc -P")
        rows = of_cluster(listed, self._cluster_name)
        if not any(row.get("ParentName") for row in rows):  # it is not among the default columns
            parents = {r.text("Account"): p for r in self.shares.rows if (p := r.get("ParentName"))}
            for row in rows:
                if parent := parents.get(row.text("Account")):
                    row.update([parent])
            if not parents:
                self.notes.append(f"{path.name} names no parents, so every account is under {ROOT}")
        return rows

    def reservations(self) -> list[Settings]:
        rows = []
        if path := self._open("reservations.psv"):
            command = "sacctmgr show reservation -P format=Name,TimeStart,TimeEnd,NodeName,Flags"
            rows = of_cluster(read_rows(path, ("Name", *_SPELL), command), self._cluster_name)
        if path := self._open("scontrol-res.txt"):
            known = {row.text("Name") for row in rows}
            rows += [r for r in read_scontrol_reservations(path) if r.text("Name") not in known]
        return rows

    def events(self) -> list[Settings]:
        if (path := self._open("events.psv")) is None:
            return []
        rows = read_rows(path, (*_SPELL, "State"), "sacctmgr show event -P")
        return of_cluster(rows, self._cluster_name)

    def missing(self, site: Site) -> dict[str, str]:
        """Each file that would have mattered, the most telling first, with what is assumed."""
        multifactor = site.priorities.multifactor
        fair_share = multifactor and site.priorities.weight_fairshare > 0
        uses_qos = site.preemption.by == "qos" or (multifactor and site.priorities.weight_qos > 0)
        missing = {}
        if not site.qos and (uses_qos or site.enforces_limits):
            missing["qos.psv"] = "no QOS has a priority or a limit, or preempts another"
        if not site.associations and (fair_share or site.enforces_limits):
            missing[ACCOUNTS] = "all accounts and users have equal shares and no limits"
        elif self._accounts_from_shares and site.enforces_limits:
            missing[ACCOUNTS] = "accounts and users are those of sshare.txt, with no limits"
        if not (self._site / "events.psv").exists():
            missing["events.psv"] = "no node is drained or down"
        if not (site.reservations or (self._site / "reservations.psv").exists()):
            missing["reservations.psv"] = "no node is reserved"
        if not site.usage and fair_share:
            missing["sshare.txt"] = "fair share starts with no usage"
        if site.boot_time is None and multifactor:
            missing["scontrol-config.txt"] = "it is unknown at which moments priorities change"
        return missing
