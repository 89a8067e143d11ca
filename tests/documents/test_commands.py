import json
import os
import re
import shlex
from datetime import date, timedelta
from pathlib import Path

import pytest

from tests.support.command import eventually
from tests.support.documents import Publisher, page, pdf
from tidings import people
from tidings.cli import cli
from tidings.cli.common import Invocation
from tidings.errors import UsageError
from tidings.model import Identity
from tidings.retrievers.documents import parliament
from tidings.store import items, sources

MINUTES = "PV-10-2025-03-10_EN.html"


@pytest.fixture
def run(capfdbinary):
    """The command within this process, which saves starting one."""

    def call(*arguments, status=0):
        assert (cli.main(list(map(str, arguments)), standalone_mode=False, obj=Invocation()) or 0) == status
        return capfdbinary.readouterr().out.decode()

    return call


@pytest.fixture
def revised(follow, publisher, store):
    follow("protocol_en_html", "2025-03-10", "2025-03-11")
    publisher.files["PV-10-2025-03-11_EN.html"] = page("Tuesday")
    for last in "First", "Second \x1b[2J", "Third":
        publisher.files[MINUTES] = page("Monday", last)
        store.sync(full=True)


def test_the_tutorial(tidings, site, tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "documents.md").read_text()
    blocks = re.findall(
        r"```(python|sh|toml)\n(.*?)```", manual.replace("https://council.example.org", site.url), re.DOTALL
    )
    council, printed = Publisher(site), []
    council.files["bylaws/2025/002.pdf"] = pdf("No parking")
    monkeypatch.chdir(tmp_path)
    for step, (language, code) in enumerate(blocks):
        outcome = "carried" if step < 2 else "lost"
        council.files["minutes/2025-03-04.html"] = f"<nav>{step}</nav><main>Motion 12 was {outcome}.</main>".encode()
        if language == "sh":
            printed += [tidings(*shlex.split(line)[1:]).stdout for line in code.replace("\\\n", "").splitlines()]
        else:
            (tmp_path / "council.py" if language == "python" else tidings.data / "tidings.toml").write_text(code)
    _, _, listed, shown, _, changes, _, _, _, bylaws = printed
    assert re.search(r"2025-03-04 +council_minutes +1 ", listed)
    assert json.loads(shown)["motions"] == ["12"]
    assert changes.endswith("-Motion 12 was carried.\n+Motion 12 was lost.\n")
    assert sorted(os.listdir("minutes/2025-03-04")) == ["council_minutes.html", "council_minutes.v1.html"]  # noqa: PTH208
    assert "002.pdf" in bylaws


def test_rules_are_inactive_until_activated(run, store):
    def active():
        return [json.loads(line)["name"] for line in run("rules", "--active", "--format", "jsonl").splitlines()]

    assert re.search(r"^protocol_en_html +EN +html +inactive$", run("rules"), re.MULTILINE)
    assert active() == []
    run("rules", "activate", "Protocol_EN_html", "agenda_de_*")
    assert active() == ["protocol_en_html", "agenda_de_html", "agenda_de_pdf"]
    run("rules", "deactivate", "agenda_*")
    assert active() == ["protocol_en_html"]
    with store.reading() as db:
        assert [(each.name, each.url) for each in sources.all_sources(db)] == [("europarl", parliament.BASE_URL)]
    run("rules", "deactivate", "protocol_en_html")
    assert active() == []
    with pytest.raises(UsageError, match="did you mean protocol_en_html"):
        run("rules", "activate", "protocol_en_htm")


def test_a_rule_joins_the_mirror_and_asks_which_of_two(run, store, follow, publisher, sites):
    follow("", "2025-03-10", "2025-03-10")
    run("rules", "activate", "protocol_en_html")
    store.sync()
    assert publisher.asked() == [MINUTES]
    store.add(sites().url, "documents", "other")
    with pytest.raises(UsageError, match="any of other, site; choose one with --source"):
        run("rules", "activate", "agenda_en_pdf")
    run("rules", "activate", "agenda_en_pdf", "--source", "other")
    assert re.search(r"active +other$", run("rules", "list", "agenda_en_pdf"))


def test_add_refuses_an_unknown_rule_or_interval(follow):
    with pytest.raises(UsageError, match="no rule named 'nothing'"):
        follow("nothing", "2025-03-10")
    with pytest.raises(UsageError, match="not an interval"):
        follow("protocol_en_html", "2025-03-10", recent_every="daily")


