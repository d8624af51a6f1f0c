import copy
import json
from pathlib import Path

import pytest

from emulator import InputError
from emulator.runtime.node_lists import read_node_list
from tests.helpers import cli, emulate, finished_jobs, rigid

GPU_NODE = {
    "apiVersion": "v1",
    "kind": "Node",
    "metadata": {
        "name": "gpu-a",
        "labels": {"kubernetes.io/hostname": "gpu-a", "nvidia.com/gpu.product": "T4", "pool": "ml"},
    },
    "spec": {"taints": [{"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}]},
    "status": {
        "allocatable": {"cpu": "7910m", "memory": "31457280Ki", "nvidia.com/gpu": "2"},
        "capacity": {"cpu": "8", "memory": "32Gi", "nvidia.com/gpu": "2"},
    },
}
CORDONED = {
    "kind": "Node",
    "metadata": {"name": "old", "labels": {"node-role.kubernetes.io/worker": ""}},
    "spec": {"unschedulable": True},
    "status": {"allocatable": {"cpu": "4", "memory": "2147483648"}},
}


def changed(node, value, *keys):
    node = inner = copy.deepcopy(node)
    for key in keys[:-1]:
        inner = inner[key]
    inner[keys[-1]] = value
    return node


def read(content):
    content = {"items": content, "kind": "List"} if isinstance(content, list) else content
    Path("nodes.json").write_text(json.dumps(content, indent=4))
    return read_node_list(Path("nodes.json"))


def test_nodes_keep_their_order_names_allocatable_amounts_labels_and_taints():
    nodes = read([CORDONED, GPU_NODE, changed(GPU_NODE, "gpu-b", "metadata", "name")])
    old, gpus = nodes.groups()
    assert (old.names, old.gpu, old.cpu, old.mem) == (["old"], 0, 4, 2)
    assert old.labels["taints"] == "node.kubernetes.io/unschedulable:NoSchedule"
    assert (gpus.names, gpus.gpu, gpus.cpu, gpus.mem) == (["gpu-a", "gpu-b"], 2, 7.91, 30)
    assert (gpus.gpu_type, gpus.labels["taints"]) == ("T4", "nvidia.com/gpu=present:NoSchedule")
    assert nodes.describe() == "3 nodes with 4 GPUs, 20 cores, 62 GiB"
    assert "nvidia.com/gpu on 2 nodes" in nodes.notes[0]


def test_a_job_asks_for_a_label_as_a_feature_under_any_policy():
    read([CORDONED, GPU_NODE])
    specs = [rigid(name, 0, 0, 10, cpus=4, features="pool=ml") for name in "ab"]
    jobs = finished_jobs(emulate(specs, params={"cluster": {"node_list": "nodes.json"}}))
    assert (jobs["a"]["started"], jobs["b"]["started"]) == (0, 10)


def test_inspect_describes_the_list():
    read([CORDONED, GPU_NODE])
    report = json.loads(cli("trace", "inspect", "nodes.json", "--json").stdout)
    assert (report["format"], report["nodes"], report["gpus"]) == ("node-list", 2, 2)


def test_one_node_alone_is_a_list_too():
    assert read(GPU_NODE).groups()[0].names == ["gpu-a"]


@pytest.mark.parametrize(
    ("text", "gib"),
    [("1Ti", 1024), ("1073741824000m", 1), ("1073741.824k", 1), ("1.073741824e9", 1)],
)
def test_quantities_are_read_as_kubernetes_writes_them(text, gib):
    node = changed(GPU_NODE, text, "status", "allocatable", "memory")
    assert read([node]).groups()[0].mem == gib


@pytest.mark.parametrize(
    ("items", "message"),
    [
        (
            [changed(GPU_NODE, "8GB", "status", "allocatable", "memory")],
            "line 3: node 'gpu-a' has '8GB'",
        ),
        ([changed(GPU_NODE, "1e999", "status", "allocatable", "cpu")], "beyond any node"),
        ([changed(GPU_NODE, {}, "status")], "has no status.allocatable"),
        ([changed(GPU_NODE, "", "metadata", "name")], "a node has no metadata.name"),
        ([changed(GPU_NODE, [{"key": "a"}], "spec", "taints")], "has the taint 'a:'"),
        ([CORDONED, changed(GPU_NODE, "old", "metadata", "name")], "'old' is listed before"),
    ],
)
def test_a_bad_node_is_refused_with_its_line(items, message):
    with pytest.raises(InputError, match=message):
        read(items)
