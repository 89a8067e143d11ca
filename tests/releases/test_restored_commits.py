"""Release e0c1384 keeps the old branch in the item of a commit that was withdrawn and then restored on another."""

import pytest

from tests.releases.catalog import Release
from tests.releases.comparison import assert_preserved
from tests.releases.installation import Installation


@pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)
def test_rebuild_keeps_the_branch_of_a_restored_commit(repo, tmp_path, database):
    released = Installation(tmp_path / "data", database, Release("e0c1384", "3.11").require_python())
    repo.commit("First")
    restored_commit = repo.commit("Restored")
    released("add", repo)
    released("sync")
    repo.git("reset", "--hard", "HEAD~1")
    released("sync")
    repo.git("branch", "rescue", restored_commit)
    released("sync")
    events, items = released.events(), released.lines("items", "--all-versions")
    assert [event["branch"] for event in events] == ["main", "rescue"]

    upgraded = Installation(released.data, database)
    upgraded("rebuild")
    assert_preserved(events, upgraded.events())
    assert_preserved(items, upgraded.lines("items", "--all-versions"))
