import math
from pathlib import Path

import pytest
from pytest import approx

from emulator.jobs.elastic import catalogue
from emulator.jobs.elastic.application import packed
from emulator.jobs.elastic.library import Library
from emulator.jobs.elastic.profiles import read_profile
from emulator.runtime.setup import load_params
from emulator.support.errors import InputError
from tests.helpers import csv_rows
from tests.jobs.elastic.cases import toy_params, write_toy

PUBLISHED_LIMITS = {
    "bert": (12, 384, 4, 12, 2),
    "cifar10": (128, 4096, 32, 1024, 100),
    "deepspeech2": (20, 640, 10, 80, 80),
    "imagenet": (200, 12800, 20, 200, 90),
    "ncf": (256, 32768, 32, 32768, 10),
    "yolov3": (8, 512, 4, 8, 50),
}


@pytest.fixture
def measured(data):
    return Library(load_params("pollux", {"workload.profiles": str(data / "pollux" / "profiles")}))


def expected(data, name):
    return csv_rows(data / "pollux" / "expected" / f"{name}.csv")


def limits_of(library):
    applications = map(library.get, library.folders)
    return {each.name: (*each.limits[:4], len(each.epoch_ends)) for each in applications}


def test_the_catalogue_has_the_published_limits():
    assert limits_of(Library(load_params("pollux"))) == PUBLISHED_LIMITS


def test_the_profiles_give_the_published_limits(measured):
    assert limits_of(measured) == PUBLISHED_LIMITS


def test_step_times_are_the_originals_on_and_off_the_grid(data, measured):
    rows = expected(data, "spot_step_time") + expected(data, "delaunay_points")
    assert len(rows) > 500
    for row in rows:
        if "placement" in row:
            counts = tuple(map(int, row["placement"]))
        else:
            nodes, gpus = int(row["nodes"]), int(row["gpus"])
            counts = tuple((gpus + node) // nodes for node in range(nodes))
        timing = measured.get(row["app"]).timing(counts, int(row["local_bsz"]))
        assert timing == approx((float(row["step_time"]), float(row["sync_time"]), False)), row


def test_gradient_statistics_are_the_originals(data, measured):
    for row in expected(data, "spot_grad_stats"):
        app, batch, epoch = measured.get(row["app"]), int(row["batch_size"]), int(row["epoch"])
        ours = (*app.gradients(batch, epoch), app.iterations(batch)[epoch], app.epoch_ends[epoch])
        columns = ("grad_sqr", "grad_var", "iteration", "epoch_end_progress")
        assert ours == approx([float(row[column]) for column in columns]), row


@pytest.mark.parametrize("name", PUBLISHED_LIMITS)
def test_the_catalogue_follows_the_profiles_run_times(measured, name):
    profile, model = measured.get(name), Library(load_params("pollux")).get(name)
    errors = [
        math.log(model.run_time(packed(gpus, 4), batch) / profile.run_time(packed(gpus, 4), batch))
        for batch in profile.known_curves
        for gpus in (1, 2, 4, 8, 16, 32, 64)
        if gpus * profile.limits.min_local_batch <= batch
    ]
    assert math.sqrt(sum(error**2 for error in errors) / len(errors)) < 0.15


@pytest.mark.parametrize("counts", [(1,), (8,), (8, 8), (1,) * 40, (4,) * 100, (9, 1, 3)])
@pytest.mark.parametrize("local_batch", [1, 12, 100_000])
def test_any_size_has_a_usable_step_time(counts, local_batch):
    for application in (read_profile(write_toy()), *map(catalogue.built_in, PUBLISHED_LIMITS)):
        step, sync, _ = application.timing(counts, local_batch)
        assert 0 <= sync < step < math.inf


def test_measurements_of_one_node_are_enough():
    folder = write_toy()
    (folder / "scalability.csv").write_text("num_nodes,num_replicas,local_bsz,step_time,sync_time")
    lines = (folder / "placements.csv").read_text().splitlines()
    (folder / "placements.csv").write_text("\n".join(lines[:9]))
    assert read_profile(folder).timing((2, 2), 10) == approx((0.2, 0.1, True))


def test_a_profile_saved_by_a_spreadsheet_reads_the_same():
    for file in write_toy("saved").iterdir():
        text = file.read_text().replace(",", ";").replace(".", ",").upper()
        file.write_text(f"Measured in May\n\n{text}\n;;;\n", encoding="utf-16", newline="\r\n")
    plain, saved = read_profile(write_toy()), read_profile(Path("saved"))
    assert saved.run_time((3, 2), 50) == plain.run_time((3, 2), 50)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("placements.csv", None, None, r"placements\.csv: no such file"),
        ("scalability.csv", None, None, r"scalability\.csv: no such file"),
        ("placements.csv", "sync_time", "sync", r"placements\.csv: line 1: .* column sync_time"),
        ("validation-40.csv", "grad_var", "var", r"validation-40\.csv: line 1: .* grad_var"),
        ("placements.csv", "1,5,0.05", "1,5,fast", r"line 2: step_time 'fast' is not a number"),
        ("placements.csv", "1,5,0.05", "1,5,nan", r"line 2: step_time 'nan'"),
        ("placements.csv", "1,5,0.05", "1,5,0", "line 2: sync_time should be below"),
        ("placements.csv", "1,5,0.05", "10,5,0.05", "line 2: placement 10"),
        ("placements.csv", "1,5,0.05", "1,5,0,05", "line 2: 5 values under 4 columns"),
        ("scalability.csv", "4,4,5", "4,3,5", "line 2: 3 replicas cannot run on 4 nodes"),
        ("validation-10.csv", "\n2000,", "\n900,", "line 3: progress is cumulative"),
        ("validation-40.csv", "\n3000,", "\n2500,1,0,1,3\n3000,", "it has 4 epochs, but"),
    ],
)
def test_a_bad_profile_is_refused_by_file_and_line(name, old, new, message):
    file = write_toy() / name
    if old is None:
        file.unlink()
    else:
        file.write_text(file.read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=message):
        read_profile(file.parent)


def test_a_profile_needs_a_validation_file():
    for file in write_toy().glob("validation-*"):
        file.unlink()
    with pytest.raises(InputError, match="toy: there is no validation"):
        read_profile(Path("profiles/toy"))


def test_an_own_application_joins_the_catalogue():
    own = {"profile": str(write_toy()), "max_local_batch": 10}
    library = Library(load_params("pollux", {"training.applications.mine": own}))
    assert set(library.folders) == {"mine", *PUBLISHED_LIMITS}
    assert library.get("mine").limits.split(40, 2) == (10, 2)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("training.applications.toys.max_gpus", 2, 'applications.toys .*did you mean "toy"'),
        ("training.applications.toy.max_local_batch", 4, "max_local_batch .*below the least, 5"),
        ("training.applications.toy.auto_batch", 500, "auto_batch .*outside 10 to 160"),
        ("training.applications.toy.profile", "nowhere", "profile .*nowhere is not a folder"),
        ("workload.profiles", "nowhere", "workload.profiles .*nowhere is not a folder"),
        ("training.interference", 1.0, "interference .*less than 1"),
    ],
)
def test_bad_settings_name_their_key(key, value, message):
    with pytest.raises(InputError, match=message):
        Library(load_params(toy_params(), {key: value}))
