from pathlib import Path

import pytest

from emulator import InputError
from emulator.runtime.setup import load_params
from tests.helpers import cli, run, stats_lines, summary_of

DEFAULTS = '''"""Settings with the names and values that Optimus has."""
JOB_SCHEDULER = "UTIL"  # the only one
JOB_ARRIVAL = JOB_DISTRIBUTION = "uniform"
T = 20
TOT_NUM_JOBS = 60
RANDOM_SEED = 9973
POISSON_LAMBDA = 3
NODE_LIST = ['first',
             'second']
CPU_PER_NODE, MEM_PER_NODE, GPU_PER_NODE, BW_PER_NODE = 16, 48, 2, 10
TS_INTERVAL = 10 * 60
MIN_SLEEP_UNIT = 10**-3
LOSS_LITTLE_CHANGE_EPOCH_NUM = 10
LOSS_CONVERGENCE = 0.05
LOG_LEVEL = "ERROR"
'''


def load(text, overrides=None):
    Path("params.py").write_text(text)
    return load_params("params.py", overrides)


def test_optimus_defaults_finish_all_jobs_with_every_key_filled():
    Path("params.py").write_text(DEFAULTS)
    done = cli("run", "params.py", "--out", "out")
    assert (done.returncode, summary_of("out")["completed"]) == (0, 60)
    assert "no effect here: POISSON_LAMBDA, MIN_SLEEP_UNIT, LOG_LEVEL" in done.stdout + done.stderr
    lines = stats_lines("out")
    assert min(lines[-1]["testing_overhead"], lines[-1]["scaling_overhead"]) > 0
    for key in ("ps_cpu_usage", "worker_cpu_usage"):
        assert lines[50][key]
        assert all(0 < share <= 1 for line in lines for share in line[key])


def test_settings_reach_their_keys_and_the_resolved_file_repeats_the_run():
    params = load("TOT_NUM_JOBS = 8 / 2\nTS_INTERVAL = -(2 - 5) * 100\nNODE_LIST = (1, 2, 3)")
    assert (params.workload.jobs, params.clock.slot, params.cluster.nodes) == (4, 300, 3)
    assert params.cluster.restart_delay == 30
    first = run("params.py").folder
    again = run(first / "params.toml").folder
    assert (again / "jobs.csv").read_bytes() == (first / "jobs.csv").read_bytes()


def test_the_usual_tables_can_be_written_as_dicts():
    params = load("seed = 2**10\ncluster = {'nodes': 3, 'gpu': 4}", {"cluster.gpu": 8})
    assert (params.seed, params.cluster.nodes, params.cluster.gpu) == (1024, 3, 8)
    assert params.scheduler.policy == "fifo"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("import os", "would need executing"),
        ("T = open('ran', 'w')", "T: .*would need executing"),
        ("open('ran', 'w')", "would need executing"),
        ("T = RANDOM_SEED", "would need executing"),
        ("T += 1", "would need executing"),
        ("NODE_LIST = ['a'] * 10**9", "would need executing"),
        ("T = 9**9**9", "too large"),
        ("T = 1 << 10**9", "would need executing"),
        ("T = 1e999", "too large"),
        ("T = 1 / 0", "division by zero"),
        ("T = (-1) ** 0.5", "not real"),
        ("T = = 3", "not valid Python"),
        ("T = 0", "T: should be greater than or equal to 1"),
        ("T = 'many'", "T: should be a valid integer"),
        ("NODE_LIST = []", "a list of nodes"),
        ("JOB_ARRIVAL = 'poisson'", 'should be "uniform"'),
        ("TOT_NUM_JOB = 5", 'did you mean "TOT_NUM_JOBS"'),
        ("clock = {'slot': -1}", r"clock\.slot: should be greater"),
    ],
)
def test_a_bad_setting_is_named_by_its_line_and_never_executed(line, cause):
    with pytest.raises(InputError, match=f"params.py: line 2: .*{cause}"):
        load(f"RANDOM_SEED = 1\n{line}\n")
    assert not Path("ran").exists()


def test_deep_nesting_is_bad_input():
    with pytest.raises(InputError, match=r"params\.py"):
        load("T = " + "1 + " * 50_000 + "1")
