"""A site's jobs as Slurm saw them, and what binds them under any policy."""

import gzip
import shutil

import pytest

from emulator import Emulation
from emulator.slurm.replay.features import alternatives
from emulator.slurm.replay.submit_line import Flags, Size, flags_of
from emulator.support.errors import InputError
from tests.slurm.replays import Replay, conf, job, ran, site, specs

FIFO = {"scheduler.policy": "fifo"}
RECORDED = {"scheduler.policy": "recorded"}
NEVER = {"Start": "None", "State": "CANCELLED by 0", "Eligible": 0}


@pytest.mark.parametrize(
    ("line", "flags"),
    [
        ("sbatch -N2-4 -n 8 -c2 x.sh", Flags(Size(8, 2, None, 2, 4))),
        (
            "/usr/bin/sbatch --nodes 2 --exclusive x.sh -N9",
            Flags(Size(None, None, None, 2, 2, None, True)),
        ),
        ("sbatch --exclusive=user --mem-per-cpu=1G x.sh", Flags(Size(memory_per="cpu"))),
        ("sbatch -vHp a,b --nice x.sh", Flags(partitions=("a", "b"), hold=True, nice=100)),
        ("sbatch -J 'a -N3' -a 1-9%2 --nice=-5 x.sh", Flags(throttle=2, nice=-5)),
        ("sbatch -t5 --wrap=sort -n 3 $(rm x)", Flags(time="5")),
        ("srun --pty -d afterok:3 bash", Flags(interactive=True, dependency="afterok:3")),
        ("launch -N3", Flags()),
        ("sbatch -N", Flags()),
    ],
)
def test_only_the_flags_before_the_script_are_read(line, flags):
    assert flags_of(line) == flags


def test_each_part_of_a_heterogeneous_job_has_its_own_flags():
    line = "sbatch -t5 -c2 : -pgpu -c3 x.sh"
    assert flags_of(line, 1) == Flags(Size(cpus_per_task=3), partitions=("gpu",), time="5")


@pytest.mark.parametrize(
    ("expression", "sets"),
    [("a&b", ["ab"]), ("a|b&c", ["ac", "bc"]), ("a&(b|c)", ["ab", "ac"]), ("[a*2&b*1]", [])],
)
def test_features_are_read_from_left_to_right(expression, sets):
    assert alternatives(expression) == [frozenset(each) for each in sets]


def test_pipes_in_constraints_and_blanks_in_a_name_are_kept_in_their_place():
    text = conf("NodeName=x1 CPUs=4 Features=b", "PartitionName=q Nodes=ALL")
    cells = {"JobName": "my job", "Partition": "q", "Constraints": "a|b", "Flags": "SchedMain"}
    found, _ = specs([job(1, 0, 9, "-J my job --nice=7 -C a|b", **cells)], text)
    assert (found["1"]["features"], found["1"]["slurm"]["nice"]) == ("a|b", 7)


@pytest.mark.parametrize("folder", ["E/forms", "oddities"])
def test_every_form_gives_the_same_jobs(data, tmp_path, folder):
    folder = data / "slurm" / folder

    def jobs(name):
        tables = {"slurm": {"site": str(data / "slurm" / folder.parts[-1].replace("forms", "E"))}}
        run = Emulation(tables, {"workload.trace": folder / name})
        return {spec["id"]: spec for spec in run.setup.workload.jobs()}

    def compared(found, fields):
        return {name: [spec.get(field) for field in fields] for name, spec in found.items()}

    # Without -D a requeued job has only its last run, and fixed widths cut ReqTRES short.
    sizes = ("cpus", "gpus", "mem", "gpu_types", "min_nodes", "exclusive", "tenant", "estimate")
    times = ("submit", "recorded_start", "cancel", "partition", "state")
    usual = jobs("usual.psv")
    for name in ("epoch.psv", "relative.psv", "units.psv"):
        fields = (*sizes, *times, "duration")
        assert compared(jobs(name), fields) == compared(usual, fields), name
    assert compared(jobs("fixed.txt"), times) == compared(usual, times)
    for name in ("all.psv", "steps.psv", "sacct.json.gz"):
        assert compared(jobs(name), sizes) == compared(usual, sizes), name


