import json
import mailbox
import threading
from compression.zstd import decompress
from email.message import EmailMessage

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import select

from tests.support.scripted import happening
from tidings import people
from tidings.errors import UsageError
from tidings.jobs.sources import remove_source
from tidings.model import Alias, Aliases, Artifact, Filter, Identity, Item
from tidings.people.forgotten import Eraser
from tidings.people.masking import Mask, Masked
from tidings.store import batches, items, overwriting, tables

INES = Identity("git", "Inés Valdemar", "ines.v@example.org")
LOGIN = Identity("forge.example", None, None, "ivaldemar")
OMAR = Identity("git", "Omar Reyes", "omar@example.org")


def everything(store):
    """Every cell of the store, as text."""
    with store.reading() as db:
        cells = [cell for table in tables.metadata.tables.values() for row in db.execute(select(table)) for cell in row]
    packed = (decompress(cell) if cell[:4] == b"\x28\xb5\x2f\xfd" else cell for cell in cells if type(cell) is bytes)
    return " ".join([*(str(cell) for cell in cells), *(each.decode(errors="replace") for each in packed)]).lower()


def assert_erased(store):
    assert "omar" in (stored := everything(store))
    assert "valdemar" not in stored
    assert "ines.v" not in stored
    assert store.events(Filter(q="Valdemar")) == []


AROUND = st.lists(st.sampled_from([*" \n.,<>()é@", "&amp;", "=?", "<b>", "omar", " at "]), max_size=6).map("".join)


@given(AROUND, st.sampled_from(["Inés Valdemar", "VALDEMAR, Ines", "ines.v@example.org", "@ivaldemar"]), AROUND)
def test_a_mention_goes_whatever_stands_around_it(before, mention, after):
    mask = Mask([Masked("forgotten-1", [INES, LOGIN])])
    assert mask.text(before + after) == before + after
    masked = mask.text(f"{before} {mention} {after}")
    assert "forgotten-1" in masked
    assert "valdemar" not in masked.lower()
    assert mask.text(masked) == masked


def test_nothing_is_left_and_nothing_comes_back(any_store, store, script):
    edits = ["first"]

    def poll(backend, _):
        yield Aliases([Alias("", "old.valdemar@example.net", INES.email)])
        backend.context.memory.put("user ivaldemar", json.dumps({"name": INES.name}).encode())
        yield backend.thing("a", happening("Fix", author=INES, content=edits[-1]), by=INES.email)
        yield backend.thing("b", happening("Note", author=LOGIN), user={"login": "ivaldemar"})
        review = "Thanks, @ivaldemar!\nReviewed-by: Ines Valdemar <ines.v at example.org>"
        yield backend.thing("c", happening("Review", author=OMAR, participants=(INES,), content=review))
        yield backend.thing("d", happening("Other", author=OMAR))

    script(poll)
    store.sync()
    edits.append("second")
    store.sync()
    before, head = {each.title: each for each in store.events()}, store.head()

    erased = people.forget(store, INES.email)
    assert (erased.items, erased.events) == (3, 3)
    assert_erased(store)
    if not store.is_shared:
        assert b"valdemar" not in b"".join(each.read_bytes() for each in store.folder.glob("tidings.db*")).lower()
    after = {each.title: each for each in store.events()}
    assert {title: each.id for title, each in after.items()} == {title: each.id for title, each in before.items()}
    assert after["Fix"].author.username == after["Note"].author.username == erased.pseudonym
    assert (after["Other"], after["Review"].position > head) == (before["Other"], True)
    with store.reading() as db:
        followed = [json.loads(bytes(each))["data"] for each in items.following(db, 5, 10).items]
    assert [each["events"][0].get("content") for each in followed if each["id"] == "a"] == ["first", "second"]

    assert store.sync(full=True).stored == 0
    edits.append("third, says Valdemar, Inés")
    assert store.sync().stored == 1
    assert_erased(store)
    assert {each.title: each for each in store.events()}["Fix"].author == after["Fix"].author
    with pytest.raises(UsageError, match="forgotten already"):
        people.forget(store, erased.pseudonym)


def test_a_batch_that_was_planned_before_is_planned_again(store, script, publish, monkeypatch):
    publish("notes", happening("One", author=INES), happening("Other", author=OMAR))
    plan, pending = batches.plan, [INES.email]

    def overtaken(*arguments):
        planned = plan(*arguments)
        while pending:
            people.forget(store, pending.pop())
        return planned

    monkeypatch.setattr(batches, "plan", overtaken)
    monkeypatch.setattr(overwriting, "overwrite_deleted", lambda store: None)  # it would wait for the planner
    publish("notes", happening("One", author=INES, content="edited"), happening("Two", author=INES))
    assert_erased(store)
    assert [each.content for each in store.events() if each.title == "One"] == ["edited"]


def test_git_and_mail(store, repo, tmp_path):
    def mail(subject):
        message = EmailMessage()
        message["From"], message["Subject"] = f"{INES.name} <{INES.email}>", subject
        message["To"], message["Date"] = "Omar Reyes <omar@example.org>", "Tue, 02 Jan 2024 10:00:00 +0000"
        message.set_content(f"Hello\n-- \n{INES.name}", cte="base64")
        box = mailbox.mbox(tmp_path / "list.mbox")
        box.add(message)
        box.close()

    def commit(message):
        repo.git("commit", "--allow-empty", "-m", message, "--author", f"{INES.name} <{INES.email}>")

    mail("One")
    commit("One")
    names = store.add(repo.path), store.add(tmp_path / "list.mbox")
    for name in names:
        store.sync(name)
    pseudonym = people.forget(store, INES.name).pseudonym
    mail("Two")
    commit(f"Two\n\nSigned-off-by: {INES.name} <valdemar@new.example>")
    for name in names:
        store.sync(name, full=True)
    assert_erased(store)
    assert "=?utf-8" not in everything(store)
    assert [each.author.username for each in store.events()] == [pseudonym] * 4


