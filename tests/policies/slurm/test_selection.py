import pytest

from tests.slurm.replays import Replay, conf, job


def nodes(*lines, partition="", parameters="CR_Core_Memory"):
    names = [f"NodeName=n{number} RealMemory=8000 {line}" for number, line in enumerate(lines, 1)]
    return "\n".join(
        [
            "SelectType=select/cons_tres",
            f"SelectTypeParameters={parameters}",
            *names,
            f"PartitionName=p Nodes=ALL Default=YES {partition}\n",
        ]
    )


@pytest.mark.parametrize(
    ("text", "chosen"),
    [
        (nodes("CPUs=8", "CPUs=4", "CPUs=4"), "n2"),
        (nodes("CPUs=8 Weight=1", "CPUs=4 Weight=2"), "n1"),
        (nodes("CPUs=4", "CPUs=8", partition="LLN=YES"), "n2"),
        (nodes("CPUs=4", "CPUs=8", parameters="CR_Core,CR_LLN"), "n2"),
    ],
)
def test_the_lightest_and_then_tightest_node_is_taken_unless_lln(text, chosen):
    assert Replay([job(1, 0, 9, "-c4")], text).nodes(1) == {chosen: 1}


def test_the_smallest_run_of_neighbours_that_covers_the_job_is_filled_in_order():
    text = nodes(*["CPUs=4"] * 3, "CPUs=4 Weight=9", *["CPUs=4"] * 2)
    assert Replay([job(1, 0, 9, "-n6", cpus=6)], text).nodes(1) == {"n5": 4, "n6": 2}


def test_a_node_count_is_exact_and_a_task_count_is_not():
    rows = [job(1, 0, 9, "-N3 -n4", nodes=3), job(2, 100, 9, "-n4")]
    run = Replay(rows, conf(nodes=3))
    assert (run.nodes(1), run.nodes(2)) == ({"n1": 2, "n2": 1, "n3": 1}, {"n1": 4})


def test_the_poorest_nodes_are_dropped_when_the_node_limit_comes_first():
    text = nodes("CPUs=2", "CPUs=2", "CPUs=8", "CPUs=8")
    assert Replay([job(1, 0, 9, "-N2 -n12", cpus=12, nodes=2)], text).nodes(1) == {"n3": 8, "n4": 4}


@pytest.mark.parametrize(("parameters", "together"), [("CR_Core", True), ("CR_Core_Memory", False)])
def test_memory_counts_only_if_the_site_says_so(parameters, together):
    rows = [job(n, 0, 100, "--mem=6000", cpus=1, tres="mem=6000M") for n in (1, 2)]
    assert (Replay(rows, nodes("CPUs=4", parameters=parameters)).start(2) < 100) == together


@pytest.mark.parametrize(
    ("text", "at_once"),
    [
        (nodes("CoresPerSocket=2 ThreadsPerCore=2", parameters="CR_CPU"), 3),
        (nodes("CoresPerSocket=2 ThreadsPerCore=2", parameters="CR_Core"), 2),
        (nodes("CPUs=4", partition="OverSubscribe=EXCLUSIVE"), 1),
        (nodes("CPUs=4").replace("cons_tres", "linear").replace("CR_Core_Memory", "CR_Memory"), 1),
    ],
)
def test_a_job_is_given_whole_cores_or_whole_nodes(text, at_once):
    run = Replay([job(n, 0, 100, cpus=1) for n in (1, 2, 3)], text)
    assert sum(run.start(n) < 100 for n in (1, 2, 3)) == at_once


def test_gpus_of_several_types_on_one_node_are_told_apart():
    def asking(name, sort):
        return job(name, 0, 100, cpus=1, tres=f"gres/gpu=1,gres/gpu:{sort}=1", minutes=2)

    rows = [asking(1, "a100"), asking(2, "t4"), asking(3, "a100")]
    run = Replay(rows, nodes("CPUs=4 Gres=gpu:a100:1,gpu:t4:2"))
    assert run.start(2) < 10 and run.start(3) > 100


def test_shards_share_a_gpu():
    rows = [job(n, 0, 100, cpus=1, tres="gres/shard=2") for n in (1, 2, 3)]
    run = Replay(rows, nodes("CPUs=4 Gres=gpu:1,shard:4"))
    assert run.start(2) < 10 and run.start(3) > 100 and run[1]["gpu_seconds"] == 50
