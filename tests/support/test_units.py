import pytest

from emulator.support.units import parse_duration


@pytest.mark.parametrize("text", ["1800", "1.8e3", "30m", "30min", " 30 MIN ", ".5h", "1800000ms"])
def test_half_an_hour_has_many_spellings(text):
    assert parse_duration(text) == 1800


@pytest.mark.parametrize("text", ["", "h", "2w", "-1", "nan", "inf", "1e999", "2024-01-31"])
def test_anything_else_is_no_duration(text):
    assert parse_duration(text) is None