def test_the_raw_cache_keeps_no_reply_about_them(store, site):
    def feed(*titles):
        entries = "".join(
            f"<item><guid>{each}</guid><title>{each} for Omar</title><author>{INES.email} ({INES.name})</author></item>"
            for each in titles
        )
        site.in_turn("/feed", f'<rss version="2.0"><channel><title>News</title>{entries}</channel></rss>')

    def replies():
        with store.reading() as db:
            return len(db.execute(select(tables.replies)).all())

    feed("One")
    store.add(f"{site.url}/feed", "rss")
    store.sync()
    assert replies() == 1
    people.forget(store, INES.email)
    feed("Two", "One")
    assert store.sync().stored == 1
    assert replies() == 0
    assert_erased(store)


def test_a_namesake_is_left_alone(crowd, store):
    crowd.arrive("Wei Wang <ww@one.example>", "Wei Wang <wang7@two.example>")
    people.forget(store, "ww@one.example")
    (kept,) = (each for each in crowd.authors() if not each.username.startswith("forgotten-"))
    assert (kept.name, kept.email) == ("Wei Wang", "wang7@two.example")


def test_declarations_do_not_bring_them_back(crowd, store):
    entries = [{"username": "valdemar", "identities": [INES.email, "svn:u7"]}]
    crowd.arrive(INES, OMAR)
    people.declare(store, entries)
    assert people.forget(store, "valdemar").configured
    people.declare(store, entries)
    assert_erased(store)


def test_two_forgotten_people_stay_two(crowd, store):
    crowd.arrive(INES, OMAR)
    for each in INES, OMAR:
        people.forget(store, each.email)
    assert crowd.groups() == [0, 1]


def test_a_purge_drops_those_whom_no_event_names(any_store, store, publish):
    publish("gone", happening("One", author=INES), happening("Two", author=OMAR))
    publish("kept", happening("Three", participants=(OMAR,)))
    remove_source(store, "gone", purge=True)
    assert_erased(store)
    assert store.events()[0].participants[0].username == "omar"


HIDDEN = Masked(
    "gone-1",
    [INES, LOGIN, Identity("git", "Ines", "iv@gmail.com"), Identity("svn", username="docs"), Identity("mail", "李明")],
)


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("by INES VALDEMAR.", "by gone-1."),
        ("In&eacute;s&nbsp;V&#97;ldemar &lt;ines.v&#64;example.org&gt;", "gone-1 &lt;gone-1@&gt;"),
        ("<b>Ines</b> <b>Valdemar</b>", "<b>gone-1</b>"),
        ("Omar&nbsp;Valdemar &amp;lt;", "Omar&nbsp;Valdemar &amp;lt;"),
        ("-- \nI. Valdemar", "-- \ngone-1"),
        ("O. Valdemar and I, Valdemar", "O. Valdemar and I, Valdemar"),
        ("> Ines\n> Valdemar wrote", "> gone-1 wrote"),
        ("Ines <IV+lists@gmail.com>", "gone-1 <gone-1@>"),
        ("iv@gmail.com (Ines)", "gone-1@ (gone-1)"),
        ("<20240102.77-1-ines.v@example.org>", "<20240102.77-1-gone-1@>"),
        ("write at ines.v@example.org", "write at gone-1@"),
        ("=?utf-8?q?In=C3=A9s?= =?utf-8?q?_Valdemar?= <x@y>", "gone-1 <gone-1@>"),
        ("ask @docs or ivaldemar", "ask @gone-1 or gone-1"),
        ("昨天李明说", "昨天gone-1说"),
        ("Ines wrote the docs in src/docs/ for mines.v@example.org and ines.v@example.org.uk", None),
        ("https://forge.example/ivaldemar/tool/issues/1", None),
    ],
)
def test_what_is_masked(text, masked):
    eraser = Eraser(Mask([HIDDEN]), "https://forge.example/ivaldemar/tool.git")
    assert eraser.text(text).replace("pseudonym.invalid", "") == (masked or text)


def test_a_lone_word_is_masked_only_where_it_names_the_person():
    data = {"label": {"name": "docs"}, "user": {"name": "docs"}, "by": {"email": INES.email, "first_name": "Inés"}}
    masked = Eraser(Mask([HIDDEN])).item(Item({"data": data}, "", {})).data
    assert (masked["label"], masked["user"], masked["by"]["first_name"]) == (
        {"name": "docs"},
        {"name": "gone-1"},
        "gone-1",
    )


def test_forgetting_outwaits_a_reader_that_keeps_the_journal(store, publish):
    publish("notes", happening("Fix", author=INES), happening("Other", author=OMAR))
    with store.reading() as db:
        db.execute(select(tables.identities)).all()
        forgetting = threading.Thread(target=people.forget, args=(store, INES.email))
        forgetting.start()
        forgetting.join(1)
        assert forgetting.is_alive()
    forgetting.join()
    assert not [file for file in store.folder.glob("tidings.db*") if b"ines.v" in file.read_bytes()]


@pytest.mark.parametrize("erase", ["forget", "purge"])
def test_a_name_that_an_edit_left_behind_goes_too(store, publish, erase):
    for path in "cv/Inés Valdemar.pdf", "other.pdf":
        publish("notes", happening("Fix", author=INES, artifacts=(Artifact("repo", "file", path),)))
    if erase == "forget":
        people.forget(store, INES.email)
    else:
        remove_source(store, "notes", purge=True)
    assert "valdemar" not in everything(store)
