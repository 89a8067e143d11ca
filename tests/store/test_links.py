"""References between events, and the names that a file has had."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.scripted import happening
from tidings.jobs.sources import remove_source
from tidings.model import Artifact, Filter
from tidings.retrievers.tickets import Ticket
from tidings.store import browsing, links, references, renames
from tidings.store.encoding import content_id
from tidings.store.tables import log, sources

SHOP, TOOLS, BUGS = "https://github.com/acme/shop", "https://github.com/acme/tools", "https://bugs.example.org"


def ticket(scope, name="#12", action="opened", content="", kind="issue"):
    made = Ticket(scope, kind, name, f"{name} {action}", f"{scope}/show/{name.lstrip('#!')}")
    return made.event(action, 1, None, content, key=name)


def commit(scope, message, *lines, time=2):
    names = [name for line in lines or ["M a.py"] for name in line[2:].split(" → ")[::-1]]
    content = f"{message}\n\n" + "\n".join(lines or ["M a.py"])
    artifacts = tuple(Artifact(scope, "file", name) for name in names)
    return happening(message, type="GIT_COMMIT", content=content, artifacts=artifacts, time=time)


def mail(text):
    return happening(text, type="MAIL_MESSAGE", artifacts=(Artifact("/list", "thread", text),), time=3)


def story(store, scope, name="#12", kind="issue"):
    artifact = Artifact(scope, kind, name)
    with store.reading() as db:
        places = links.Story.of(db, artifact, renames.history(db, [content_id(artifact)])).newest(db, 100)
        return [row.event.title for row in browsing.at(db, [position for _, position in places])][::-1]


def referring(store, title):
    (position,) = (each.position for each in store.events() if each.title == title)
    with store.reading() as db:
        return [row.event.title for row in links.referring_to(db, *browsing.at(db, [position]))]


def group(store, project, *names):
    with store.writing() as db:
        db.execute(sources.update().where(sources.c.name.in_(names)).values(project=project))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Fixes #12, (#13) and GH-14; see !5.", ["#12", "#13", "!5", "#14"]),
        ("PR#7, bug 8 and Issue 9", ["#7", "#8", "#9"]),
        ("[PROJ-34] T56 r123: 4be1f09.", ["PROJ-34", "4be1f09", "T56", "r123"]),
        ("café 4be1f09", ["4be1f09"]),
        ("&#12; a#3 #0 #12abc x!5 #1  0x00 in main", []),
        ("defaced ver123 r1.2 abc123 x4be1f09 #4be1f09 proj-34", []),
        ("(https://Example.org/a/#12).", ["example.org/a"]),
        ("https://gitlab.com/a/b/-/merge_requests/3/diffs", ["!3", "gitlab.com/a/b/-/merge_requests/3/diffs"]),
        ("https://github.com/a/b/commit/4be1f09aa", ["4be1f09aa"]),
        ("@Ines, not ines@example.org", ["ines@forge.example"]),
    ],
)
def test_what_counts_as_a_reference(text, names):
    assert [each.name for _, each in references.written(text, "forge.example/shop")] == names


@given(st.lists(st.sampled_from([*"#!-@/ \n0179aArTé\ud7ff", "://", "GH", "bug ", "abcdef1", "/issues/", "/wiki/"])))
def test_each_reference_is_made_of_words_that_are_there(pieces):
    text = "".join(pieces)
    assert all(words in text and each.key for words, each in references.written(text, "forge.example"))


@pytest.mark.parametrize("order", [1, -1])
def test_two_trackers_never_share_a_number_whichever_side_comes_first(any_store, publish, order):
    polls = [
        ("shop", commit(SHOP, "Fixes #12"), commit(SHOP, "For acme/tools#12")),
        ("other", commit("https://github.com/acme/unread", "Its own #12")),
        ("list", mail("Which #12?"), mail(f"See {SHOP}/show/12#note"), mail(f"And {TOOLS}/issues/12.")),
        ("shop-issues", ticket(SHOP)),
        ("tools-issues", ticket(TOOLS)),
    ]
    for poll in polls[::order]:
        publish(*poll)
    assert story(any_store, SHOP) == ["#12 opened", "Fixes #12", f"See {SHOP}/show/12#note"]
    assert story(any_store, TOOLS) == ["#12 opened", "For acme/tools#12", f"And {TOOLS}/issues/12."]


def test_a_bare_number_means_the_only_tracker_of_its_project(store, publish):
    publish("bugs", ticket(BUGS))
    publish("reviews", ticket("https://review.example.org", "#99", kind="pull_request"))
    publish("local", commit("/src/shop", "Local #12"))
    publish("hosted", commit(SHOP, "Hosted #12"))
    assert story(store, BUGS) == ["#12 opened", "Local #12"]
    group(store, "shop", "bugs", "hosted", "reviews")
    assert story(store, BUGS) == ["#12 opened", "Hosted #12"]
    publish("second", ticket("https://more.example.org", "#1"))
    group(store, "shop", "second")
    assert story(store, BUGS) == ["#12 opened"]


def test_a_key_needs_no_project_unless_two_trackers_have_it(store, publish):
    publish("jira", ticket(BUGS, "PROJ-34"))
    publish("shop", commit(SHOP, "PROJ-34 done"), commit(SHOP, "PROJ-345"))
    group(store, "shop", "shop")
    assert story(store, BUGS, "PROJ-34") == ["PROJ-34 opened", "PROJ-34 done"]
    publish("elsewhere", ticket("https://more.example.org", "PROJ-34"))
    assert story(store, BUGS, "PROJ-34") == ["PROJ-34 opened"]


def test_an_issue_has_the_reviews_of_its_pull_requests_and_the_edits_that_add_it(store, publish):
    def edit(title, diff):
        return happening(title, type="WIKI_EDIT", content=diff, artifacts=(Artifact(SHOP, "page", "Plans"),))

    opened, review = (
        ticket(SHOP, "#13", action, "Fixes #12" * (action == "opened"), "pull_request")
        for action in ("opened", "review")
    )
    publish("shop", ticket(SHOP), opened, review, edit("added", "@@ -1 +1 @@\n+#12"), edit("near", " #12\n-#12\n+x"))
    assert story(store, SHOP) == ["#12 opened", "#13 opened", "#13 review", "added"]
    publish("list", mail("https://github.com/acme/shop/wiki/plans"))
    assert "https://github.com/acme/shop/wiki/plans" in story(store, SHOP, "Plans", "page")


def test_what_a_mail_quotes_or_signs_with_is_not_its_own():
    made = happening("Re: #1", type="MAIL_MESSAGE", content="> #2\nSee #3\n> #4\n-- \nhttps://example.org")
    assert [each.name for each in references.made_by(made)] == ["#1", "#3"]


def test_an_edit_or_a_purge_takes_its_references_away(any_store, publish):
    publish("issues", ticket(SHOP))
    publish("list", happening("mail", content=f"{SHOP}/show/12"), commit(SHOP, "Move", "R a → b"))
    assert story(any_store, SHOP) == ["#12 opened", "mail"]
    publish("list", happening("mail", content="Nothing"))
    assert story(any_store, SHOP) == ["#12 opened"]
    for name in "issues", "list":
        remove_source(any_store, name, purge=True)
    with any_store.reading() as db:
        for table in log.mentions, log.anchors, log.renames, log.daily, log.monthly, log.event_artifacts:
            assert db.execute(table.select()).all() == []


def test_a_hash_leads_to_its_commit(any_store, publish, repo):
    repo.commit("First", files={"a.txt": "a"})
    any_store.add(repo.path)
    any_store.sync()
    full = any_store.items()[0]["data"]["commit"]
    other = full[:20] + ("1" if full[20] == "0" else "0")
    publish("list", mail(f"Since {full[:20]}"), mail(f"Not {other}"), mail(f"{SHOP}/commit/{full}"))
    assert set(referring(any_store, "First")) == {f"Since {full[:20]}", f"{SHOP}/commit/{full}"}


def test_a_revision_is_one_of_the_projects_only_repository(store, script, publish, monkeypatch):
    monkeypatch.setattr(links, "_CATEGORIES", ("thing",))
    script(lambda backend, _: [backend.thing("123", happening("Revision", type="SVN_REVISION"))], "svn")
    store.sync()
    publish("list", mail("Broken by r123"), mail("r1234"))
    assert referring(store, "Revision") == ["Broken by r123"]
    group(store, "other", "list")
    assert referring(store, "Revision") == []


def test_a_file_is_followed_through_its_names_and_no_further(any_store, publish):
    steps = ["A b", "R b → gone", "A a", "R a → b", "M b", "A a", "R b → c", "A b", "M c"]
    publish("shop", *(commit(SHOP, f"{time} {line}", line, time=time) for time, line in enumerate(steps)))
    history = ["2 A a", "3 R a → b", "4 M b", "6 R b → c", "8 M c"]
    assert story(any_store, SHOP, "c", "file") == history
    assert [each.title for each in any_store.events(Filter(artifact=["c"]))] == history


def test_a_file_may_get_its_first_name_back(store, repo):
    text = "line\n" * 20
    for title, files in ("Add", {"a": text}), ("Away", {"a": None, "b": text}), ("Edit", {"b": text + "x"}):
        repo.commit(title, files=files)
    repo.commit("Back", files={"b": None, "a": text + "x"})
    store.add(repo.path)
    store.sync()
    assert {each.title for each in store.events(Filter(artifact=["a"]))} == {"Add", "Away", "Edit", "Back"}
