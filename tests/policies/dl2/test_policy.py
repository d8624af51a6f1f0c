import csv
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest

from emulator import Emulation, InputError
from emulator.policies.dl2.policy import MADE_FOR, SHIPPED_MODEL
from emulator.policies.dl2.requests import feature_count
from emulator.support.models import Model
from tests.helpers import (
    FAULTS,
    assert_restores,
    assert_same_everywhere,
    assert_sound,
    cli,
    emulate,
    finished_jobs,
    settings,
)
from tests.ps_helpers import SMALL_RUN, UNLIKE_NODES

DL2 = {"scheduler.policy": "dl2"}
WORKER, PS, PAIR, STOP = range(4)


def always(action, **changes):
    """Options for a model that takes one action while it can, and then stops."""
    bias = np.zeros(4, np.float32)
    bias[STOP], bias[action] = 1, 2
    arrays = {"actor.0.weight": np.zeros((4, feature_count([])), np.float32), "actor.0.bias": bias}
    fields = {"made_for": MADE_FOR, "settings": {"models": [], "tasks": 16}, **changes}
    Path("model.npz").write_bytes(Model(arrays=arrays, **fields).to_bytes())
    return {**DL2, "scheduler.options.model": "model.npz"}


def jobs(*models, epochs=9000):
    return [
        {"id": str(n), "kind": "ps", "submit": 0, "model": model, "epochs": epochs}
        for n, model in enumerate(models)
    ]


def first_sizes(specs, overrides):
    run = emulate(specs, overrides, params="dl2")
    run.next_decision()
    run.decide()
    return [(job.count("ps"), job.count("worker")) for job in run.next_decision().jobs]


def test_the_shipped_model_beats_the_original_optimus_and_drf_on_dl2s_traces(data):
    folder, expected = data / "dl2", {}
    with (folder / "expected_jct.csv").open() as file:
        for row in csv.DictReader(file):
            if row["trace"].startswith("small"):
                expected.setdefault(row["policy"], []).append(float(row["jct"]))
    inputs = {**DL2, "workload.profiles": folder / "config_speed.txt"}
    traces = sorted(folder.glob("traces/small-*.csv"))
    ours = fmean(
        Emulation("dl2", {**inputs, "workload.trace": t}).finish()["avg_jct"] for t in traces
    )
    assert ours <= 0.9 * fmean(expected["dl2-optimus"])
    assert ours <= 0.65 * fmean(expected["dl2-drf"])
    assert "trace" not in Model.load(SHIPPED_MODEL).trained["params"]["workload"]


def test_requests_are_granted_in_turn_until_every_node_is_full():
    # 3 nodes hold 12 tasks. Five have 10 GPUs.
    sizes = first_sizes(jobs("vgg-16", "vgg-16", "dssm"), {**always(PS), "cluster.nodes": 3})
    assert sizes == [(3, 1)] * 3
    sizes = first_sizes(jobs("vgg-16", "wlm"), {**always(WORKER), "cluster.nodes": 5})
    assert sizes == [(1, 5), (1, 5)]


def test_jobs_beyond_the_window_keep_to_one_pair_and_none_passes_its_limit():
    overrides = {**always(PAIR), "scheduler.options.window": 1, "ps.max_tasks": 5}
    assert first_sizes(jobs("vgg-16", "vgg-16"), overrides) == [(5, 5), (1, 1)]


def test_a_job_that_keeps_its_size_is_not_restarted():
    late = [{**job, "id": "late", "submit": 3000} for job in jobs("wlm")]
    done = finished_jobs(emulate(jobs("wlm", "vgg-16") + late, always(PAIR), params="dl2"))
    assert [job["restarts"] for job in done.values()] == [0, 0, 0]


@pytest.mark.parametrize(("action", "dead"), [(PAIR, (2, 2)), (STOP, (1, 1))])
def test_a_job_does_not_stay_at_a_size_where_it_stands_still(action, dead):
    lines = [
        f"('wlm', 'dist_sync', 32, {p}, {w}, [{0 if (p, w) == dead else 100}], [1], [1])"
        for p in (1, 2)
        for w in (1, 2)
    ]
    Path("speeds.txt").write_text("\n".join(lines))
    overrides = {**always(action), "workload.profiles": "speeds.txt", "ps.max_tasks": 2}
    assert emulate(jobs("wlm"), overrides, params="dl2").finish()["completed"] == 1


def test_it_gives_the_same_results_everywhere():
    assert_same_everywhere("dl2", SMALL_RUN, "dl2")


def test_it_copes_with_faults_and_unlike_nodes_and_restores():
    overrides = SMALL_RUN | DL2 | FAULTS | UNLIKE_NODES
    overrides |= {"ps.noise": 0.05, "cluster.restart_delay": 30}
    assert assert_sound(Emulation("dl2", overrides))["completed"] == 10
    assert_restores(Emulation("dl2", overrides))


def test_it_schedules_models_that_it_was_not_trained_on():
    assert assert_sound(Emulation("optimus", {**DL2, "workload.jobs": 8}))["completed"] == 8


def test_a_model_for_something_else_gets_status_2_and_says_what_it_was_made_for():
    overrides = always(STOP, made_for={"policy": "metanet"})
    refused = cli("run", "dl2", *settings(overrides), "--out", "out")
    assert (refused.returncode, Path("out").exists()) == (2, False)
    assert "model.npz: this needs a model for policy = 'dl2'" in refused.stderr
    assert "it was made for policy = 'metanet'" in refused.stderr


@pytest.mark.parametrize(
    ("given", "cause"),
    [({"models": ["wlm"], "tasks": 16}, r"shape \(4, 9\), not \(4, 10\)"), ({}, "is damaged")],
)
def test_a_model_of_another_shape_is_refused(given, cause):
    with pytest.raises(InputError, match=f"{cause}.*made for policy = 'dl2'"):
        Emulation("dl2", always(STOP, settings=given))
