"""Whole runs of training and requests on one cluster."""

import csv

import pytest

from emulator import Emulation
from emulator.engine.workload import Workload
from emulator.support.errors import InputError
from tests.helpers import assert_restores, assert_same_everywhere, assert_sound, finished_jobs
from tests.jobs.inference.cases import FAULTS, request
from tests.jobs.inference.invariants import audit

SMALL = {
    "cluster.nodes": 4,
    "cluster.gpu": 2,
    "workload.jobs": 5,
    "workload.load": 4.0,
    "workload.mix": {"cifar10": 1.0, "ncf": 0.5},
    "workload.requests": 80,
    "workload.services": 3,
}
UNLIKE = {
    "cluster.nodes": None,
    "cluster.groups": [{"nodes": 2, "gpu": 4}, {"nodes": 1, "gpu": 0}, {"nodes": 2, "speed": 0.5}],
}
JOINT = {"scheduler.policy": "pollux", "scheduler.options.joint": True}
OURS = ("deepboot", "afs", "aryl")
ALL = (*OURS, "tiresias", "optimus-oracle", "pollux", "headway", "fifo")


@pytest.mark.parametrize("lending", ["gpu", "node", "none"])
@pytest.mark.parametrize("policy", ALL)
def test_the_rules_of_pods_and_lending_hold_under_every_policy(policy, lending):
    emulation = Emulation(
        "deepboot", {**SMALL, "scheduler.policy": policy, "inference.lending": lending}
    )
    assert_sound(emulation)
    audit(emulation, 4, 2, lending)


@pytest.mark.parametrize("search", ["dynamic", "genetic"])
def test_the_joint_search_places_requests_itself_within_the_same_rules(search):
    options = {"joint": True, "search": search, "population": 12, "generations": 6}
    settings = {"scheduler.policy": "pollux", "scheduler.options": options}
    emulation = Emulation("deepboot", SMALL | settings)
    summary = assert_sound(emulation)
    audit(emulation, 4, 2, "gpu", eager=False)
    causes = {row[2] for row in emulation.records.allocations if row[1].startswith("request")}
    assert causes == {"scheduled", "cache hit", "completed"}
    assert summary["lending"]["gpus_taken_back"] == 0


@pytest.mark.parametrize("may_grow", [False, True])
def test_the_joint_search_grows_training_between_slots_only_if_allowed(may_grow):
    settings = {**SMALL, **JOINT, "scheduler.options.grow_between_slots": may_grow}
    emulation = Emulation("deepboot", settings)
    requests = emulation.finish()["by_kind"]["inference"]
    sizes, grew = {}, False
    for time, job, _, gpus, _, _ in emulation.records.allocations:
        grew |= not job.startswith("request") and time % 60 > 0 and gpus > sizes.get(job, 0)
        sizes[job] = gpus
    assert (grew, requests["p50_wait"]) == (may_grow, 0)


def test_a_policy_that_places_no_requests_is_refused_where_it_would_have_to():
    for policy in OURS:
        with pytest.raises(InputError, match=f"{policy} cannot schedule.*these can: .*pollux"):
            Emulation("deepboot", {"scheduler.policy": policy, "inference.placement": "scheduler"})


@pytest.mark.parametrize("policy", OURS)
def test_every_transport_and_an_attached_policy_agree(policy):
    assert_same_everywhere("deepboot", SMALL, policy)


def test_the_joint_search_is_the_same_attached():
    assert_same_everywhere("deepboot", SMALL | JOINT, "pollux")


@pytest.mark.parametrize("settings", [*({"scheduler.policy": name} for name in OURS), JOINT])
def test_a_policy_copes_with_faults_and_unlike_nodes_and_restores(settings):
    rarer = {key: value * 5 for key, value in FAULTS.items()}
    emulation = Emulation("deepboot", SMALL | UNLIKE | rarer | settings)
    assert assert_sound(emulation.fork())["completed"] == 85
    assert_restores(emulation, every=13)


def _elastic(name, application, batch):
    fields = {"application": application, "gpus": 4, "batch_size": batch}
    return {"id": name, "kind": "elastic", "submit": 0.0, **fields}


def _two_jobs_and_a_request(**overrides):
    """Each job has one node of four GPUs when a request arrives at 301 s."""
    specs = [_elastic("bert", "bert", 48), _elastic("cifar", "cifar10", 512), request("r", 301.0)]
    settings = {"cluster.nodes": 2, "scheduler.policy": "tiresias", "clock.until": 500}
    return Emulation("deepboot", settings | overrides, workload=Workload.of(specs))


