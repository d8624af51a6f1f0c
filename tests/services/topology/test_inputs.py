from pathlib import Path

import pytest

from emulator.support.errors import InputError
from tests.helpers import emulate, finished_jobs, rigid, run
from tests.services.topology.cases import racks

TREE = """# two pods, under two top switches that count as one
SwitchName=top0 Switches=p[0-1] LinkSpeed=900
switchname=top1 SWITCHES=p1,p0
SwitchName=p0 Switches=s[0-1]
SwitchName=p1 Switches=s2
SwitchName=s0 Nodes=node[0,2]  # not neighbours
SwitchName=s1 Nodes=node[1,3]
SwitchName=s2 Nodes=node[4-7]
"""


def from_file(text, specs=(), **topology):
    Path("topology.conf").write_text(text)
    params = {"cluster": {"nodes": 8, "gpu": 8}, "topology": {"file": "topology.conf", **topology}}
    return emulate(specs or [rigid("a", 0, 1, 1)], params=params)


def domains(emulation, level):
    tree = emulation.next_decision().topology
    return {d.name: (d.nodes, d.uplink) for d in tree.domains if d.level == level}


def test_switches_become_levels_with_uplinks_from_the_params():
    levels = [{"name": "rack", "oversubscription": 4}, {"name": "pod", "uplink": 70}]
    emulation = from_file(TREE, node_uplink=100, levels=levels)
    assert emulation.next_decision().topology.levels == ("node", "rack", "pod", "cluster")
    expected = {"s0": ([0, 2], 50), "s1": ([1, 3], 50), "s2": ([4, 5, 6, 7], 100)}
    assert domains(emulation, "rack") == expected
    assert domains(emulation, "pod") == {"p0": ([0, 1, 2, 3], 70), "p1": ([4, 5, 6, 7], 70)}


def test_a_leaf_under_the_top_switch_has_no_uplink_of_the_level_that_it_skips():
    text = TREE.replace("SwitchName=p1 Switches=s2\n", "").replace("p[0-1]", "p0,s2")
    levels = [{"name": "rack"}, {"name": "pod", "uplink": 70}]
    emulation = from_file(text.replace("p1,", "s2,"), node_uplink=100, levels=levels)
    assert domains(emulation, "pod")["s2"] == ([4, 5, 6, 7], float("inf"))


def test_blocks_merge_by_their_sizes():
    text = "".join(f"BlockName=b{n} Nodes=node[{2 * n}-{2 * n + 1}]\n" for n in range(4))
    emulation = from_file(text + "BlockSizes=2,4\n")
    assert [nodes for nodes, _ in domains(emulation, "level0").values()][1] == [2, 3]
    halves = [nodes for nodes, _ in domains(emulation, "level1").values()]
    assert halves == [[0, 1, 2, 3], [4, 5, 6, 7]]


