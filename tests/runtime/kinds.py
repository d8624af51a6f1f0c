"""A small run with faults for each kind of job, under a policy that has a memory if one has."""


def _faults(scale):
    """Several of each sort in a run that lasts a few times `scale` seconds."""
    return {
        "faults.failure_interval": 10 * scale,
        "faults.repair_time": scale / 10,
        "faults.slow_interval": 10 * scale,
        "faults.slow_time": scale / 10,
        "faults.drain_interval": 10 * scale,
        "faults.drain_time": scale / 10,
        "faults.crash_interval": 2 * scale,
        "faults.checkpoint_interval": scale / 20,
    }


CASES = {
    "rigid": ("demo", {"workload.jobs": 150, "scheduler.policy": "fair-share", **_faults(5000)}),
    "ps": ("optimus", {"workload.jobs": 8, **_faults(10_000)}),
    "elastic": ("pollux", {"workload.jobs": 10, "clock.until": 6000, **_faults(3000)}),
    "inference": ("deepboot", {"workload.jobs": 8, "clock.until": 4000, **_faults(2000)}),
    "redundant": (
        "redundancy",
        {"workload.jobs": 300, "scheduler.options.extra": 1, **_faults(100)},
    ),
    "shared": ("metanet", {"clock.until": 300, "scheduler.policy": "random", **_faults(100)}),
}
