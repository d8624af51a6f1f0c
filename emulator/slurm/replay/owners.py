"""A job's account and QOS, which the site may no longer have."""

from collections.abc import Iterable
from dataclasses import replace

from emulator.slurm.accounting import Accounts
from emulator.slurm.replay.admission import completed
from emulator.slurm.replay.rows import Owner
from emulator.slurm.site import ROOT, Association, Site
from emulator.slurm.submission import Submission

DEFAULT_QOS = "normal"
LOST_ACCOUNT = (
    "name an account, or a user of one, that the site does not have, and get a new one with one"
    " share and no limits of its own"
)
LOST_QOS = "name a QOS that the site does not have, and get no priority and no limits from it"


class Owners:
    def __init__(self, site: Site, owners: Iterable[Owner]) -> None:
        self._accounts = Accounts(site)
        self._users = {each.user: each for each in reversed(site.associations) if each.user}
        self._account_names = {each.account for each in site.associations}
        self._found = {owner: self._submission(owner) for owner in dict.fromkeys(owners)}

    def submission(self, owner: Owner) -> Submission:
        return self._found[owner].copy()

    def remarks(self, owner: Owner) -> list[str]:
        site, job = self._accounts.site, self._found[owner]
        lost_account = site.associations and not _has(self._accounts, job)
        lost_qos = site.qos and job["qos"] not in site.qos
        return [LOST_ACCOUNT] * bool(lost_account) + [LOST_QOS] * bool(lost_qos)

    def extended(self, site: Site) -> Site:
        """With an association for each job that would have none."""
        associations = list(site.associations or [Association(ROOT)])
        accounts, added = Accounts(site), {(each.account, each.user) for each in associations}
        added -= {(each.account, each.user) for each in associations if each.user}
        for job in self._found.values():
            account, user = job["account"], job["user"]
            if (account, None) not in added:
                associations.append(Association(account, parent=ROOT))
            if (account, user) not in added and not _has(accounts, job):
                associations.append(Association(account, user, parent=account))
                added.add((account, user))
            added.add((account, None))
        return replace(site, associations=tuple(associations))

    def _submission(self, owner: Owner) -> Submission:
        accounts = self._accounts
        user = completed(owner.user, self._users) or "unknown"
        account = completed(owner.account.lower(), self._account_names)
        account = account or (self._users[user].account if user in self._users else ROOT)
        partitions = owner.partition.split(",")
        lineage = accounts.lineage(accounts.find(account, user, partitions[0]))
        default = next((each.default_qos for _, each in lineage if each.default_qos), DEFAULT_QOS)
        qos = completed(owner.qos.lower(), accounts.site.qos) or default
        return Submission(partitions=partitions, qos=qos, account=account, user=user, tres={})


def _has(accounts: Accounts, job: Submission) -> bool:
    return accounts.find(job["account"], job["user"], job["partitions"][0]) is not None
