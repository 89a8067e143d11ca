import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.servers import shared_data
from tests.support.trackers.confluence import Confluence as ConfluenceSite
from tests.support.trackers.suites import SiteSuite, same_as_perceval, step_in, told
from tidings.retrievers.confluence import Confluence, backend
from tidings.retrievers.confluence.versions import text_of
from tidings.testing import Subject


@pytest.fixture(params=["cloud", "data center"])
def service(request, site):
    return ConfluenceSite(site, cloud=request.param == "cloud")


class TestConfluence(SiteSuite):
    @pytest.fixture
    def subject(self, service):
        settings = service.settings | {"max_contents": "5"}
        return Subject("confluence", f"{service.url}/spaces/DEV/overview", service.grow, settings, large=12, window=7)

    def test_each_edit_has_its_diff(self, service, source):
        page = service.create("Plan", "<p>One</p><p>Two</p>")
        service.create("Elsewhere", space="OPS")
        service.edit(page, "<p>One</p><p>2</p>", "pia", message="Digits")
        service.edit(page, "<p>1</p><p>2</p>", None)
        source.sync()
        service.edit(page, "<p>1</p>")
        service.front.requests.clear()
        assert source.sync().stored == 1
        assert len(service.front.requests) <= 4
        assert told(source, "type", "title") == 4 * [("WIKI_EDIT", "Plan")]
        assert [event.author and event.author.name for event in source.events()] == ["Ines", "Pia", None, "Omar"]
        assert told(source, "content")[1::2] == [
            ("Digits\n\n@@ -1,3 +1,3 @@\n One\n \n-Two\n+2",),
            ("@@ -1,3 +1 @@\n 1\n-\n-2",),
        ]
        assert source.sync(full=True).stored == 0

    def test_a_long_history_with_a_gap_is_read_whole(self, service, source):
        page = service.create("Plan")
        for count in range(12):
            service.edit(page, f"<p>{count}</p>")
        del service.contents[page]["versions"][5]
        service.largest_page = 5
        assert source.sync().events == 12
        assert source.events()[4].content.endswith("-2\n+4")

    def test_comments_and_blog_posts_are_events_and_attachments_only_items(self, service, source):
        service.create("News", type="blogpost")
        service.create("Re: News", "<p>Well done</p>", type="comment")
        service.create("logo.png", type="attachment")
        assert source.sync().stored == 3
        assert told(source, "type", "title") == [("WIKI_EDIT", "News"), ("WIKI_COMMENT", "News")]
        assert source.events()[1].content == "Well done"

    def test_a_new_title_or_parent_is_a_move(self, service, source):
        archive, page = service.create("Archive"), service.create("Plan")
        service.edit(page, title="Old plan")
        source.sync()
        service.contents[page]["parent"] = archive
        assert source.sync(full=True).events == 1
        assert source.sync(full=True).withdrawn == 0
        assert told(source, "type", "content")[2:] == [
            ("WIKI_MOVE", "R Plan → Old plan"),
            ("WIKI_MOVE", "R DEV/Old plan → DEV/Archive/Old plan"),
        ]

    def test_a_deletion_is_told_once_and_a_full_pass_withdraws_the_edits(self, service, source, monkeypatch):
        monkeypatch.setattr(backend, "_TRASH_EVERY", 0)
        deleted, closed, _ = service.grow(3)
        source.sync()
        service.contents[deleted]["status"] = "trashed"
        service.hidden.add(closed)
        assert (source.sync().events, source.sync().events, source.sync(full=True).withdrawn) == (1, 0, 1)
        assert told(source, "type", "title") == [
            ("WIKI_EDIT", "Page 1"),
            ("WIKI_EDIT", "Page 2"),
            ("WIKI_DELETE", "Page 0"),
        ]

    @pytest.mark.parametrize("step", [0, 100])
    def test_an_edit_during_paging_makes_nothing_slip_by(self, service, source, step):
        service.step = step
        pages = service.grow(12)
        service.step = 100
        step_in(service.front, "/search", 2, lambda: service.edit(pages[0], "<p>Meanwhile</p>"))
        source.sync()
        source.sync()
        assert len(source.events()) == 13

    def test_a_failure_midway_is_resumed(self, service, source):
        service.grow(12)
        step_in(service.front, "/search", 3, lambda: (418, {}, ""))
        assert source.poll().counts.stored == 10
        assert source.sync().read == 2

    def test_a_cursor_that_ran_out_starts_the_walk_again(self, service, source):
        service.grow(12)
        step_in(service.front, "/search", 2, lambda: (418, {}, ""))
        source.poll()
        step_in(service.front, "/search", 1, lambda: (400, {}, {"message": "Bad cursor"}))
        source.sync()
        assert len(source.events()) == 12

    def test_a_page_that_is_indexed_late_is_found(self, service, source):
        service.time = int(time.time()) - 220
        late, _ = service.grow(2)
        service.hidden = {late}
        assert source.sync().stored == 1
        service.hidden = set()
        assert source.sync().stored == 1

    def test_a_missing_space_is_named(self, service, store):
        store.add(f"{service.url}/display/NOPE/Home", **service.settings)
        assert "no space 'NOPE'" in store.poll().message


