import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import select

from benchmarks.people import invented
from tests.people.support import identity
from tidings import people
from tidings.model import Identity
from tidings.people import addresses, evidence, names, naming
from tidings.people.bots import is_bot
from tidings.people.groups import Groups
from tidings.people.scoring import Rarity
from tidings.people.traits import traits_of
from tidings.store import Store, tables
from tidings.store.database import last_position


def verdict(*texts):
    """Whether the first and the last are merged, suggested or left apart."""
    traits = {number: traits_of(identity(text), None) for number, text in enumerate(texts)}
    groups = Groups(traits)
    evidence.weigh(traits, Rarity({}), (), groups)
    ends = {groups.leader[0], groups.leader[len(texts) - 1]}
    doubted = any({groups.leader[one], groups.leader[other]} == ends for _, one, other, _ in groups.suggestions())
    return "merged" if len(ends) == 1 else "suggested" if doubted else "apart"


INES = "Ines Valdemar <ines.v@example.org>"


@pytest.mark.parametrize(
    "other",
    [
        "x <INES.V+lists@example.org>",
        "x <ines.v at example.org>",
        "x <ines.v@example.org.INVALID>",
        "x via dev <ines.v=40example.org@dmarc.example>",
        "ines.v@example.org <root@localhost>",
        "VALDEMAR, Inés <a1@two.example>",
        "Dr. Ines M. Valdemar (Example) <a1@two.example>",
        "InesValdemar <a1@two.example>",
        "Ines Valdmear <a1@two.example>",
        "Ines Valdemar via dev <dev@lists.example>",
        "I. Valdemar <ines.v@two.example>",
        "x <7+ines-valdemar@users.noreply.github.com>",
        "x <me@inesvaldemar.example>",
        "svn:ines.v",
        "svn:ivaldemar",
    ],
)
def test_sure_matches_merge(other):
    assert verdict(INES, other) == "merged"


