import pytest

from tests.support.trackers.mediawiki import PASSWORD, running_wiki
from tests.support.trackers.suites import SiteSuite, same_as_perceval, step_in, told
from tidings.errors import SourceError
from tidings.retrievers.mediawiki import MediaWiki, changes
from tidings.testing import Subject

PAST = 1_600_000_000


@pytest.fixture(scope="module")
def wiki():
    with running_wiki() as running:
        yield running


@pytest.fixture
def service(wiki, monkeypatch):
    monkeypatch.setattr(changes, "EDITS_AT_ONCE", 5)
    wiki.empty()
    return wiki


class TestMediaWiki(SiteSuite):
    listings = 4  # two are to sign in

    @pytest.fixture
    def subject(self, service):
        settings = {"username": "Admin", "password": PASSWORD}
        return Subject("mediawiki", service.url, service.grow, settings, large=12, window=6)

    def test_a_private_wiki_is_read_after_signing_in(self, service, subject, store, tidings):
        service.grow(1)
        service.make_private()
        assert "may need a username" in tidings.fails("fetch", "mediawiki", service.url)
        store.add(service.url, **subject.settings)
        assert store.sync().events == 1


@pytest.fixture
def source(store, service):
    store.add(service.url, "mediawiki")
    return store


def in_order(store):
    return [(event.type, event.title, event.content) for event in sorted(store.events(), key=lambda e: e.position)]


def test_edits_have_their_diffs_and_a_move_or_deletion_is_one_event(service, source):
    steps = [
        lambda: service.edit("Plan", "One\nTwo", "Start"),
        lambda: service.edit("Plan", "One\nDeux é", "French"),
        lambda: service.do("move", **{"from": "Plan", "to": "Roadmap", "reason": "Clearer"}),
        lambda: service.do("protect", title="Roadmap", protections="edit=sysop"),
        lambda: service.edit("Talk:Spam", "#REDIRECT [[Roadmap]]", "See [[Roadmap]]"),
        lambda: service.do("delete", title="Talk:Spam", reason="Junk"),
    ]
    for step in steps:
        step()
        source.sync()
    expected = [
        ("WIKI_EDIT", "Plan", "Start\n\n@@ -0,0 +1,2 @@\n+One\n+Two"),
        ("WIKI_EDIT", "Plan", "French\n\n@@ -1,2 +1,2 @@\n One\n-Two\n+Deux é"),
        ("WIKI_MOVE", "Roadmap", "Clearer\n\nR Plan → Roadmap"),
        ("WIKI_EDIT", "Talk:Spam", "See [[Roadmap]]\n\n@@ -0,0 +1 @@\n+#REDIRECT [[Roadmap]]"),
        ("WIKI_DELETE", "Talk:Spam", "Junk"),
    ]
    assert in_order(source) == expected
    assert {event.author.username for event in source.events()} == {"admin"}
    assert len({event.thread for event in source.events()}) == 2
    counts = source.sync(full=True)
    assert (counts.stored, counts.withdrawn) == (0, 1)
    assert in_order(source) == expected[:3] + expected[4:]


def test_hiding_a_revision_takes_its_text_and_user_out_of_the_events(service, source):
    service.edit("Plan", "One")
    leak = service.edit("Plan", "One\nhunter2", "Oops")["newrevid"]
    service.edit("Plan", "One\nTwo", "Mend")
    source.sync()
    service.do("revisiondelete", type="revision", ids=leak, hide="content|user")
    source.sync()
    authors = {event.content: event.author for event in source.events()}
    assert (authors["Oops"], authors["Mend"].username) == (None, "admin")


def test_a_restored_pages_old_edits_are_found(service, source):
    service.load({"Old": [(PAST, "Ines", "One"), (PAST + 1, "Omar", "Two")]})
    service.do("delete", title="Old")
    service.edit("New", "Text")
    source.sync()
    service.do("undelete", title="Old")
    assert source.sync().events == 2
    assert [event.author.username for event in source.events()[:2]] == ["ines", "omar"]