def stored_as(markup):
    return {"body": {"storage": {"value": markup}}}


def test_code_and_links_in_the_storage_format_are_read():
    markup = (
        '<p>See <ac:link><ri:page ri:content-title="Set-up" /></ac:link> first.</p>'
        '<ac:structured-macro ac:name="code"><ac:plain-text-body><![CDATA[if a < b:\n  go()]]></ac:plain-text-body>'
        "</ac:structured-macro><p>Done</p>"
    )
    assert text_of(stored_as(markup)) == "See [Set-up] first.\n\nif a < b:\n  go()\n\nDone"


@given(st.text("<>&/ab\"'[]!-", min_size=1).filter(lambda code: "]]" not in code and not code.endswith("]")))
def test_any_code_survives(code):
    assert text_of(stored_as(f"<ac:plain-text-body><![CDATA[{code}]]></ac:plain-text-body>")) == code


@pytest.mark.parametrize(
    ("address", "site_address", "spaces"),
    [
        ("https://acme.atlassian.net/wiki/spaces/ENG/pages/12/Plan", "https://acme.atlassian.net/wiki", ["ENG"]),
        ("https://acme.atlassian.net/wiki/home", "https://acme.atlassian.net/wiki", None),
        ("https://example.org/confluence/display/~ines.vale/Notes", "https://example.org/confluence", ["~ines.vale"]),
        ("https://example.org/pages/viewpage.action?spaceKey=OPS&title=A", "https://example.org", ["OPS"]),
        ("https://example.org/spaces/viewspace.action?key=OPS", "https://example.org", ["OPS"]),
    ],
)
def test_addresses_from_a_browser(address, site_address, spaces):
    assert Confluence.options_for(address) == {"url": site_address, "spaces": spaces}


def test_items_equal_percevals(site, perceval, tidings):
    service = ConfluenceSite(site, cloud=False)
    for page in service.grow(5):
        service.edit(page, "<p>More</p>")
        service.create("Child", parent=page)
    arguments = ["confluence", site.url, "--max-contents", 3, "--from-date", "2023-11-14T22:20:00", "--spaces", "DEV"]
    service.zone = 0
    same_as_perceval(perceval(*arguments), tidings.lines("fetch", *arguments, "--json-line"))


def test_data_center_costs_the_search_and_a_request_for_each_version(site):
    ConfluenceSite(site, cloud=False).grow(4)
    assert (len(list(Confluence(site.url).fetch())), len(site.requests)) == (4, 5)


def test_recorded_replies_give_percevals_items_and_events(site, perceval, store):
    def recorded(name):
        return json.loads(shared_data(f"recorded/confluence/confluence_{name}.json").read_text())

    versions = {("1", "1"): "1_v1", ("1", "2"): "1_v2", ("2", "1"): "2_v1", ("att1", "1"): "att_v1"}
    versions = {key: recorded(f"content_{name}") for key, name in versions.items()}
    latest = {number: version["version"] for (number, _), version in versions.items()}
    listed = [*recorded("contents")["results"], *recorded("contents_next")["results"]]
    listed = [each | {"version": latest[each["id"]]} for each in listed if each["id"] in latest]  # as if expanded
    site.routes["/rest/api/content/search"] = {"results": listed, "_links": {}}
    site.routes["*"] = lambda ask: versions.get((ask.path.split("/")[-1], ask.query.get("version")), (404, {}, ""))
    same_as_perceval(perceval("confluence", site.url), Confluence(site.url).fetch())
    store.add(site.url, "confluence")
    assert store.sync().set_aside == 0
    assert any(event.content.startswith("Task marked complete\n\n@@") for event in store.events())


def test_a_page_whose_versions_fail_costs_no_other_and_is_read_once_they_do_not(service, store):
    _, second, _ = service.grow(3)
    store.add(service.url, "confluence", **service.settings)
    usual = service.front.routes["*"]
    service.front.routes["*"] = lambda request: (500, {}, "") if str(second) in request.path.split("/") else usual
    counts = store.sync()
    assert (counts.stored, counts.set_aside) == (2, 1)
    service.front.routes["*"] = usual
    assert store.sync().stored == 1
