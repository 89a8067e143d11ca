import pytest
from playwright.sync_api import expect

from tests.support import documents as files
from tests.web.support import visit
from tidings.web.views import documents as view

MINUTES = "PV-10-2025-03-10_EN.html"
TITLE = "<b>Monday</b>"


@pytest.fixture
def publisher(store, site):
    publisher = files.Publisher(site)
    publisher.files["PV-10-2025-03-11_EN.html"] = files.page("Fisheries", title="Tuesday")
    store.add(publisher.url, "documents", rules="protocol_en_html", from_date="2025-03-10", to_date="2025-03-11")
    for outcome in "carried", "lost", "<script>withdrawn</script>":
        publisher.files[MINUTES] = files.page("The sitting opened.", f"The motion was {outcome}", title=TITLE)
        store.sync(full=True)
    return publisher


def test_a_document_shows_its_versions_and_what_changed(publisher, page):
    visit(page)
    page.get_by_role("link", name="Documents").click()
    expect(page.locator("#shelf a")).to_have_text([TITLE, "Tuesday"])
    page.locator("#shelf a").first.click()
    expect(page.locator("#paper .added")).to_have_text("+ The motion was <script>withdrawn</script>")
    expect(page.locator("#paper .removed mark")).to_have_text("lost")
    page.get_by_role("link", name="Compare").click()
    expect(page.locator("#paper .removed mark")).to_have_text("carried")
    page.get_by_role("link", name="Version 1").click()
    expect(page.locator("#paper p")).to_have_text(["The sitting opened.", "The motion was carried"])
    with page.expect_download() as download:
        page.get_by_role("link", name="Download HTML").click()
    assert (download.value.suggested_filename, b"carried" in download.value.path().read_bytes()) == (MINUTES, True)


def test_the_list_is_searched_and_paged(publisher, page, monkeypatch):
    monkeypatch.setattr(view, "_LISTED", 2)
    visit(page, "/documents")
    expect(page.locator("#shelf a")).to_have_text([TITLE])
    page.get_by_role("link", name="Older").click()
    expect(page.locator("#shelf a").first).to_have_text("Tuesday")
    page.get_by_label("Find a document").fill("fisheries")
    expect(page.locator("#shelf a")).to_have_text(["Tuesday"])


def test_an_original_is_never_served_as_a_page(publisher, server):
    reply = server.request("/page/original?id=1")
    assert reply.headers["Content-Type"] == "application/octet-stream"
    assert reply.headers["Content-Disposition"].startswith("attachment;")


def test_odd_addresses_are_explained(publisher, server):
    odd = "id=99", "id=x", f"id={'9' * 30}", "id=1&version=0", "id=1&against=²", "from=1.2.3_4"
    assert [server.request(f"/documents?{query}").status for query in odd] == [404] * 5 + [400]


def test_an_event_leads_to_its_document(publisher, server, store):
    revision = next(event for event in store.events() if "+The motion was lost" in event.content)
    assert "version=2" in server.request(f"/event?id={revision.id}").data.decode()
