"""Windows, filters and load scaling."""

import pytest

from tests.traces.samples import SAMPLES, jobs, read, refusal, sizes

TRACE = """id,submit,gpus,duration,tenant,recorded_start,eligible
a,2024-01-01 00:00:00,1,60,x,2024-01-01 00:00:00,
b,2024-01-02 00:00:00,2,7200,y,2024-01-02 00:01:00,2024-01-02 00:00:10
c,2024-01-03 00:00:00,4,60,z,2024-01-03 00:00:00,
"""


@pytest.mark.parametrize(
    ("start", "end"), [(43200, 172800), ("12h", "2d"), ("2024-01-01 12:00", "2024-01-03")]
)
def test_a_window_starts_the_clock_and_excludes_its_end(start, end):
    fields = ("id", "submit", "recorded_start")
    assert jobs(TRACE, *fields, start=start, end=end) == [("b", 43200, 43260)]
    assert sorted(read(TRACE, start=start, end=end).log.dropped_lines.values()) == [[2], [4]]


@pytest.mark.parametrize(
    ("where", "names"),
    [
        ("gpus>=2", "bc"),
        ("gpus = 1,4", "ac"),
        ("tenant=X,y", "ab"),
        ("tenant!=x", "bc"),
        ("duration>1h", "b"),
        (["gpus<4", "duration<=60"], "a"),
    ],
)
def test_filters_take_the_jobs_that_meet_them(where, names):
    assert "".join(job["id"] for job in jobs(TRACE, where=where)) == names


def test_first_takes_the_earliest_after_the_filters():
    assert jobs(TRACE, "id", where="gpus>1", first=1) == [("b",)]


def test_load_compresses_arrivals_alone_and_voids_history():
    found = jobs(TRACE, "submit", "duration", "eligible", "recorded_start", load=2.0)
    assert found == [(0, 60, None, None), (43200, 7200, 43210, None), (86400, 60, None, None)]


def test_fields_can_be_ignored():
    assert jobs(TRACE, "eligible", ignore="eligible") == [(None,)] * 3


@pytest.mark.parametrize("name", SAMPLES)
def test_selection_works_on_every_format(name):
    assert sizes(SAMPLES[name], start=20, load=4.0) == [(10, 1, 30)]


def test_selection_works_on_other_kinds():
    text = "name,time,application,num_replicas,batch_size\na,0,ncf,1,256\nb,80,cifar10,2,256\n"
    assert jobs(text, "id", "submit", where="application=cifar10", load=2.0) == [("b", 40)]
    assert read(text, first=1).log.dropped_lines == {"beyond trace.first": [3]}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"where": "gpu>1"}, 'did you mean "gpus"'),
        ({"where": "gpus"}, "should be like"),
        ({"where": "gpus>many"}, "not a number"),
        ({"where": "tenant>x"}, "is text"),
        ({"where": "gpus>8"}, "no jobs to replay; of 3 rows: 3 "),
        ({"start": "soon"}, "trace.start"),
        ({"start": "2d", "end": "1d"}, "should be after"),
        ({"load": 0}, "trace.load"),
        ({"time_zone": "Mars/Base"}, "unknown zone"),
        ({"tenant": "user"}, "no job has a user"),
    ],
)
def test_a_bad_selection_is_refused(settings, cause):
    assert cause in refusal(TRACE, **settings)


def test_a_date_is_no_window_for_a_trace_without_dates():
    assert "has no dates" in refusal(SAMPLES["tiresias"], start="2024-01-01")
