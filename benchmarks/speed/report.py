"""`report` and `explain` on the full Philly run under FIFO, on 256 nodes and, contended, on 96.

Each figure is the CPU time of the whole process, scaled as `measure.py` says. `explain` is of the
job that waited longest. The targets for the report are 10 MB and 10 s.
"""

import sys
import tempfile
from pathlib import Path

import emulator
from benchmarks.measure import data_folder, measure, print_table

PROGRAM = (sys.executable, "-m", "emulator")


def main() -> None:
    trace = data_folder() / "philly" / "philly.csv"

    def row(nodes: int) -> list[object]:
        overrides = {"workload.trace": trace, "cluster.nodes": nodes, "hub.transport": "inline"}
        with tempfile.TemporaryDirectory() as folder:
            jobs = emulator.run("replay", overrides, out=folder).jobs
            report = measure([*PROGRAM, "report", folder])
            explain = measure([*PROGRAM, "explain", folder, jobs["id"][jobs["wait"].idxmax()]])
            size = Path(folder, "report.html").stat().st_size / 1e6
        return [nodes, f"{size:.1f}", f"{report.scaled:.1f}", f"{explain.scaled:.1f}"]

    header = ["Nodes", "Report, MB", "Report, scaled CPU s", "Explain, scaled CPU s"]
    print_table(header, map(row, (256, 96)))


if __name__ == "__main__":
    main()
