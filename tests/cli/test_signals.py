import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.helpers import ROOT, cli_process, slots_written, summary_of, wait_for

PACED = ("run", "realtime", "--set", "clock.speed=10", "--out", "run")


def start(*arguments, **options):
    command = [sys.executable, "-m", "emulator", *arguments]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True, **options)


def on_hang_up(action):
    """A child inherits an ignored signal, as when the tests themselves run under nohup."""
    return lambda: signal.signal(signal.SIGHUP, action)


def test_a_terminal_that_closes_leaves_a_summary():
    terminal, program_side = pty.openpty()
    with start(*PACED, stdout=program_side, preexec_fn=on_hang_up(signal.SIG_DFL)) as process:
        os.close(program_side)
        wait_for(lambda: slots_written("run"))
        os.close(terminal)
        process.send_signal(signal.SIGHUP)
        assert (process.wait(60), process.stderr.read()) == (130, "")
    assert summary_of("run")["status"] == "interrupted"


def test_a_run_under_nohup_goes_on():
    with start(*PACED, stdout=subprocess.DEVNULL, preexec_fn=on_hang_up(signal.SIG_IGN)) as process:
        wait_for(lambda: slots_written("run"))
        process.send_signal(signal.SIGHUP)
        assert process.wait(60) == 0


def handles_sigterm(process):
    status = dict(
        line.split(":\t")
        for line in Path(f"/proc/{process.pid}/status").read_text().splitlines()
        if ":\t" in line
    )
    return int(status["SigCgt"], 16) >> (signal.SIGTERM - 1) & 1


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc to see that the program has begun")
@pytest.mark.parametrize("delay", [0, 0.05, 0.15, 0.3, 0.5, 0.8])
def test_ctrl_c_at_any_point_of_start_up_is_quiet(delay):
    with cli_process("run", "realtime") as process:
        wait_for(lambda: handles_sigterm(process))
        time.sleep(delay)
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (130, "")


@pytest.mark.parametrize(
    "arguments", [("params",), ("policies",), ("trace", "generate", "demo"), ("--version",)]
)
def test_a_closed_pipe_ends_a_command_quietly(arguments):
    with start(*arguments, stdout=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == ""
        assert process.wait(60) == 1


def test_a_closed_pipe_does_not_cost_a_run():
    with start("run", "demo", "--out", "run", stdout=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait(60)) == ("", 0)
    assert summary_of("run")["completed"] == 500
