from collections import Counter
from pathlib import Path

import pytest

from emulator import InputError
from emulator.runtime.inputs import open_workload
from emulator.runtime.setup import load_params
from tests.ps_helpers import write_profile


def specs(params, **keys):
    overrides = {f"workload.{key}": value for key, value in keys.items()}
    return list(open_workload(load_params(params, overrides)).jobs())


def by_slot(jobs):
    return Counter(job["submit"] // 1200 for job in jobs)


def test_optimus_jobs_arrive_uniformly_and_declare_no_epochs():
    jobs = specs("optimus", jobs=3000, async_share=0.25)
    assert {job["submit"] for job in jobs} == {600 * slot for slot in range(20)}
    assert all(900 < count < 1100 for count in Counter(job["model"] for job in jobs).values())
    assert 650 < sum(job["mode"] == "async" for job in jobs) < 850
    assert not any("epochs" in job for job in jobs)


def test_uniform_arrivals_fill_each_slot():
    assert by_slot(specs("dl2", arrival="uniform", jobs=7)) == {0: 3, 1: 3, 2: 1}


@pytest.mark.parametrize(("clip", "mean"), [(True, 2.328), (False, 3)])
def test_poisson_arrivals_have_the_mean_that_clipping_leaves(clip, mean):
    counts = by_slot(specs("dl2", jobs=9000, clip=clip))
    assert 9000 / max(counts) == pytest.approx(mean, rel=0.04)
    assert (max(counts.values()) == 3) == clip


def test_a_pattern_is_read_from_some_offset_and_may_not_run_out():
    Path("pattern.csv").write_text("index,max_3\n0,9\n1,0\n2,1\n3,2\n4,0\n")
    keys = {"arrival": "pattern", "pattern": "pattern.csv"}
    counts = by_slot(specs("dl2", jobs=6, **keys))
    rotations = [([3, 0, 1, 2, 0] * 2)[offset : offset + 5] for offset in range(5)]
    assert [counts[slot] for slot in range(5)] in rotations
    with pytest.raises(InputError, match=r"workload\.jobs.*only 6 jobs"):
        specs("dl2", jobs=7, **keys)


def test_epochs_scale_and_vary():
    jobs = specs("dl2", jobs=500, models=["vgg-16"], epoch_scale=1000, vary_epochs=True)
    assert {job["epochs"] for job in jobs} == {960 * percent // 100 for percent in range(90, 110)}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("resnet50,5,", 'unknown model .* did you mean "resnet-50"'),
        ("wlm,5,", "speeds.txt has no speeds for 'wlm'"),
        ("resnet-50,0,", "epochs should be above 0"),
        ("resnet-50,,", "epochs is missing"),
        ("resnet-50,5,both", "should be sync or async"),
    ],
)
def test_a_bad_row_is_named(row, cause):
    Path("jobs.csv").write_text(f"id,submit,model,epochs,mode\na,0,ResNet-50,auto,async\nb,0,{row}")
    with pytest.raises(InputError, match=f"jobs.csv: line 3: .*{cause}"):
        specs("dl2", trace="jobs.csv", profiles=write_profile({(1, 1): 5}))


def test_a_generator_refuses_an_unknown_model():
    with pytest.raises(InputError, match=r"workload\.models.*unknown model 'vgg'"):
        specs("optimus", models=["vgg"])
