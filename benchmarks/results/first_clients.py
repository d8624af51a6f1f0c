"""The example clients of the first release, unchanged, against today's runs.

They are taken from the repository's history. Each goes through the conformance check, and
schedules `demo` and an open run in which a job is cancelled.
"""

import contextlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import emulator
from benchmarks.live import wait_until
from benchmarks.measure import ROOT, Skipped, print_table
from tests.helpers import EXTERNAL, cli, cli_process, new_folder, settings, summary_of

RELEASE = "69cd6d0"
MODULES = ROOT / "examples/javascript/node_modules"


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for name in ("client.py", "smallest_first.py", "javascript/client.js"):
            shown = subprocess.run(
                ["git", "show", f"{RELEASE}:examples/{name}"], cwd=ROOT, capture_output=True
            )
            if shown.returncode:
                raise Skipped(f"the repository's history lacks {RELEASE}")
            Path(Path(name).name).write_bytes(shown.stdout)
        attach = ["-m", "emulator", "attach", "smallest_first.py:SmallestFirst", "--endpoint"]
        clients = {
            "client.py": [sys.executable, "client.py"],
            "smallest_first.py": [sys.executable, *attach],
        }
        if shutil.which("node") and MODULES.is_dir():
            os.symlink(MODULES, "node_modules")
            clients["client.js"] = ["node", "client.js"]
        else:
            print("client.js is left out: it needs node, and npm install in examples/javascript\n")
        rows = [(name, _checked(c), _demo(c), _open_run(c)) for name, c in clients.items()]
    print_table(("Client", "Scenarios passed", "Completed in demo", "An open run"), rows)


def _checked(command: list[str]) -> str:
    checked = cli("policies", "check", "--command", shlex.join([*command, "{endpoint}"]))
    assert checked.returncode == 0, checked.stdout
    return str(checked.stdout.count("pass  "))


@contextlib.contextmanager
def _scheduled(params: str, command: list[str]):
    folder = new_folder()
    with cli_process("run", params, *settings(EXTERNAL), "--out", folder) as run:
        wait_until((folder / "endpoint").exists)
        address, environment = (folder / "endpoint").read_text(), {"PYTHONPATH": str(ROOT)}
        with subprocess.Popen(
            [*command, address], env=os.environ | environment, stdout=subprocess.DEVNULL
        ) as client:
            yield folder
        assert (client.returncode, run.wait()) == (0, 0)


def _demo(command: list[str]) -> str:
    with _scheduled("demo", command) as folder:
        pass
    return "{completed} of {jobs}".format(**summary_of(folder))


def _open_run(command: list[str]) -> str:
    with _scheduled("testbed", command) as folder, emulator.connect(folder) as run:
        hog = run.submit(gpus=16, duration="1h")
        wait_until(lambda: run.queue()[0]["state"] == "running")
        run.submit(gpus=4, duration=0.1)
        run.cancel(hog)
        run.close()
    return "{completed} completed, {cancelled} cancelled".format(**summary_of(folder))
