import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from queue import Empty

import pytest

from emulator.components.timer import Timer
from emulator.hub import supervisor
from emulator.hub.message import HUB, TIMER
from emulator.hub.threads import new_queue
from emulator.runtime.launch import Launch
from emulator.runtime.resume import Resume
from emulator.runtime.setup import Setup, load_params
from tests.helpers import ROOT, new_folder, results_of, run


@pytest.mark.parametrize("reader", [TIMER, HUB])
def test_a_timeout_that_lapses_at_once_does_not_block(reader):
    """With a `SimpleQueue`, CPython 3.11 hangs after a few thousand of these turns."""
    inbox = new_queue(reader)

    def turns():
        for turn in range(40_000):
            inbox.put(turn)
            inbox.get()
            with suppress(Empty):
                inbox.get(timeout=(10 + turn % 191) * 1e-9)

    thread = threading.Thread(target=turns, daemon=True)
    thread.start()
    thread.join(60)
    assert not thread.is_alive()


def test_a_run_whose_timer_never_wakes_fails_and_resumes(monkeypatch):
    few, thaw = {"workload.jobs": 20}, threading.Event()
    with monkeypatch.context() as patch:
        patch.setattr(supervisor, "MOST_OVERDUE_POLLS", 3)
        patch.setattr(Timer, "on_alarm", lambda self, t, payload: thaw.wait() and [])
        params = load_params("realtime", {**few, "clock.speed": 2})
        outcome = Launch(Setup.of(params), new_folder()).run()
    thaw.set()
    assert outcome.summary["status"] == "failed"
    assert "the clock stopped" in outcome.summary["reason"]
    Resume(outcome.folder, {"clock.speed": "max"}).run().check()
    unbroken = run("realtime", {**few, "clock.speed": "max"})
    assert results_of(outcome.folder) == results_of(unbroken.folder)


def test_a_process_that_was_suspended_for_an_hour_is_not_failed():
    class Console:
        def show(self, status): ...

        def wanted_pace(self): ...

    watcher = supervisor.Supervisor(Console(), clock=lambda: 3601.0)
    watcher.on_sleeping(0.0, 1.0)
    assert watcher.on_alarm(0.0, None) == []


HANGING_TEST = """
from concurrent.futures import ThreadPoolExecutor
from threading import Event

def test_hangs():
    with ThreadPoolExecutor(1) as pool:
        pool.submit(Event().wait).result()

def test_follows():
    assert True
"""


def test_a_test_that_hangs_in_a_thread_fails_and_the_suite_goes_on():
    Path("test_hanging.py").write_text(HANGING_TEST)
    options = ["-c", ROOT / "pyproject.toml", "-n", "1", "--timeout", "1", "-p", "no:cacheprovider"]
    command = [sys.executable, "-m", "pytest", *options, "test_hanging.py"]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert "1 failed, 1 passed" in ended.stdout
