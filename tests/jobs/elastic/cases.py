"""A toy application whose results can be worked out by hand, and ways to drive it."""

from itertools import product
from pathlib import Path

from emulator import Emulation
from emulator.engine.workload import Workload
from emulator.policies import Decision, Policy

EPOCH = 1000
"""Steps at the initial batch of 10 in each of its three epochs."""
NOISE = 3.0
"""Variance over squared norm, so the gain at scale s is 4 / (3 / s + 1)."""


def sync_time(counts):
    return 0.0 if sum(counts) == 1 else 0.1 if len(counts) == 1 else 0.3


def write_toy(folder="profiles/toy"):
    """A pass takes 0.01 s a sample, at local batches of 5 to 20, on up to 2 nodes of 4 GPUs."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    placements = [(n,) for n in range(1, 5)] + list(product(range(1, 5), repeat=2))
    lines = [
        f"{''.join(map(str, counts))},{batch},{batch / 100 + sync_time(counts)},{sync_time(counts)}"
        for counts, batch in product(placements, (5, 20))
        if counts[0] <= counts[-1]
    ]
    header = "local_bsz,step_time,sync_time\n"
    (folder / "placements.csv").write_text(f"placement,{header}" + "\n".join(lines))
    lines = [f"4,{gpus},{b},{b / 100 + 0.5},0.5" for gpus, b in product((4, 16), (5, 20))]
    (folder / "scalability.csv").write_text(f"num_nodes,num_replicas,{header}" + "\n".join(lines))
    for batch in (10, 40, 160):
        steps = EPOCH * (NOISE * 10 / batch + 1) / (NOISE + 1)
        lines = [f"{EPOCH * e},{steps * e},0,1,{NOISE}" for e in (1, 2, 3)]
        text = "progress,iteration,metric,grad_sqr,grad_var\n" + "\n".join(lines)
        (folder / f"validation-{batch}.csv").write_text(text)
    return folder


def toy_params(policy="fifo"):
    write_toy()
    return {
        "clock": {"slot": 60},
        "cluster": {"nodes": 2, "gpu": 4},
        "workload": {"profiles": str(Path("profiles").resolve())},
        "scheduler": {"policy": policy},
    }


def typed_params(policy="fifo", folder="profiles"):
    """Two nodes of slow GPUs and one of fast, on which the toy's steps take a quarter as long."""
    toy = write_toy(f"{folder}/toy")
    for name in ("placements", "scalability"):
        header, *lines = (toy / f"{name}.csv").read_text().splitlines()
        (toy / f"{name}.csv").replace(toy / f"{name}-slow.csv")
        rows = (line.rsplit(",", 2) for line in lines)
        lines = [f"{start},{float(step) / 4},{float(sync) / 4}" for start, step, sync in rows]
        (toy / f"{name}-fast.csv").write_text("\n".join([header, *lines]))
    groups = [
        {"nodes": 2, "gpu": 4, "gpu_type": "slow"},
        {"nodes": 1, "gpu": 4, "gpu_type": "fast"},
    ]
    return {
        "clock": {"slot": 60},
        "cluster": {"groups": groups},
        "workload": {"profiles": str(Path(folder).resolve())},
        "scheduler": {"policy": policy},
    }


def elastic(name, submit=0, gpus=1, batch=10, application="toy", **fields):
    spec = {"id": name, "kind": "elastic", "submit": submit, "application": application}
    return {**spec, "gpus": gpus, "batch_size": batch, **fields}


class Script(Policy):
    """At each listed time, gives jobs `{node: gpus}`, or that and a batch size."""

    triggers = {"slot"}
    stateless = True

    def __init__(self, moves):
        self.moves = moves

    def decide(self, view):
        allocate = {}
        for job, move in self.moves.get(view.now, {}).items():
            row, *batch = move if isinstance(move, tuple) else (move,)
            allocate[job] = {"placement": [(node, "worker", gpus) for node, gpus in row.items()]}
            if batch:
                allocate[job]["batch_size"] = batch[0]
        return Decision(allocate)


def scripted(specs, moves, overrides=None):
    return Emulation(toy_params(), overrides, policy=Script(moves), workload=Workload.of(specs))


def reference_inputs(data, load, number):
    folder = data / "pollux"
    trace = folder / f"workloads-{load}" / f"workload-{number}.csv"
    return {"workload.trace": str(trace), "workload.profiles": str(folder / "profiles")}
