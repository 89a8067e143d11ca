from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tidings.errors import UsageError
from tidings.times import epoch, format_interval, iso, parse_bound, parse_end, parse_interval, parse_time

NOW = epoch("2024-03-31T10:00:00Z")


@pytest.mark.parametrize(
    "written",
    [
        "2024-01-31",
        " 2024/01/31 ",
        "20240131",
        "31.01.2024",
        "1/31/2024",
        "31 jan 2024",
        "January 31, 2024",
        "2024-01-31T01:00+01:00",
        "2024-01-30 19:00 EST",
        "2024-01-30 7pm est",
        "2024-01-31 02:00 UTC+2",
        "Tue Jan 30 2024 19:00:00 GMT-0500",
        "2024-01-31T02:00:00 02:00",
        "2024-01-31 01:00 CET+1",
        "2024-01-31+00:00",
        "31.01.24",
        "01/31/24",
    ],
)
def test_spellings_of_one_moment(written):
    assert parse_time(written) == datetime(2024, 1, 31, tzinfo=UTC)


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("02/03/2024", "day or the month"),
        ("24-01-31", "year first or last"),
        ("240131", "year first or last"),
        ("March 3", "no year"),
        ("soon", "not a date"),
        ("2024-13-45", "not a date"),
        ("2024-13-01", "not a date"),
        ("2024-01-31 10:00 XYZ", "not a date"),
    ],
)
def test_a_doubtful_date_is_refused_with_the_cause(written, cause):
    with pytest.raises(UsageError, match=cause):
        parse_time(written)


@pytest.mark.parametrize(
    ("written", "end"),
    [
        ("2024-01-31", "2024-01-31T23:59:59Z"),
        ("2024-01-31T00:00:00Z", "2024-01-31T00:00:00Z"),
        ("2024-02", "2024-02-29T23:59:59Z"),
        ("2024.02", "2024-02-29T23:59:59Z"),
        ("12.2024", "2024-12-31T23:59:59Z"),
        ("2024-01-31+02:00", "2024-01-31T21:59:59Z"),
        ("31-Oct-2024", "2024-10-31T23:59:59Z"),
        ("2023", "2023-12-31T23:59:59Z"),
        ("9999-12-31", "9999-12-30T00:00:00Z"),
    ],
)
def test_a_period_ends_with_its_last_moment(written, end):
    assert iso(parse_end(written).timestamp()) == end


@given(st.text("0123456789-/:.+TZ JanEST", max_size=30))
def test_any_text_is_a_time_or_a_clear_error(text):
    for parse in parse_time, parse_end:
        try:
            assert iso(parse(text).timestamp()).endswith("Z")
        except UsageError:
            continue


@given(st.integers(1, 3650 * 86400))
def test_intervals_read_back(seconds):
    assert parse_interval(format_interval(seconds)) == seconds


@pytest.mark.parametrize("written", ["5", "0s", "0.5s", "-1m", "1M", "1w", "", "9" * 400 + "d"])
def test_what_is_no_interval(written):
    with pytest.raises(UsageError):
        parse_interval(written)


@pytest.mark.parametrize("written", ["120m", "2H", " 2 hours ", "7200 sec", "120 min", "2.0h"])
def test_spellings_of_one_interval(written):
    assert parse_interval(written) == 7200


@pytest.mark.parametrize(
    ("written", "moment"),
    [
        ("30m", "2024-03-31T09:30:00Z"),
        ("1.5h", "2024-03-31T08:30:00Z"),
        ("7D", "2024-03-24T10:00:00Z"),
        ("-7d", "2024-03-24T10:00:00Z"),
        ("2 weeks ago", "2024-03-17T10:00:00Z"),
        ("2.weeks.ago", "2024-03-17T10:00:00Z"),
        ("1mo", "2024-02-29T10:00:00Z"),
        ("20 Years", "2004-03-31T10:00:00Z"),
        ("today", "2024-03-31T00:00:00Z"),
        ("Yesterday", "2024-03-30T00:00:00Z"),
        ("2024-02", "2024-02-01T00:00:00Z"),
    ],
)
def test_a_period_can_start_some_time_ago(written, moment):
    assert iso(parse_bound(written, NOW)) == moment


def test_a_period_can_end_with_yesterday():
    assert iso(parse_bound("yesterday", NOW, is_end=True)) == "2024-03-30T23:59:59Z"


@pytest.mark.parametrize(
    ("written", "cause"), [("3M", "minutes or months"), ("1.5mo", "fraction"), ("9" * 400 + "d", "too long ago")]
)
def test_a_doubtful_time_ago_is_refused(written, cause):
    with pytest.raises(UsageError, match=cause):
        parse_bound(written, NOW)


@given(st.from_regex(r"-?[0-9]{1,25}(\.[0-9])? ?(s|m|h|d|w|mo|y)( ago)?", fullmatch=True))
def test_any_time_ago_is_past_or_a_clear_error(text):
    try:
        assert parse_bound(text, NOW) <= NOW
    except UsageError:
        return
