"""Comparing JSON values, where a later version may add fields to a record but not change or drop one."""


def find_differences(expected, actual, path="$"):
    """Return one message for each value of `expected` that `actual` changes or lacks. Lists must match in order."""
    match expected, actual:
        case dict(), dict():
            messages = [f"{path}.{key}: missing" for key in expected if key not in actual]
            children = [(value, actual[key], f"{path}.{key}") for key, value in expected.items() if key in actual]
        case list(), list():
            has_same_length = len(expected) == len(actual)
            messages = [] if has_same_length else [f"{path}: expected length {len(expected)}, got {len(actual)}"]
            children = [(*pair, f"{path}[{index}]") for index, pair in enumerate(zip(expected, actual, strict=False))]
        case _:
            # JSON has one number type, so 1 equals 1.0, but true does not equal 1.
            is_equal = expected == actual and isinstance(expected, bool) == isinstance(actual, bool)
            return [] if is_equal else [f"{path}: expected {expected!r}, got {actual!r}"]
    return messages + [message for child in children for message in find_differences(*child)]


def assert_preserved(expected, actual):
    assert expected, "expected is empty, so the comparison would check nothing"
    differences = find_differences(expected, actual)
    assert not differences, "\n".join([f"{len(differences)} differences:", *differences[:20]])
