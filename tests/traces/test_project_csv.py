"""The project's own CSV and the Philly CSV, which refuse what other formats would drop."""

import pytest

from tests.traces.samples import jobs, read, refusal

HEADER = "id,submit,gpus,duration\n"
PHILLY = "timestamp,duration,num_gpus,cluster\n"


def test_every_column_reaches_the_spec():
    """This is also the sample of the format that must stay readable."""
    text = (
        "id,submit,gpus,duration,cpus,mem,bw,tasks,max_nodes,gpu_types,exclusive,recorded_start,"
        "tenant,user,partition,state,priority,estimate,eligible,after\n"
        "b,9,0.5,30,,,,,,,,,,,,,,,,a\n"
        "a,5,4,100,16,64,10,2,1,A100|V100,yes,8,lab,ann,gpu,failed,-2,200,7,\n"
    )
    assert jobs(text) == [
        {
            "id": "a",
            "kind": "rigid",
            "submit": 5,
            "gpus": 4,
            "duration": 100,
            "cpus": 16,
            "mem": 64,
            "bw": 10,
            "tasks": 2,
            "max_nodes": 1,
            "gpu_types": "A100|V100",
            "exclusive": True,
            "recorded_start": 8,
            "tenant": "lab",
            "user": "ann",
            "partition": "gpu",
            "state": "failed",
            "priority": -2,
            "estimate": 200,
            "eligible": 7,
        },
        {"id": "b", "kind": "rigid", "submit": 9, "gpus": 0.5, "duration": 30, "after": ["a"]},
    ]
    assert read(text).notes() == []


def test_jobs_are_sorted_with_ties_in_file_order_and_come_again_on_each_call():
    trace = read(HEADER + "c,5,1,1\nb,0,1,1\na,0,1,1\n")
    assert [job["id"] for job in trace.jobs()] == ["b", "a", "c"]
    assert list(trace.jobs()) == list(trace.jobs())


def test_cpu_only_jobs_need_no_gpus_column():
    assert jobs("id,submit,cpus,duration\na,0,4,9\n", "gpus", "cpus") == [(0, 4)]


def test_kinds_may_mix():
    text = "id,submit,gpus,duration,tasks,base_duration,tenant\na,0,1,5,,,x\nb,1,,,3,9,y\n"
    assert jobs(text, "kind", "tenant") == [("rigid", "x"), ("redundant", "y")]


def test_unknown_columns_are_pointed_out():
    assert "'tennant'" in read("id,submit,gpus,duration,tennant\na,0,1,1,x\n").notes()[0]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,1,1,1", "job id 'a' is repeated from line 2"),
        ("b,-1,1,1", "submit '-1' is negative"),
        ("b,1,-2,1", "gpus '-2' is negative"),
        ("b,1,1,-0.5", "duration '-0.5' is negative"),
        ("b,nan,1,1", "submit 'nan' is not finite"),
        ("b,1,inf,1", "gpus 'inf' is not finite"),
        ("b,1,1,1e999", "duration '1e999' is not finite"),
        ("b,1,1e9,1", "gpus '1e9' is too large"),
        ("b,1,two,1", "gpus 'two' is not a number"),
        ("b,1,1,None", "duration 'None' is not a number"),
        ("b,1,1,", "duration is missing"),
        ("b,1,1", "duration is missing"),
        ("b,1,,1", "gpus is missing"),
        ("b,,1,1", "submit is missing"),
        (",1,1,1", "id is missing"),
        ("b,1,1,1,1", "5 values, but the header has 4 columns"),
        ('b,1,1,"1,234"', "duration '1,234' is ambiguous; drop any thousands separator"),
        ("b,1,1,10:30", "duration '10:30' is ambiguous; write it as HH:MM:SS"),
        ("b,2024-01-01 00:00:00,1,1", "submit mixes dates with seconds"),
    ],
)
def test_a_bad_row_is_refused_with_its_line_and_cause(row, cause):
    assert refusal(f"{HEADER}a,0,1,1\n\n{row}\n") == f"trace.txt: line 4: {cause}"


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("2017-10-09 07:01:55,-66,1,x", "duration '-66' is negative"),
        ("2017-10-09 07:01:55,66,NaN,x", "num_gpus 'NaN' is not finite"),
        ("2017-10-09 07:01:55,66,,x", "num_gpus is missing"),
        (
            "2017-13-09 07:01:55,66,1,x",
            "timestamp '2017-13-09 07:01:55' is no date of the calendar",
        ),
    ],
)
def test_a_bad_philly_row_is_refused_likewise(row, cause):
    assert refusal(f"{PHILLY}2017-10-09 07:00:00,1,1,x\n{row}\n") == f"trace.txt: line 3: {cause}"


