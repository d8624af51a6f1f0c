import csv

from tests.helpers import csv_rows, run


def test_awkward_names_survive_the_csv_files():
    names = ['a,"b"', "NA", "007", "zoë\nsecond line"]
    with open("t.csv", "w", newline="", encoding="utf-8") as file:
        rows = [[name, n, 1, 5, name] for n, name in enumerate(names)]
        csv.writer(file).writerows([["id", "submit", "gpus", "duration", "tenant"], *rows])
    result = run("demo", {"workload.trace": "t.csv"})
    jobs = csv_rows(result.folder / "jobs.csv")
    assert [job["id"] for job in jobs] == [job["tenant"] for job in jobs] == names
    assert [row["job"] for row in csv_rows(result.folder / "allocations.csv")] == names * 2
