"""The link to a scheduler: heartbeats, breaks, socket files and what the wire cannot carry."""

import signal
import socket
import struct
import time
from pathlib import Path

import msgpack
import pytest

from emulator import InputError
from emulator.outputs.control import read_status
from emulator.runtime.launch import Launch
from emulator.runtime.setup import Setup, load_params
from tests.helpers import EXTERNAL, cli_process, csv_rows, external_run, run, settings, wait_for
from tests.hub.peer import Peer

ONE_JOB = {"workload.jobs": 1}


class OldPeer:
    """A DEALER of ZMTP 3.0, which knows nothing of pings."""

    def __init__(self, endpoint):
        self.socket = socket.create_connection(("127.0.0.1", int(endpoint.rpartition(":")[2])))
        self.file = self.socket.makefile("rb")
        self.socket.sendall(b"\xff" + bytes(8) + b"\x7f\x03\x00" + b"NULL".ljust(52, b"\0"))
        self.file.read(64)
        self._write(4, b"\x05READY\x0bSocket-Type\0\0\0\x06DEALER")

    def _write(self, flags, body):
        self.socket.sendall(struct.pack(">BQ", flags | 2, len(body)) + body)

    def ask(self, kind, payload):
        self._write(0, msgpack.packb([0, "scheduler", "hub", kind, payload]))
        return self.receive()

    def receive(self):
        while True:
            flags = self.file.read(1)[0]
            body = self.file.read(int.from_bytes(self.file.read(8 if flags & 2 else 1)))
            if not flags & 4:
                return msgpack.unpackb(body)[3:]


def test_without_heartbeats_a_client_that_cannot_answer_them_may_think_for_long():
    hello = {"protocol": 1, "triggers": ["arrival"]}
    with external_run("demo", {**ONE_JOB, "scheduler.heartbeat": 0}) as (endpoint, _):
        peer = OldPeer(endpoint)
        peer.ask("hello", hello)
        job = peer.receive()[1]["arrived"][0]["id"]
        peer.socket.settimeout(1.3)
        with pytest.raises(TimeoutError):
            peer.socket.recv(1)  # by default a ping would have come by now
        peer.socket.settimeout(60)
        assert peer.ask("decision", {"round": 1, "kill": [job]})[0] == "end"


@pytest.mark.parametrize("sleeper", ["run", "scheduler"])
def test_attach_goes_on_after_either_side_was_suspended(sleeper):
    small = {"workload.jobs": 40, "cluster.nodes": 4}
    given = {**EXTERNAL, **small, "scheduler.heartbeat": 0.1, "clock.speed": 20000}
    with cli_process("run", "demo", *settings(given), "--out", "out") as running:
        wait_for(Path("out/endpoint").exists)
        with cli_process("attach", "fair-share", "--endpoint", "out") as attached:
            wait_for(lambda: read_status(Path("out")).get("round"))
            suspended = running if sleeper == "run" else attached
            for _ in range(2):
                suspended.send_signal(signal.SIGSTOP)
                time.sleep(0.4)
                suspended.send_signal(signal.SIGCONT)
                time.sleep(0.2)
            assert (attached.wait(), attached.stderr.read(), running.wait()) == (0, "", 0)
    inside = run("demo", {**small, "scheduler.policy": "fair-share"}).folder
    assert csv_rows("out/allocations.csv") == csv_rows(inside / "allocations.csv")


def test_a_scheduler_that_rejoins_gets_again_what_it_has_not_answered():
    with external_run("demo", ONE_JOB) as (endpoint, _), Peer(endpoint) as first:
        first.hello(session="mine")
        first.expect("welcome")
        schedule = first.expect("schedule")
        with Peer(endpoint) as second:
            second.hello(session="another")
            assert second.expect("error")["code"] == "busy"
            second.hello(session="mine")
            second.expect("rejoined")
            second.expect("welcome")
            assert second.expect("schedule") == schedule
            second.send("decision", {"round": 1, "allocate": {7: {"placement": []}}})
            assert "such as job ids, should be strings" in second.expect("error")["message"]
            second.decide(schedule, kill=[schedule["arrived"][0]["id"]])
            second.expect("end")


def test_an_option_that_no_message_could_carry_is_bad_input():
    with pytest.raises(InputError, match=r"scheduler\.options\.depth.*beyond 64 bits"):
        run("external", {"scheduler.options.depth": [2**64]})


def test_a_relative_socket_path_is_made_absolute_and_its_file_removed():
    launch = Launch(Setup.of(load_params("external", {"scheduler.endpoint": "ipc://s"})))
    assert launch.endpoint == f"ipc://{Path.cwd()}/s" and Path("s").is_socket()
    launch.close()
    assert not Path("s").exists()
