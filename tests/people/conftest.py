import pytest

from tests.people.support import Crowd


@pytest.fixture
def crowd(store, script):
    return Crowd(store, script)
