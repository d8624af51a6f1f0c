"""Fair Tree and age factors, beside what a real Slurm's `sshare` and `sprio` printed.

`RawUsage` goes on growing between two calculations, so a snapshot's usage is its `NormUsage`.
Calculations are timed from the first, which `slurmctld.log` has. Slurm leaves a running job out of
one, so a job that was requeued since the last is not compared.
"""

import csv
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.measure import data_folder, print_table
from emulator.policies.slurm.fair_share import ShareTree
from emulator.policies.slurm.priority import age_factor
from emulator.slurm.accounting import Accounts
from emulator.slurm.site import Site
from emulator.slurm.site_folder import read_site

Row = dict[str, str]


def _time(text: str) -> float:
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def _snapshots(path: Path) -> Iterator[tuple[float, list[str]]]:
    for part in path.read_text().split("# ")[1:]:
        title, *lines = part.splitlines()
        yield _time(title.split()[0]), lines


def _fair_shares(site: Site, rows: list[Row]) -> dict[str, float]:
    accounts, usage = Accounts(site), [0.0] * len(site.associations)
    for row in rows:
        usage[accounts.exactly(row["Account"].strip(), row["User"]) or 0] = float(row["NormUsage"])
    factors = ShareTree(accounts).factors(usage)
    return {each.user: f for each, f in zip(site.associations, factors, strict=True) if each.user}


def _age(jobs: list[Row], job: str, time: float) -> float | None:
    """None if it was running then. An array gains age from when its first task was eligible."""
    if tasks := [row for row in jobs if row["JobID"].startswith(f"{job}_")]:
        return time - min(_time(row["Eligible"]) for row in tasks)
    rows = [row for row in jobs if row["JobIDRaw"] == job and _time(row["Submit"]) <= time]
    if not rows or rows[-1]["Eligible"] == "Unknown":
        return 0
    running = rows[-1]["Start"] != "None" and _time(rows[-1]["Start"]) <= time
    return None if running else time - _time(rows[-1]["Eligible"])


def _first_calculation(log: Path) -> float:
    line = next(line for line in log.read_text().splitlines() if "_read_last_decay_ran" in line)
    return _time(line[1 : line.index(".")])


def comparisons(folder: Path) -> Iterator[tuple[str, bool]]:
    """For each value that Slurm printed after its first period: its name, and if ours is equal."""
    site = read_site(folder).site
    settings, boot = site.priorities, _first_calculation(folder / "slurmctld.log")
    with (folder / "jobs.psv").open() as file:
        jobs = list(csv.DictReader(file, delimiter="|", quoting=csv.QUOTE_NONE))
    snapshots = zip(
        _snapshots(folder / "sshare.txt"), _snapshots(folder / "sprio.txt"), strict=True
    )
    for (time, shares), (_, priorities) in snapshots:
        users = [row for row in csv.DictReader(shares, delimiter="|") if row["User"]]
        if (calculated := time - (time - boot) % settings.calc_period) == boot:
            continue
        ours = _fair_shares(site, users)
        for row in users:
            yield "`sshare` FairShare", f"{ours[row['User']]:.6f}" == row["FairShare"]
        for line in priorities[1:]:
            job, _, user, _, _, age, _, share = line.split()[:8]
            if (seconds := _age(jobs, job, calculated)) is not None:
                factor = age_factor(seconds, settings.max_age)
                yield "`sprio` AGE", round(factor * settings.weight_age) == int(age)
                yield (
                    "`sprio` FAIRSHARE",
                    round(ours[user] * settings.weight_fairshare) == int(share),
                )


def main() -> None:
    rows = []
    for name in "BE":
        counts = Counter(comparisons(data_folder() / "slurm" / name))
        for factor in dict.fromkeys(factor for factor, _ in counts):
            rows.append(
                [name, factor, counts[factor, True] + counts[factor, False], counts[factor, True]]
            )
    print_table(["Site", "Factor", "Values", "Equal"], rows)
