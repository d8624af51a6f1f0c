"""The real kube-scheduler, on cases that are worked out here."""

import json
from pathlib import Path

import psutil
import pytest

from emulator import Emulation, InputError, RunError
from emulator.runtime.replay import replay
from emulator.runtime.resume import Branch, Resume
from tests.bridges.programs import alive
from tests.helpers import (
    ROOT,
    assert_sound,
    cli_process,
    csv_rows,
    emulate,
    new_folder,
    rigid,
    run,
    run_attached,
    settings,
    wait_for,
)

pytestmark = pytest.mark.usefixtures("kube_scheduler")
KUBE = {"scheduler.policy": "kube-scheduler"}
HEADER = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
BUSY = {
    "seed": 3,
    "cluster": {"nodes": 3, "gpu": 4},
    "workload": {"trace": "busy.csv"},
    "faults": {"failure_interval": 1500, "repair_time": 200},
}


def scheduled(specs, cluster, tables=None, **options):
    """The summary, each job's record, and the nodes that each job had first."""
    scheduler = {"policy": "kube-scheduler", "options": options}
    emulation = emulate(
        specs, params={"cluster": cluster, "scheduler": scheduler, **(tables or {})}
    )
    summary, nodes = assert_sound(emulation), {}
    assert summary["counters"]["kube_strays"] == 0
    for row in emulation.records.allocations:
        nodes.setdefault(row.job, {node: count for node, _, count in row.placement})
    return summary, {job["id"]: job for job in emulation.records.jobs}, nodes


def pod(name, submit, gpus, duration, **fields):
    return rigid(name, submit, gpus, duration, tasks=1, **fields)


def times(jobs, field="started"):
    return {name: job[field] for name, job in jobs.items()}


@pytest.mark.parametrize(("strategy", "whole_node_starts"), [("most", 2), ("least", 100)])
def test_the_users_scoring_strategy_decides(strategy, whole_node_starts):
    specs = [pod("a", 0, 1, 100), pod("b", 1, 1, 100), pod("whole", 2, 4, 10)]
    config = str(ROOT / f"examples/kubernetes/{strategy}-allocated.yaml")
    _, jobs, _ = scheduled(specs, {"nodes": 2, "gpu": 4}, config=config)
    assert jobs["whole"]["started"] == whole_node_starts


def test_a_victim_loses_its_whole_job_and_a_lower_pod_takes_what_is_left():
    specs = [
        rigid("victim", 0, 4, 100, priority=1),
        pod("lowest", 5, 2, 10, priority=0),
        pod("urgent", 10, 1, 50, priority=9),
    ]
    summary, jobs, _ = scheduled(specs, {"nodes": 1, "gpu": 4})
    assert times(jobs) == {"victim": 0, "urgent": 10, "lowest": 10}
    assert (jobs["victim"]["restarts"], jobs["victim"]["finished"]) == (1, 150)
    assert summary["counters"]["kube_preemptions"] == 1


def test_a_gang_that_is_rolled_back_preempts_nobody():
    specs = [
        pod("peer", 0, 1, 100, priority=9),
        pod("low", 0, 3, 50, priority=0),
        rigid("gang", 10, 4, 10, priority=9),
    ]
    summary, jobs, _ = scheduled(specs, {"nodes": 1, "gpu": 4})
    assert times(jobs, "finished") == {"peer": 100, "low": 50, "gang": 110}
    assert summary["counters"]["kube_preemptions"] == 0
    assert summary["counters"]["kube_partial_placements"] == 1


@pytest.mark.parametrize(("gangs", "small_starts"), [("rollback", 2), ("hold", 110)])
def test_held_pods_keep_others_out(gangs, small_starts):
    specs = [rigid("first", 0, 2, 100), rigid("gang", 1, 4, 10), rigid("small", 2, 1, 5)]
    summary, jobs, _ = scheduled(specs, {"nodes": 1, "gpu": 4}, gangs=gangs)
    assert times(jobs) == {"first": 0, "gang": 100, "small": small_starts}
    assert summary["counters"]["kube_partial_placements"] == (gangs == "hold")


def test_held_pods_can_deadlock_and_the_log_says_so():
    specs = [pod("first", 0, 1, 100), rigid("wide", 1, 8, 10, tasks=2), rigid("many", 2, 8, 10)]
    overrides = KUBE | {"scheduler.options.gangs": "hold"}
    emulation = emulate(specs, overrides, params={"cluster": {"nodes": 2, "gpu": 4}})
    assert "no job has advanced" in emulation.finish()["reason"]
    assert "jobs hold pods that others need" in str(emulation.records.log)


