import signal
import socket
import time
from pathlib import Path
from random import Random

import pytest
import zmq
from zmq.auth import load_certificate

import emulator
from emulator import Emulation, InputError, RunError
from emulator.components.scheduler import Scheduler
from emulator.hub.keys import make_keys, use_client_keys
from tests.helpers import (
    EXTERNAL,
    TRANSPORTS,
    cli,
    cli_process,
    csv_rows,
    external_run,
    results_of,
    run,
    run_attached,
    settings,
    summary_of,
    wait_for,
)
from tests.hub.peer import Peer, serve_with_junk

WHOLE_NODE = [[0, "worker", 4]]


def small_run(rows="a,0,4,100\nb,10,4,50", **overrides):
    Path("trace.csv").write_text(f"id,submit,gpus,duration\n{rows}\n")
    overrides = {key.replace("__", "."): value for key, value in overrides.items()}
    return external_run("demo", {"workload.trace": "trace.csv", "cluster.nodes": 2, **overrides})


def attached(endpoint):
    """A new peer and its welcome, once the run has noticed that the one before has gone."""
    peer = Peer(endpoint)

    def welcomed():
        peer.hello()
        _, _, _, kind, payload = peer.receive()
        return kind == "welcome" and payload

    return peer, wait_for(welcomed)


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_whole_conversation(transport, as_json):
    with (
        small_run(hub__transport=transport, scheduler__options={"depth": 3}) as (endpoint, outcome),
        Peer(endpoint, as_json) as peer,
    ):
        peer.hello(oracle=True, unknown_field=1)
        t, src, dest, kind, welcome = peer.receive()
        assert (t, src, dest, kind) == (0, "hub", "scheduler", "welcome")
        assert (welcome["protocol"], welcome["slot"], welcome["jobs"]) == (1, 600, [])
        assert welcome["options"] == {"depth": 3}
        assert welcome["nodes"][1].items() >= {"id": 1, "capacity": {"gpu": 4}, "up": True}.items()

        first = peer.expect("schedule")
        (job,) = first["arrived"]
        role = {"demand": {"gpu": 1}, "requested": 4, "min": 4, "max": 4}
        assert (job["id"], job["placement"], job["roles"]) == ("a", [], {"worker": role})
        assert job["truth"] == {"duration": 100}
        peer.decide(first, {"a": WHOLE_NODE})

        second = peer.expect("schedule")
        assert (peer.t, second["round"]) == (10, first["round"] + 1)
        assert [(u["id"], u["attained"]) for u in second["updated"]] == [("a", [0, 0, 4])]
        peer.decide(second, {"a": WHOLE_NODE})

        third = peer.expect("schedule")
        assert (peer.t, third["finished"], third["finished_at"]) == (100, ["a"], [100])
        peer.decide(third, {"b": WHOLE_NODE})
        summary = peer.expect("end")["summary"]
        assert (summary["avg_jct"], summary["restarts"], summary["oracle"]) == (120, 0, True)
        assert (outcome.result().folder / "endpoint").read_text().strip() == endpoint


@pytest.mark.parametrize(
    ("placements", "code"),
    [
        ({"zz": WHOLE_NODE}, "unknown_job"),
        ({"b": [[2, "worker", 4]]}, "unknown_node"),
        ({"b": [[-1, "worker", 4]]}, "unknown_node"),
        ({"b": [[1, "ps", 4]]}, "unknown_role"),
        ({"b": [[1, "worker", 3]]}, "bad_count"),
        ({"b": [[1, "worker", 5], [0, "worker", -1]]}, "bad_count"),
        ({"b": [[1, "worker", 2], [0, "worker", 2]]}, "over_capacity"),
    ],
)
def test_a_refusal_changes_nothing_and_the_scheduler_is_asked_again(placements, code):
    with small_run("a,0,4,100\nb,0,4,50") as (endpoint, outcome), Peer(endpoint) as peer:
        peer.hello(["arrival"])
        peer.expect("welcome")
        schedule = peer.expect("schedule")
        peer.decide(schedule, {"a": WHOLE_NODE, **placements})
        refusal = peer.expect("refused")
        assert refusal["round"] == schedule["round"]
        assert [(r["job"], r["code"]) for r in refusal["reasons"]] == [(*placements, code)]
        peer.decide(peer.expect("schedule"), {"a": WHOLE_NODE, "b": [[1, "worker", 4]]})
        assert peer.expect("end")["summary"]["avg_wait"] == 600
        outcome.result().check()


def test_releases_count_before_grants_and_a_wake_up_comes_on_time():
    with small_run() as (endpoint, outcome), Peer(endpoint) as peer:
        peer.hello(["arrival"])
        peer.expect("welcome")
        peer.decide(peer.expect("schedule"), {"a": WHOLE_NODE})
        peer.decide(peer.expect("schedule"), {"b": WHOLE_NODE, "a": []}, wake_at=77.5)
        schedule = peer.expect("schedule")
        assert (peer.t, schedule["finished"]) == (77.5, ["b"])
        peer.decide(schedule, {"a": WHOLE_NODE})
        assert peer.expect("end")["summary"]["makespan"] == 77.5 + 90
        outcome.result().check()


