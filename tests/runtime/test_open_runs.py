"""Commands to a run in another thread or process, over real sockets."""

import json
import os
import shutil
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import msgpack
import pytest
import zmq

import emulator
from emulator import InputError, RunError
from emulator.analysis.explain.diagnosis import Diagnosis
from emulator.hub.keys import make_keys
from emulator.outputs.control import read_status, request_pace
from emulator.outputs.lock import is_locked
from emulator.runtime.launch import Launch
from emulator.runtime.replay import replay
from emulator.runtime.resume import Branch, Resume
from emulator.runtime.setup import Setup, load_params
from tests.helpers import (
    EXTERNAL,
    ROOT,
    TRANSPORTS,
    cli_process,
    csv_rows,
    new_folder,
    settings,
    stats_lines,
    summary_of,
    wait_for,
)
from tests.hub.peer import Peer

FAST = {"clock.speed": 1000, "clock.slot": 100}
FOR_EVER = {"gpus": 16, "duration": "3650d"}


@contextmanager
def going(overrides=None, params="testbed", **how):
    """A run on another thread, which is wound up afterwards. Gives its folder and a client."""
    folder = new_folder()
    launch = Launch(Setup.of(load_params(params, overrides)), folder)
    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(launch.run)
        wait_for((folder / "command-endpoint").exists)
        with emulator.connect(folder, **how) as client:
            try:
                yield folder, client
            except BaseException:
                with suppress(InputError):
                    client.close()
                    client.cancel(*states(client))
                raise
        outcome.result().check()


def states(client):
    return {job["id"]: job["state"] for job in client.queue()}


def statuses(folder):
    return {row["id"]: row["status"] for row in csv_rows(folder / "jobs.csv")}


@pytest.mark.parametrize("sync", ["lockstep", "live"])
@pytest.mark.parametrize("transport", TRANSPORTS)
def test_commands_take_effect_and_the_run_replays(transport, sync):
    given = {**FAST, "hub.transport": transport, "scheduler.sync": sync, "checkpoint.interval": 0}
    with going(given | {"hub.record": True}) as (folder, client), emulator.connect(folder) as other:
        client.submit(id="hog", **FOR_EVER)
        short = [each.submit(gpus=2, duration=20) for each in (client, other) * 10]
        wait_for(lambda: states(other) == {"hog": "running"} | dict.fromkeys(short, "queued"))
        other.node("fail", "node3")
        wait_for(lambda: states(client)["hog"] == "queued")
        client.cancel("hog", short[-1])
        assert "hog" not in states(other)
        client.close()
    expected = dict.fromkeys(short, "completed") | dict.fromkeys(["hog", short[-1]], "cancelled")
    assert statuses(folder) == expected
    assert stats_lines(folder)[-1]["num_submit_jobs"] == 21
    assert replay(folder).difference is None
    with pytest.raises(InputError, match="the run has ended"):
        client.queue()


def test_an_idle_run_is_no_stall_and_an_unpaced_one_stands_still():
    with going({**FAST, "clock.slot": 1, "scheduler.stall_slots": 2}) as (folder, client):
        wait_for(lambda: read_status(folder).get("time", 0) > 20)
        request_pace(folder, {"paused": False, "speed": "max"})
        wait_for(lambda: read_status(folder).get("state") == "waiting for a command")
        time = read_status(folder)["time"]
        client.submit(gpus=1, duration=50)
        wait_for(lambda: not client.queue())
        client.close()
    assert summary_of(folder)["time"] == pytest.approx(time + 50, abs=1)
    assert replay(folder).difference is None


def test_commands_take_effect_while_the_run_is_paused():
    with going(FAST) as (folder, client):
        request_pace(folder, {"paused": True})
        wait_for(lambda: read_status(folder).get("state") == "paused")
        for name in "ab":
            client.submit(id=name, gpus=1, duration=5)
            wait_for(lambda: states(client)[name] == "running")  # noqa: B023
        client.close()
        request_pace(folder, {"paused": False})
    assert len({row["started"] for row in csv_rows(folder / "jobs.csv")}) == 1
    assert replay(folder).difference is None


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_clients_are_answered_while_the_clock_waits_for_a_scheduler(transport):
    with going({**FAST, **EXTERNAL, "hub.transport": transport}) as (folder, client):
        client.submit(id="early", gpus=1, duration=5)
        assert client.queue()[0]["reason"] == "the clock waits for a scheduler to attach"
        with Peer((folder / "endpoint").read_text()) as peer:
            peer.hello()
            peer.expect("welcome")
            first = peer.expect("schedule")
            client.submit(id="late", gpus=1, duration=5)
            client.cancel("early")
            assert states(client) == {"late": "submitted"}
            peer.decide(first)
            schedule = peer.expect("schedule")
            peer.decide(schedule, {"late": [[0, "worker", 1]]})
            client.close()
            while (message := peer.receive())[3] != "end":
                peer.decide(message[4])
    assert statuses(folder) == {"early": "cancelled", "late": "completed"}
    assert replay(folder).difference is None


