"""What holds for any workload, cluster and policy."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emulator import Emulation, Policy
from emulator.cluster.placers import PLACERS
from tests.helpers import (
    FAULTS,
    RIGID_POLICIES,
    assert_restores,
    assert_same_everywhere,
    assert_sound,
    emulate,
    rigid,
    run,
)

jobs = st.lists(
    st.tuples(
        st.integers(0, 40).map(lambda n: n * 50),
        st.sampled_from([0.25, 0.5, 0.7, 1, 1, 2, 3, 4, 6, 9, 40]),
        st.sampled_from([0, 50, 100, 333.3, 900, 4000]),
        st.fixed_dictionaries(
            {"tenant": st.sampled_from("abc")},
            optional={
                "cpus": st.sampled_from([1, 5.5, 12]),
                "mem": st.sampled_from([8, 40]),
                "estimate": st.sampled_from([10, 500, 5000]),
                "max_nodes": st.integers(1, 2),
                "gpu_types": st.sampled_from(["a", "b", "a|b"]),
                "exclusive": st.booleans(),
            },
        ),
    ),
    min_size=1,
    max_size=40,
).map(lambda rows: [rigid(f"j{n}", *row[:3], **row[3]) for n, row in enumerate(rows)])

UNLIKE_NODES = {
    "clock": {"slot": 200},
    "cluster": {
        "start_delay": 5,
        "restart_delay": 20,
        "groups": [
            {"nodes": 2, "gpu": 4, "cpu": 16, "mem": 64, "gpu_type": "a"},
            {"nodes": 1, "gpu": 2, "cpu": 8, "mem": 64, "gpu_type": "b", "speed": 2},
        ],
    },
}
cases = {
    "specs": jobs,
    "placer": st.sampled_from(sorted(PLACERS)),
    "faults": st.sampled_from([{}, {key: value / 5 for key, value in FAULTS.items()}]),
}


def build(specs, policy, placer, faults):
    overrides = {"scheduler.policy": policy, "scheduler.options.placement": placer, **faults}
    return emulate(specs, overrides, params=UNLIKE_NODES)


@pytest.mark.parametrize("policy", RIGID_POLICIES)
@given(**cases)
def test_no_node_is_over_capacity_and_every_job_is_accounted_for(policy, specs, placer, faults):
    summary = assert_sound(build(specs, policy, placer, faults))
    assert summary["completed"] + summary["rejected"] == len(specs)


@pytest.mark.parametrize("policy", RIGID_POLICIES)
@settings(max_examples=12)
@given(**cases)
def test_a_restored_run_ends_as_the_unbroken_one(policy, specs, placer, faults):
    assert_restores(build(specs, policy, placer, faults), every=3)


class Forgetful(Policy):
    """Has state and random draws, and no snapshot method."""

    rounds = 0

    def decide(self, view):
        self.rounds += 1
        plan, waiting = view.plan(), list(view.waiting)
        self.random.shuffle(waiting)
        for job in waiting[:: 1 if self.rounds % 3 else -1]:
            plan.place(job)
        return plan.decision()


def test_a_policy_without_a_snapshot_is_rebuilt_by_running_it_again():
    overrides = {
        "workload.jobs": 60,
        "cluster.nodes": 4,
        "scheduler.policy": f"{__name__}:Forgetful",
    }
    assert_restores(Emulation("demo", overrides), every=25)


@pytest.mark.parametrize("policy", RIGID_POLICIES)
def test_jobs_csv_is_the_same_on_every_transport_at_any_pace_inside_or_attached(policy):
    overrides = {"workload.jobs": 300, "cluster.restart_delay": 30, **FAULTS}
    assert_same_everywhere("demo", overrides, policy)
    overrides["scheduler.policy"] = policy
    expected = (run("demo", overrides).folder / "jobs.csv").read_bytes()
    for transport in ("inline", "threads", "zmq"):
        paced = run("demo", {**overrides, "clock.speed": 400_000, "hub.transport": transport})
        assert (paced.folder / "jobs.csv").read_bytes() == expected


@pytest.mark.parametrize(("servers", "load"), [(1, 0.5), (4, 0.8)])
def test_mean_wait_agrees_with_the_mmc_formula(servers, load):
    service = 100.0
    offered = servers * load
    queueing = offered**servers / math.factorial(servers) / (1 - load)
    erlang_c = queueing / (queueing + sum(offered**k / math.factorial(k) for k in range(servers)))
    expected = erlang_c * service / (servers - offered)

    params = {
        "clock": {"slot": 1e6},
        "cluster": {"nodes": servers, "gpu": 1},
        "workload": {
            "jobs": 10_000,
            "interval": service / offered,
            "duration": {"dist": "exponential", "mean": service},
        },
    }
    waits = [Emulation(params, {"seed": seed}).finish()["avg_wait"] for seed in range(8)]
    mean = sum(waits) / len(waits)
    standard_error = math.sqrt(sum((w - mean) ** 2 for w in waits) / (len(waits) - 1) / len(waits))
    assert standard_error < 0.05 * expected
    assert abs(mean - expected) < 3 * standard_error


@pytest.mark.parametrize(
    ("nodes", "avg_jct"), [(64, 488906.381), (80, 46302.664), (256, 13135.931)]
)
def test_philly_under_fifo_gives_the_reference_results(data, nodes, avg_jct):
    trace = data / "philly" / "philly.csv"
    overrides = {"workload.trace": trace, "cluster.nodes": nodes, "hub.transport": "inline"}
    summary = run("replay", overrides).summary
    assert (summary["completed"], summary["avg_jct"]) == (82_247, avg_jct)
    assert summary["makespan"] == 9_408_754
