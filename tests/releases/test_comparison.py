"""The comparison that the release tests rely on accepts added fields and nothing else."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.releases.comparison import find_differences

KEYS = st.text("abc", max_size=2)
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda children: st.lists(children, max_size=3) | st.dictionaries(KEYS, children, max_size=3),
    max_leaves=10,
)


def add_fields(value):
    match value:
        case dict():
            return {key: add_fields(child) for key, child in value.items()} | {"added": 1}
        case list():
            return [add_fields(child) for child in value]
    return value


@given(JSON_VALUES)
def test_added_fields_are_accepted_and_dropped_fields_are_reported(value):
    extended_value = add_fields(value)
    assert find_differences(value, extended_value) == []
    assert len(find_differences(extended_value, value)) == repr(extended_value).count("added")


@pytest.mark.parametrize(
    ("expected", "actual", "message"),
    [
        ({"a": [{"b": 1}]}, {"a": [{"b": 2}]}, "$.a[0].b: expected 1, got 2"),
        ({"a": None}, {}, "$.a: missing"),
        ({"a": False}, {"a": 0}, "$.a: expected False, got 0"),
        ({"a": {}}, {"a": None}, "$.a: expected {}, got None"),
        ([1], [1, 1], "$: expected length 1, got 2"),
        ([1, 1], [1], "$: expected length 2, got 1"),
        ([1, 2], [2, 1], "$[0]: expected 1, got 2"),
    ],
)
def test_changes_are_reported(expected, actual, message):
    assert message in find_differences(expected, actual)
