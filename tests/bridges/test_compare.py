from tests.helpers import cli, csv_rows


def test_both_bridges_are_compared_like_any_policy(kube_scheduler, pybatsim):
    policies = ["backfill", "kube-scheduler", "batsim"]
    finished = cli(
        *("compare", "demo", "--policies", ",".join(policies), "--seeds", 1, "--workers", 1),
        *("--set", "workload.jobs=20", "--out", "out"),
    )
    assert finished.returncode == 0, finished.stderr
    rows = csv_rows("out/results.csv")
    assert [(row["scheduler.policy"], row["completed"]) for row in rows] == [
        (policy, "20") for policy in policies
    ]