def test_many_edits_of_one_second_are_all_read_while_the_wiki_changes(service, source):
    service.load({f"Page {number}": [(PAST, "Ines", "Text")] for number in range(12)})
    step_in(service.front, "allrevisions", 2, lambda: service.edit("Page 0", "Meanwhile") and None)
    assert source.sync().events == 13
    service.front.requests.clear()
    source.sync()
    assert len(service.front.requests) == 2


def test_a_failure_midway_is_resumed(service, source):
    service.grow(12)
    step_in(service.front, "allrevisions", 3, lambda: {"error": {"code": "internal_api_error", "info": "Deadlock"}})
    outcome = source.poll()
    assert (outcome.counts.stored, outcome.message.endswith("internal_api_error: Deadlock")) == (9, True)
    assert source.sync().read == 3


def test_an_edit_whose_text_always_fails_costs_no_other_and_gets_its_diff_later(service, source):
    service.grow(1)
    broken = str(service.edit("Broken", "Lost text", "Still told")["newrevid"])
    service.edit("Later", "Text")
    usual = service.front.routes["*"]
    service.front.routes["*"] = lambda ask: (500, {}, "") if broken in ask.query.get("revids", "").split("|") else usual
    assert (source.sync().stored, source.sync().set_aside) == (3, 1)
    assert ("Still told",) in told(source, "content")
    service.front.routes["*"] = usual
    source.sync()
    assert ("Still told\n\n@@ -0,0 +1 @@\n+Lost text",) in told(source, "content")


@pytest.mark.parametrize("code", ["maxlag", "ratelimited"])
def test_a_limit_inside_a_success_is_waited_for(service, source, code):
    step_in(service.front, "allrevisions", 1, lambda: (200, {"Retry-After": "60"}, {"error": {"code": code}}))
    assert source.poll().status == "deferred"
    assert service.front.requests[-1].query["maxlag"] == "5"


def test_any_page_leads_to_the_api(service, store):
    service.edit("Plan", "Text")
    page = service.url + "/index.php?title=Plan"
    service.front.routes["/wiki/"] = 302, {"Location": page}, ""
    service.front.routes["/wiki/api.php"] = 404, {}, "<html>No such page</html>"
    for address in page, f"{service.url}/wiki/Plan#History":
        store.add(address)
        assert store.sync().events == 1
    assert told(store, "link")[0][0].startswith(f"{service.url}/index.php?diff=prev&oldid=")


def test_a_site_without_a_wiki_is_named(site):
    site.routes["/"] = "<html>Welcome</html>"
    with pytest.raises(SourceError, match="is not a MediaWiki"):
        list(MediaWiki(site.url).fetch())


def test_pages_equal_percevals(service, perceval, tidings):
    history = [(PAST, "Ines", "One"), (PAST + 2000, "Omar", "Two")]
    service.load({"Plan": history, "Talk:Plan": history, "Quiet": history[:1]})
    service.edit("Draft é", "Text")
    service.do("move", **{"from": "Draft é", "to": "Final"})
    for flags in [], ["--reviews-api", "--from-date", "2020-09-13T12:40:00"]:
        arguments = ["mediawiki", service.url, *flags]
        same_as_perceval(perceval(*arguments), tidings.lines("fetch", *arguments, "--json-line"))


def test_a_source_of_pages_has_an_event_for_each_revision(service, store):
    service.load({"Plan": [(PAST, "Ines", "One"), (PAST + 1, "Omar", "Two")], "Spam": [(PAST, "Pia", "Buy")]})
    store.add(service.url, "mediawiki", category="page")
    assert store.sync().events == 3
    service.edit("Plan", "Three")
    service.do("delete", title="Spam")
    assert (store.sync().events, store.sync(full=True).withdrawn) == (1, 1)
