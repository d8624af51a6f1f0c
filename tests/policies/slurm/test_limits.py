import pytest

from tests.slurm.replays import Replay, conf, job

ENFORCED = "AccountingStorageEnforce=limits"
TWO = [job(1, 0, 100, cpus=2), job(2, 0, 100, cpus=2)]


def dump(top="", lab="", ann=""):
    return (
        f"Cluster - 'c'\nParent - 'root'\nAccount - 'top'{top}\nParent - 'top'\n"
        f"Account - 'lab'{lab}\nParent - 'lab'\nUser - 'ann'{ann}\nUser - 'bob'\n"
    )


def qos(**rows):
    columns = sorted({column for row in rows.values() for column in row})
    lines = [["Name", *columns], *([n, *(r.get(c, "") for c in columns)] for n, r in rows.items())]
    return "".join("|".join(line) + "\n" for line in lines)


@pytest.mark.parametrize(
    ("column", "value", "reason"),
    [
        ("GrpJobs", "1", "QOSGrpJobsLimit"),
        ("GrpTRES", "cpu=3", "QOSGrpCpuLimit"),
        ("MaxJobsPU", "1", "QOSMaxJobsPerUserLimit"),
        ("MaxTRESPU", "cpu=3", "QOSMaxCpuPerUserLimit"),
        ("MaxJobsPA", "1", "MaxJobsPerAccount"),
        ("MaxTRESPA", "cpu=3", "MaxCpuPerAccount"),
        ("GrpTRESRunMins", "cpu=21", "QOSGrpCPURunMinutesLimit"),
    ],
)
def test_a_qos_limit_holds_a_job_and_blocks_nobody(column, value, reason):
    rows = [*TWO, job(3, 10, 9, QOS="other")]
    run = Replay(rows, conf(ENFORCED), qos_psv=qos(normal={column: value}, other={}))
    assert run.starts_at(2, 100, 8) and run.starts_at(3, 10) and run.reasons(2) == [reason]


@pytest.mark.parametrize(
    ("limits", "reason"),
    [
        ({"ann": ":MaxJobs=1"}, "AssocMaxJobsLimit"),
        ({"top": ":MaxJobs=1"}, "AssocMaxJobsLimit"),
        ({"top": ":MaxJobs=1", "ann": ":MaxJobs=2"}, None),
        ({"top": ":GrpTRES=cpu=3", "lab": ":GrpTRES=cpu=8"}, "AssocGrpCpuLimit"),
        ({"lab": ":GrpJobs=1"}, "AssocGrpJobsLimit"),
        ({"lab": ":GrpTRES=node=1"}, None),  # both are on one node
    ],
)
def test_the_nearest_association_decides_but_every_group_limit_holds(limits, reason):
    assert Replay(TWO, conf(ENFORCED), c_cfg=dump(**limits)).reasons(2) == [reason] * bool(reason)


def test_an_inherited_limit_is_each_users_own_and_a_group_limit_is_shared():
    rows = [job(1, 0, 100), job(2, 0, 100, User="bob")]
    assert Replay(rows, conf(ENFORCED), c_cfg=dump(lab=":MaxJobs=1")).start(2) < 100
    assert Replay(rows, conf(ENFORCED), c_cfg=dump(lab=":GrpJobs=1")).start(2) > 100


def test_limits_hold_only_if_they_are_enforced():
    assert Replay(TWO, qos_psv=qos(normal={"MaxJobsPU": "1"})).start(2) < 100


@pytest.mark.parametrize(("flags", "held"), [("", False), ("OverPartQOS", True)])
def test_the_first_that_sets_a_limit_decides_though_a_later_one_is_tighter(flags, held):
    table = qos(part={"MaxJobsPU": "2"}, normal={"MaxJobsPU": "1", "Flags": flags})
    text = conf(ENFORCED, partition="QOS=part")
    assert (Replay(TWO, text, qos_psv=table, c_cfg=dump(ann=":MaxJobs=1")).start(2) > 100) == held


def test_run_minutes_free_up_as_jobs_near_their_limits():
    # The second job's 20 CPU minutes fit in 30 once the first has 10 left, after 5 minutes.
    rows = [job(1, 0, 590, cpus=2), job(2, 0, 9, cpus=2)]
    run = Replay(rows, conf(ENFORCED), c_cfg=dump(lab=":GrpTRESRunMins=cpu=30"))
    assert run.starts_at(2, 300, 8)


def test_assoc_limit_stop_lets_a_held_job_block():
    rows = [*TWO, job(3, 10, 9, User="bob")]
    text = conf(ENFORCED, "SchedulerType=sched/builtin", options="assoc_limit_stop")
    assert Replay(rows, text, c_cfg=dump(ann=":MaxJobs=1")).start(3) > 100


@pytest.mark.parametrize(
    ("limit", "words"),
    [
        ({"MaxTRES": "cpu=1"}, "pending for ever (QOSMaxCpuPerJobLimit)"),
        ({"MaxTRES": "cpu=1", "Flags": "DenyOnLimit"}, "refuse it (QOSMaxCpuPerJobLimit)"),
        ({"MaxWall": "00:05:00"}, "(QOSMaxWallDurationPerJobLimit)"),
        ({"GrpTRES": "cpu=1"}, "(QOSGrpCpuLimit)"),
    ],
)
def test_a_job_that_breaks_a_limit_on_its_own_is_rejected(limit, words):
    ended = Replay(TWO, conf(ENFORCED), qos_psv=qos(normal=limit))[1]
    assert ended["status"] == "rejected" and words in ended["reason"]


def test_a_submit_limit_refuses_jobs_only_if_a_what_if_brings_it():
    files = {"qos_psv": qos(normal={"MaxSubmitPU": "1"})}
    assert Replay(TWO, conf(ENFORCED), **files)[2]["status"] == "completed"
    what_if = {"slurm.set.qos.normal.MaxSubmitPU": 1}
    run = Replay(TWO, conf(ENFORCED), what_if, qos_psv=qos(normal={"MaxSubmitPU": "9"}))
    assert "QOSMaxSubmitJobPerUserLimit" in run[2]["reason"] and run[1]["status"] == "completed"
