"""Each view beyond the timeline, in a browser."""

import re

import feedparser
from playwright.sync_api import expect
from sqlalchemy.event import listen

from tests.support.feeds import entry, rss
from tests.web.support import ANA, BEN, ActedSource, event, titles, visit
from tidings import people
from tidings.model import Artifact, Identity
from tidings.retrievers.tickets import Ticket
from tidings.store.encoding import content_id
from tidings.store.tables import who
from tidings.text import diff
from tidings.web.page import PATHS, _page
from tidings.web.view import Asked

SHOP = "https://forge.example/acme/shop"
NOON = 1_704_225_600  # in Los Angeles, on 2 January 2024
ROBOT = Identity("git", "Robot", "robot@example.org")


def change(title, minutes, *paths, **fields):
    return event(title, NOON + 60 * minutes, artifacts=tuple(Artifact(SHOP, "file", each) for each in paths), **fields)


def test_bursts_are_folded_and_bots_hidden(page, shop, store):
    shop.poll(*(change(f"step {number}", number) for number in range(5)), change("bump", 9, author=ROBOT))
    people.describe(store, "robot", bot=True)
    visit(page)
    shown = titles(page).filter(visible=True)
    expect(shown).to_have_text(["step 4"])
    for key in "j", "j":
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="4 more commits by Ana Example")).to_be_focused()
    page.keyboard.press("Enter")
    expect(shown).to_have_count(5)
    page.get_by_label("Bots").check()
    expect(shown).to_have_text(["bump", "step 4"])


def test_a_line_marks_what_is_new_since_the_last_visit(page, shop):
    shop.poll(change("seen", 1))
    visit(page)
    expect(page.locator(".visit")).to_have_count(0)
    page.goto("/health")
    shop.poll(change("new", 2, author=BEN), change("late", 0, author=BEN))
    for _ in "a visit", "and a reload":
        visit(page)
        expect(page.locator(".title, .visit")).to_have_text(["new", re.compile("last visit"), "seen", "late"])
        expect(page.locator(".unread .title")).to_have_text(["new", "late"])


def test_for_me_from_choosing_a_name_to_the_feed(page, server, shop):
    issue = Ticket(SHOP, "issue", "#1", "Slow", None)
    shop.poll(
        change("before her", 0, "cart.py", author=BEN, branch="main"),
        change("hers", 1, "cart.py", branch="topic"),
        change("elsewhere", 2, "tax.py", author=BEN),
        issue.event("opened", NOON + 180, ANA),
        issue.event("comment", NOON + 240, BEN, "Agreed"),
    )
    visit(page, "/me")
    page.get_by_label("Your name").fill("ana")
    expect(page.locator("[data-choose]")).to_have_count(1)
    page.get_by_role("link", name="Ana Example").click()
    expect(page.locator(".why")).to_have_text(["Reply"])
    expect(page.locator("#overlaps li")).to_have_text(re.compile(r"cart.py\s+You on topic · Ben Example on main"))
    shop.poll(change("after her", 5, "cart.py", author=BEN))
    expect(page.locator(".why")).to_have_text(["cart.py", "Reply"])

    visit(page, "/?q=tax.py")
    page.get_by_role("link", name="tax.py").click()
    expect(page.get_by_role("status")).to_have_text("Live")
    page.get_by_role("button", name="Watch").click()
    page.get_by_role("link", name="For me").click()
    expect(titles(page)).to_have_text(["after her", "Slow", "elsewhere"])
    feed = feedparser.parse(server.request("/" + page.locator("#feed").get_attribute("href")).data)
    assert [entry.title for entry in feed.entries] == ["after her", "Slow", "elsewhere"]
    page.get_by_role("button", name="Stop watching tax.py").click()
    expect(titles(page)).to_have_text(["after her", "Slow"])


def test_an_issues_page_gathers_what_is_about_it(page, shop, store):
    issue = Ticket(SHOP, "issue", "#12", "Slow cart", f"{SHOP}/issues/12")
    shop.poll(change("Fix #12", 1, "cart.py", content="Faster, for #12\n\nM cart.py (+3 -1)", author=BEN))
    ActedSource(store, "issues").poll(issue.event("opened", NOON, ANA), issue.event("closed", NOON + 120, BEN))
    visit(page)
    page.get_by_text("Fix #12").click()
    expect(page.locator(".files li")).to_have_text(re.compile(r"M\s+cart.py\s+\+3.1"))
    page.locator(".content").get_by_role("link", name="#12").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("#12 Slow cart Closed")
    expect(page.locator(".what")).to_have_text(["closed #12 Slow cart", "Fix #12", "opened #12 Slow cart"])
    shop.poll(event("A mail", NOON + 300, type="MAIL_MESSAGE", content=f"See {issue.link}."))
    expect(titles(page).first).to_have_text("A mail")

    page.locator("#workers").get_by_role("link", name="Ben Example").click()
    expect(page.locator(".heading")).to_contain_text("ben · 2 events")
    expect(page.locator("#work a")).to_have_text(["#12 Slow cart", "cart.py"])
    expect(page.locator("figcaption bdi")).to_have_count(2)