@pytest.mark.parametrize(
    ("expected", "texts"),
    [
        ("merged", ["github.com:Octo7", "A <5+octo7@users.noreply.github.com>"]),
        ("merged", ["A <5+old@users.noreply.github.com>", "B <5+new@users.noreply.github.com>"]),
        ("merged", ["Jürgen Müllerin <a1@one.example>", "Juergen Mullerin <b2@two.example>"]),
        ("merged", ["Bob Valdemar <a1@one.example>", "Robert Valdemar <b2@two.example>"]),
        ("merged", ["李明 <a1@one.example>", "李明 <b2@two.example>"]),
        ("merged", ["Jane Doe <jdoe@example.org>", "svn:jdoe"]),
        ("suggested", [INES, "I. Valdemar <a1@two.example>"]),
        ("suggested", ["John Smith <a1@one.example>", "John Smith <b2@two.example>"]),
        ("suggested", ["Alice Adams <alice@one.example>", "svn:alice"]),
        ("suggested", [INES, "Ivo Valdemar <b2@two.example>", "svn:ivaldemar"]),
        ("apart", [INES, "Omar Valdemar <a1@two.example>"]),
        ("apart", ["Alex Vale <alex@one.example>", "Alex Reyes <alex@two.example>"]),
        ("apart", ["Ines Vale <info@one.example>", "Omar Reyes <info@two.example>"]),
        ("suggested", ["Ines Vale <team@one.example>", "Omar Reyes <team@one.example>"]),
        ("apart", ["Ines Vale <pc@one.example>", "Yuki Sato <pc@one.example>", "Omar Reyes <pc@one.example>"]),
        ("apart", ["Ines Vale <i...@gmail.com>", "Ivo Reyes <i...@gmail.com>"]),
        ("apart", ["Ines Vale <notifications@github.com>", "Omar Reyes <notifications@github.com>"]),
        ("apart", ["unknown <a1@one.example>", "unknown <b2@two.example>"]),
        ("apart", ["Your Name <a1@one.example>", "Your Name <b2@two.example>"]),
        ("apart", ["root <root@one.example>", "root <root@two.example>"]),
        ("apart", ["github.com:ghost", "gitlab.com:ghost"]),
        ("apart", ["User4 Example <u4@one.example>", "User14 Example <u14@one.example>"]),
        ("apart", ["User4 Example <a1@one.example>", "User Example <b2@two.example>", "User5 Example <c@c.example>"]),
        ("apart", ["runner-1[bot] <runner-1@ci.local>", "runner-2[bot] <runner-2@ci.local>"]),
        ("apart", ["Omar Valdemar Sr. <a1@one.example>", "Omar Valdemar, Jr. <b2@one.example>"]),
        ("apart", ["Daniel Valdemar <daniel@one.example>", "Daniela Valdemar <daniela@one.example>"]),
        ("apart", ["Mario Valdemar <a1@one.example>", "Maria Valdemar <b2@one.example>"]),
        ("apart", ["stackoverflow.com:user1042", "superuser.com:user1042"]),
        ("apart", ["one.example:104277", "two.example:104277"]),
        ("suggested", ["Tester 1 <qa+1@one.example>", "Tester 2 <qa+2@one.example>"]),
        ("suggested", ["<student1@one.example>", "<student2@one.example>"]),
        ("suggested", ["Ines Valdemar <ivaldemar@one.example>", "Ines Valdemar <ivaldemar2@one.example>"]),
        (
            "suggested",
            ["Ines Valdemar <1+a1@users.noreply.github.com>", "Ines Valdemar <2+b2@users.noreply.github.com>"],
        ),
        ("suggested", ["github.com:ines-valdemar", "github.com:inesvaldemar"]),
        ("suggested", ["<worker1@one.local>", "<worker2@two.local>"]),
        ("apart", ["Julia Valdemar <a1@one.example>", "Julian Valdemar <b2@one.example>"]),
        ("apart", ["Harry Valdemar <a1@one.example>", "Larry Valdemar <b2@one.example>"]),
        ("apart", ["Ines A. Valdemar <a1@one.example>", INES, "Ines B. Valdemar <b2@two.example>"]),
        ("apart", ["Test Account <a1@one.example>", "Test Account <b2@two.example>"]),
        ("apart", ["<dev@someproject.example>", "<users@someproject.example>"]),
        ("apart", ["<announce@one.example>", "<announce@two.example>"]),
        ("apart", ["one.example:10.1.2.34", "two.example:10.12.3.4"]),
        ("merged", ["Katherine Valdemar <a1@one.example>", "Catherine Valdemar <b2@two.example>"]),
        ("merged", ["irc:ivaldemar", "irc:ivaldemar_"]),
        ("merged", ["User4 Example <a1@one.example>", "Example, User4 <b2@two.example>"]),
        ("merged", ["Omar Valdemar <a1@one.example>", "Omar Valdemar Jr. <b2@two.example>"]),
    ],
)
def test_verdicts(expected, texts):
    assert verdict(*texts) == expected


def test_a_commit_under_a_colleagues_address_does_not_join_the_two():
    omar = "Omar Reyesson <omar@one.example>", "Omar Reyesson <or@two.example>"
    assert verdict(INES, "Ines Valdemar <omar@one.example>", *omar) != "merged"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("dependabot[bot] <1+dependabot[bot]@users.noreply.github.com>", True),
        ("github.com:k8s-ci-robot", True),
        ("Jenkins <ci@example.org>", True),
        ("Release Bot <noreply@example.org>", True),
        ("Ines Talbot <talbot@example.org>", False),
        ("Omar Jenkins <jenkins@example.org>", False),
        ("Bas Bot <bas@example.org>", False),
    ],
)
def test_bots(text, expected):
    assert is_bot(identity(text)) == expected


@given(st.text(), st.text(), st.text())
def test_any_identity_has_traits(name, email, login):
    traits = traits_of(Identity("git", name, email, login), None)
    assert all(word.isascii() for word in traits.name)
    assert addresses.inbox(addresses.inbox(f"{login}@x")) == addresses.inbox(f"{login}@x")