def test_each_constraint_of_the_engine_is_kept():
    groups = [
        {"nodes": 2, "gpu": 4, "gpu_type": "T4", "partitions": ["a"]},
        {"nodes": 2, "gpu": 4, "gpu_type": "A100", "partitions": ["b"], "features": ["ib"]},
        {"nodes": 1, "gpu_counts": {"A100": 2, "K80": 2}},
    ]
    asked = {
        "typed": {"gpus": 8, "gpu_types": "A100"},
        "featured": {"gpus": 8, "features": "ib"},
        "named": {"gpus": 2, "only_nodes": "node1|node4", "excluded_nodes": "node4"},
        "partitioned": {"gpus": 8, "partitions": "a|b"},
        "spread": {"gpus": 3, "min_nodes": 3, "node_cpus": 6, "cpus": 18},
        "packed": {"gpus": 8, "max_nodes": 2},
        "thin": {"gpus": 4, "tasks_per_node": 1},
        "racked": {"gpus": 8, "required": "rack"},
        "near": {"gpus": 3, "preferred": "node"},
        "mixed": {"gpus": 1, "gpu_types": "K80"},
    }
    specs = [rigid(name, 100 * n, duration=50, **asked[name]) for n, name in enumerate(asked)]
    specs += [pod("guest", 2000, 1, 50, only_nodes="node0")]
    specs += [pod("alone", 2001, 1, 50, only_nodes="node0", exclusive=True)]
    specs += [pod("late", 2060, 1, 50, only_nodes="node0")]
    topology = {"topology": {"levels": [{"name": "rack", "size": 2}]}}
    _, jobs, nodes = scheduled(specs, {"groups": groups, "cpu": 8}, topology)
    assert nodes["typed"] == nodes["featured"] == {2: 4, 3: 4}
    assert nodes["named"] == {1: 2}
    assert {frozenset(nodes[name]) for name in ("partitioned", "racked")} <= {
        frozenset({0, 1}),
        frozenset({2, 3}),
    }
    assert [len(nodes[name]) for name in ("spread", "packed", "thin", "near")] == [3, 2, 4, 1]
    assert (jobs["alone"]["started"], jobs["late"]["started"]) == (2050, 2100)
    assert [name for name, job in jobs.items() if job["status"] != "completed"] == ["mixed"]


def test_a_job_with_a_model_gets_gpus_of_one_type():
    overrides = KUBE | {"workload.jobs": 12, "scheduler.options": {}}
    summary = assert_sound(Emulation("gavel", overrides))
    assert summary["completed"] == 12


def test_a_part_of_a_gpu_takes_a_whole_one_and_the_log_says_so():
    Path("jobs.csv").write_text(
        "id,submit,gpus,tasks,duration\na,0,0.5,1,10\nb,0,0.5,1,10\nhalves,0,1,2,10\n"
    )
    folder = run(
        {"cluster": {"nodes": 1, "gpu": 1}, "workload": {"trace": "jobs.csv"}}, KUBE
    ).folder
    rows = {row["id"]: row for row in csv_rows(folder / "jobs.csv")}
    assert (float(rows["b"]["started"]), rows["halves"]["status"]) == (10, "rejected")
    log = (folder / "run.log").read_text()
    assert "GPUs are not shared" in log and "each of its tasks takes a whole GPU" in log


def test_taints_repel_and_labels_select():
    def node(name, gpus, taint, **labels):
        return {
            "kind": "Node",
            "metadata": {"name": name, "labels": labels},
            "spec": {"taints": [{"key": taint, "effect": "NoSchedule"}] if taint else []},
            "status": {"allocatable": {"cpu": "4", "memory": "8Gi", "nvidia.com/gpu": gpus}},
        }

    items = [
        node("control", "0", "node-role.kubernetes.io/control-plane"),
        node("gpu", "4", "nvidia.com/gpu"),
        node("dedicated", "0", "pool", pool="ml"),
        node("plain", "0", None),
        node("spot", "0", "spot"),
    ]
    Path("nodes.json").write_text(json.dumps({"kind": "List", "items": items}))
    specs = [rigid("cores", 0, 0, 10, cpus=8), rigid("too-many", 0, 0, 10, cpus=9)]
    specs += [pod("gpus", 0, 2, 10), pod("selects", 0, 0, 10, cpus=1, features="pool=ml")]
    _, jobs, nodes = scheduled(specs, {"node_list": "nodes.json"}, tolerations=["spot"])
    assert nodes == {"cores": {3: 4, 4: 4}, "gpus": {1: 1}, "selects": {2: 1}}
    assert jobs["too-many"]["status"] == "rejected"


def test_the_seed_varies_ties_beyond_renaming_the_nodes():
    """On two like nodes, whether successive pods land together is the same under any names."""
    specs = [pod(str(n), 10 * n, 1, 5) for n in range(16)]
    patterns = set()
    for seed in range(3):
        _, _, nodes = scheduled(specs, {"nodes": 2, "gpu": 4}, {"seed": seed})
        patterns.add(tuple(nodes[str(n)] == nodes["0"] for n in range(16)))
    assert len(patterns) == 3


