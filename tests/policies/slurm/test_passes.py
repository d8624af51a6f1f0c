"""The main pass and backfill, on cases worked out from Slurm's manual."""

import pytest

from tests.slurm.replays import Replay, conf, job

BUILTIN = "SchedulerType=sched/builtin"
# One of two nodes is busy until 300, with a limit of 600, and the next job needs both.
BLOCKED = [job(1, 0, 300), job(2, 10, 50, "-N2", cpus=8, nodes=2)]


def test_a_waiting_job_blocks_its_partition_in_the_main_pass():
    run = Replay([*BLOCKED, job(3, 20, 30, minutes=1)], conf(BUILTIN))
    assert run.order() == ["1", "2", "3"]
    assert (run.reasons(2), run.reasons(3)[0]) == (["Resources"], "Priority")


def test_its_nodes_are_withdrawn_from_other_partitions_too():
    text = conf(BUILTIN, "NodeName=x1 CPUs=4 RealMemory=8000", "PartitionName=q Nodes=n2,x1")
    run = Replay([*BLOCKED, job(3, 20, 30, Partition="q"), job(4, 20, 30, Partition="q")], text)
    assert run.nodes(3) == run.nodes(4) == {"x1": 1}
    assert run.starts_at(4, 50)


def test_a_higher_tier_goes_first():
    text = conf("PartitionName=q Nodes=n1 PriorityTier=2", nodes=1)
    run = Replay([job(1, 0, 60), job(2, 10, 60), job(3, 20, 60, Partition="q")], text)
    assert run.order() == ["1", "3", "2"]


def test_a_job_in_two_partitions_takes_whichever_is_free():
    text = conf("NodeName=x1 CPUs=4 RealMemory=8000", "PartitionName=q Nodes=x1", nodes=1)
    assert Replay([job(1, 0, 99), job(2, 10, 9, "-p p,q")], text).nodes(2) == {"x1": 1}


def test_submissions_wait_for_the_batch_delay():
    text = conf(BUILTIN, nodes=3, options="batch_sched_delay=20,sched_interval=1000")
    run = Replay([job(9, 0, 1), job(1, 100, 500), job(2, 103, 500), job(3, 110, 500)], text)
    assert run.start(2) == run.start(3) == run.start(1) + 20


def test_only_the_periodic_pass_looks_beyond_the_queue_depth():
    options = "default_queue_depth=1,sched_interval=100"
    text = conf(BUILTIN, nodes=3, options=options)
    starts = [
        Replay([job(n, 0, 500) for n in (1, 2, 3)], text, {"seed": seed}).start(3)
        for seed in range(4)
    ]
    assert max(starts) <= 100 and len(set(starts)) == 4 and max(starts) > 10


@pytest.mark.parametrize(("options", "at_once"), [("", True), ("defer", False)])
def test_srun_is_tried_at_submission_unless_deferred(options, at_once):
    row = job(1, 0, 9) | {"SubmitLine": "srun -c4 hostname"}
    assert (Replay([row], conf(options=options)).start(1) == 0) == at_once


def test_srun_does_not_overtake_a_job_that_waits_for_its_nodes():
    row = job(3, 20, 30) | {"SubmitLine": "srun -c4 hostname"}
    assert Replay([*BLOCKED, row], conf(BUILTIN)).order() == ["1", "2", "3"]


@pytest.mark.parametrize(("minutes", "order"), [(9, "132"), (10, "123")])
def test_backfill_goes_by_limits_and_not_by_run_times(minutes, order):
    assert Replay([*BLOCKED, job(3, 20, 30, minutes=minutes)]).order() == list(order)


def test_a_promise_closes_whole_nodes():
    rows = [job(1, 0, 300, cpus=2), job(2, 10, 50, cpus=3), job(3, 20, 30, cpus=1, minutes=30)]
    assert Replay(rows, conf(nodes=1)).starts_at(3, 300, within=2 * 4)


# Job 3 is promised n1 and n2 at 600, and job 4 all three nodes after it. n3 is idle meanwhile.
SECOND_PROMISE = [
    job(1, 0, 600, "-N2 -w n[1-2]", cpus=8, nodes=2),
    job(3, 10, 600, "-N2 -w n[1-2]", cpus=8, nodes=2, User="bob"),
    job(4, 11, 600, "-N3", cpus=12, nodes=3, User="bob"),
    job(5, 20, 30, minutes=60, User="cy"),
]


@pytest.mark.parametrize(
    ("options", "overtakes"),
    [
        ("", False),
        ("bf_job_part_count_reserve=1", True),
        ("bf_max_job_user=1", True),
        ("bf_max_job_assoc=1", True),
        ("bf_max_job_user_part=1", True),
        ("bf_max_job_user=2", False),
        ("bf_window=15", True),
        ("bf_min_age_reserve=100", True),
        ("bf_min_prio_reserve=4294901758", True),
    ],
)
def test_every_waiting_job_gets_a_promise_unless_an_option_denies_it(options, overtakes):
    assert Replay(SECOND_PROMISE, conf(nodes=3, options=options)).starts_at(5, 20) == overtakes


@pytest.mark.parametrize("option", ["bf_max_job_test", "bf_max_job_part"])
def test_backfill_tries_only_so_many_jobs(option):
    rows = [*BLOCKED, job(3, 20, 30, minutes=1)]
    assert Replay(rows, conf(options=f"{option}=2")).starts_at(3, 20)
    assert Replay(rows, conf(options=f"{option}=1")).start(3) > 300


def test_backfill_starts_only_so_many_jobs_a_pass():
    rows = [*BLOCKED, *(job(n, 20, 30, cpus=1, minutes=1) for n in (3, 4))]
    run = Replay(rows, conf(options="bf_max_job_start=1"))
    assert run.start(4) == run.start(3) + 3


@pytest.mark.parametrize(("options", "overtakes"), [("", False), ("bf_one_resv_per_job", True)])
def test_each_of_a_jobs_partitions_gets_a_promise(options, overtakes):
    text = conf(
        "NodeName=x1 CPUs=4 RealMemory=8000", "PartitionName=q Nodes=x1", nodes=1, options=options
    )
    rows = [job(1, 0, 500), job(2, 0, 500, cpus=2, Partition="q"), job(3, 10, 50, "-p p,q")]
    run = Replay([*rows, job(4, 20, 30, cpus=1, minutes=30, Partition="q")], text)
    assert run.starts_at(4, 20) == overtakes


@pytest.mark.parametrize(("most", "overtakes"), [(2, False), (1, True)])
def test_an_array_gets_only_so_many_promises(most, overtakes):
    rows = [job(1, 0, 500), job(2, 0, 500, cpus=3), job("3_1", 10, 50), job("3_2", 10, 50)]
    text = conf(options=f"bf_max_job_array_resv={most}")
    run = Replay([*rows, job(9, 20, 30, cpus=1, minutes=30)], text)
    assert run.starts_at(9, 20) == overtakes


@pytest.mark.parametrize("scheduler", ["", BUILTIN])
def test_the_parts_of_a_heterogeneous_job_start_together(scheduler):
    run = Replay([job(1, 0, 100), job("2+0", 10, 50), job("2+1", 10, 50)], conf(scheduler))
    assert run.start("2+0") == run.start("2+1") and run.starts_at("2+0", 100, within=8)


def test_passes_that_can_change_nothing_are_left_out():
    run = Replay([job(1, 0, 86400, minutes=1500), job(2, 1, 9)], conf(nodes=1))
    assert run.starts_at(2, 86400) and run.summary["decisions"] < 12
