import re

from playwright.sync_api import expect

from tests.web.support import BEN, ActedSource, event, titles, visit
from tidings.model import Artifact, Counts, Identity, Outcome, SetAside

HOUR = 3600


def history(first, count):
    return (event(f"e{number}", 1_500_000_000 + number * HOUR) for number in range(first, first + count))


def test_the_first_screen_is_rendered_on_the_server(server, shop):
    shop.poll(*history(0, 100))
    shown = re.findall(r'class="title">(\w+)', server.request("/").data.decode())
    assert shown == [f"e{number}" for number in range(99, 49, -1)]


def test_a_new_commit_appears_on_the_page_of_tidings_up(page, tidings, repo):
    repo.commit("First", files={"a.txt": "a"})
    with tidings.up(repo.path, "--every", "1s") as running:
        visit(page, running.url)
        expect(titles(page)).to_have_text(["First"])
        repo.commit("Second", files={"b.txt": "b"})
        expect(titles(page)).to_have_text(["Second", "First"])


def test_days_and_date_filters_are_in_the_viewers_zone(page, shop):
    shop.poll(event("evening", "2020-01-03T03:00:00Z"), event("morning", "2020-01-03T17:00:00Z"))
    visit(page)
    expect(page.locator(".day, .event time")).to_have_text(
        [re.compile("Friday,? 3 January 2020"), "09:00", re.compile("Thursday,? 2 January 2020"), "19:00"]
    )
    page.locator("#until").fill("2020-01-02")
    expect(titles(page)).to_have_text(["evening"])
    page.reload()
    expect(titles(page)).to_have_text(["evening"])
    expect(page.locator("#until")).to_have_value("2020-01-02")


def test_events_arrive_in_their_place_change_and_disappear(page, shop):
    shop.poll(event("old", "2020-01-01T12:00:00Z", content="before"), event("new", "2020-01-05T12:00:00Z"))
    visit(page)
    page.get_by_text("old", exact=True).click()
    expect(page.locator(".content")).to_have_text("before")

    shop.poll(event("between", "2020-01-03T12:00:00Z"))
    expect(titles(page)).to_have_text(["new", "between", "old"])
    shop.poll(event("edited", "2020-01-01T12:00:00Z", key="old", content="after"))
    expect(titles(page)).to_have_text(["new", "between", "edited"])
    expect(page.locator(".event[open] .content")).to_have_text("after")
    shop.withdraw("new")
    expect(titles(page)).to_have_text(["between", "edited"])
    expect(page.locator(".day")).to_have_count(2)


def test_an_event_edited_out_of_the_filter_disappears(page, shop):
    shop.poll(event("a loader"))
    visit(page, "/?q=loader")
    expect(titles(page)).to_have_text(["a loader"])
    shop.poll(event("a parser", key="a loader"))
    expect(page.get_by_text("No events match")).to_be_visible()