def test_frames_out_of_turn_get_errors():
    with small_run() as (endpoint, _), Peer(endpoint) as peer, Peer(endpoint, True) as other:
        peer.decide({"round": 1})
        assert peer.expect("error")["code"] == "out_of_turn"
        peer.hello(protocol=2)
        assert peer.expect("error")["code"] == "version"
        peer.hello(["lunch"])
        assert peer.expect("error")["code"] == "malformed"
        peer.hello()
        peer.expect("welcome")
        schedule = peer.expect("schedule")
        other.hello()
        assert other.expect("error")["code"] == "busy"
        other.decide(schedule)
        assert other.expect("error")["code"] == "out_of_turn"
        peer.socket.send_multipart([b"", b"two frames"])
        assert peer.expect("error")["code"] == "malformed"
        peer.decide(schedule, {"a": WHOLE_NODE})
        peer.decide(peer.expect("schedule"), {"b": [[1, "worker", 4]]})
        peer.decide(peer.expect("schedule"))
        assert peer.expect("end")["summary"]["completed"] == 2


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_new_scheduler_gets_the_present_state_and_the_open_round(transport):
    with small_run(hub__transport=transport) as (endpoint, outcome):
        with Peer(endpoint) as peer:
            peer.hello()
            peer.expect("welcome")
            peer.decide(peer.expect("schedule"), {"a": WHOLE_NODE})
            unanswered = peer.expect("schedule")
        peer, welcome = attached(endpoint)
        with peer:
            assert [(j["id"], j["placement"]) for j in welcome["jobs"]] == [
                ("a", WHOLE_NODE),
                ("b", []),
            ]
            again = peer.expect("schedule")
            assert again == {key: [] for key in unanswered} | {"round": unanswered["round"]}
            peer.decide(again, {"b": [[1, "worker", 4]]})
            peer.decide(peer.expect("schedule"))
            assert peer.expect("end")["summary"]["avg_jct"] == 75
        outcome.result().check()


def test_a_scheduler_that_comes_back_under_its_own_name_need_not_wait():
    def named(socket):
        socket.routing_id = b"mine"

    with small_run() as (endpoint, _), Peer(endpoint, prepare=named) as before:
        before.hello()
        before.expect("welcome")
        before.expect("schedule")
        with Peer(endpoint, prepare=named) as after:
            after.hello()
            after.expect("welcome")
            after.decide(after.expect("schedule"), {"a": WHOLE_NODE})
            after.decide(after.expect("schedule"), {"b": [[1, "worker", 4]]})
            after.decide(after.expect("schedule"))
            assert after.expect("end")["summary"]["completed"] == 2


def test_a_scheduler_whose_heartbeats_lapse_is_replaced():
    def attach_unless_busy():
        try:
            return emulator.attach("fifo", endpoint)
        except RunError as error:
            assert "already attached" in str(error)

    with (
        external_run("demo", {"workload.jobs": 100, "clock.speed": 5000}) as (endpoint, outcome),
        cli_process("attach", "fifo", "--endpoint", endpoint) as frozen,
    ):
        assert frozen.stdout.readline().startswith("Attached")
        frozen.send_signal(signal.SIGSTOP)
        wait_for(attach_unless_busy)
        jobs = csv_rows(outcome.result().folder / "jobs.csv")
    assert jobs == csv_rows(run("demo", {"workload.jobs": 100}).folder / "jobs.csv")


def test_in_live_mode_a_decision_takes_effect_when_it_arrives_less_finished_jobs():
    live = {"scheduler__sync": "live", "clock__speed": 1000, "clock__slot": 100}
    with small_run("a,0,4,1000\nb,0,4,50", **live) as (endpoint, outcome), Peer(endpoint) as peer:
        peer.hello(["arrival", "slot"])
        peer.expect("welcome")
        peer.decide(peer.expect("schedule"), {"a": WHOLE_NODE})
        schedule = peer.expect("schedule")
        time.sleep(1.2)
        peer.decide(schedule, {"a": [[1, "worker", 4]], "b": WHOLE_NODE})
        while (message := peer.receive())[3] == "schedule":
            peer.decide(message[4])
        assert message[3] == "end"
        a, b = csv_rows(outcome.result().folder / "jobs.csv")
    assert (a["restarts"], message[4]["summary"]["refused"]) == ("0", 0)
    assert float(b["started"]) >= float(a["started"]) + 1200


