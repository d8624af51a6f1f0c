import json
from pathlib import Path

from tests.helpers import csv_rows, run
from tests.traces.samples import jobs, read

NAP = {"type": "delay", "delay": 7}


def workload(profiles, **fields):
    """One job for each profile, of the same name."""
    listed = [{"id": name, "subtime": 0, "res": 2, "profile": name, **fields} for name in profiles]
    return json.dumps({"nb_res": 2, "jobs": listed, "profiles": profiles})


def sequence(*steps, **fields):
    return {"type": "composed", "seq": steps, **fields}


def test_a_job_is_stopped_at_its_walltime_unless_the_limit_is_ignored():
    text = workload({"long": {"type": "delay", "delay": 500}, "nap": NAP}, walltime=30)
    Path("jobs.json").write_text(text)
    params = {"cluster": {"nodes": 2, "cpu": 1}, "workload": {"trace": "jobs.json"}}
    rows = csv_rows(run(params).folder / "jobs.csv")
    assert [(row["status"], float(row["finished"])) for row in rows] == [
        ("timeout", 30),
        ("completed", 37),
    ]
    assert run(params, {"trace.ignore": ["limit"]}).summary["makespan"] == 507


def test_a_sequence_lasts_as_long_as_its_steps_together():
    thrice = sequence("nap", "nap", repeat=3) | {"type": "SequentialCompositionProfile"}
    text = workload({"nested": sequence("thrice", "nap"), "thrice": thrice, "nap": NAP})
    assert jobs(text, "id", "duration") == [("nested", 49), ("thrice", 42), ("nap", 7)]


def test_a_sequence_that_has_no_duration_is_dropped_with_the_cause():
    profiles = {
        "nap": NAP,
        "loop": sequence("nap", "loop"),
        "gap": sequence("lost"),
        "half": sequence("nap", repeat=0.5),
        "mpi": {"type": "parallel", "cpu": [1]},
        "mixed": sequence("nap", "mpi"),
    }
    assert read(workload(profiles)).log.dropped == {
        "its profile holds itself, or sequences over 100 deep": 1,
        "its profile is missing": 1,
        "its profile repeats no whole number of times": 1,
        "its profile is no delay, so it has no duration": 2,
    }
