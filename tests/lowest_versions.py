"""Runs every shipped params file, and the commands that read a run. `make test-lowest` calls this
in an environment that has the lowest version of each dependency that `setup.cfg` allows."""

import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SLOTS = 12


def commands():
    yield ["--help"]
    for path in sorted((ROOT / "params").glob("*.toml")):
        params = tomllib.loads(path.read_text())
        until = SLOTS * params.get("clock", {}).get("slot", 600)
        settings = ["clock.speed=max", f"clock.until={until}"]
        if params["scheduler"]["policy"] == "external":
            settings.append("scheduler.policy=fifo")
        yield ["run", path, "--out", path.stem, *(f"--set={each}" for each in settings)]
    yield ["run", "demo", "--out", "zmq", "--set=hub.transport=zmq"]
    yield ["replay", "zmq"]
    yield ["explain", "zmq", "j28"]
    yield ["report", "zmq"]
    yield ["compare", "demo", "--policies", "fifo,las", "--seeds", "2", "--out", "compared"]
    yield ["report", "compared", "--figures", "figures"]
    yield ["trace", "inspect", ROOT / "traces" / "rigid.csv"]


def main():
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        for arguments in commands():
            command = [sys.executable, "-m", "emulator", *map(str, arguments)]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            print("FAILED" if done.returncode else "ok    ", *arguments[:2])
            if done.returncode:
                failures += 1
                print(done.stderr)
    return failures


if __name__ == "__main__":
    sys.exit(main())
