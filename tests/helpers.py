"""What tests share. Every test runs in a scratch folder of its own."""

import csv
import itertools
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import emulator
from emulator import Emulation
from emulator.cluster.shape import UNIT
from emulator.engine.workload import Workload
from emulator.engine.world import World
from emulator.runtime.launch import Launch
from emulator.runtime.setup import Setup, load_params

ROOT = Path(__file__).resolve().parent.parent
TRANSPORTS = ("inline", "threads", "zmq")
RIGID_POLICIES = ("fifo", "backfill", "sjf", "srtf", "las", "drf", "fair-share")
EXTERNAL = {"scheduler.policy": "external", "scheduler.endpoint": "tcp://127.0.0.1:*"}
_numbers = itertools.count(1)


def new_folder():
    return Path.cwd() / f"run-{next(_numbers)}"


def run(params, overrides=None):
    return emulator.run(params, overrides, out=new_folder())


def rigid(name, submit, gpus, duration, **fields):
    return {
        "id": name,
        "kind": "rigid",
        "submit": submit,
        "gpus": gpus,
        "duration": duration,
        **fields,
    }


def emulate(specs, overrides=None, *, params=None, policy=None):
    """An `Emulation` of these job specs, by default on one node of four GPUs."""
    params = params or {"cluster": {"nodes": 1, "gpu": 4}}
    return Emulation(params, overrides, policy=policy, workload=Workload.of(list(specs)))


def finished_jobs(emulation):
    """Finish the run, and give each job's record by its id."""
    emulation.finish()
    return {job["id"]: job for job in emulation.records.jobs}


def csv_rows(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def stats_lines(folder):
    return [json.loads(line) for line in (Path(folder) / "exp-stats.txt").read_text().splitlines()]


def summary_of(folder):
    return json.loads((Path(folder) / "summary.json").read_text())


def without_wall_times(figures):
    return {k: v for k, v in figures.items() if k != "runtime" and not k.startswith("wall_")}


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return value


def _command(arguments):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    return {"args": [sys.executable, "-m", "emulator", *map(str, arguments)], "env": environment}


def cli(*arguments):
    """Run the `emulator` program to its end."""
    return subprocess.run(**_command(arguments), capture_output=True, text=True, timeout=240)


@contextmanager
def cli_process(*arguments):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(**_command(arguments), **pipes, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def settings(overrides):
    """Overrides as `--set` arguments."""
    return [part for key, value in overrides.items() for part in ("--set", f"{key}={value}")]


@contextmanager
def external_run(params, overrides=None):
    """A run that waits for a scheduler. Gives its endpoint, and a future for its `Outcome`."""
    overrides = {"scheduler.timeout": 60, **(overrides or {}), **EXTERNAL}
    launch = Launch(Setup.of(load_params(params, overrides)), new_folder())
    with ThreadPoolExecutor(1) as pool:
        yield launch.endpoint, pool.submit(launch.run)


def run_attached(params, overrides, policy):
    """The folder of a run whose policy is attached over ZeroMQ."""
    with external_run(params, overrides) as (endpoint, outcome):
        emulator.attach(policy, endpoint)
        return outcome.result().folder


def assert_same_everywhere(params, overrides, policy):
    """`jobs.csv` is the same on every transport, and with the policy attached."""
    inside = {**overrides, "scheduler.policy": policy}
    folders = [run(params, {**inside, "hub.transport": name}).folder for name in TRANSPORTS]
    folders.append(run_attached(params, overrides, policy))
    first, *others = [(folder / "jobs.csv").read_bytes() for folder in folders]
    assert others == [first] * len(others)
    assert summary_of(folders[0])["refused"] == 0


def assert_restores(emulation, every=7):
    """A run that is restored from a snapshot every few decisions ends as the unbroken one."""
    broken, jobs, slots = emulation.fork(), [], []
    expected = without_wall_times(emulation.finish())
    for number in itertools.count():
        if broken.next_decision() is None:
            break
        if number % 2:
            broken.decide()
        if number % every == 0:
            jobs += broken.records.jobs
            slots += broken.records.slots
            broken = broken.fork()
        if not number % 2:
            broken.decide()
    assert jobs + broken.records.jobs == emulation.records.jobs
    lines = [without_wall_times(line) for line in slots + broken.records.slots]
    assert lines == [without_wall_times(line) for line in emulation.records.slots]
    assert without_wall_times(broken.summary) == expected


def assert_within_capacity(world):
    """Adds up the placements afresh, without the ledger's help."""
    for node in world.nodes:
        for resource, capacity in node.capacity.items():
            placed = sum(
                job.shape.roles[role].demand.get(resource, 0) * count
                for job in world.jobs.values()
                for on, role, count in job.placement
                if on == node.id
            )
            held = world.ledger.held.get(node.id, {}).get(resource, 0)
            assert placed + held <= capacity + 1e-4, (node.id, resource)
            assert not placed or node.state in ("up", "draining")
    for devices in world.ledger.devices.values():
        assert all(sum(users.values()) <= UNIT for users in devices.values())


class ValidatedWorld(World):
    """Checks its invariants after each arrival, each batch of timers and each decision."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.watched = True

    def submit(self, spec):
        super().submit(spec)
        self.validate()

    def fire(self, below_rank):
        if self.timers.next_time() <= self.now:
            super().fire(below_rank)
            self.validate()

    def after_instant(self):
        super().after_instant()
        self.validate()


def validating():
    """Within this context, every new run has a `ValidatedWorld`."""
    return patch("emulator.runtime.setup.World", ValidatedWorld)


def assert_sound(emulation):
    """Finish the run: no node is ever over capacity, and every job's time adds up."""
    while emulation.next_decision() is not None:
        assert_within_capacity(emulation.world)
        emulation.world.validate()
        emulation.decide()
    summary, jobs = emulation.summary, emulation.records.jobs
    assert (summary["status"], summary["refused"]) == ("finished", 0), summary["reason"]
    assert len({job["id"] for job in jobs}) == len(jobs) == summary["jobs"]
    assert summary["jobs"] + summary["not_submitted"] == emulation.setup.workload.count
    for job in jobs:
        if job["status"] == "completed":
            parts = job["wait"] + job["stall_time"] + job["run_time"]
            assert abs(job["jct"] - parts) < 1e-6 * max(1, job["jct"]), job
    return summary


FAULTS = {
    "faults.failure_interval": 40000,
    "faults.drain_interval": 40000,
    "faults.slow_interval": 20000,
    "faults.crash_interval": 10000,
    "faults.checkpoint_interval": 300,
}


def results_of(folder):
    """All that a run folder says, wall times aside."""
    files = {name: (folder / name).read_bytes() for name in ("jobs.csv", "allocations.csv")}
    return files | {
        "cluster": (folder / "cluster.jsonl").read_bytes(),
        "stats": [without_wall_times(line) for line in stats_lines(folder)],
        "summary": without_wall_times(summary_of(folder)),
    }


def slots_written(folder):
    stats = Path(folder) / "exp-stats.txt"
    return stats.read_bytes().count(b"\n") if stats.exists() else 0
