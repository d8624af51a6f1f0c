from datetime import datetime

import pytest

from emulator.traces.params import TraceParams
from emulator.traces.times import Dates
from tests.traces.samples import SAMPLES, refusal


@pytest.mark.parametrize(
    ("text", "iso"),
    [
        ("31 Jan 69", "2069-01-31T00:00Z"),
        ("05-Jan-70 12:05am", "1970-01-05T00:05Z"),
        ("01.02.03 9:30:15,5", "2003-02-01T09:30:15.5Z"),
        ("Mittwoch, 31. Januar 2024_09:30", "2024-01-31T09:30Z"),
        ("Sept 5, 2024, 9:30 PM GMT", "2024-09-05T21:30Z"),
        ("31.01.2024 9:30 UTC+02:00", "2024-01-31T07:30Z"),
        ("31 Jan 2024 -0500", "2024-01-31T05:00Z"),
    ],
)
def test_a_spelled_date_is_read(text, iso):
    assert (
        Dates(TraceParams(date_order="dmy")).read(text) == datetime.fromisoformat(iso).timestamp()
    )


@pytest.mark.parametrize(
    "text",
    [
        *("12", "20240131", "1 2 3", "9:30", "Jan 2024", "31 Jan 9:30", "May 12 09.30"),
        *("30 Feb 2024", "31.01.2024 25:00", "31.01.2024 9:30 CST", "31.01.2024 9:30 2025"),
    ],
)
def test_nothing_of_a_date_is_guessed(text):
    with pytest.raises(ValueError, match="date"):
        Dates(TraceParams(date_order="dmy")).read(text)


def test_megabytes_are_not_taken_for_minutes():
    assert "is not a number" in refusal(SAMPLES["helios"], where="mem<500M")
