import csv
import json
import shutil
from pathlib import Path

from emulator.runtime.replay import replay
from emulator.runtime.resume import Resume
from tests.helpers import csv_rows, run, summary_of

SAMPLES = Path(__file__).parent / "samples"


def test_awkward_names_survive_the_csv_files():
    names = ['a,"b"', "NA", "007", "zoë\nsecond line"]
    with open("t.csv", "w", newline="", encoding="utf-8") as file:
        rows = [[name, n, 1, 5, name] for n, name in enumerate(names)]
        csv.writer(file).writerows([["id", "submit", "gpus", "duration", "tenant"], *rows])
    result = run("demo", {"workload.trace": "t.csv"})
    jobs = csv_rows(result.folder / "jobs.csv")
    assert [job["id"] for job in jobs] == [job["tenant"] for job in jobs] == names
    assert [row["job"] for row in csv_rows(result.folder / "allocations.csv")] == names * 2


def test_a_run_stored_in_format_1_resumes_and_replays():
    """The sample is a killed run of 40 demo jobs under fair-share, with faults."""
    folder = Path(shutil.copytree(SAMPLES / "format-1", "run"))
    expected = json.loads((SAMPLES / "format-1-summary.json").read_text())
    resume = Resume(folder, {"clock.speed": "max"})
    resume.run().check()
    assert not any("falling back" in remark for remark in resume.remarks)
    assert {key: summary_of(folder)[key] for key in expected} == expected
    assert len(csv_rows(folder / "jobs.csv")) == 40
    assert replay(folder).difference is None
