import json
import unicodedata
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.people.support import Crowd
from tidings import people
from tidings.errors import UsageError
from tidings.model import Identity
from tidings.people import files
from tidings.people.declaring import import_people
from tidings.store.database import last_position
from tidings.testing import Pipeline

JANE, SVN, OMAR = "Jane Roe <jane@example.org>", "svn:jdoe", "Omar Reyes <omar@example.org>"
ENTRY = {"username": "Roe", "team": "core", "identities": ["jdoe", "Jane@Example.org"]}


def test_the_config_applies_to_past_and_later_events_until_it_is_removed(any_store, crowd, store):
    crowd.arrive(JANE, OMAR)
    people.declare(store, [ENTRY])
    crowd.arrive(SVN)
    assert crowd.usernames() == ["roe", "omar", "roe"]
    assert (crowd.person(2).team, crowd.member(2).reason) == ("core", "tidings.toml")
    with store.reading() as db:
        version = last_position(db, "matching")
        people.declare(store, [ENTRY])
        assert last_position(db, "matching") == version
    people.declare(store, [])
    assert (crowd.usernames(), crowd.person(0).team) == (["jane", "omar", "jdoe"], None)


def test_the_config_can_swap_usernames_and_part_namesakes(crowd, store):
    crowd.arrive(JANE, OMAR, "Jane Roe <other@example.net>")
    swapped = {"jane@example.org": "omar", "omar@example.org": "jane", "other@example.net": "roe"}
    people.declare(store, [{"username": username, "email": address} for address, username in swapped.items()])
    assert crowd.usernames() == ["omar", "jane", "roe"]


def test_a_username_alone_means_whoever_has_it(crowd, store):
    people.declare(store, [{"username": "omar", "team": "docs"}])
    crowd.arrive(OMAR)
    assert crowd.person(0).team == "docs"


def test_commands_do_not_contradict_the_config(crowd, store):
    crowd.arrive(JANE, SVN)
    people.declare(store, [ENTRY])
    with pytest.raises(UsageError, match=r"joined in tidings\.toml"):
        people.split(store, [crowd.member(1).id])
    with pytest.raises(UsageError, match=r"team of roe is set in tidings\.toml"):
        people.describe(store, "roe", team="docs")
    assert people.describe(store, "roe", organization="Example").organization == "Example"


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([ENTRY, {"username": "x", "emails": ["jane@example.org"]}], "number 2 .* also in number 1"),
        ([{"user": "x"}], "unknown key 'user'"),
        ([{"team": "core"}], "names nobody"),
        ([{"username": "x", "bot": "maybe"}], "bot"),
    ],
)
def test_a_wrong_entry_is_named(store, entries, message):
    with pytest.raises(UsageError, match=message):
        people.declare(store, entries)


CSV = "username,name,email,login,team,bot\nroe,Jané Roe,jane@example.org,,core,no\nroe,,,jdoe,,\n"


@pytest.mark.parametrize(
    "saved",
    [
        CSV.replace(",", ";").replace("\n", "\r\n").encode("utf-8-sig"),
        unicodedata.normalize("NFD", CSV).encode(),
        CSV.replace(",", "\t").encode("utf-16"),
        ("Our people\n,,,\n" + CSV.replace("\n", "\n,,,,,\n\n")).encode(),
        ("sep=;\n" + CSV.replace(",", " ; ")).encode(),
        CSV.replace("username,name,email", "User Name,Full name,E-Mail").replace("jane@", "JANE@").encode(),
        b"Login,Bot,Notes,Email,Team,Name,Username\njdoe,FALSE,x,jane@example.org,core,Jan\xc3\xa9 Roe,ROE",
    ],
)
def test_a_table_as_spreadsheets_save_it(saved):
    assert files.read(saved, "people") == files.read(CSV.encode(), "people.csv")


@pytest.mark.parametrize(
    ("name", "saved", "message"),
    [
        ("a.csv", CSV.encode("cp1252"), "line 2 is not in UTF-8"),
        ("a.csv", b"PK\3\4", "workbook"),
        ("a.csv", b"roe,jane@example.org", "no header"),
        ("a.csv", b"username,email\na,a@example.org\nb,A@example.org", "line 3: .* another username in line 2"),
        ("a.csv", b"username,team\na,core\na,docs", "line 3: the team is 'docs'"),
        ("a.csv", b"username,email\na,jane", "line 2: 'jane' is not an email"),
        ("a.csv", b"email,name\na@example.org,Roe, Jane", "line 2: .*more cells"),
        ("a.csv", b'email,name\na@example.org,"Roe\nb@example.org,Omar\n', "line 2: .*quote"),
        ("a.csv", b"username,bot\na,perhaps", "yes or no"),
        (".mailmap", b"# ours\nJane Roe jane@example.org", "line 2 is not like"),
        ("a.json", b'{"people": []}', "uidentities"),
        ("a.json", b'{"uidentities": {}}', "names nobody"),
    ],
)
def test_a_wrong_file_gets_its_cause_named(name, saved, message):
    with pytest.raises(UsageError, match=message):
        files.read(saved, name)