@pytest.mark.parametrize(
    "text",
    [
        "SwitchName=a Nodes=node[0-3]\nSwitchName=b Nodes=node[4-7]",
        "SwitchName=a Nodes=node[0-3]",
        "SwitchName=a Nodes=node[0-1]\nSwitchName=b Nodes=node[2-3]\nSwitchName=ab Switches=a,b\n"
        "SwitchName=c Nodes=node[4-7]",
    ],
)
def test_no_job_spans_trees_that_no_switch_joins(text):
    specs = [rigid("fits", 0, 32, 10), rigid("wide", 0, 40, 10, required="cluster")]
    jobs = finished_jobs(from_file(text, specs))
    assert (jobs["fits"]["status"], jobs["wide"]["status"]) == ("completed", "rejected")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SwitchName=a Switches=b\nSwitchName=b Switches=a", r"line \d: the switches form a cycle"),
        ("\nSwitchName=a Nodes=node[0-8]", "line 2: the cluster has no node 'node8'"),
        ("SwitchName=a Switches=b", "line 1: there is no switch 'b'"),
        ("SwitchName=a Nodes=node0\nSwitchName=a Nodes=node1", "line 2: .* is defined before"),
        ("SwitchName=a Nodes=node[0-1]\nSwitchName=b Nodes=node1", "line 2: 'node1' is under both"),
        ("SwitchName=a", "line 1: .* either Nodes or Switches"),
        ("SwitchName=a Nodez=node0", "line 1: Nodez"),
        ("SwitchName=a Nodes=node[0-", "line 1: .* bracket"),
        ("NodeName=node0", "line 1: .* should be SwitchName"),
        ("SwitchName=a Nodes=node0\nBlockName=b Nodes=node1", "line 2: .* is for blocks"),
        ("BlockName=b Nodes=node1\nBlockSizes=2,5", "line 2: .* a multiple"),
        ("# nothing", "no line of SwitchName"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(text, message):
    with pytest.raises(InputError, match=rf"topology\.conf: .*{message}"):
        from_file(text)


@pytest.mark.parametrize(
    ("topology", "message"),
    [
        ({"required": "rak"}, r'topology\.required.*did you mean "rack"'),
        ({"communication": 1.0}, r"topology\.communication"),
        ({"node_uplinks": {"A100": 5}}, r"node_uplinks\.A100: no group"),
        ({"levels": [{"name": "rack"}]}, r"levels\.0\.size: is required"),
        ({"levels": [{"name": "node", "size": 2}]}, "every tree has the level node"),
        ({"levels": [{"name": "a", "size": 2}] * 2}, "two levels are called a"),
        ({"levels": [{"name": "a", "size": 2, "uplink": 0}]}, r"levels\.0\.uplink"),
        ({"levels": [{"name": "a", "members": {"x": ["nod0"]}}]}, "has no 'nod0'"),
        ({"levels": [{"name": "a", "members": {"x": ["node0"], "y": ["node0"]}}]}, "in both"),
    ],
)
def test_bad_params_are_refused(topology, message):
    with pytest.raises(InputError, match=message):
        emulate([rigid("a", 0, 1, 1)], params=racks(**topology))


def replay(text, params=None, **overrides):
    Path("jobs.csv").write_text(text)
    return run(params or racks(uplink=50), {"workload.trace": "jobs.csv", **overrides})


HEADER = "id,submit,gpus,duration,communication,required\n"


def test_a_trace_gives_shares_and_levels():
    rows = "own,0,40,100,0.5,\nnone,500,40,100,0,\nusual,1000,40,100,,\nwide,1500,40,100,,Rack\n"
    result = replay(HEADER + rows)
    jobs = result.jobs.set_index("id")
    assert jobs["jct"][["own", "none", "usual"]].tolist() == [150, 100, 125]
    assert jobs["status"]["wide"] == "rejected"
    assert any("communication, required take effect" in note for note in result.about["notes"])


@pytest.mark.parametrize(
    ("cells", "message"),
    [(",pod", "required 'pod' is no level"), ("1.5,", "below 1"), ("-0.1,", "negative")],
)
def test_a_bad_cell_is_refused_with_its_line(cells, message):
    with pytest.raises(InputError, match=rf"jobs\.csv: line 3: .*{message}"):
        replay(f"{HEADER}a,0,8,1,,\nb,0,8,1,{cells}\n")


def test_without_a_topology_the_columns_mean_nothing():
    result = replay(HEADER + "a,0,16,100,high,yes\n", {"cluster": {"nodes": 2, "gpu": 8}})
    assert result.summary["avg_jct"] == 100 and "network_time" not in result.jobs
    assert any("ignored the columns 'communication'" in note for note in result.about["notes"])


def test_a_mapped_table_takes_them_through_its_columns():
    columns = {"submit": "at", "gpus": "n", "duration": "took", "communication": "net"}
    overrides = {"trace.columns": columns, "trace.time_unit": "s"}
    result = replay("at,n,took,net,required\n0,40,100,0.5,yes\n", **overrides)
    assert result.summary["avg_jct"] == 150


def test_the_file_names_the_nodes_of_a_list():
    Path("nodes.csv").write_text("name,gpu\na1,8\na2,4\nb1,8\nb2,4\n")
    lines = ["SwitchName=a Nodes=a[1-2]", "SwitchName=b Nodes=b[1-2]", "SwitchName=t Switches=a,b"]
    Path("topology.conf").write_text("\n".join(lines))
    params = {"cluster": {"node_list": "nodes.csv"}, "topology": {"file": "topology.conf"}}
    result = replay(HEADER + "x,0,12,100,,level0\ny,0,16,100,,level0\n", params)
    assert result.jobs.set_index("id")["status"].to_dict() == {"x": "completed", "y": "rejected"}
    assert result.allocations["placement"][0] == "0:worker:8 2:worker:4"


def test_the_file_names_the_nodes_of_a_slurm_site():
    Path("site").mkdir()
    Path("site/slurm.conf").write_text(
        "SelectType=select/cons_tres\nNodeName=n[1-4] CPUs=4\n"
        "PartitionName=all Nodes=n[1-4] Default=YES\n"
    )
    Path("site/jobs.psv").write_text(
        "JobID|Submit|Start|End|State|NCPUS|NNodes|Partition\n"
        "1|2024-01-01T00:00:00|2024-01-01T00:00:00|2024-01-01T00:01:40|COMPLETED|12|3|all\n"
    )
    lines = ["SwitchName=a Nodes=n[1-2]", "SwitchName=b Nodes=n[3-4]", "SwitchName=t Switches=a,b"]
    Path("site/topology.conf").write_text("\n".join(lines))
    topology = racks(levels=[{"name": "leaf", "uplink": 50}], file="site/topology.conf")["topology"]
    assert run({"slurm": {"site": "site"}, "topology": topology}).summary["avg_jct"] == 125
