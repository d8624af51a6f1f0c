"""Resuming, branching and replaying work whatever the jobs are."""

import pytest

from emulator.config.loading import shipped_names
from emulator.outputs.control import read_status
from emulator.runtime.replay import replay
from emulator.runtime.resume import Branch, Resume
from emulator.runtime.setup import Setup, load_params
from tests.helpers import (
    TRANSPORTS,
    cli_process,
    new_folder,
    results_of,
    run,
    settings,
    wait_for,
)
from tests.runtime.kinds import CASES


@pytest.mark.parametrize(("kind", "transport"), list(zip(CASES, TRANSPORTS * 2, strict=True)))
def test_a_killed_run_resumes_to_the_unbroken_results(kind, transport):
    params, overrides = CASES[kind]
    unbroken = run(params, overrides)
    assert kind in unbroken.summary["by_kind"]
    assert unbroken.summary["node_failures"] > 0
    pace = {"clock.speed": unbroken.summary["time"] / 6, "checkpoint.interval": 0}
    given, folder = settings({**overrides, **pace, "hub.transport": transport}), new_folder()
    with cli_process("run", params, *given, "--out", folder):
        wait_for(lambda: read_status(folder).get("time", 0) >= unbroken.summary["time"] / 6)
    Resume(folder, {"clock.speed": "max"}).run().check()
    assert results_of(folder) == results_of(unbroken.folder)


@pytest.mark.parametrize("kind", CASES)
def test_branches_with_more_and_fewer_nodes_finish_and_replay(kind):
    params, overrides = CASES[kind]
    source = run(params, overrides)
    middle, cluster = source.summary["time"] / 2.5, load_params(params).cluster
    same = Branch(source.folder, middle, {}, new_folder()).run()
    assert results_of(same.folder)["jobs.csv"] == results_of(source.folder)["jobs.csv"]
    last = f"cluster.groups.{len(cluster.groups) - 1}.nodes" if cluster.groups else "cluster.nodes"
    count = cluster.groups[-1].nodes if cluster.groups else cluster.nodes
    for change in (2, -1):
        outcome = Branch(source.folder, middle, {last: count + change}, new_folder()).run()
        outcome.check()
        summary = outcome.summary
        node_seconds = cluster.size * summary["time"] + change * (summary["time"] - middle)
        assert summary["node_hours"] == pytest.approx(node_seconds / 3600, abs=1e-3)
        assert summary["refused"] == 0
        assert replay(outcome.folder).difference is None


@pytest.mark.parametrize("name", shipped_names())
def test_shipped_params_load_and_leave_the_policy_free(name):
    params = Setup.of(load_params(name)).params
    assert params.scheduler.options == {}
    assert (params.clock.pace is None) == (name not in ("realtime", "testbed"))