def test_an_event_shows_its_diff_history_and_versions(page, shop):
    def edit(title, minutes, content):
        return event(title, NOON + minutes, type="WIKI_EDIT", content=content, artifacts=(Artifact(SHOP, "page", "P"),))

    shop.poll(edit("First", 0, ""), edit("Second", 1, "a draft"))
    shop.poll(edit("Second", 1, diff("Title\nthe <b>red</b> cart", "Title\nthe <b>blue</b> cart")))
    visit(page)
    for key in "j", "o":
        page.keyboard.press(key)
    expect(page.get_by_role("heading", level=1)).to_have_text("Second")
    expect(page.locator(".content .added")).to_have_text("+the <b>blue</b> cart")
    expect(page.locator(".content mark")).to_have_text(["red", "blue"])
    expect(page.locator(".thread li")).to_have_count(2)
    expect(page.locator("#versions .removed")).to_have_text("-a draft")
    shop.withdraw("Second")
    expect(page.get_by_role("alert")).to_contain_text("may have been withdrawn")


def test_the_overview_counts_a_period_and_leads_to_its_days(page, shop, store):
    shop.poll(
        change("old", -60 * 24 * 100, "a.py"), change("one", 0, "a.py"), change("two", 1, "b.py", "a.py", author=BEN)
    )
    ActedSource(store, "list").poll(event("mail", NOON - 86400 * 3, type="MAIL_MESSAGE"))
    visit(page, "/overview")
    expect(page.locator(".figures dd")).to_have_text(["3", "2", "1", "2"])
    expect(page.locator("#by-type figcaption span")).to_have_text(["Git commit 2", "Mail message 1"])
    expect(page.locator("#newcomers bdi")).to_have_text(["Ben Example"])
    expect(page.locator("#busiest bdi")).to_have_text(["a.py", "b.py"])
    page.get_by_role("link", name="12 months").click()
    expect(page.locator(".figures dd")).to_have_text(["4", "2", "2", "2"])
    page.get_by_label("Project").select_option("retail")
    expect(page.locator(".figures dd")).to_have_text(["3", "2", "2", "1"])
    page.locator("#by-source svg a").first.click()
    expect(titles(page)).to_have_text(["old"])


def test_people_are_merged_described_and_split(page, shop, store):
    shop.poll(change("one", 0), change("two", 1, author=BEN), change("three", 2, author=ROBOT))
    people.match(store)
    with store.writing() as db:
        doubt = {"identity_id": content_id(ANA), "other_id": content_id(BEN), "reason": "alike", "weight": 1}
        db.execute(who.suggestions.insert(), doubt)
    visit(page, "/people")
    page.get_by_role("button", name="Merge").click()
    expect(page.locator("#directory bdi")).to_have_count(2)
    expect(page.locator("#doubts")).to_have_count(0)

    visit(page, "/person?id=ana")
    expect(titles(page)).to_have_text(["two", "one"])
    page.get_by_text("Edit or merge").click()
    page.get_by_label("Username").fill("robot")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("somebody else's")
    page.get_by_label("Username").fill("chief")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".heading")).to_contain_text("chief · 2 events")
    page.on("dialog", lambda dialog: dialog.accept())
    page.locator("#identities li", has_text="ben@").get_by_role("button", name="Split off").click()
    expect(titles(page)).to_have_text(["one"])