def test_a_repeated_column_is_refused():
    assert "column gpus appears twice" in refusal("id,submit,gpus,duration,GPUs\na,0,1,1,1\n")


def test_a_decimal_comma_is_taken_only_where_the_file_shows_it():
    assert jobs("id;submit;gpus;duration\na;0;0,5;1,250\n", "gpus", "duration") == [(0.5, 1.25)]
    assert "ambiguous" in refusal("id;submit;gpus;duration\na;0;1;1,250\n")
    assert "ambiguous" in refusal("id;submit;gpus;duration\na;0;0,5;1\nb;0;1;1.250\n")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("2024-01-31 23:00:00", "2024-02-01T00:00:30"),
        ("2024-01-31T23:00:00Z", "2024-02-01 02:00:30+02:00"),
        ("2024/01/31 23:00", "2024/2/1 0:00:30 UTC"),
        ("31.01.2024 23:00", "01.02.2024 00:00:30"),
        ("2/1/2024 11:00 PM", "2/2/2024 12:00:30 AM\nc,2/13/2024"),
        ("31 Jan 2024 23:00", '"February 1, 2024 00:00:30"'),
    ],
)
def test_dates_count_from_the_earliest(first, second):
    rows = [f"a,{first}", *f"b,{second}".split("\n")]
    text = HEADER + "".join(f"{row},1,1\n" for row in rows)
    assert jobs(text, "submit")[:2] == [(0,), (3630,)]


def test_an_ambiguous_date_order_is_asked_for():
    text = HEADER + "a,01/02/2024 00:00,1,1\nb,01/03/2024 00:00,1,1\n"
    assert "line 2" in refusal(text)
    assert "trace.date_order (--date-order) to dmy or mdy" in refusal(text)
    assert jobs(text, "submit", date_order="mdy")[1] == (86400,)
    assert jobs(text, "submit", date_order="dmy")[1] == (29 * 86400,)


def dependencies(*after):
    rows = (f'{name},0,1,1,"{parents}"\n' for name, parents in zip("abc", after, strict=True))
    return "id,submit,gpus,duration,after\n" + "".join(rows)


@pytest.mark.parametrize("listed", ["a|b", "a b", "a;b", "a, b"])
def test_after_lists_ids(listed):
    assert jobs(dependencies("", "", listed), "after")[2] == (["a", "b"],)


def test_an_unknown_or_circular_dependency_is_refused():
    assert "line 3: after names 'z'" in refusal(dependencies("", "z", ""))
    assert "wait for each other" in refusal(dependencies("c", "a", "b"))
    assert "wait for each other" in refusal(dependencies("a", "", ""))


def test_a_job_does_not_wait_for_one_that_is_left_out():
    assert jobs(dependencies("", "a", "a|b"), "after", where="id!=a") == [(None,), (["b"],)]


@pytest.mark.parametrize("number", ["1,500.5", "1.500,5", "1 500,5", "1'500.5"])
def test_thousands_separators_are_read_where_they_are_beyond_doubt(number):
    assert jobs(f'{HEADER}a,0,1,"{number}"\n', "duration") == [(1500.5,)]


def test_a_row_of_totals_is_dropped_but_not_a_job_of_that_name():
    rows = HEADER + "a,0,1,10\nb,5,2,20\n"
    assert read(rows + "Total,5,3,30\n").log.dropped_lines == {"a row of totals": [4]}
    assert len(jobs(rows + "total,5,3,7\n")) == 3
    assert len(jobs("id,submit,work\na,0,2\nb,1,3\nTotal,1,5\n")) == 2


def test_dates_that_a_spreadsheet_turned_into_days_are_not_taken_for_seconds():
    text = f"{PHILLY}43017.25,66,1,x\n43017.5,66,1,x\n"
    assert "count of days" in refusal(text)
    found = jobs(text, "submit", "duration", time_unit="d", duration_unit="s")
    assert found == [(0, 66), (21600, 66)]


@pytest.mark.parametrize(("mark", "other", "noted"), [(";", 7, 1), (";", 0.5, 0), (",", 7, 0)])
def test_a_point_that_may_mark_thousands_is_pointed_out(mark, other, noted):
    text = f"id;submit;gpus;duration\na;0;1;1.250\nb;0;1;{other}\n".replace(";", mark)
    assert jobs(text, "duration")[0] == (1.25,)
    assert sum("1.250 is read as a decimal" in note for note in read(text).notes()) == noted