@pytest.mark.parametrize("ends", [("2019-12-31T00:00:00", "2021-06-30T00:00:00"), ("31.12.2019", "30 June 2021")])
def test_the_latest_of_sortinghats_organizations_stands(ends):
    enrollments = [{"organization": name, "end": end} for name, end in zip(("Old", "New"), ends, strict=True)]
    person = {"identities": [{"email": "jane@example.org"}], "enrollments": enrollments}
    (declared,) = files.read(json.dumps({"uidentities": {"a": person}}).encode(), "a.json")
    assert declared.profile.organization == "New"


PIECES = st.sampled_from([*'<>,;"#@ \n\r\té', "jane", "a@example.org", "email,username\n", "realm,alias,login\n"])


@given(st.lists(PIECES).map("".join), st.sampled_from(["csv", "mailmap", "sortinghat", None]))
def test_any_file_is_read_or_refused(text, form):
    with suppress(UsageError):
        assert all(each.selectors for each in files.read(text.encode(), "people", form))


WORDS = st.text("aé=-+,;\"' ", max_size=6).map(lambda text: " ".join(f"{text}z".split()))


@given(WORDS, WORDS, st.sampled_from(["csv", "sortinghat", "mailmap"]))
def test_what_is_written_reads_back(name, organization, form):
    members = [people.Member("1", "git", "Jane", f"jane@{host}.example", None, None, None) for host in "ab"]
    written = files.write([people.Person("1", "jane", name, False, None, organization, members)], form)
    (declared,) = files.read(written.encode(), "people", form)
    assert {each.email for each in declared.selectors} == {"jane@a.example", "jane@b.example"}
    assert (declared.profile.name, declared.profile.organization) == (name, None if form == "mailmap" else organization)


def test_a_table_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES_OF_LINES", len(CSV.encode()))
    assert files.read(CSV.encode(), "a.csv")
    with pytest.raises(UsageError, match="import it in parts"):
        files.read(CSV.encode() + b"\n", "a.csv")


def test_a_mailmap(crowd, store):
    text = """# a comment
        Jane R. <jane@example.org> <j1@old.example>  # another
        <jane@example.org> Shared <root@localhost>
        Omar R. <omar@example.org>"""
    import_people(store, files.read(text.encode(), "-"))
    assert crowd.arrive(JANE, "X <J1@old.example>", "shared <root@localhost>", "Y <root@localhost>", OMAR) == [
        0,
        0,
        0,
        3,
        4,
    ]
    assert (crowd.person(0).name, crowd.person(4).name) == ("Jane R.", "Omar R.")


def test_an_import_does_not_redo_a_split(crowd, store):
    crowd.arrive(JANE, SVN)
    import_people(store, files.read(CSV.encode(), "a.csv"))
    people.split(store, [crowd.member(1).id])
    import_people(store, files.read(CSV.encode(), "a.csv"))
    assert crowd.usernames() == ["roe", "jdoe"]


@pytest.mark.parametrize("form", ["csv", "sortinghat", "mailmap"])
def test_an_export_carries_people_to_another_store(crowd, store, tmp_path, form):
    authors = JANE, "=Nick <n7@two.example>", "Z <root@localhost>", OMAR, "Y <root@localhost>", SVN
    crowd.arrive(*authors)
    people.merge(store, "jane", "n7", "z", "jdoe")
    people.describe(store, "jane", username="roe", team="-core", organization="Example, Inc.", bot=True)
    with store.reading() as db:
        text = files.write(people.listed(db), form)
    assert ",=" not in text

    with Pipeline(tmp_path / "other") as other:
        other.add("test://notes", "scripted")
        other.sync()
        import_people(other, files.read(text.encode(), "-"))
        copy = Crowd(other, None)
        assert copy.groups() == [0, 0, 0, 3, 4, 5 if form == "mailmap" else 0]
        jane = copy.person(0)
    if form != "mailmap":
        assert (jane.organization, jane.bot) == ("Example, Inc.", True)
    if form == "csv":
        assert (jane.username, jane.team) == ("roe", "-core")


def test_sortinghat_gets_its_own_ids(crowd, store):
    crowd.arrive(Identity("git", "Ana Peña", "Ana@Example.org"))
    with store.reading() as db:
        exported = json.loads(files.write(people.listed(db), "sortinghat"))
    assert list(exported["uidentities"]) == ["e170834b3e4cc500720ac05ded0ddc05c530d308"]


def test_the_commands(crowd, tidings, tmp_path):
    crowd.arrive(JANE, SVN, "Omar\x1b[2J Reyes <omar@example.org>")
    assert "merged by hand" in tidings("people", "merge", "jane", "jdoe").stdout
    tidings("people", "set", "jane@example.org", "--team", "core")
    tidings("people", "export", tmp_path / "people.csv")
    assert tidings("people", "undo", "jdoe").stdout.startswith("jdoe:")
    assert "\x1b" not in tidings("people").stdout
    assert "no person 'nobody'" in tidings.fails("people", "forget", "nobody", status=2)
    tidings("people", "import", tmp_path / "people.csv")
    (tidings.data / "tidings.toml").write_text('[[person]]\nusername = "o"\nidentities = ["omar@example.org"]')
    listed = tidings.lines("people", "--format", "jsonl")
    assert [each["username"] for each in listed] == ["jane", "jdoe", "o"]
