from datetime import datetime, timedelta, timezone
from email.utils import format_datetime

from hypothesis import given
from hypothesis import strategies as st

from tidings.retrievers.dates import parse_date

ZONES = st.integers(-12 * 4, 14 * 4).map(lambda quarters: timezone(timedelta(minutes=15 * quarters)))
MOMENTS = st.builds(datetime.fromtimestamp, st.integers(10**8, 24 * 10**8), ZONES)
LAYOUTS = [
    *("%d %b %y %H:%M:%S %z", "%A, %d-%B-%Y %I:%M:%S %p GMT%z", "%a %b %d %H:%M:%S %z %Y"),
    *("%a %b %d %H:%M:%S %Y %z", "%Y-%m-%dT%H:%M:%S%z"),
]
PIECES = [
    "1",
    "31",
    "99",
    "2024",
    "Jan",
    "feb",
    "T",
    "Z",
    "pm",
    "EST",
    "gmt",
    "+",
    "-",
    "0100",
    ":",
    ".",
    ",",
    " ",
    "٣",
]


@given(MOMENTS, st.sampled_from([str, str.upper]))
def test_every_layout_gives_the_same_moment(moment, case):
    spellings = [format_datetime(moment), *map(moment.strftime, LAYOUTS)]
    assert {parse_date(case(each)) for each in spellings} == {moment.timestamp()}


@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_any_text_is_a_date_or_none(text):
    assert isinstance(parse_date(text), float | None)
