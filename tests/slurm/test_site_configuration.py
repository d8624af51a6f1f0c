import json
import re

import pytest

from emulator.slurm.cluster import node_groups
from emulator.slurm.hostlists import expand
from emulator.slurm.site import Site
from emulator.slurm.site_folder import read_site
from emulator.support.errors import InputError
from tests.slurm.sites import CONF, site_with, write_site


def records(path):
    """What `scontrol show` printed, as a dict for each paragraph."""
    paragraphs = path.read_text().strip().split("\n\n")
    return [dict(re.findall(r"(\w+)=(\S*)", paragraph)) for paragraph in paragraphs]


@pytest.mark.parametrize("name", "ABCDE")
def test_nodes_and_partitions_are_those_that_the_real_controller_shows(data, name):
    folder = data / "slurm" / name
    read = read_site(folder)
    assert [
        (node.name, node.cpus, node.memory, node.weight, ",".join(node.features) or "(null)")
        for node in read.site.nodes
    ] == [
        (
            r["NodeName"],
            int(r["CPUTot"]),
            int(r["RealMemory"]),
            int(r["Weight"]),
            r["ActiveFeatures"],
        )
        for r in records(folder / "scontrol-nodes.txt")
    ]
    for shown in records(folder / "scontrol-partitions.txt"):
        partition = read.site.partitions[shown["PartitionName"]]
        assert list(partition.nodes) == expand(shown["Nodes"])
        assert partition.tier == int(shown["PriorityTier"])
        assert partition.job_factor == int(shown["PriorityJobFactor"])
        assert partition.preempt_mode == shown["PreemptMode"].lower()
        assert partition.max_time == int(shown["MaxTime"][3:5]) * 60
        assert (read.site.default_partition == partition.name) == (shown["Default"] == "YES")
    assert read.notes == []
    assert Site.from_data(json.loads(json.dumps(read.site.to_data()))) == read.site


def test_a_configuration_means_the_same_however_it_is_written(tmp_path):
    untidy = (
        "# a comment\r\nclustername = lab # another\r\nSELECTTYPE=select/linear\r\n"
        "SelectType=cons_tres\r\nControlMachine=old\r\nNodeName=default Procs=8\r\n"
        "NodeName=DEFAULT RealMemory=16000\r\ninclude /nowhere/etc/%c-nodes.conf\r\n"
        'PartitionName=cpu \\\r\n   Nodes="n[1-2],n3,n4" default=yes MaxTime=59:01\r\n'
        "NodeSet=fast Nodes=g1\r\nPartitionName=gpu Nodes=fast MaxTime=INFINITE"
    )
    nodes = "NodeName=n[1-4]\nNodeName=g1 RealMemory=32000 Gres=gpu:2\n"
    gres = "NodeName=g1 Name=gpu Type=A100 File=/dev/nvidia[0-1]\n"
    folder = write_site(tmp_path / "b", untidy, **{"lab-nodes_conf": nodes, "gres_conf": gres})
    assert read_site(folder).site == site_with(tmp_path / "a").site


@pytest.mark.parametrize(
    ("text", "minutes"),
    [("90", 90), ("1:01", 2), ("2:30:00", 150), ("1-2", 1560), ("1-2:03", 1563), ("1-0:0:1", 1441)],
)
def test_times_are_rounded_up_to_minutes(tmp_path, text, minutes):
    partition = site_with(tmp_path, f"PartitionName=p MaxTime={text}").site.partitions["p"]
    assert partition.max_time == partition.default_time == minutes * 60


def test_a_node_offers_what_is_not_withheld(tmp_path):
    lines = (
        "NodeName=x1 Sockets=2 CoresPerSocket=4 ThreadsPerCore=2 CoreSpecCount=1 RealMemory=900"
        " MemSpecLimit=100 Gres=gpu:a:1,gpu:b:no_consume:2,shard:8 State=DRAIN\n"
        "NodeName=x2 Sockets=2 CoresPerSocket=4 ThreadsPerCore=2 CPUs=8\n"
        'DownNodes=n2 Reason="a fan"\n'
    )
    nodes = {node.name: node for node in site_with(tmp_path, lines).site.nodes}
    x1, x2 = nodes["x1"], nodes["x2"]
    assert (x1.cpus, x1.cpus_per_core, x1.memory, x1.shards) == (14, 2, 800, 8)
    assert x1.gpus == {"a": 1, "b": 2}
    assert (x2.cpus, x2.cpus_per_core) == (8, 1)
    assert [name for name, node in nodes.items() if not node.in_service] == ["n2", "x1"]


