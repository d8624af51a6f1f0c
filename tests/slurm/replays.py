"""Sites with a few jobs, and their replays."""

import itertools
from pathlib import Path

from emulator import Emulation
from tests.slurm.sites import write_site

ZERO = 1_800_000_000
"""The date of time 0."""
QUICK = "sched_interval=5,batch_sched_delay=1,bf_interval=3,bf_resolution=1"
"""With these, a job that can start does so within `PROMPTLY` seconds."""
PROMPTLY = 4
_TIMES = ("Submit", "Eligible", "Start", "End")
_numbers = itertools.count()


def conf(*lines, nodes=2, options="", partition=""):
    """Nodes of 4 CPUs and 8,000 MiB, in the one partition `p`."""
    return "\n".join(
        [
            "SelectType=select/cons_tres",
            "SelectTypeParameters=CR_Core_Memory",
            f"SchedulerParameters={options},{QUICK}",
            f"NodeName=n[1-{nodes}] CPUs=4 RealMemory=8000",
            f"PartitionName=p Nodes=n[1-{nodes}] Default=YES {partition}",
            *lines,
            "",
        ]
    )


def job(name, submit, run, flags="", *, cpus=4, nodes=1, minutes=10, tres="", **cells):
    """A row of sacct. Its times are seconds from time 0."""
    return {
        "JobID": str(name),
        "JobName": f"job{name}",
        "User": "ann",
        "Account": "lab",
        "Partition": "p",
        "QOS": "normal",
        "State": "COMPLETED",
        "Submit": submit,
        "ElapsedRaw": run,
        "TimelimitRaw": minutes,
        "ReqTRES": f"cpu={cpus},node={nodes},{tres}".rstrip(","),
        **cells,
        "SubmitLine": f"sbatch {flags} job.sh",
    }


def ran(name, submit, start, run, flags="", **cells):
    """The same with its history."""
    times = {"Eligible": submit, "Start": start, "End": start + run}
    return job(name, submit, run, flags, **(times | cells))


def sacct(rows):
    names = dict.fromkeys(name for row in rows for name in row)
    columns = sorted(names, key=lambda name: name == "SubmitLine")

    def text(row, name):
        value = row.get(name, "")
        return str(ZERO + value if name in _TIMES and not isinstance(value, str) else value)

    lines = [columns, *([text(row, name) for name in columns] for row in rows)]
    return "".join("|".join(line) + "\n" for line in lines)


def site(rows, text=None, **files):
    """Params for a new folder with these jobs."""
    folder = Path.cwd() / f"site-{next(_numbers)}"
    write_site(folder, text or conf(), jobs_psv=sacct(rows), **files)
    return {"slurm": {"site": str(folder)}, "scheduler": {"policy": "slurm"}}


def specs(rows, text=None, overrides=None, **files):
    """The jobs by id, and the notes."""
    workload = Emulation(site(rows, text, **files), overrides).setup.workload
    return {spec["id"]: spec for spec in workload.jobs()}, "\n".join(workload.notes)


class Replay:
    def __init__(self, rows, text=None, overrides=None, **files):
        self.run = Emulation(site(rows, text, **files), overrides)
        self.summary = self.run.finish()
        assert (self.summary["status"], self.summary["refused"]) == ("finished", 0), self.summary
        self.jobs = {each["id"]: each for each in self.run.records.jobs}

    def __getitem__(self, name):
        return self.jobs[str(name)]

    def start(self, name):
        return self[name]["started"]

    def starts_at(self, name, time, within=PROMPTLY):
        return time <= self.start(name) <= time + within

    def order(self):
        started = [each for each in self.jobs.values() if each["started"] is not None]
        return [each["id"] for each in sorted(started, key=lambda each: each["started"])]

    def placements(self, name):
        """At each start: its time, and its tasks by the name of the node."""
        nodes = self.run.world.nodes
        return [
            (each.time, {nodes[node].name: tasks for node, _, tasks in each.placement})
            for each in self.run.records.allocations
            if each.job == str(name) and each.placement
        ]

    def nodes(self, name):
        return self.placements(name)[0][1]

    def log(self, event):
        return [line for line in self.run.records.log if line["event"] == event]

    def reasons(self, name):
        return [line["reason"] for line in self.log("jobs pending") if str(name) in line["jobs"]]

    def priority(self, name, which=-1):
        return [line for line in self.log("job priority") if line["job"] == str(name)][which]