def test_an_export_taken_midway_has_its_pending_arrays_in_both_forms(data, tmp_path):
    shutil.copytree(data / "slurm" / "E", tmp_path / "site", ignore=shutil.ignore_patterns("jobs*"))
    (tmp_path / "site").chmod(0o700)
    forms, found = data / "slurm" / "E" / "forms", []
    for text in (
        (forms / "midway.psv").read_bytes(),
        gzip.decompress((forms / "midway.json.gz").read_bytes()),
    ):
        (tmp_path / "site" / "jobs.psv").write_bytes(text)
        run = Emulation("slurm", {"slurm.site": tmp_path / "site"})
        found.append(
            {spec["id"]: spec["fate"].get("throttle") for spec in run.setup.workload.jobs()}
        )
    assert found[0].keys() == found[1].keys() and found[0]["58_10"] == found[1]["58_1"] == 2


def test_odd_jobs_replay_as_they_ran(data):
    run = Emulation("slurm", {"slurm.site": data / "slurm" / "oddities", **RECORDED})
    run.finish()
    jobs = {each["id"]: each for each in run.records.jobs}
    assert all(each["started"] == each["recorded_start"] for each in jobs.values())
    assert (jobs["1"]["run_time"], jobs["2"]["restarts"], jobs["3"]["run_time"]) == (5, 1, 20)
    assert (jobs["15"]["status"], jobs["16_7"]["run_time"]) == ("completed", 120)


def test_partitions_bind_every_policy():
    text = conf("PartitionName=q Nodes=n2")
    run = Replay([job(n, 0, 100, Partition="q") for n in (1, 2)], text, FIFO)
    assert (run.start(2), run.nodes(2)) == (100, {"n2": 1})
    assert [run[2][name] for name in ("partition", "qos", "account", "user", "cpus", "nodes")] == [
        *("q", "normal", "lab", "ann", 4, 1)
    ]


def test_a_job_cancelled_while_pending_queues_until_then_and_runs_if_it_can():
    rows = [ran(1, 0, 0, 100), job(2, 0, 0, End=150, **NEVER), job(3, 0, 0, End=50, **NEVER)]
    run = Replay(rows, conf(nodes=1), FIFO)
    assert [(run[n]["status"], run[n]["run_time"]) for n in (2, 3)] == [
        ("cancelled", 50),
        ("cancelled", 0),
    ]
    assert Replay(rows, conf(nodes=3), RECORDED).order() == ["1"]


def test_a_job_that_was_running_at_the_export_runs_to_its_limit():
    rows = [ran(1, 0, 0, 20, End="Unknown", State="RUNNING"), ran(2, 5, 5, 9, "-d afterany:1")]
    run = Replay(rows, None, FIFO)
    assert (run[1]["finished"], run.start(2)) == (600, 600)


@pytest.mark.parametrize(
    ("state", "what_if", "ending"),
    [
        ("TIMEOUT", {}, ("timeout", 620)),
        ("TIMEOUT", {"MaxTime": 20}, ("timeout", 620)),
        ("COMPLETED", {}, ("completed", 620)),
        ("TIMEOUT", {"MaxTime": 5}, ("timeout", 300)),
        ("COMPLETED", {"MaxTime": 5}, ("timeout", 300)),
        ("COMPLETED", {"DefaultTime": 4}, ("timeout", 240)),
    ],
)
def test_a_job_keeps_its_run_time_unless_its_limit_is_lowered(state, what_if, ending):
    overrides = FIFO | {f"slurm.set.partition.p.{key}": value for key, value in what_if.items()}
    text = conf(partition="MaxTime=15 DefaultTime=10")
    ended = Replay([ran(1, 0, 0, 620, State=state)], text, overrides)[1]
    assert (ended["status"], ended["run_time"]) == ending