def test_an_unpaced_run_that_is_not_open_listens_once_it_has_lasted():
    with going({**EXTERNAL, "workload.jobs": 5}, "demo") as (folder, client):
        client.node("drain", 0)
        emulator.attach("fifo", (folder / "endpoint").read_text())
    assert not any(
        row["placement"].startswith("0:") for row in csv_rows(folder / "allocations.csv")
    )
    assert replay(folder).difference is None


def test_loading_a_run_shows_its_active_jobs():
    with going(FAST) as (folder, client):
        client.submit(id="done", gpus=1, duration=1)
        client.submit_many([{"id": "first", **FOR_EVER}, {"id": "second", **FOR_EVER}])
        wait_for(lambda: states(client) == {"first": "running", "second": "queued"})
        jobs = emulator.load(folder).jobs.set_index("id")
        assert emulator.load(folder).summary["completed"] == 1
        assert Diagnosis(emulator.load(folder), "second").job["status"] == "active"
        client.cancel("first", "second")
        client.close()
    assert jobs["status"].to_dict() == {"done": "completed", "first": "running", "second": "queued"}
    assert jobs.loc["second", "reason"] == "it needs gpu 16, and 0 is free"
    assert jobs["finished"].isna().tolist() == [False, True, True]


def test_any_language_can_send_commands_and_junk_changes_nothing():
    with going(FAST) as (folder, client), zmq.Context.instance().socket(zmq.REQ) as socket:
        socket.linger, socket.rcvtimeo = 0, 60_000
        socket.connect((folder / "command-endpoint").read_text())

        def ask(frame):
            socket.send(frame if isinstance(frame, bytes) else json.dumps(frame).encode())
            answer = socket.recv()
            return (json.loads if answer[:1] == b"[" else msgpack.unpackb)(answer)[3:]

        def message(kind, payload):
            return [0, "client", "progressor", kind, payload]

        submit = message("submit", {"request": "k", "jobs": [{"gpus": 1, "duration": 1}]})
        assert ask(submit) == ask(submit) == ["ok", {"ids": ["s1"], "request": "k"}]
        for junk, code in [
            (b"\xc1", "malformed"),
            (message("decision", {}), "malformed"),
            (message("submit", {"jobs": []}), "malformed"),
            (message("submit", {"jobs": [{"gpus": 1, "duration": {}}]}), "bad_job"),
            (
                message("submit", {"jobs": [{"gpus": 1, "duration": 1, "user": "\ud800"}]}),
                "malformed",
            ),
            (message("cancel", {"ids": [1]}), "malformed"),
            (message("cancel", {"ids": ["x"]}), "unknown_job"),
            (message("node", {"action": "fail", "node": -1}), "unknown_node"),
            (bytes(17 << 20), "oversized"),
        ]:
            kind, payload = ask(junk)
            assert (kind, payload["code"]) == ("error", code)
        client.close()
    assert statuses(folder) == {"s1": "completed"}


def test_only_the_owner_can_reach_a_run_and_nothing_is_left_behind():
    with going(FAST) as (folder, client):
        private = Path((folder / "command-endpoint").read_text().removeprefix("ipc://")).parent
        assert stat.S_IMODE(private.stat().st_mode) == 0o700
        client.close()
    assert not private.exists() and not (folder / "command-endpoint").exists()


def test_beyond_loopback_it_needs_keys_and_then_lets_in_only_their_holders():
    with pytest.raises(InputError, match=r"set commands\.keys"):
        emulator.run("testbed", {"commands.endpoint": "tcp://0.0.0.0:*", "clock.until": 0.01})
    make_keys(Path("keys"))
    given = {**FAST, "commands.endpoint": "tcp://127.0.0.1:*", "commands.keys": "keys"}
    with going(given, keys="keys") as (folder, client):
        address = (folder / "command-endpoint").read_text()
        with pytest.raises(RunError, match="do the keys match"):
            emulator.connect(address, timeout=0.3).submit(gpus=1, duration=1)
        client.close()
    assert statuses(folder) == {}


