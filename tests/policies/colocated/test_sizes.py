"""Single decisions on made-up views, worked out by hand."""

from emulator.cluster.nodes import Node
from emulator.cluster.shape import role
from emulator.config.fields import Origin
from emulator.jobs.elastic.batches import Limits
from emulator.policies import View
from emulator.policies.registry import policy_class, start_policy

NOW = 600.0
BATCH = 120
SCALES = (1e-9, 0.01, 1e-9, 1e-9, 1e-9, 1e-9, 1.0)
"""A fit whose time is all compute, so that goodput is proportional to GPUs."""
SLOW_NETWORK = (1e-9, 0.01, 100.0, 1e-9, 1e-9, 1e-9, 1.0)
FLAT = (1.0, 1e-9, 1e-9, 1e-9, 1e-9, 1e-9, 1.0)
"""A fit whose step time is fixed, so that more GPUs are of no use."""


def job(name, speeds=(1,), steps=100, gpus=8, fit=None, measured=0, on=(), **fields):
    """`speeds` are steps a second on 1, 2, ... GPUs. `measured` is its largest size so far."""
    return {
        "id": name,
        "kind": "elastic",
        "submitted": 0.0,
        "placement": [(node, "worker", count) for node, count in on],
        "shape": gpus,
        "roles": {"worker": role({"gpu": 1}, gpus, 1, 64)},
        "constraints": {},
        "restart_delay": 200.0,
        "restarts": 0,
        "attained": [0.0, NOW, 0.0],
        "batch_size": BATCH,
        "limits": Limits(BATCH, BATCH, 1, BATCH)._asdict(),
        "observed": {
            "epoch": 0,
            "batch_size": BATCH,
            "steps": [[1, measured, 1, 1.0, 0.0]] if fit else [],
            "gradients": fit and [1.0, 0.0],
            "fit": fit,
        },
        "truth": {"iterations": [0, steps], "step_times": [1 / speed for speed in speeds]},
        **fields,
    }


def decide(policy, jobs, gpus, held=0, **options):
    """On nodes with these `gpus`, of which the first has `held` more for pods."""
    nodes = [
        {**Node(n, {"gpu": count}).describe(), "held": {}, "shared": []}
        for n, count in enumerate(gpus)
    ]
    nodes[0]["held"] = {"gpu": held} if held else {}
    jobs = [{**fields, "order": order} for order, fields in enumerate(jobs)]
    placements = {fields["id"]: fields["placement"] for fields in jobs}
    welcome = {"slot": 60.0, "start_delay": 0.0, "max_nodes": None, "nodes": nodes, "jobs": jobs}
    view = View(NOW, welcome)
    started = start_policy(policy_class(policy, ""), options, 1, Origin())
    allocate = started.decide(view).allocate
    return placements | {name: entry["placement"] for name, entry in allocate.items()}, allocate


def sizes(*arguments, **options):
    placements, _ = decide(*arguments, **options)
    return [sum(count for _, _, count in placement) for placement in placements.values()]


def test_deepboot_starts_an_unmeasured_job_on_one_gpu_with_a_tuned_batch():
    _, allocate = decide("deepboot", [job("a")], [4])
    assert allocate == {"a": {"batch_size": "auto", "placement": ((0, "worker", 1),)}}


def test_deepboot_at_most_doubles_the_largest_measured_size():
    assert sizes("deepboot", [job("a", fit=SCALES, measured=3)], [4, 4]) == [6]
    assert sizes("deepboot", [job("a", fit=SCALES, measured=3)], [4, 4], max_job_gpus=5) == [5]


def test_deepboot_keeps_a_job_with_a_slow_network_on_one_node():
    assert sizes("deepboot", [job("a", fit=SLOW_NETWORK, measured=4)], [4, 4]) == [4]


def test_deepboot_gives_gpus_to_the_job_that_scales_and_none_that_pods_hold():
    jobs = [job("flat", fit=FLAT, measured=4), job("scales", fit=SCALES, measured=4)]
    assert sizes("deepboot", jobs, [3, 4], held=1) == [1, 6]


def test_deepboot_grows_a_job_only_if_that_outweighs_its_restarts():
    # From 4 GPUs to 5 pays while (600 - 10 * restarts) / 610 > 4 / 5, so up to 11 restarts.
    def grown(restarts, **options):
        running = job("a", fit=SCALES, measured=4, on=[(0, 4)], restarts=restarts)
        return sizes("deepboot", [running], [5], **options)

    assert (grown(11), grown(12)) == ([5], [4])
    assert grown(0, own_restart_delay=True) == [4]  # 600 / 800
    assert grown(12, restart_penalty=0.0) == [5]


def test_changed_jobs_are_placed_smallest_first_on_the_tightest_node():
    jobs = [
        job("large", speeds=(1, 2, 3, 4, 5)),
        job("small", speeds=(1, 2)),
        job("stays", on=[(2, 1)]),
    ]
    placements, allocate = decide("afs", jobs, [4, 3, 3])
    assert placements["small"] == ((2, "worker", 2),)
    assert placements["large"] == ((0, "worker", 4), (1, "worker", 1))
    assert "stays" not in allocate


def test_afs_starts_the_shortest_jobs_first_and_of_equals_the_later():
    jobs = [job("a", steps=50), job("b", steps=10), job("c", steps=50), job("d", steps=99)]
    assert sizes("afs", jobs, [2]) == [0, 1, 1, 0]


def test_afs_gives_each_gpu_to_the_greatest_relative_gain():
    # Gains: a has 1/2, 1/3, 1/4; b has 3/8, 1/5.
    jobs = [job("a", speeds=(1, 2, 3, 4)), job("b", speeds=(10, 16, 20))]
    assert [sizes("afs", jobs, [gpus]) for gpus in (3, 4, 5, 6, 7)] == [
        [2, 1],
        [2, 2],
        [3, 2],
        [4, 2],
        [4, 3],
    ]


def test_afs_leaves_gpus_idle_beyond_a_jobs_limit_or_gain():
    assert sizes("afs", [job("a", speeds=(1, 2)), job("b", speeds=(1, 3, 2, 4))], [16]) == [2, 2]


def test_aryl_gives_short_jobs_their_base_gpu_before_long_ones_get_more():
    jobs = [job("long", steps=10**6), job("short", steps=1), job("middle", steps=10)]
    assert sizes("aryl", jobs, [2]) == [0, 1, 1]
    assert sizes("aryl", jobs, [6]) == [4, 1, 1]


def test_aryl_shares_the_rest_by_remaining_time_up_to_each_request():
    # The w-th GPU adds R / (w (w + 1)): 100, 50, 30, 20 for a, and 40, 20 for b.
    jobs = [job("a", steps=600, gpus=5), job("b", steps=240, gpus=3)]
    assert [sizes("aryl", jobs, [gpus]) for gpus in (4, 5, 6, 20)] == [
        [3, 1],
        [3, 2],
        [4, 2],
        [5, 3],
    ]
