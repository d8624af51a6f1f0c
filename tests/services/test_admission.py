from tests.helpers import emulate, finished_jobs, rigid


def test_a_job_that_meets_a_full_queue_is_rejected_and_counted():
    specs = [rigid(name, time, 4, 10) for name, time in zip("abcde", (0, 1, 2, 3, 11), strict=True)]
    run = emulate(specs, {"admission.max_waiting": 2})
    jobs = finished_jobs(run)
    assert [jobs[name]["finished"] for name in "abcde"] == [10, 20, 30, None, 40]
    assert "admission.max_waiting" in jobs["d"]["reason"]
    assert (run.summary["rejected"], run.summary["status"]) == (1, "finished")