def test_a_kill_loses_and_repeats_nothing():
    folder, acknowledged = new_folder(), []

    def submit(client):
        with client:
            while len(acknowledged) < 300 or not resumed:
                acknowledged.append(client.submit(gpus=1, duration=3))

    resumed = []
    given = settings({**FAST, "checkpoint.interval": 0, "hub.transport": "threads"})
    with ThreadPoolExecutor(4) as pool:
        with cli_process("run", "testbed", *given, "--out", folder):
            wait_for(lambda: is_locked(folder))
            clients = [pool.submit(submit, emulator.connect(folder)) for _ in range(3)]
            wait_for(lambda: len(acknowledged) > 100)
        left = Path((folder / "command-endpoint").read_text().removeprefix("ipc://"))
        resumed.append(pool.submit(Resume(folder).run))
        for client in clients:
            client.result()
        emulator.connect(folder).close()
        resumed[0].result().check()
    assert sorted(row["id"] for row in csv_rows(folder / "jobs.csv")) == sorted(acknowledged)
    assert replay(folder).difference is None
    assert not left.parent.exists()


SAMPLE = ROOT / "tests/outputs/samples/journal-2"


def test_a_stored_journal_with_commands_replays_and_resumes():
    """It was killed with `wide` running, `next` queued and `later` yet to arrive."""
    folder = Path(shutil.copytree(SAMPLE, "stored"))
    assert msgpack.Unpacker((folder / "journal.bin").open("rb")).unpack() == {"format": 2}
    assert replay(folder).difference is None
    Resume(folder, {"clock.speed": "max"}).run().check()
    assert statuses(folder) == dict.fromkeys(["wide", "next", "later"], "completed") | {
        "dropped": "cancelled"
    }


def test_a_branch_has_the_commands_from_before_and_after_it_begins():
    with going(FAST) as (folder, client):
        client.submit(id="wide", gpus=16, duration=100)
        wait_for(lambda: not client.queue())
        client.submit_many(
            [{"id": n, "gpus": 16, "duration": d} for n, d in [("a", 90), ("b", 10)]]
        )
        client.close()
    wide, a, b = csv_rows(folder / "jobs.csv")
    at = float(wide["started"]) + 50
    changes = {"scheduler.policy": "sjf", "clock.speed": "max"}
    Branch(folder, at, changes, Path("branch")).run().check()
    branched = {row["id"]: row for row in csv_rows("branch/jobs.csv")}
    assert branched["wide"] == wide and branched["a"]["submitted"] == a["submitted"]
    assert [float(row["wait"]) for row in (b, branched["b"], branched["a"])] == [90, 0, 10]
    assert replay(Path("branch")).difference is None


def shell(script):
    program = f'emulator() {{ "{sys.executable}" -m emulator "$@"; }}\nset -e\n'
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    return subprocess.run(
        ["sh", "-c", program + script], env=environment, capture_output=True, text=True, timeout=200
    )


def test_commands_that_follow_a_run_at_once_find_it_and_not_the_one_before():
    earlier = emulator.run("demo", {"workload.jobs": 1}).folder
    done = shell(
        """
        emulator run testbed --set clock.until=120 > /dev/null &
        emulator submit logs/latest --gpus 4 --duration 10min --set tenant=a
        emulator queue logs/latest --json
        emulator cancel logs/latest s1 s2 || echo status $?
        emulator cancel logs/latest s1
        emulator close logs/latest
        wait
        """
    )
    name, queue, status = done.stdout.splitlines()
    assert (name, status, done.stderr) == ("s1", "status 2", "error: there is no job 's2'\n")
    assert json.loads(queue)[0]["tenant"] == "a"
    assert Path("logs/latest").resolve() != earlier
    assert statuses(Path("logs/latest")) == {"s1": "cancelled"}


def test_the_readmes_first_example_works_as_typed():
    emulator.run("demo", {"workload.jobs": 1})  # which `logs/latest` must no longer be
    block = (ROOT / "README.md").read_text().split("```console\n")[1].split("```")[0]
    _, first, *others, tail = [line[2:] for line in block.splitlines() if line.startswith("$ ")]
    any_port = " --set 'scheduler.endpoint=tcp://127.0.0.1:*'"
    opened = f"exec 3< {tail.removeprefix('tail -f ')}"
    done = shell("\n".join([first + any_port, *others, opened, "wait", "tail -n 1 <&3"]))
    assert done.returncode == 0, done.stderr
    last = json.loads(done.stdout.splitlines()[-1])
    assert (last["JOB_SCHEDULER"], last["num_completed_jobs"]) == ("external", 1)


def test_a_detached_run_is_ready_when_the_command_returns():
    assert shell("emulator run testbed --detach --set cluster.nodes=x").returncode == 2
    done = shell(
        "emulator run testbed --detach --set clock.until=120; ls logs/latest/exp-stats.txt"
    )
    assert done.returncode == 0, done.stderr
    os.kill(int(done.stdout.split("process ")[1].split()[0]), signal.SIGTERM)
    wait_for(lambda: not is_locked(Path("logs/latest")))
    assert summary_of("logs/latest")["status"] == "interrupted"
