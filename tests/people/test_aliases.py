import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.scripted import happening
from tidings.model import Alias, Aliases, Identity
from tidings.people.owners import owners_of


@pytest.fixture
def authors(store, script):
    """The authors that (name, email) pairs come out as."""

    def run(*pairs, aliases=()):
        written = [happening(str(number), author=Identity("git", *pair)) for number, pair in enumerate(pairs)]
        script(lambda backend, _: [Aliases(aliases), *(backend.thing(event.title, event) for event in written)])
        store.sync()
        return [event.author for event in store.events()]

    return run


def groups(authors):
    ids = [author.person for author in authors]
    assert len(set(ids)) == len({author.username for author in authors})
    return [ids.index(person) for person in ids]


def test_one_address_is_one_person(authors):
    assert groups(
        authors(("Ines", "ines@example.org"), ("I. Vale", "Ines@Example.ORG"), ("Ines", "ines@example.net"))
    ) == [0, 0, 2]


@pytest.mark.parametrize(
    "shared", [None, "unknown", "root@localhost", "noreply@example.org", "dev@box.(none)", "you@example.com"]
)
def test_a_placeholder_joins_nobody(authors, shared):
    assert groups(authors(("Ines", shared), ("Omar", shared))) == [0, 1]


def test_a_lists_own_address_joins_nobody(authors):
    found = authors(("Ines Vale via dev", "dev@example.org"), ("Omar via dev", "dev@example.org"))
    assert [author.username for author in found] == ["ines-vale", "omar"]


def test_usernames_are_readable_and_never_empty(authors):
    found = authors(("A", "123+Octo@users.noreply.github.com"), ("René Roux", None), ("???", None), ("李明", None))
    assert [author.username for author in found] == ["octo", "rene-roux", "someone", "李明"]


def test_aliases_chain(authors):
    aliases = [Alias("", "a@example.org", "b@example.org"), Alias("", "b@example.org", "c@example.org")]
    found = authors(("A", "a@example.org"), ("C", "c@example.org"), aliases=aliases)
    assert [author.username for author in found] == ["c", "c"]


def test_an_address_that_aliases_share_out_by_name_does_not_join_its_users(authors):
    aliases = [
        Alias("Ines", "bugs@example.org", "ines@example.org"),
        Alias("Omar", "bugs@example.org", "omar@example.org"),
    ]
    found = authors(
        ("ines", "bugs@example.org"), ("Omar", "bugs@example.org"), ("Other", "bugs@example.org"), aliases=aliases
    )
    assert [author.username for author in found] == ["ines", "omar", "other"]


def test_an_alias_can_claim_a_placeholder(authors):
    aliases = [Alias("Ines", "root@localhost", "ines@example.org"), Alias("", "omar@laptop.(none)", "omar@example.org")]
    found = authors(
        ("Ines", "root@localhost"), ("Other", "root@localhost"), ("O", "omar@laptop.(none)"), aliases=aliases
    )
    assert [author.username for author in found] == ["ines", "other", "omar"]


ADDRESSES = st.sampled_from([f"{letter}@example.org" for letter in "abcdef"])


@given(st.lists(st.tuples(ADDRESSES, st.sampled_from(["", "", "x"]), ADDRESSES)), st.randoms())
def test_owners_do_not_depend_on_the_order_of_aliases(aliases, rng):
    owners = owners_of(aliases)
    assert owners_of(rng.sample(aliases, len(aliases))) == owners
    for address, name, proper in aliases:
        if not name:
            assert owners.get((address, ""), address) == owners.get((proper, ""), proper)
