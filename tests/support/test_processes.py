import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from emulator.support.processes import ProcessPool, WorkerDied
from tests.helpers import ROOT, wait_for

# It has no `__main__` guard.
SCRIPT = """
import signal, time
from emulator.support.processes import ProcessPool

signal.signal(signal.SIGINT, lambda *_: None)
pool = ProcessPool(2)
print("ready", flush=True)
print([task.result() for task in [pool.submit(abs, -n) for n in range(4)]], flush=True)
pool.submit(time.sleep, 600).result()
"""


def test_a_dead_worker_fails_only_its_own_task():
    with closing(ProcessPool(2)) as pool:
        slow, fatal = pool.submit(time.sleep, 1), pool.submit(os._exit, 7)
        later = [pool.submit(abs, -n) for n in range(4)]
        with pytest.raises(WorkerDied, match="died with status 7"):
            fatal.result()
        assert [task.result() for task in (slow, *later)] == [None, 0, 1, 2, 3]


def test_workers_leave_ctrl_c_to_the_parent_and_end_when_it_is_killed():
    Path("script").mkdir()
    Path("script/main.py").write_text(SCRIPT)
    Path("queue.py").write_text("raise SystemExit('a policy must not shadow a library')")
    with subprocess.Popen(
        [sys.executable, "script/main.py"],
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as parent:
        try:
            assert parent.stdout.readline() == "ready\n"
            for _ in range(100):
                os.killpg(parent.pid, signal.SIGINT)
                time.sleep(0.01)
            assert parent.stdout.readline() == "[0, 1, 2, 3]\n"
            children = psutil.Process(parent.pid).children(recursive=True)
        finally:
            parent.kill()
    assert len(children) >= 2
    wait_for(lambda: not any(map(_is_alive, children)))


def _is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
