"""The Philly trace (82,247 jobs) under FIFO, checkpoints on, beside AccaSim 1.1.3.

AccaSim gets an environment of its own, and the trace as SWF with a core for each GPU. Our figures
are the mean of one run before AccaSim's and one after.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import ROOT, WORK, Cost, data_folder, measure, measure_run, print_table
from emulator.runtime.setup import Setup, load_params

CASES = [(256, "inline"), (64, "inline"), (256, "threads"), (64, "threads"), (256, "zmq")]


def accasim(trace: Path) -> Cost:
    python = WORK / "accasim" / "bin" / "python"
    if not (WORK / "accasim" / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", python.parent.parent], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "accasim==1.1.3"], check=True)
        (WORK / "accasim" / "ready").touch()
    jobs = Setup.of(load_params("replay", {"workload.trace": trace})).workload.jobs()
    with tempfile.TemporaryDirectory() as scratch:
        with Path(scratch, "philly.swf").open("w") as swf:
            for number, job in enumerate(jobs, 1):
                submit, time, size = (int(job[key]) for key in ("submit", "duration", "gpus"))
                swf.write(
                    f"{number} {submit} -1 {time} {size} -1 1 {size} {time} 1 1 1 1 1 1 1 -1 -1\n"
                )
        command = [python, ROOT / "benchmarks" / "accasim_peer.py", "philly.swf", 256, 8]
        cost = measure(command, cwd=Path(scratch))
    if "82247" not in cost.output or "9408754" not in cost.output:
        raise RuntimeError(f"AccaSim did other work than ours:\n{cost.output}")
    return cost


def main() -> None:
    trace = data_folder() / "philly" / "philly.csv"

    def ours() -> list[Cost]:
        base = {"workload.trace": trace}
        cases = [{**base, "cluster.nodes": nodes, "hub.transport": name} for nodes, name in CASES]
        return [measure_run("replay", overrides)[0] for overrides in cases]

    before, peer, after = ours(), accasim(trace), ours()
    rows = [("AccaSim, 256 nodes", f"{peer.scaled:.1f}", "1", "", f"{peer.mib:.0f}")]
    cpu = {
        case: (one.cpu + two.cpu) / 2 for case, one, two in zip(CASES, before, after, strict=True)
    }
    for (nodes, name), one, two in zip(CASES, before, after, strict=True):
        share = f"1/{peer.cpu / cpu[nodes, name]:.1f}" if nodes == 256 else ""
        growth = f"{cpu[nodes, name] / cpu[256, name]:.2f}" if nodes != 256 else ""
        scaled = f"{(one.scaled + two.scaled) / 2:.1f}"
        rows.append((f"`{name}`, {nodes} nodes", scaled, share, growth, f"{one.mib:.0f}"))
    print_table(("Run", "CPU s", "Of AccaSim's", "Over 256 nodes", "MiB"), rows)
