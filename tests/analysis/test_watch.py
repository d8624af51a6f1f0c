import fcntl
import os
import pty
import shutil
import struct
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

import pytest
from rich.cells import cell_len

from emulator.analysis.watch.follower import Follower
from emulator.analysis.watch.screen import frame
from tests.helpers import ROOT, cli_process, run, stats_lines, wait_for


def screen(folder, width=80, height=24):
    follower = Follower(Path(folder))
    follower.refresh()
    return frame(follower, width, height).plain


def test_every_part_fits_in_80_by_24(shipped):
    lines = screen(shipped).split("\n")
    assert len(lines) <= 24 and max(map(cell_len, lines)) <= 80
    for part in ("Clock", "Scheduler", "utilisation", "Queue", "Nodes", "Latest completions"):
        assert any(part in line for line in lines)
    assert set("".join(lines).partition("Queue")[0]) & set("▁▂▃▄▅▆▇█"), "utilisation is blank"


@pytest.mark.parametrize("size", [(1, 1), (20, 5), (40, 12), (250, 70)])
def test_other_sizes_are_kept_to(demo, size):
    lines = screen(demo, *size).split("\n")
    assert len(lines) <= size[1] and max(map(cell_len, lines)) <= size[0]


def test_the_screen_shows_the_state_at_the_end_of_the_records(replay):
    rows = [("done", 0, 1, 60), ("a", 100, 4, 9999), ("b", 100, 2, 9999), ("c", 100, 8, 5)]
    failure = {"time": 0, "type": "fail", "node": 2}
    text = screen(replay(rows, {"clock.until": 1200, "faults.events": [failure]}, nodes=3).folder)
    assert "00:20:00, slot 2" in text
    assert "1 waiting, 2 running, 1 of 4 completed" in text
    assert "50% in the last slot" in text
    assert "0 ■■■■    1 ■■··    2 xxxx" in text
    assert text.split("\n")[-1].split() == ["00:01:00", "60.0", "s", "0.0", "s", "rigid", "done"]


def test_files_that_grow_in_pieces_give_the_same_screen(nasty_run):
    whole, names = (
        nasty_run.folder,
        ("exp-stats.txt", "jobs.csv", "allocations.csv", "cluster.jsonl"),
    )
    copy = Path(shutil.copytree(whole, Path("copy", whole.name)))
    follower = Follower(copy)
    follower.refresh()
    for tenths in range(11):  # which begins by cutting the files back, as resuming does
        for name in names:
            content = (whole / name).read_bytes()
            (copy / name).write_bytes(content[: len(content) * tenths // 10])
        follower.refresh()
        frame(follower, 80, 24)
    assert frame(follower, 80, 24).plain == screen(whole)
    assert "\\x1b[31m[bold]red" in screen(whole, 120) and "\x1b" not in screen(whole, 120)


def test_a_long_run_keeps_its_peak_in_bounded_memory():
    folder = run("demo", {"clock.slot": 15, "hub.transport": "inline"}).folder
    follower = Follower(folder)
    follower.refresh()
    lines = stats_lines(folder)
    assert len(follower.samples) <= 2048 < len(lines) / 3
    assert f"peak {max(line['backlog'] for line in lines)}\n" in frame(follower, 80, 24).plain


def test_in_a_terminal_it_waits_for_a_run_follows_it_and_ends_with_it():
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    os.set_blocking(ours, False)
    environment = os.environ | {"PYTHONPATH": str(ROOT), "TERM": "xterm"}
    shown = bytearray()

    def has_shown(text):
        with suppress(OSError):
            while chunk := os.read(ours, 1 << 16):
                shown.extend(chunk)
        return text.encode() in shown

    arguments = [sys.executable, "-m", "emulator", "watch", "--interval", "0.05"]
    with subprocess.Popen(arguments, stdin=theirs, stdout=theirs, env=environment) as watch:
        try:
            wait_for(lambda: has_shown("Waiting for a run"), 120)
            with cli_process("run", "realtime", "--set", "workload.jobs=2000") as paced:
                wait_for(lambda: has_shown("1× real time, lag"), 120)
                paced.terminate()
                wait_for(lambda: has_shown("interrupted") and watch.poll() == 0, 120)
        finally:
            watch.kill()
            os.close(ours)
            os.close(theirs)


def test_a_run_that_waits_for_a_scheduler_says_where(command):
    with cli_process(
        "run", "external", "--set", "scheduler.endpoint=tcp://127.0.0.1:*", "--out", "r"
    ):
        wait_for(lambda: Path("r/endpoint").exists() and Path("r/status.json").exists())
        wait_for(lambda: "waiting for a scheduler" in command("watch", "r", "--once").out)
        assert Path("r/endpoint").read_text() in command("watch", "r", "--once").out
    wait_for(lambda: "stopped without a summary" in command("watch", "r", "--once").out)


def test_one_frame_of_no_run_is_bad_input(command):
    done = command("watch", "--once")
    assert (done.status, done.err) == (2, "error: logs/latest: there is no run here\n")
