import pytest
from playwright.sync_api import expect

from tests.web.support import visit

OMAR = "Omar Reyes <omar@example.org>"


def branching(count):
    return "def f(x):\n" + "    if x: x -= 1\n" * count + "    return x\n"


@pytest.fixture
def analyzed(store, repo):
    repo.commit("Start", {"old.py": branching(1), "<b>calm.py": branching(9), "notes.txt": "a\n"})
    repo.commit("Grow", {"old.py": branching(4)}, OMAR)
    repo.commit("Rename", {"old.py": None, "hot.py": branching(4)})
    repo.commit("Simplify", {"hot.py": branching(3)}, OMAR)
    store.sync(store.add(repo, "cocom", "analysis"))
    return store


def test_hotspots_follow_renames_and_lead_to_files_and_people(page, analyzed, repo):
    analyzed.sync(analyzed.add(repo, "git", "commits"))
    visit(page)
    page.get_by_role("link", name="Code", exact=True).click()
    expect(page.locator(".figures dd")).to_have_text(["14", "16", "2", "2"])
    expect(page.locator("#complexity circle title")).to_contain_text([": 12", ": 15", ": 15", ": 14"])
    hot, calm = page.locator("#hotspots tbody tr").all()
    expect(hot.locator("td")).to_contain_text(["hot.py", "", "3", "4", "Omar Reyes"])
    expect(hot.locator(".expert small")).to_have_text(["2", "1"])
    expect(calm.locator("td").first).to_have_text("<b>calm.py")
    hot.get_by_role("link", name="Omar Reyes").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Omar Reyes")


def test_an_open_page_follows_new_commits_without_a_git_source(page, analyzed, repo):
    visit(page, "/code")
    expect(page.locator("#hotspots .expert").first).to_have_text("Omar Reyes 2")
    repo.commit("More", {"hot.py": branching(8)})
    analyzed.sync("analysis")
    expect(page.locator(".figures dd").first).to_have_text("19")


def test_a_commit_shows_its_change_in_complexity(page, analyzed, repo):
    analyzed.sync(analyzed.add(repo, "git", "commits"))
    events = {each.title: each.id for each in analyzed.events()}
    visit(page, f"/event?id={events['Simplify']}")
    expect(page.locator(".complexity")).to_have_text("\N{MINUS SIGN}1 to 14, with 1 fewer line of code")
    expect(page.get_by_label("Complexity by file")).to_contain_text("5 → 4")
    visit(page, f"/event?id={events['Rename']}")
    expect(page.locator(".complexity")).to_have_count(0)


def test_the_view_says_what_is_missing(server, store, repo):
    assert b"--type cocom" in server.request("/code").data
    assert server.request("/code?source=absent").status == 404
    store.add(repo, "cocom")
    assert b"Nothing to show yet" in server.request("/code").data
    repo.commit("Only text", {"a.txt": "a\n"})
    store.sync()
    assert b"No file with functions" in server.request("/code").data
