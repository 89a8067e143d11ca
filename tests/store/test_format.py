"""Stores hold values that are worked out from events, and find them by working them out again.

If one of these changes, stores that exist need a migration.
"""

from tidings.model import Artifact, Event, Identity
from tidings.store import log

EVENT = Event(
    type="GIT_COMMIT",
    title="Move the loader",
    time=1704189600,
    content="Move the loader\n\nFixes #12 and PROJ-34, see 0a1b2c3d and https://example.org/a.\n\nR old.py → new.py",
    author=Identity("git", "Inês Vale", "ines@example.org"),
    artifacts=(Artifact("https://example.org/shop", "file", "new.py"),),
)


def test_what_is_worked_out_from_an_event_stays_the_same():
    entry = log.Entry.of(log.event_id("shop", "commit", "abc", ""), EVENT, "uuid")
    assert entry.id.hex() == "e3d5b7450c219b7c3a5fbaa987ac80fb"
    assert (entry.author_id, list(entry.artifacts)) == (6607910904517840248, [6880897138521361989])
    assert entry.mentions == {4342552436538095729, 5909562246931065569, 6287345897782180163, 6416196534082933121}
    assert entry.text == f"\nInês Vale\nines@example.org\n{EVENT.content}"
    assert [(old.name, new.name) for old, new in entry.renames] == [("old.py", "new.py")]