def test_a_source_is_added_steered_edited_and_removed(page, store, site):
    site.routes["/feed"] = rss(entry("News"))
    visit(page, "/manage")
    page.get_by_label("Address", exact=True).fill(site.url + "/feed")
    page.get_by_label("Type", exact=True).select_option("rss")
    page.get_by_label("From date").fill("soon")
    page.get_by_label("Name", exact=True).fill("a/b")
    page.get_by_role("button", name="Add").click()
    expect(page.get_by_role("alert")).to_contain_text("from_date")
    page.get_by_label("From date").fill("2001-01-01")
    page.get_by_role("button", name="Add").click()
    expect(page.locator(".source")).to_contain_text("Not polled yet")
    store.sync("a/b")
    page.get_by_role("button", name="Pause").click()
    expect(page.locator(".health")).to_have_text("Paused")
    page.get_by_role("button", name="Resume").click()
    page.get_by_role("button", name="Poll now").click()
    expect(page.locator(".source")).to_contain_text("next poll now")

    page.get_by_role("link", name="Log and settings").click()
    expect(page.locator("#jobs")).to_contain_text("Finished after reading 1")
    expect(page.get_by_label("From date")).to_have_value(re.compile("2001-01-01"))
    expect(page.get_by_role("status")).to_have_text("Live")
    page.get_by_label("Project").fill("press")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".source .tag")).to_have_text(["rss", "press"])
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_label("Also erase").check()
    page.get_by_role("button", name="Remove this source").click()
    expect(page.get_by_text("No sources yet")).to_be_visible()
    assert store.events() == []


def test_a_reader_is_shown_no_button_that_would_be_refused(server, shop):
    shop.poll(event("one"))
    reader, admin = ({"Authorization": f"Bearer {server.token(role, role)}"} for role in ("read", "admin"))
    changing = re.compile(rb'name="action"|data-(add|edit|remove|decide)')
    for path in "/manage", "/source?id=shop", "/person?id=ana":
        assert [bool(changing.search(server.request(path, each).data)) for each in (reader, admin)] == [False, True]
    assert server.request("/page/people", reader, "POST", "{}").status == 403


def test_no_address_makes_a_view_fail(any_store, server, shop):
    artifacts = (Artifact(SHOP, "issue", "#1"), Artifact(SHOP, "file", "a\0"))
    times = -1e13, 0, NOON, 1e13
    shop.poll(*(event(f"#1 r1 abcdef1 {time}", time, artifacts=artifacts, branch="\0") for time in times))
    shop.poll(event("Never", -1e13, author=BEN))
    assert {server.request(path).status for path in ("/person?id=ben", "/?until=0001-01-03")} == {200}
    known = [any_store.events()[0].id, "ana", "shop", f"{content_id(artifacts[0]):016x}", "all", "year"]
    names = "id", "person", "watch", "find", "from", "period", "team"
    for value in "", "%00%ff", "f" * 16, "x" * 3000, *known:
        query = "&".join(f"{name}={value}" for name in names)
        for path in *PATHS, "/me.atom", "/page/event", "/page/people", "/page/older":
            assert server.request(f"{path}?{query}").status in (200, 400, 404), (path, value)


def test_a_tickets_address_and_number_link_both_ways_and_mentions_say_so(page, shop, store):
    host = Identity("forge.example", "Ana Example", "ana@example.org", "ana")
    issue = Ticket(SHOP, "issue", "#1", "Slow", f"{SHOP}/issues/1")
    shop.poll(
        issue.event("opened", NOON, host),
        issue.event("comment", NOON + 1, BEN, "Agreed", key=1, link=f"{SHOP}/c/1", participants=[host]),
        issue.event("comment", NOON + 2, BEN, "@ana?", key=2, link=f"{SHOP}/c/2", participants=[host]),
        change("Fixes #1", 1, "cart.py", author=BEN),
        event("News", NOON + 120, type="MAIL_MESSAGE", author=BEN, content=f"See {SHOP}/issues/1/timeline"),
    )
    ids = {each.type: each.id for each in store.events()}
    visit(page, f"/event?id={ids['MAIL_MESSAGE']}")
    expect(page.locator(".referred li")).to_contain_text(["opened #1 Slow"])
    visit(page, f"/event?id={ids['ISSUE_OPENED']}")
    expect(page.locator(".referring li")).to_contain_text(["News", "Fixes #1"])
    visit(page, "/me?person=ana")
    expect(page.locator(".why")).to_have_text(["Mentions you", "Reply"])


def test_a_page_asks_the_store_nothing_twice(shop, store):
    shop.poll(change("hers", 1, "cart.py"))
    asked = []
    listen(store._database.reader, "before_cursor_execute", lambda *call: asked.append(repr(call[2:4])))
    for name, key in ("artifact", f"{content_id(Artifact(SHOP, 'file', 'cart.py')):016x}"), ("person", "ana"):
        with store.reading() as db:
            asked.clear()
            assert _page(db, name, Asked((("id", key),)), True)[1] == 200
        assert len(asked) == len(set(asked)) > 0


def test_a_views_filters_keep_their_order(server, shop):
    query = "q=a&until=2025-01-01&project=retail&type=A&since=2020-01-01&source=shop&type=B"
    assert f"events?format=atom&{query}".replace("&", "&amp;") in server.request(f"/?{query}").data.decode()
