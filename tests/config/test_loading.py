from pathlib import Path

import pytest

from emulator import Emulation, InputError
from emulator.config.loading import parse_value
from emulator.runtime.setup import load_params

VALID = "[cluster]\nnodes = 2\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (VALID + "gpus = 4", 'cluster.gpus: unknown key; did you mean "gpu"?'),
        (VALID + "[clok]\nslot = 1", 'clok: unknown key; did you mean "clock"?'),
        (
            VALID + "[workload]\nintervall = 1",
            'workload.intervall: unknown key; did you mean "interval"?',
        ),
        (VALID + '[workload]\ngenerator = "rigd"', 'did you mean "rigid"?'),
        (
            VALID + '[scheduler]\npolicy = "fifi"',
            "scheduler.policy: unknown policy 'fifi'; did you mean \"fifo\"?",
        ),
        (VALID + '[scheduler]\npolicy = "nowhere.py:Mine"', "nowhere.py: no such file"),
        (VALID + '[scheduler]\npolicy = "nowhere:Mine"', "there is no module 'nowhere'"),
        (VALID + '[scheduler]\npolicy = "json:loads"', "should extend emulator.Policy"),
        (
            VALID + "[scheduler.options]\nplacment = 1",
            'scheduler.options.placment: unknown key; did you mean "placement"?',
        ),
        (VALID + '[scheduler]\nsync = "live"', 'scheduler.sync: "live" needs a paced clock'),
        (
            VALID + '[hub]\ntransport = "thread"',
            "hub.transport: unknown value 'thread'; did you mean \"threads\"?",
        ),
        ('[cluster]\nnodes = "two"', "cluster.nodes: should be a valid integer, not 'two'"),
        ("[cluster]\nnodes = true", "cluster.nodes: should be a valid integer"),
        ("[cluster]\nnodes = 0", "cluster.nodes: should be greater than or equal to 1, not 0"),
        ("seed = 1", "cluster.nodes: is required"),
        ("cluster = 3", "cluster: should be a table"),
        (VALID + "start_delay = -1", "cluster.start_delay: should be greater than or equal to 0"),
        (VALID + "[clock]\nslot = nan", "clock.slot: should be a finite number"),
        (VALID + "[clock]\nspeed = inf", 'clock.speed: should be "max" or a finite number above 0'),
        ("[[cluster.groups]]\ngpu = 1", "cluster.groups.0.nodes: is required"),
        (
            VALID + '[workload]\nduration = {dist = "pareto", low = 1, alpha = 1}',
            "workload.duration.alpha: should be above 1",
        ),
        (
            VALID + '[[faults.events]]\ntime = 1\ntype = "fail"\nnode = 2',
            "faults.events.0.node: there is no node 2",
        ),
        ("[cluster]\nnodes = ", "not valid TOML"),
        ("# nothing\n", "the file is empty"),
        ("", "the file is empty"),
    ],
)
def test_bad_params_name_the_file_the_key_and_the_cause(text, message):
    Path("bad.toml").write_text(text)
    with pytest.raises(InputError) as raised:
        Emulation("bad.toml")
    assert str(raised.value).startswith("bad.toml: ")
    assert message in str(raised.value)


def test_a_missing_file_suggests_a_shipped_name():
    with pytest.raises(InputError, match=r'dmeo: no such file.*did you mean "demo"'):
        load_params("dmeo")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(encoding):
    Path("p.toml").write_bytes(VALID.replace("\n", "\r\n").encode(encoding))
    assert load_params("p.toml").cluster.nodes == 2


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("3", 3),
        ("[1, 2]", [1, 2]),
        ("true", True),
        ('"3"', "3"),
        ("a/b.csv", "a/b.csv"),
        ("1\nx=2", "1\nx=2"),
    ],
)
def test_a_set_value_is_toml_or_else_a_string(text, value):
    assert parse_value(text) == value


def test_paths_are_relative_to_their_file_or_with_set_to_the_working_directory():
    Path("in").mkdir()
    Path("in/p.toml").write_text(VALID + '[workload]\ntrace = "a.csv"')
    assert load_params("in/p.toml").workload.trace == str(Path("in/a.csv").resolve())
    given = load_params("in/p.toml", ["workload.trace=b.csv"])
    assert given.workload.trace == str(Path("b.csv").resolve())


def test_a_policy_loads_from_an_entry_point(monkeypatch, tmp_path):
    Path("plug-1.dist-info").mkdir()
    Path("plug-1.dist-info/METADATA").write_text("Name: plug\nVersion: 1\n")
    Path("plug-1.dist-info/entry_points.txt").write_text(
        "[emulator.policies]\nplugged = plug:Mine\n"
    )
    Path("plug.py").write_text(
        "from emulator.policies.rigid.simple import Fifo\nclass Mine(Fifo): ..."
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert type(Emulation("demo", {"scheduler.policy": "plugged"}).policy).__name__ == "Mine"
