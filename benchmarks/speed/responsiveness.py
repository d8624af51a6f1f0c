"""Wall-clock behaviour, which needs an otherwise idle machine.

Real time is the shipped `realtime` params, with its CPU use counted from the first slot's end.
Decisions are those of `emulator attach fifo` over TCP on loopback, in lockstep, for 20,000 demo
jobs, over the wall time from the first slot to the last. Stopping is from SIGINT to the exit of an
unpaced run that has written 2,000 slots.
"""

import json
import signal
import tempfile
import time
from pathlib import Path

from benchmarks.live import EXTERNAL, attached, percentile, running, slot_lines, usage, wait_until
from benchmarks.measure import print_table


def real_time(out: Path):
    with running("realtime", {}, out) as run:
        wait_until(lambda: slot_lines(out))
        began, first = time.monotonic(), usage(run.pid)["cpu"]
        time.sleep(40)
        share = (usage(run.pid)["cpu"] - first) / (time.monotonic() - began)
        run.wait()
    lag = percentile([line["wall_lag"] for line in slot_lines(out)], 99)
    yield "Real time: p99 `wall_lag`", f"{lag * 1000:.1f} ms"
    yield "Real time: share of a core", f"{share:.1%}"


def decisions(out: Path, transport: str):
    overrides = {**EXTERNAL, "workload.jobs": 20_000, "hub.transport": transport}
    with running("demo", overrides, out) as run, attached("fifo", out):
        run.wait()
    lines, summary = slot_lines(out), json.loads((out / "summary.json").read_text())
    rate = summary["decisions"] / (lines[-1]["runtime"] - lines[0]["runtime"])
    yield f"Attached decisions a second, `{transport}`", f"{rate:,.0f}"


def stopping(out: Path, transport: str):
    with running("demo", {"workload.jobs": 10**8, "hub.transport": transport}, out) as run:
        stats = out / "exp-stats.txt"
        wait_until(lambda: stats.exists() and stats.read_bytes().count(b"\n") > 2000)
        began = time.monotonic()
        run.send_signal(signal.SIGINT)
        assert run.wait() == 130
        yield f"Stopping, `{transport}`", f"{time.monotonic() - began:.2f} s"


def main() -> None:
    def rows():
        yield from real_time(Path(scratch, "real"))
        for transport in ("threads", "inline"):
            yield from decisions(Path(scratch, f"attached-{transport}"), transport)
            yield from stopping(Path(scratch, f"stopped-{transport}"), transport)

    with tempfile.TemporaryDirectory() as scratch:
        print_table(("Figure", "Value"), rows())
