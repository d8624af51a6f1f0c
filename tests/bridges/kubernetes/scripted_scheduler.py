"""Stands in for kube-scheduler: first fit by GPUs, until it misbehaves as it is asked to."""

import json
import sys
import time
from itertools import chain
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener


def main(fault="", from_pod=0):
    config = json.loads(Path(sys.argv[2]).read_text())
    kubeconfig = json.loads(Path(config["clientConnection"]["kubeconfig"]).read_text())
    server = kubeconfig["clusters"][0]["cluster"]["server"] + "/api/v1/"
    opener = build_opener(ProxyHandler({}))

    def call(path, method="GET", body=None):
        return opener.open(
            Request(server + path, body and json.dumps(body).encode(), method=method)
        )

    def answer(name, node):
        path = f"namespaces/default/pods/{name}"
        if node:
            call(f"{path}/binding", "POST", {"target": {"name": node}})
        else:
            status = {"conditions": [{"type": "PodScheduled", "reason": "Unschedulable"}]}
            call(f"{path}/status", "PATCH", {"status": status})

    def gpus(pod):
        return int(pod["spec"]["containers"][0]["resources"]["requests"].get("nvidia.com/gpu", 0))

    def first_fit(pod):
        for node in nodes["items"]:
            name, total = node["metadata"]["name"], node["status"]["allocatable"]
            used = sum(gpus(each) for each in pods.values() if each["spec"].get("nodeName") == name)
            used = 0 if fault == "double-books" and offered >= from_pod else used
            if gpus(pod) + used <= int(total.get("nvidia.com/gpu", -1)):
                return name
        return None

    nodes, listed = json.load(call("nodes")), json.load(call("pods"))
    pods = {pod["metadata"]["name"]: pod for pod in listed["items"]}
    watch = "?watch=true&resourceVersion="
    node_watch = call("nodes" + watch + nodes["metadata"]["resourceVersion"])
    probe, offered, generation = None, 0, "0"
    changes = map(json.loads, call("pods" + watch + listed["metadata"]["resourceVersion"]))
    for event in chain(({"type": "ADDED", "object": pod} for pod in listed["items"]), changes):
        pod = event["object"]
        name, spec = pod["metadata"]["name"], pod["spec"]
        pods[name] = pod
        if event["type"] == "DELETED":
            if pods.pop(name)["spec"].get("nodeName") == "fence":
                answer(probe, "fence")
        elif "nodeName" in spec:
            continue
        elif "ports" in spec["containers"][0]:
            probe = name
            answer(probe, None)
            wanted = spec["affinity"]["nodeAffinity"].popitem()[1]["nodeSelectorTerms"][0]
            if generation != wanted["matchExpressions"][0]["values"][0]:
                nodes_seen = (json.loads(line)["object"]["metadata"] for line in node_watch)
                node = next(each for each in nodes_seen if each["name"] == "fence")
                generation = node["labels"]["emulator/generation"]
                answer(probe, None)
        elif spec["schedulerName"] == "emulator":
            answer(name, "die-0")
        else:
            offered += 1
            if offered == from_pod and fault in ("dies", "hangs"):
                print("panic: out of luck", flush=True)
                time.sleep(600 if fault == "hangs" else 0)
                sys.exit(3)
            if offered == from_pod and fault == "strays":
                answer(probe, None)
            answer(name, first_fit(pod))