def test_listing_and_showing(any_store, revised, run, publisher):
    def listed(*filters):
        return [
            (row["date"], row["versions"])
            for row in map(json.loads, run("documents", "--format", "jsonl", *filters).splitlines())
        ]

    assert listed() == [("2025-03-10", 3), ("2025-03-11", 1)]
    assert listed("--search", "third") == listed("--until", "2025-03-10") == [("2025-03-10", 3)]
    assert listed("--rule", "agenda_*") == []
    assert listed("--until", "2025-03-10", "list") == listed("list", "--until", "2025-03-10") == [("2025-03-10", 3)]
    assert run("documents", "show", MINUTES).endswith("bytes\n\nMonday\nThird\n")
    assert "\x1b" not in run("documents", "show", MINUTES, "--version", 2)
    assert run("documents", "show", publisher.url + MINUTES, "--original").encode() == publisher.files[MINUTES]
    assert run("documents", "diff", "03-10", 1).endswith(" Monday\n-First\n+Third\n")
    for arguments, complaint in (
        (["PV-10"], "several"),
        (["%"], "no document"),
        ([MINUTES, "--version", 0], "no version"),
    ):
        with pytest.raises(UsageError, match=complaint):
            run("documents", "show", *arguments)


def test_export(revised, run, tmp_path, publisher):
    run("documents", "export", tmp_path / "out", "--all-versions", "--text", "--until", "2025-03-10")
    files = {path.name: path.read_bytes() for path in (tmp_path / "out").glob("2025-03-10/*")}
    assert len(files) == 6
    assert files["protocol_en_html.html"] == publisher.files[MINUTES]
    assert files["protocol_en_html.v1.html.txt"] == b"Monday\nFirst\n"


def test_reextract_rewrites_every_version_without_a_download(
    any_store, rule_file, follow, publisher, store, run, caplog
):
    follow("bulletin", "2025-03-10", "2025-03-10", rule_files=str(rule_file()))
    for text in "One", "Two":
        publisher.files["2025-03-10.html"] = page("Menu", text)
        store.sync(full=True)
    publisher.site.requests.clear()
    before = store.events(), store.items(all_versions=True)
    run("documents", "reextract")
    assert "Read 0 documents" in caplog.text

    rule_file("extract_data = classmethod(lambda cls, path: 1 / 0)")
    run("documents", "reextract", status=1)
    assert (store.events(), store.items(all_versions=True)) == before

    rule_file("extract_data = classmethod(lambda cls, path: {'is_one': b'One' in path.read_bytes()})")
    run("documents", "reextract")
    assert [item["data"]["is_one"] for item in store.items(all_versions=True)] == [True, False]
    assert store.events() == before[0]
    with store.reading() as db:
        followed = items.following(db, before[1][-1]["position"], 10).items
    assert [json.loads(bytes(each))["data"]["is_one"] for each in followed] == [True, False]
    assert [item["data"]["version"] for item in store.items()] == [2]

    rule_file("ignore = 'p:first-of-type'")
    run("documents", "reextract", "bulletin")
    assert [event.content for event in store.events()] == ["One", "@@ -1 +1 @@\n-One\n+Two"]
    assert not publisher.site.requests
    assert store.sync(full=True).stored == 0


def test_forget_tells_of_the_originals_and_reextract_brings_nobody_back(follow, publisher, store, run, caplog):
    publisher.files[MINUTES] = page("Write to ines.valdemar@example.org")
    follow("protocol_en_html", "2025-03-10", "2025-03-10")
    store.sync()
    with store.writing() as db:
        people.register(db, [Identity("git", "Ines Valdemar", "ines.valdemar@example.org")])
    run("people", "forget", "--yes", "ines.valdemar@example.org")
    assert "The original files of site are unchanged" in caplog.text
    run("documents", "reextract", "--all")
    assert "valdemar" not in f"{store.items()} {store.events()}"


def test_a_killed_crawl_resumes_where_it_was(tidings, follow, publisher, store):
    days = [date(2025, 3, 31) - timedelta(back) for back in range(40)]
    names = [f"PV-10-{day}_EN.html" for day in days]
    publisher.files = {name: page(name) if name in names[:25] else publisher.site.stall for name in names}
    follow("protocol_en_html", str(days[-1]), str(days[0]))
    with tidings.start("sync") as process:
        try:
            eventually(lambda: len(store.events()) >= 20, 120)
        finally:
            process.kill()
    stored = {event.content for event in store.events()}
    publisher.files = {name: page(name) for name in names}
    publisher.asked()
    tidings("sync")
    assert not stored.intersection(publisher.asked())
    assert sorted(event.content for event in store.events()) == sorted(names)


def test_a_new_field_reaches_the_index_for_every_version(opensearch, rule_file, follow, publisher, store, run):
    follow("bulletin", "2025-03-10", "2025-03-10", rule_files=str(rule_file()))
    for text in "One", "Two":
        publisher.files["2025-03-10.html"] = page(text)
        store.sync(full=True)
    rule_file("extract_data = classmethod(lambda cls, path: {'office': 'Press office'})")
    run("documents", "reextract")
    name = opensearch.new_name()
    run("reindex", "--es-index", f"{opensearch.url}/{name}")
    found = opensearch.documents(name, {"match": {"office": "press"}})
    assert sorted((each["content"], each["latest"]) for each in found) == [("One", False), ("Two", True)]