WORDS = st.lists(st.sampled_from(["i", "ines", "inez", "vale", "v", "valdemar", "omar"]), min_size=2, max_size=3)


@given(WORDS, WORDS)
def test_the_same_name_is_the_same_both_ways(one, other):
    there, back = names.likeness(tuple(one), tuple(other)), names.likeness(tuple(other), tuple(one))
    assert (there[0] is names.Likeness.SAME) == (back[0] is names.Likeness.SAME)


@given(st.text("bcdfg", min_size=6, max_size=8), st.data())
def test_one_slip_of_the_finger_makes_a_variant(word, data):
    at = data.draw(st.integers(0, len(word) - 2))
    head, (this, following), tail = word[:at], word[at : at + 2], word[at + 2 :]
    for slipped in head + following + tail, head + following + this + tail, head + this + "x" + tail:
        assert names.likeness(("ines", word), ("ines", slipped))[0] >= names.Likeness.VARIANT
    assert names.likeness(("ines", word), ("ines", f"{head}xx{tail}"))[0] is names.Likeness.ONE_WORD


def test_a_person_stays_put_when_a_busier_identity_joins(any_store, crowd):
    crowd.arrive(INES)
    (before,) = crowd.authors()
    crowd.arrive(*["Valdemar, Ines <work@two.example>"] * 3, "renovate[bot] <bot@example.org>")
    assert {(each.person, each.username) for each in crowd.authors()[:4]} == {(before.person, "ines.v")}
    assert crowd.member(1).reason == "same full name"
    assert (crowd.person(0).bot, crowd.person(4).bot) == (False, True)


@pytest.mark.parametrize(
    "opaque", ["557058:887ce97e-9fbd-4c1a-8a55-0123456789ab", "5b10a2844c20165700ede21f", "U024BE7LH", "104277"]
)
def test_an_opaque_id_is_a_username_only_while_nothing_else_is_known(crowd, opaque):
    crowd.arrive(Identity("one.example", username=opaque))
    assert crowd.usernames()[0].startswith(opaque[:6].lower())
    crowd.arrive(Identity("one.example", "Ines Vale", None, opaque))
    assert crowd.usernames() == ["ines-vale"] * 2
    assert naming.usernames_for(Identity("one.example", None, "iv@example.org", opaque), "iv@example.org") == ["iv"]


@pytest.mark.parametrize("careless", ["jose nunez", "JOSÉ NÚÑEZ", "Jose Nunez", "jnunez"])
def test_a_person_has_the_most_careful_spelling_of_their_name(careless):
    spellings = [Identity("git", name) for name in (careless, "José Núñez", "Pepe Núñez")]
    assert naming.best_name(spellings) == "José Núñez"


def test_a_dismissed_suggestion_stays_away(any_store, crowd, store):
    crowd.arrive(INES, "I. Valdemar <a1@two.example>")
    assert crowd.suggested() == [{"ines.v", "a1"}]
    people.dismiss(store, "ines.v", "a1")
    assert crowd.arrive("Ines Valdemar <a1@two.example>")[:2] == [0, 1]
    assert crowd.suggested() == []


def test_with_nothing_new_nothing_is_written(crowd, store):
    crowd.arrive(INES)
    with store.reading() as db:
        before = last_position(db, "matching")
        crowd.arrive(INES)
        assert last_position(db, "matching") == before


def partition(store):
    with store.reading() as db:
        assert db.execute(select(tables.who.unmatched)).all() == []
        return {frozenset(each.id for each in person.identities) for person in people.listed(db)}


def test_matchers_that_race_over_small_arrivals_agree_with_one_run(any_store, store, tmp_path):
    everyone = invented(3000)[:240]
    random.Random(1).shuffle(everyone)

    def arrive(store, some):
        with store.writing() as db:
            people.register(db, some)
        people.match(store)

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda start: arrive(store, everyone[start : start + 30]), range(0, 240, 30)))
    with Store(tmp_path / "other") as other:
        arrive(other, everyone)
        expected = partition(other)
    assert 100 < len(expected) < 200
    assert partition(store) == expected