@pytest.mark.parametrize(("enforce", "status"), [("NO", "cancelled"), ("ANY", "rejected")])
def test_a_job_beyond_its_partitions_limits_waits_or_is_refused(enforce, status):
    rows = [job(1, 0, 0, "-t10", End=90, **NEVER), ran(2, 0, 0, 9, minutes=1)]
    run = Replay(rows, conf(f"EnforcePartLimits={enforce}", partition="MaxTime=5"), FIFO)
    assert (run[1]["status"], run.start(1), run.start(2)) == (status, None, 0)


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("State=DOWN", "PartitionDown"),
        ("MinNodes=2", "PartitionNodeLimit"),
        ("AllowAccounts=other", "AccountNotAllowed"),
        ("DenyQos=normal", "QOSNotAllowed"),
    ],
)
def test_a_job_that_really_ran_is_excused_from_the_sites_rules_but_not_a_what_ifs(setting, reason):
    rows = [ran(1, 0, 0, 9)]
    assert Replay(rows, conf(partition=setting), FIFO)[1]["status"] == "completed"
    key, value = setting.split("=")
    assert reason in Replay(rows, None, {f"slurm.set.partition.p.{key}": value})[1]["reason"]


def test_memory_beyond_max_mem_per_cpu_takes_more_cpus():
    found, _ = specs([job(1, 0, 9, cpus=1, tres="mem=6000M")], conf(partition="MaxMemPerCPU=2000"))
    assert found["1"]["cpus"] == 3


@pytest.mark.parametrize(
    ("dependency", "start"),
    [
        ("afterok:1", 100),
        ("afterany:1:2", 200),
        ("afterok:1,afternotok:2", 200),
        ("afterok:2?afterok:1", 100),
        ("after:2+1", 60),
        ("afterok:5", 400),
        ("aftercorr:5", 300),
        ("singleton", 200),
        ("afterok:777", 10),
        ("afterok:2", None),
        ("afternotok:1", None),
    ],
)
def test_dependencies_bind_every_policy(dependency, start):
    rows = [job(1, 0, 100), job(2, 0, 200, State="FAILED", JobName="x")]
    rows += [
        job("5_1", 0, 300),
        job("5_2", 0, 400),
        job("9_1", 10, 9, f"-d {dependency}", JobName="x"),
    ]
    run = Replay(rows, conf(nodes=5), FIFO)
    assert run.start("9_1") == start and (start or run["9_1"]["status"] == "cancelled")


def test_eligible_and_priority_do_not_leak_into_a_what_if():
    rows = [
        ran(1, 0, 500, 100, Priority=1),
        ran(2, 0, 600, 9, "-d afterok:1", Eligible=600, Priority=9),
    ]
    # Only Eligible shows that this array had a throttle.
    rows += [ran("3_1", 0, 700, 50, Priority=5), ran("3_2", 0, 750, 50, Eligible=750, Priority=5)]
    run = Replay(rows, None, FIFO)
    assert [run.start(name) for name in (1, 2, "3_1", "3_2")] == [0, 100, 0, 50]
    assert not any("priority" in spec for spec in specs(rows)[0].values())


def test_eligible_is_kept_where_nothing_else_explains_it():
    rows = [ran(1, 0, 90, 9, Eligible=80)]
    assert Replay(rows, None, FIFO).start(1) == 80 and "no cause" in specs(rows)[1]


def test_a_requeued_job_is_one_job_and_recorded_repeats_both_runs():
    rows = [ran(1, 0, 5, 30, State="PREEMPTED", NodeList="n2"), ran(1, 35, 90, 50, NodeList="n1")]
    assert Replay(rows, None, FIFO)[1]["finished"] == 50
    run = Replay(rows, None, RECORDED)
    assert run.placements(1) == [(5, {"n2": 1}), (90, {"n1": 1})] and run[1]["finished"] == 140