def test_a_partition_takes_what_it_leaves_out_from_the_cluster(tmp_path):
    lines = (
        "DefMemPerCPU=500\nPreemptMode=CANCEL\n"
        "PartitionName=none Nodes= Priority=7 PriorityTier=2\n"
        "PartitionName=all Nodes=ALL DefMemPerNode=2G PreemptMode=OFF Shared=EXCLUSIVE Default=YES"
        ' State=DOWN TRESBillingWeights="CPU=1,Mem=0.25G"\n'
    )
    site = site_with(tmp_path, lines).site
    none, every = site.partitions["none"], site.partitions["all"]
    assert (none.nodes, none.tier, none.job_factor) == ((), 2, 7)
    assert (none.default_memory_per_cpu, none.preempt_mode) == (500, "cancel")
    assert (every.default_memory_per_cpu, every.default_memory_per_node) == (None, 2048)
    assert (len(every.nodes), every.preempt_mode, every.exclusive, every.up) == (
        5,
        "off",
        True,
        False,
    )
    assert every.billing_weights == {"cpu": 1, "mem": 0.25 / 1024}
    assert site.default_partition == "all"


def test_scheduler_options_are_read_despite_their_typos(tmp_path):
    lines = (
        "SchedulerParameters=bf_interval=7\n"
        "SchedulerParameters==bf_window=90,bf_contnue,\\\n    defer,bf_resolution=0,bf_continue\n"
    )
    read = site_with(tmp_path, lines)
    scheduling = read.site.scheduling
    assert (scheduling.bf_window, scheduling.defer) == (5400, True)
    assert (scheduling.bf_interval, scheduling.bf_resolution) == (30, 60)
    assert list(read.not_modelled) == ["bf_contnue"]
    assert any("line 8: bf_resolution '0' is out of range" in note for note in read.notes)


def test_only_scheduling_keys_that_do_something_are_named_as_not_modelled(tmp_path):
    lines = (
        "JobSubmitPlugins=lua\nTopologyPlugin=topology/none\nLicenses=matlab:4\nSlurmdDebug=3\n"
        "SuspendTime=600\nPreemptMode=SUSPEND,GANG\nPriorityFlags=DEPTH_OBLIVIOUS,MAX_TRES\n"
        "NodeName=x1 Port=1 Gres=fpga:1\nPartitionName=p OverSubscribe=FORCE:4 AllowGroups=ALL\n"
    )
    read = site_with(tmp_path, lines, qos_psv="Name|GrpWall|Flags|GrpJobs\nlong|1-0|NoDecay|4\n")
    expected = (
        "JobSubmitPlugins Licenses SuspendTime PreemptMode=SUSPEND PreemptMode=GANG DEPTH_OBLIVIOUS"
        " Gres=fpga OverSubscribe GrpWall NoDecay"
    )
    assert set(read.not_modelled) == set(expected.split())
    assert read.not_modelled["Licenses"].endswith("slurm.conf: line 9")
    assert read.notes[-1] == f"not modelled: {', '.join(read.not_modelled)}"


def test_a_default_that_depends_on_the_version_is_taken_from_the_controller(tmp_path):
    weights = "PriorityWeightAge=10\n"
    assert site_with(tmp_path / "a", weights).site.priorities.multifactor
    shown = {"scontrol-config_txt": "PriorityType            = priority/basic\n"}
    assert not site_with(tmp_path / "b", weights, **shown).site.priorities.multifactor


def test_like_nodes_are_grouped_only_where_the_order_of_names_allows(tmp_path):
    conf = "NodeName=n[1,2,10] CPUs=4\nNodeName=n3 CPUs=4 Gres=gpu:a:1,gpu:b:2\n"
    groups = node_groups(read_site(write_site(tmp_path, conf)).site)
    assert [group.names for group in groups] == [["n1", "n2"], ["n3"], ["n10"]]
    assert (groups[0].gpu, groups[0].mem, groups[1].gpu_counts) == (0, None, {"a": 1, "b": 2})


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("just some words", "'just some words' is no Key=Value"),
        ('PartitionName=p Nodes="n1', "quote that is never closed"),
        ("Include gone.conf", "'gone.conf' is missing"),
        ("Include slurm.conf", "is circular"),
        ("Include /nowhere/slurm.conf", "is circular"),
        ("NodeName=x[1-99999999999]", "over 1,000,000 names"),
        ("NodeName=n4", "'n4' is defined twice"),
        ("NodeName=x CPUs=many", "CPUs 'many' is not a number"),
        ("NodeName=x Gres=gpu:a:b:c", "should be like gpu:4"),
        ("PartitionName=p Nodes=n5", "no NodeName or NodeSet defines 'n5'"),
        ("PartitionName=p MaxTime=2h", "MaxTime '2h' is not a time"),
    ],
)
def test_a_bad_line_is_refused_with_its_file_line_and_cause(tmp_path, line, cause):
    with pytest.raises(InputError, match=rf"slurm\.conf: line 7: .*{re.escape(cause)}"):
        site_with(tmp_path, line)


def test_includes_that_multiply_are_refused(tmp_path):
    files = {f"f{n}_conf": f"Include f{n + 1}.conf\n" * 2 for n in range(40)} | {"f40_conf": ""}
    with pytest.raises(InputError, match="the limit is 1,000 includes"):
        read_site(write_site(tmp_path, CONF + "Include f0.conf", **files))