def test_with_no_decision_the_run_stops_with_its_outputs():
    with small_run(scheduler__timeout=2) as (endpoint, outcome), Peer(endpoint) as peer:
        peer.hello()
        peer.expect("welcome")
        peer.expect("schedule")
        summary = peer.expect("end")["summary"]
        assert (summary["status"], summary["unfinished"]) == ("failed", 1)
        assert summary == summary_of(outcome.result().folder)
        with pytest.raises(RunError, match="no decision came within 2 wall seconds"):
            outcome.result().check()


def test_a_run_in_which_nothing_advances_stops():
    with small_run(scheduler__stall_slots=3) as (endpoint, _), Peer(endpoint) as peer:
        peer.hello(["arrival"])
        peer.expect("welcome")
        peer.decide(peer.expect("schedule"))
        peer.decide(peer.expect("schedule"), wake_at=1300)
        peer.decide(peer.expect("schedule"))
        summary = peer.expect("end")["summary"]
    assert (summary["status"], summary["time"]) == ("failed", 3000)
    assert "stall_slots" in summary["reason"]


def test_junk_leaves_the_results_unchanged():
    overrides = {"workload.jobs": 60, "cluster.nodes": 4, "scheduler.max_frame": 0.01}
    with external_run("demo", overrides) as (endpoint, outcome):
        scheduler = Scheduler(Emulation("demo").policy, "fifo")
        assert serve_with_junk(endpoint, scheduler, 40, Random(1), oversized=12_000) > 2000
        folder = outcome.result().folder
    assert results_of(folder) == results_of(run_attached("demo", overrides, "fifo"))


def test_a_huge_frame_drops_its_sender_and_the_run_goes_on():
    with small_run(scheduler__max_frame=0.1) as (endpoint, _):
        with (
            Peer(endpoint) as peer,
            peer.socket.get_monitor_socket(zmq.EVENT_DISCONNECTED) as events,
        ):
            peer.socket.send(bytes(3 << 20))
            assert events.poll(60_000)
            peer.socket.disable_monitor()
        assert emulator.attach("fifo", endpoint)["completed"] == 2


def test_a_client_with_no_key_or_a_wrong_key_gets_nothing():
    assert cli("keys", "keys").returncode == 0
    assert Path("keys/server.key_secret").stat().st_mode & 0o077 == 0
    make_keys(Path("others"))

    def wrong_key(socket):
        use_client_keys(socket, Path("others"), "client")
        socket.curve_serverkey = load_certificate("keys/server.key")[0]

    with small_run(scheduler__keys="keys") as (endpoint, outcome):
        with Peer(endpoint) as keyless, Peer(endpoint, prepare=wrong_key) as stranger:
            for peer in (keyless, stranger):
                peer.socket.sndtimeo = peer.socket.rcvtimeo = 700
                with pytest.raises(zmq.Again):
                    peer.hello()
                    peer.receive()
            done = cli("attach", "fifo", "--endpoint", endpoint, "--keys", "keys")
            assert done.returncode == 0, done.stderr
            assert not keyless.socket.poll(0) and not stranger.socket.poll(0)
        assert outcome.result().summary["scheduler"] == "fifo"


def test_keys_are_never_overwritten():
    before = [path.read_bytes() for path in make_keys(Path("keys"))]
    with pytest.raises(InputError, match="already"):
        make_keys(Path("keys"))
    assert [path.name for path in make_keys(Path("keys"), "gpu")] == ["gpu.key", "gpu.key_secret"]
    assert Path("keys/server.key").read_bytes() == before[0]


def test_binding_beyond_loopback_needs_keys_or_a_setting():
    with pytest.raises(InputError, match="allow_insecure"):
        run("external", {"scheduler.endpoint": "tcp://0.0.0.0:*", "scheduler.timeout": 0.01})


def test_a_port_in_use_is_bad_input():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        endpoint = f"tcp://127.0.0.1:{taken.getsockname()[1]}"
        refused = cli("run", "external", "--set", f"scheduler.endpoint={endpoint}")
    assert refused.returncode == 2
    assert "scheduler.endpoint" in refused.stderr and "already in use" in refused.stderr
    assert not Path("logs").exists()


def test_an_ipc_endpoint_never_replaces_a_file():
    Path("precious").write_text("results")
    with pytest.raises(InputError, match="in use"):
        run("external", {"scheduler.endpoint": "ipc://precious"})
    assert Path("precious").read_text() == "results"


def test_attach_finds_the_address_in_the_run_folder_and_takes_the_runs_options():
    options = {"scheduler.options.placement": "spread", "workload.jobs": 50}
    with cli_process("run", "demo", *settings({**EXTERNAL, **options}), "--out", "out") as process:
        wait_for(Path("out/endpoint").exists)
        assert cli("attach", "sjf", "--endpoint", "out").returncode == 0
        assert process.wait() == 0
    inside = run("demo", {**options, "scheduler.policy": "sjf"}).folder
    assert csv_rows("out/allocations.csv") == csv_rows(inside / "allocations.csv")