def test_a_scheduler_that_takes_turns_does_not_go_on_for_ever():
    text = conf("NodeName=g1 CPUs=4 Gres=gpu:1", "PartitionName=g Nodes=g1")
    rows = [job(n, 0, 500, Partition="g", tres="gres/gpu=1") for n in (1, 2)]
    run = Replay(rows, text, {"scheduler.policy": "las", "clock.slot": 60})
    assert "requeued 100 times" in run[1]["reason"]


@pytest.mark.parametrize("policy", ["slurm", "fifo"])
def test_jobs_that_were_active_when_the_window_began_are_carried_into_it(policy):
    rows = [ran(1, 0, 0, 50, NodeList="n1"), ran(2, 0, 10, 300, NodeList="n2")]
    rows += [ran(3, 20, 310, 9, "-w n2", NodeList="n2")]
    run = Replay(rows, None, {"trace.start": 100, "scheduler.policy": policy})
    assert run.placements(2) == [(0, {"n2": 1})] and run[2]["finished"] == 210
    assert run.starts_at(3, 210) and "1" not in run.jobs


def test_an_export_that_was_cut_begins_at_its_first_end():
    rows = [
        ran(7, 0, 0, 90_000, minutes=2000),
        ran(5000, 86_400, 86_400, 60),
        ran(5001, 86_500, 86_500, 9),
    ]
    found, notes = specs(rows)
    assert (found["7"]["duration"], found["5001"]["submit"]) == (3540, 40) and "sacct -S" in notes


def test_the_starting_usage_is_a_snapshots_less_what_the_window_added():
    text = conf("PriorityType=priority/multifactor", "PriorityDecayHalfLife=0")
    shares = "# 2027-01-15T08:10:00\nAccount|User|RawUsage\nlab||1400\n lab|ann|1400\n"
    run = Emulation(site([ran(1, 0, 0, 100)], text, sshare_txt=shares))
    assert run.next_decision().services["slurm"]["usage"] == [0, 0, 1400 - 4 * 100]


def test_what_no_longer_exists_is_kept_by_a_rule_and_counted():
    rows = [
        ran(1, 0, 0, 9, Partition="old", QOS="gone", Account="left"),
        ran(2, 0, 0, 9, Constraints="k80"),
    ]
    files = {
        "qos_psv": "Name|Priority\nnormal|0\n",
        "c_cfg": "Cluster - 'c'\nParent - 'root'\nAccount - 'lab'\n",
    }
    assert Replay(rows, **files).summary["completed"] == 2
    notes = specs(rows, **files)[1]
    for words in ("name a partition", "name a QOS", "ran, but fit no node"):
        assert f"1 of 2 jobs {words}" in notes
    assert "2 of 2 jobs name an account, or a user" in notes


@pytest.mark.parametrize(
    ("cpus", "nodes", "tres"),
    [(8, 2, "gres/gpu=3"), (3, 2, "mem=16000M"), (4, 1, "mem=7.82G"), (6, 2, "")],
)
def test_a_job_that_really_ran_fits(cpus, nodes, tres):
    text = conf("NodeName=g[1-2] CPUs=4 RealMemory=8003 Gres=gpu:2", "PartitionName=g Nodes=g[1-2]")
    rows = [ran(1, 0, 0, 9, cpus=cpus, nodes=nodes, tres=tres, Partition="g")]
    assert len(Replay(rows, text).nodes(1)) == nodes and "fit no node" not in specs(rows, text)[1]


@pytest.mark.parametrize(
    ("rows", "overrides", "cause"),
    [
        ([job("1_[1-999999999]", 0, 0)], {}, "line 2: the array .* has over"),
        ([job(1, "soon", 9)], {}, "no jobs to replay: 1 its submit time cannot be read"),
        ([job(1, 0, 9)], {"quotas.default": 4}, "quotas.*cannot be used with slurm.site"),
    ],
)
def test_bad_input_is_refused_with_its_cause(rows, overrides, cause):
    with pytest.raises(InputError, match=cause):
        Emulation(site(rows), overrides)
