"""Preemption, reservations and outages."""

import pytest

from tests.slurm.replays import Replay, conf, job

BY_TIER = (
    "PreemptType=preempt/partition_prio\nPreemptMode=REQUEUE\nAuthInfo=cred_expire=200\n"
    "PartitionName=urgent Nodes=ALL PriorityTier=2"
)
PAIR = [job(1, 0, 300), job(2, 100, 50, Partition="urgent")]


def date(seconds):
    return f"2027-01-15T08:{seconds // 60:02}:{seconds % 60:02}"


def test_a_requeued_job_loses_its_work_and_waits_for_its_credential_to_expire():
    run = Replay(PAIR, conf(BY_TIER, nodes=1))
    _, (again, _) = run.placements(1)
    assert run.starts_at(2, 100) and 301 <= again <= 309
    assert run[1]["finished"] == again + 300 and run.reasons(1) == ["BeginTime"]


def test_nothing_is_preempted_while_another_node_will_do():
    assert Replay(PAIR, conf(BY_TIER))[1]["restarts"] == 0


@pytest.mark.parametrize(
    ("line", "partition", "flags"),
    [("", "PreemptMode=CANCEL", ""), ("JobRequeue=0", "", ""), ("", "", "--no-requeue")],
)
def test_a_job_that_may_not_be_requeued_is_cancelled(line, partition, flags):
    run = Replay(
        [job(1, 0, 300, flags), PAIR[1]], conf(BY_TIER, line, nodes=1, partition=partition)
    )
    assert run[1]["status"] == "cancelled" and run.starts_at(2, 100)


@pytest.mark.parametrize(
    ("line", "partition", "start"),
    [("", "GraceTime=60", 160), ("PreemptExemptTime=3", "", 180), ("", "PreemptMode=OFF", 300)],
)
def test_grace_and_exempt_times_put_the_stop_off(line, partition, start):
    assert Replay(PAIR, conf(BY_TIER, line, nodes=1, partition=partition)).starts_at(2, start, 8)


def test_a_suspended_job_keeps_its_work():
    run = Replay(PAIR, conf(BY_TIER, nodes=1, partition="PreemptMode=SUSPEND"))
    assert run[1]["run_time"] == 300 and run.starts_at(2, 100)


def test_only_the_jobs_that_are_in_the_way_are_stopped():
    # Small jobs go first, but removing the one on n1 is of no use beside the urgent job there.
    rows = [job(1, 0, 500, cpus=1), job(2, 0, 500, cpus=3, Partition="urgent"), job(3, 10, 500)]
    rows[1]["SubmitLine"] = "sbatch -w n1 job.sh"
    run = Replay([*rows, job(4, 100, 50, Partition="urgent")], conf(BY_TIER))
    assert [run[n]["restarts"] for n in (1, 2, 3)] == [0, 0, 1]


def test_a_qos_preempts_those_that_it_lists_the_lowest_first():
    table = "Name|Priority|Preempt\nnormal|9|low,lower\nlow|2|\nlower|1|\nsafe|0|\n"
    rows = [job(n, 0, 500, QOS=name) for n, name in enumerate(("safe", "low", "lower"), 1)]
    text = conf("PreemptType=preempt/qos\nPreemptMode=REQUEUE", nodes=3)
    run = Replay([*rows, job(4, 100, 50)], text, qos_psv=table)
    assert [run[n]["restarts"] for n in (1, 2, 3)] == [0, 0, 1]


def test_a_job_that_could_preempt_another_is_queued_before_it():
    table = "Name|Priority|Preempt\nnormal|0|low\nlow|0|\n"
    rows = [job(1, 0, 100), job(2, 10, 50, QOS="low"), job(3, 20, 50)]
    run = Replay(rows, conf("PreemptType=preempt/qos\nPreemptMode=REQUEUE", nodes=1), qos_psv=table)
    assert run.order() == ["1", "3", "2"] and run[2]["restarts"] == 0


def test_nodes_empty_ahead_of_a_reservation_and_serve_only_its_jobs():
    table = f"Name|TimeStart|TimeEnd|NodeName|Flags\nclass|{date(300)}|{date(900)}|n1|\n"
    rows = [job(1, 0, 9), job(2, 10, 9, minutes=4), job(3, 20, 9, "--reservation=class")]
    run = Replay(rows, conf("SchedulerType=sched/builtin", nodes=1), reservations_psv=table)
    assert run.starts_at(1, 900, 6) and run.starts_at(2, 10) and run.starts_at(3, 300, 6)
    assert (run.reasons(1), run.reasons(3)) == (["ReqNodeNotAvail"], ["Reservation"])


@pytest.mark.parametrize(("state", "restarts"), [("DRAIN", 0), ("DOWN", 1)])
def test_a_drained_node_finishes_its_jobs_and_one_that_goes_down_loses_them(state, restarts):
    table = f"NodeName|TimeStart|TimeEnd|State\nn1|{date(50)}|{date(400)}|{state}\n"
    run = Replay([job(1, 0, 100, cpus=1), job(2, 60, 9, cpus=1)], conf(nodes=1), events_psv=table)
    assert run.starts_at(2, 400)
    assert (run[1]["restarts"], run[1]["finished"] > 500) == (restarts, bool(restarts))
