"""What the tests of shared tasks have in common."""

from tests.helpers import emulate

SHORT = {"workload.intervals": 8, "workload.phase": 3}
FAULTS = {
    "faults.failure_interval": 150,
    "faults.repair_time": 20,
    "faults.drain_interval": 150,
    "faults.drain_time": 20,
    "faults.slow_interval": 100,
    "faults.slow_time": 20,
    "faults.crash_interval": 80,
    "faults.checkpoint_interval": 4,
}
HOST = {"nodes": 1, "cpu": 2, "power": [100, 160, 200], "sleep_fraction": 0.1}


def task(name, submit, work, **fields):
    return {"id": name, "kind": "shared", "submit": submit, "work": work, **fields}


def on_hosts(specs, cluster=HOST, policy="least-loaded", options=None, **tables):
    scheduler = {"policy": policy, "options": options or {}}
    params = {"clock": {"slot": 5}, "cluster": cluster, "scheduler": scheduler, **tables}
    return emulate(specs, params=params)


def figures(emulation):
    return emulation.finish()["by_kind"]["shared"]