def test_scrolling_back_reaches_every_event_once(page, shop):
    shop.poll(*(event(f"e{number}", 1_500_000_000.25 + number // 50, author=None) for number in range(170)))
    visit(page)
    page.wait_for_function("() => (scrollTo(0, 1e6), document.querySelectorAll('.event').length >= 170)")
    shop.withdraw("e1")
    expect(titles(page)).to_have_text([f"e{number}" for number in range(169, -1, -1) if number != 1])


def test_an_import_sends_only_its_newest_and_does_not_disturb_a_reader(page, shop):
    visit(page)
    shop.poll(*history(0, 1000))
    expect(titles(page).first).to_have_text("e999")
    assert titles(page).count() < 200

    titles(page).first.click()
    shop.poll(*history(1000, 200))
    expect(page.get_by_role("button", name="Show new events")).to_be_visible()
    expect(titles(page).first).to_have_text("e999")
    page.get_by_role("button", name="Show new events").click()
    expect(titles(page).first).to_have_text("e1199")


def test_the_page_catches_up_after_a_restart(page, server, shop):
    visit(page)
    server.stop()
    expect(page.get_by_role("status")).to_have_text("Reconnecting")
    shop.poll(event("meanwhile"))
    server.start()
    expect(titles(page)).to_have_text(["meanwhile"])
    expect(page.get_by_role("status")).to_have_text("Live")


def test_many_tabs_stay_live(page, shop):
    tabs = [page, *(page.context.new_page() for _ in range(6))]
    for tab in tabs:
        visit(tab)
    shop.poll(event("for all"))
    for tab in tabs:
        expect(titles(tab)).to_have_text(["for all"])


def test_filters_and_search_live_in_the_address(page, server, shop, store):
    shop.poll(event("loader"), event("parser", author=BEN))
    visit(page)
    ActedSource(store, "list").poll(event("loader mail", type="MAIL_MESSAGE"))
    page.get_by_label("Type").select_option("MAIL_MESSAGE")
    expect(titles(page)).to_have_text(["loader mail"])
    page.get_by_role("link", name="Clear").click()
    expect(titles(page)).to_have_count(3)

    page.get_by_role("searchbox").press_sequentially("loader")
    expect(titles(page)).to_have_text(["loader mail", "loader"])
    page.get_by_label("Project").select_option("retail")
    expect(titles(page)).to_have_text(["loader"])
    expect(page).to_have_url(f"{server.url}/?q=loader&project=retail")
    expect(page.get_by_role("link", name="Feed")).to_have_attribute(
        "href", "events?format=atom&q=loader&project=retail"
    )
    page.go_back()
    expect(titles(page)).to_have_text(["loader mail", "loader"])
    expect(page.get_by_label("Project")).to_have_value("")
    page.get_by_role("searchbox").clear()
    page.get_by_label("Person").fill("ben")
    expect(titles(page)).to_have_text(["parser"])

    assert page.goto("/?since=never").status == 400
    expect(page.get_by_role("alert")).to_contain_text("since: 'never' is not a date")


def test_an_event_opens_by_keyboard_with_its_files_branch_and_link(page, shop):
    files = (Artifact("shop", "file", "src/a.py"),)
    content = "See https://example.org/why.\n\nM src/a.py"
    shop.poll(
        event("Fix", content=content, artifacts=files, branch="topic", link="https://example.org/1"), event("Top")
    )
    visit(page)
    for key in "j", "j", "Enter":
        page.keyboard.press(key)
    opened = page.locator(".event[open]")
    expect(opened).to_contain_text("on topic")
    expect(opened.get_by_role("link")).to_have_text(
        ["Ana Example", re.compile("2 Jan 2024"), "shop", "Open the original", "https://example.org/why", "src/a.py"]
    )
    opened.get_by_role("link", name="src/a.py").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("src/a.py")
    expect(titles(page)).to_have_text(["Fix"])
    expect(page.get_by_role("status")).to_have_text("Live")
    page.keyboard.press("3")
    expect(page).to_have_title("Overview · Tidings")
    expect(page.get_by_role("status")).to_have_text("Live")
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()


def test_markup_stays_text(page, store):
    markup = "\"'><img src=x onerror=alert(1)></details>"
    marked = event(
        markup,
        type=markup,
        content=f"{markup} https://example.org/'{markup}",
        author=Identity("git", markup, markup),
        artifacts=(Artifact("shop", "file", markup),),
        link="javascript:alert(1)",
        branch=markup,
        thread=markup,
    )
    visit(page)
    ActedSource(store, markup, markup).poll(marked, SetAside(markup, markup), status="failed", message=markup)
    expect(titles(page)).to_have_text([markup])
    page.locator(".source a").click()
    expect(page).to_have_title(f"{markup} · Tidings")
    titles(page).click()
    expect(page.locator(".content")).to_have_text(marked.content)
    expect(page.locator("img, [onerror], a[href^=javascript]")).to_have_count(0)
    links = [page.locator(each).first.get_attribute("href") for each in (".facts a", ".permalink", ".files a")]
    for address in *links, links[0].replace("person?id", "me?person"), "me", "overview", "people", "manage":
        page.goto(address)
        expect(page.locator("main")).to_contain_text(markup[2:])
        expect(page.locator("img, [onerror], a[href^=javascript]")).to_have_count(0)


def test_source_health_is_live_from_an_empty_start(page, store):
    visit(page)
    expect(page.get_by_text("tidings add")).to_be_visible()
    page.get_by_role("link", name="Add a source").click()
    expect(page.get_by_text("No sources yet")).to_be_visible()
    shop, health = ActedSource(store, "shop"), page.locator(".source")
    expect(health).to_contain_text("Not polled yet")

    batch = shop.begin(Counts(read=1200, expected=5000))
    batch.add(SetAside("message 7", "it has no headers"))
    batch.commit()
    expect(health).to_contain_text("Polling · 1,200 of 5,000 read")
    page.get_by_text("1 record set aside").click()
    batch.commit((Outcome("deferred", Counts(), "rate limit"), 600))
    expect(health).to_contain_text(re.compile(r"Waiting.*next poll in \d+ ?m.*rate limit", re.DOTALL))
    expect(page.get_by_text("it has no headers")).to_be_visible()

    shop.poll(event("one"))
    expect(health).to_contain_text("OK · polled just now 1 event")
    shop.poll(status="failed", message="the password is wrong")
    expect(health).to_contain_text(re.compile("Failing.*the password is wrong", re.DOTALL))


def test_a_phone_needs_no_sideways_scrolling(page, shop):
    files = (Artifact("s" * 200, "file", "f" * 200),)
    shop.poll(event("x" * 400, content="y" * 400, author=Identity("git", "z" * 200), artifacts=files))
    page.set_viewport_size({"width": 360, "height": 640})
    visit(page, f"/?source=shop&source={'s' * 200}")
    titles(page).click()
    expect(page.locator(".content")).to_be_visible()
    links = [page.locator(each).first.get_attribute("href") for each in (".facts a", ".permalink", ".files a")]
    for address in *links, links[0].replace("person?id", "me?person"), "me", "overview", "people", "manage", "./":
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, page.url
        page.goto(address)


def test_signing_in_and_out_and_losing_the_token(page, server, shop):
    def sign_in(token):
        page.get_by_label("Access token").fill(token)
        page.get_by_role("button", name="Sign in").click()

    shop.poll(event("private"), event("other"))
    server.token("kept")
    token = server.token()
    page.goto(f"http://tidings.test:{server.port}/person?id=ana")  # plain HTTP by name, where browsers say the least
    sign_in("wrong")
    expect(page.get_by_role("alert")).to_contain_text("not known")
    sign_in(token)
    expect(page.get_by_role("heading", level=1)).to_have_text("Ana Example")
    expect(titles(page)).to_have_text(["other", "private"])
    page.get_by_role("button", name="Sign out").click()
    sign_in(token)
    expect(page.get_by_role("status")).to_have_text("Live")
    server.revoke()
    shop.poll(event("later"))
    expect(page.get_by_label("Access token")).to_be_visible()