def test_a_run_repeats_attached_in_a_branch_and_in_a_replay():
    rows = (f"j{n},{40 * n},{1 + n % 5},{200 + 37 * n % 300},{n % 3}\n" for n in range(40))
    Path("busy.csv").write_text("id,submit,gpus,duration,priority\n" + "".join(rows))
    result = run(BUSY, KUBE | {"checkpoint.interval": 0})
    summary, branch = result.summary, new_folder()
    assert summary["counters"]["kube_preemptions"] and summary["refused"] == 0
    assert summary["counters"]["kube_strays"] == 0
    assert '"down"' in (result.folder / "cluster.jsonl").read_text()
    Branch(result.folder, 900, None, branch).run().check()
    folders = [result.folder, branch, run_attached(BUSY, {}, "kube-scheduler")]
    assert len({(folder / "allocations.csv").read_bytes() for folder in folders}) == 1
    assert replay(result.folder).difference is None


def test_it_listens_on_loopback_alone_and_dies_with_a_run_that_then_resumes_exactly():
    small = KUBE | {"workload.jobs": 20}
    paced = small | {"clock.speed": 200, "clock.slot": 60}
    with cli_process("run", "demo", *settings(paced), "--out", "out") as process:
        allocations = Path("out/allocations.csv")
        wait_for(lambda: allocations.exists() and "scheduled" in allocations.read_text())
        own = psutil.Process(process.pid)
        children = own.children(recursive=True)
        sockets = [each for member in (own, *children) for each in member.net_connections()]
        assert [each.laddr.ip for each in sockets if each.status == "LISTEN"] == ["127.0.0.1"]
        assert "kube-scheduler" in [child.name() for child in children]
    wait_for(lambda: not alive(children))
    Resume(Path("out"), {"clock.speed": "max"}).run().check()
    assert allocations.read_bytes() == (run("demo", small).folder / "allocations.csv").read_bytes()


def test_a_draining_node_keeps_its_pods_and_takes_no_more():
    specs = [pod("stays", 0, 1, 100), pod("urgent", 20, 1, 10, priority=9)]
    faults = {"faults": {"events": [{"time": 10, "type": "drain", "node": 0, "duration": 40}]}}
    _, jobs, _ = scheduled(specs, {"nodes": 1, "gpu": 2}, faults)
    assert times(jobs, "finished") == {"stays": 100, "urgent": 60}


def test_preemption_on_over_a_hundred_nodes_takes_the_pod_that_started_last():
    specs = [pod(f"low{n}", 0, 1, 1000) for n in range(130)]
    specs += [pod(f"high{n}", 1 + n, 1, 50, priority=5) for n in range(10)]
    _, jobs, _ = scheduled(specs, {"nodes": 130, "gpu": 1})
    assert {name for name, job in jobs.items() if job["restarts"]} == {
        f"low{n}" for n in range(120, 130)
    }


def test_it_takes_over_the_running_jobs_of_another_policy():
    Path("jobs.csv").write_text("id,submit,gpus,duration\na,0,3,100\nb,50,2,10\nc,60,1,10\n")
    first = run({"cluster": {"nodes": 1, "gpu": 4}, "workload": {"trace": "jobs.csv"}})
    Branch(first.folder, 20, KUBE, branch := new_folder()).run().check()
    starts = {row["id"]: float(row["started"]) for row in csv_rows(branch / "jobs.csv")}
    assert starts == {"a": 0, "b": 100, "c": 60}


def test_the_scheduler_judges_its_configuration_before_the_run():
    Path("config.yaml").write_text(
        HEADER + "profiles:\n- plugins: {score: {enabled: [{name: Nope}]}}"
    )
    with pytest.raises(InputError, match=r"(?s)config.yaml: .*does not accept.*Nope"):
        run("demo", KUBE | {"scheduler.options.config": "config.yaml"})
    assert list(Path().glob("run-*")) == []


def test_a_profile_that_ignores_gpus_fails_the_run():
    Path("config.yaml").write_text(
        HEADER + "profiles:\n- plugins: {multiPoint: {disabled: [{name: NodeResourcesFit}]}}"
    )
    with pytest.raises(RunError, match="put job b on node0, but there is no room"):
        scheduled(
            [pod("a", 0, 4, 9), pod("b", 1, 4, 9)], {"nodes": 1, "gpu": 4}, config="config.yaml"
        )


def test_a_day_of_alibabas_pods_runs_with_no_refusal(data):
    cluster = {"nodes": 2, "gpu": 8, "cpu": 128, "mem": 768}
    params = {"cluster": cluster, "workload": {"trace": str(data / "cases/pods-500.csv")}}
    config = {"scheduler.options.config": str(ROOT / "examples/kubernetes/least-allocated.yaml")}
    summary = run(params, KUBE | config).summary
    assert (summary["completed"], summary["refused"]) == (500, 0)
    assert summary["counters"]["kube_preemptions"] > 0