@pytest.mark.parametrize(
    ("fast", "stalls"), [(True, 103 + 5 + (5 + 98 // 4)), (False, 103 + (360 - 301) + 103)]
)
def test_a_job_shrinks_for_a_request_and_regrows_with_its_models_delays(fast, stalls):
    # The pod ends with the request, and Tiresias restores the job's size at 360 s.
    emulation = _two_jobs_and_a_request(**{"training.fast_rescale": fast, "inference.cache": False})
    job = finished_jobs(emulation)["bert"]
    sizes = [(row[0], row[3]) for row in emulation.records.allocations if row[1] == "bert"]
    assert sizes == [(60, 4), (301, 3), (360, 4)]
    assert job["stall_time"] == stalls


def test_a_gpu_is_taken_from_the_job_whose_speedup_falls_least():
    busier = {"cluster.gpu": 4, "workload.jobs": 10, "workload.services": 12}
    emulation, taken = Emulation("deepboot", SMALL | busier | {"workload.requests": 200}), []
    world = emulation.world
    lending, goodput = world.services["lending"], world.kinds["elastic"].goodput
    take_back = lending.take_back

    def loss(job, node, fair_share):
        nodes, gpus = len(job.placement), int(job.gpus)
        fewer = nodes - ((node, "worker", 1) in job.placement)
        if (baseline := goodput(job, 1, fair_share)) is None:
            return 1 / fair_share
        return (goodput(job, nodes, gpus) - goodput(job, fewer, gpus - 1)) / baseline

    def checked(job, placement):
        fair_share = -(-16 // (len(world.jobs) + world.kinds["inference"].pods.idle))
        training = [each for each in world.jobs.values() if each.kind.name == "elastic"]
        losses = [loss(each, on, fair_share) for each in training for on, _, _ in each.placement]
        (node,) = {on for on, _, _ in set(job.placement) - set(placement)}
        assert loss(job, node, fair_share) == pytest.approx(min(losses), abs=1e-8)
        taken.append(max(losses) > min(losses) + 1e-3)
        take_back(job, placement)

    lending.take_back = checked
    emulation.finish()
    assert sum(taken) >= 10  # times that the choice mattered


@pytest.fixture(scope="module")
def on_small_csv(data):
    inputs = {
        "workload.trace": data / "deepboot" / "small.csv",
        "workload.profiles": data / "pollux" / "profiles",
    }
    known = {}

    def means(policy, lending, cache=True):
        if (policy, lending, cache) not in known:
            settings = {"scheduler.policy": policy, "inference.lending": lending}
            settings |= {"inference.cache": cache, "training.fast_rescale": cache}
            summary = Emulation("deepboot", inputs | settings).finish()
            assert (summary["completed"], summary["refused"]) == (3360, 0)
            kinds = summary["by_kind"]
            known[policy, lending, cache] = [kinds[k]["avg_jct"] for k in ("elastic", "inference")]
        return known[policy, lending, cache]

    return means


def _repaired(data, flags):
    with (data / "deepboot" / "expected.csv").open() as file:
        rows = {(row["variant"], row["original_flags"]): row for row in csv.DictReader(file)}
    return [float(rows["repaired", flags][name]) for name in ("avg_train_jct", "avg_infer_jct")]


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ("--policy dp --AISS 1 --AFE 1", ("deepboot", "gpu")),
        ("--policy afs --AISS 0 --AFE 0 --ARYL 1", ("afs", "node", False)),
        ("--policy optimus --AISS 1 --AFE 1 --ARYL 1", ("optimus-oracle", "node")),
        ("--policy tiresias --AISS 0 --AFE 0", ("tiresias", "gpu", False)),
        ("--policy tiresias --AISS 1 --AFE 1", ("tiresias", "gpu")),
    ],
)
def test_both_means_are_within_a_tenth_of_deepboots_simulator(data, on_small_csv, flags, settings):
    assert on_small_csv(*settings) == pytest.approx(_repaired(data, flags), rel=0.1)


def test_afs_with_the_cache_trains_as_the_original_and_serves_no_slower(data, on_small_csv):
    # The original plans over nodes that have pods; benchmarks/results/inference_defects.py
    # shows that this is what slows its requests.
    training, requests = on_small_csv("afs", "node")
    expected = _repaired(data, "--policy afs --AISS 1 --AFE 1 --ARYL 1")
    assert training == pytest.approx(expected[0], rel=0.1)
    assert requests <= expected[1]


def test_lending_gpus_cuts_training_jct_by_at_least_three_tenths(on_small_csv):
    assert on_small_csv("deepboot", "gpu")[0] <= 0.7 * on_small_csv("deepboot", "none")[0]


def test_aryl_starves_no_job(on_small_csv):
    assert on_small_csv("aryl", "node")[0] < 6000
