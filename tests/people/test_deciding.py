import pytest
from sqlalchemy import select

from tidings import people
from tidings.errors import UsageError
from tidings.model import Filter
from tidings.store.tables import identities

INES, WORK, OMAR = "Ines Vale <ines@example.org>", "svn:u1042", "Omar Reyes <omar@example.org>"


def test_a_merge_keeps_the_first_and_shows_its_reason(crowd, store):
    crowd.arrive(INES, WORK, OMAR)
    before = crowd.person(1)
    merged = people.merge(store, "u1042", "ines@example.org")
    assert (merged.id, merged.username, merged.name) == (before.id, "u1042", "Ines Vale")
    assert [each.reason for each in merged.identities] == [None, "merged by hand"]
    assert crowd.groups() == [0, 0, 2]


def test_undoing_a_merge_restores_both_people(any_store, crowd, store):
    crowd.arrive(INES, "I. Vale <ines@example.org>", WORK)
    people.describe(store, "ines", username="vale", team="docs")
    people.describe(store, "u1042", team="core")
    before = crowd.person(0), crowd.person(2)
    merged = people.merge(store, "u1042", "vale")
    assert (merged.username, merged.team) == ("u1042", "core")
    people.undo(store, merged.identities[1].id)
    assert crowd.groups() == [0, 0, 2]
    for was, now in zip(before, (crowd.person(0), crowd.person(2)), strict=True):
        assert (now.id, now.username, now.team) == (was.id, was.username, was.team)


@pytest.mark.parametrize("leaving", [0, 1])
def test_a_split_is_never_redone(crowd, store, leaving):
    crowd.arrive(INES, "Ines V <ines@example.org>")
    before = people.describe(store, "ines", team="core")
    assert people.split(store, [crowd.member(leaving).id]).team is None
    first, second, _ = crowd.arrive("INES VALE <ines@example.org>")
    assert first != second
    stayed = crowd.person(1 - leaving)
    assert (stayed.id, stayed.username, stayed.team) == (before.id, "ines", "core")
    people.merge(store, crowd.person(0).id, crowd.person(1).id)
    assert crowd.groups() == [0, 0, 0]


def test_splitting_off_the_middle_of_merges_by_hand_keeps_the_rest(crowd, store):
    crowd.arrive(INES, WORK, OMAR)
    people.merge(store, "u1042", "ines", "omar")
    people.split(store, [crowd.member(1).id])
    assert crowd.groups() == [0, 1, 0]


def test_a_team_applies_to_past_events_and_writers_hear_of_it(any_store, crowd, store):
    crowd.arrive(INES, OMAR)
    people.describe(store, "ines", team="core", organization="Example", bot=True)
    assert [event.title for event in store.events(Filter(team=["core"]))] == ["0"]
    with store.reading() as db:
        assert db.scalars(select(identities.c.name).where(identities.c.changed > 0)).all() == ["Ines Vale"]
        assert people.teams(db) == ["core"]
        assert [each.organization for each in people.listed(db, "VALE", bot=True)] == ["Example"]
        assert people.count(db, "%") == 0
    assert people.describe(store, "ines", team="").team is None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda store, _: people.describe(store, "ines", username="Omar"), "somebody else's"),
        (lambda store, _: people.describe(store, "ines", username="a b"), "cannot be a username"),
        (lambda store, _: people.merge(store, "ines", "nobody"), "no person 'nobody'"),
        (lambda store, _: people.dismiss(store, "ines", "ines"), "one person"),
        (lambda store, _: people.split(store, ["f" * 16]), "no identity"),
        (lambda store, member: people.split(store, [member]), "nobody to split them from"),
        (people.undo, "nothing to undo"),
    ],
)
def test_a_wrong_call_changes_nothing(crowd, store, call, message):
    crowd.arrive(INES, OMAR)
    with pytest.raises(UsageError, match=message):
        call(store, crowd.member(0).id)
    assert crowd.usernames() == ["ines", "omar"]
