"""Sittings, running numbers and the Open Data API."""

import json
from collections import Counter
from datetime import date, timedelta
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.documents import page, pdf
from tidings.model import Filter
from tidings.retrievers.documents import Documents, client, crawl, open_data
from tidings.retrievers.documents.rules import load_rules
from tidings.retrievers.documents.schedule import DAY
from tidings.testing import Conformance, Subject


def names(store):
    return sorted(event.artifacts[0].name for event in store.events())


class TestDocuments(Conformance):
    @pytest.fixture
    def subject(self, publisher, monkeypatch):
        def grow(count):
            for number in range(len(publisher.files), len(publisher.files) + count):
                publisher.files[f"PV-10-{today - timedelta(number)}_EN.html"] = page(f"Sitting {number}")

        monkeypatch.setattr(client.Throttle, "note", lambda *_: None)  # the suite's windows open without waiting
        today = date.today() - timedelta(1)  # noqa: DTZ011
        settings = {"rules": "protocol_en_html", "from_date": str(today - timedelta(24)), "token": "t0ken-for-tests"}
        return Subject("documents", publisher.url, grow, settings, large=24)

    test_replay_gives_equal_items_offline = None  # it keeps originals, and no raw cache


def test_rules_share_one_probe_a_day(follow, publisher, store):
    publisher.sit("2024-07-15", term=9)
    publisher.sit("2024-07-16")
    publisher.files |= {"PV-9-2024-07-15_DE.html": page("Alt"), "CRE-10-2024-07-16_EN.html": page("New")}
    follow("protocol_de_html,word_protocol_en_html", "2024-07-10", "2024-07-20")
    store.sync()
    assert [event.time[:10] for event in store.events()] == ["2024-07-15", "2024-07-16"]
    asked = Counter(name.split("_")[0][-2:] for name in publisher.asked())
    assert asked == {str(day): 3 if day in (15, 16) else 1 for day in range(10, 21)}
    store.sync()
    assert not publisher.site.requests

    follow("protocol_de_html,word_protocol_en_html,agenda_fr_pdf", "2024-07-10", "2024-07-20")
    store.sync()
    assert publisher.asked() == ["OJ-10-2024-07-16-SYN_FR.pdf", "OJ-9-2024-07-15-SYN_FR.pdf"]


def test_a_lone_rule_needs_no_probe(follow, publisher, store):
    publisher.files["CRE-10-2025-03-10_EN.html"] = page("Debates")
    follow("session_day,word_protocol_en_html", "2025-03-09", "2025-03-10")
    store.sync()
    assert publisher.asked() == ["CRE-10-2025-03-09_EN.html", "CRE-10-2025-03-10_EN.html"]
    follow("word_protocol_en_html,protocol_de_html", "2025-03-10", "2025-03-10")
    store.sync()
    assert publisher.asked() == ["PV-10-2025-03-10_DE.html"]


def test_a_mirror_without_the_probes_files_is_asked_for_the_documents(follow, publisher, store):
    publisher.files = {"CRE-10-2025-03-10_EN.html": page("Debates"), "PV-10-2025-03-11_DE.html": page("Protokoll")}
    follow("word_protocol_en_html,protocol_de_html", "2025-03-09", "2025-03-11")
    assert store.sync().stored == 2
    assert len(publisher.asked()) == 9
    store.sync()
    assert publisher.asked() == []

    publisher.files["CRE-10-2025-03-12_EN.html"] = page("More debates")
    follow("word_protocol_en_html,protocol_de_html", "2025-03-09", "2025-03-12")
    assert store.sync().stored == 1
    assert publisher.asked() == ["CRE-10-2025-03-12_EN.html", "PV-10-2025-03-12_DE.html"]


def test_a_mirror_with_only_some_of_the_probes_files_can_be_asked_every_day(follow, publisher, store):
    publisher.sit("2025-03-10")
    publisher.files |= {f"CRE-10-2025-03-{day}_EN.html": page("Debates") for day in (10, 11)}
    follow("word_protocol_en_html,protocol_de_html", "2025-03-10", "2025-03-11", ask_every_day="true")
    assert store.sync().stored == 2
    assert len(publisher.asked()) == 4


def test_a_long_backfill_gives_way_to_what_falls_due(follow, publisher, store, clock, monkeypatch):
    def past(request):
        waits.append(DAY)
        publisher.files["PV-10-2025-03-10_EN.html"] = page("Corrected")
        return page("Old")

    waits = [1]
    monkeypatch.setattr(crawl, "UNDER_WAY", 1)
    monkeypatch.setattr(crawl, "time", SimpleNamespace(monotonic=lambda: sum(waits)))
    clock("2025-03-10T12:00")
    publisher.files = {f"PV-10-2025-03-{day:02}_EN.html": past for day in (8, 9)}
    publisher.files["PV-10-2025-03-10_EN.html"] = page("Draft")
    follow("protocol_en_html", "2025-03-08")
    store.sync()
    assert [item["data"]["content"] for item in store.items(all_versions=True)] == ["Draft", "Old", "Corrected", "Old"]


def test_the_real_documents_are_found_and_searchable(follow, publisher, store, sample):
    for name in "CRE-10-2025-03-10_EN.html", "PV-10-2024-11-27-VOT_EN.xml":
        publisher.files[name] = sample(name)
    for day in "2024-11-27", "2025-03-10":
        follow("word_protocol_en_html,voting_overview_en_xml", day, day)
        assert store.sync().stored == 1
    (event,) = store.events(Filter(q="cyclone"))
    assert (event.title, event.time) == (
        "Verbatim report of proceedings - Monday, 10 March 2025",
        "2025-03-10T00:00:00Z",
    )


def test_an_agenda_is_found_before_its_sitting(follow, publisher, store, clock):
    clock("2025-03-05T12:00")
    publisher.files["OJQ-10-2025-03-10_EN.html"] = page("Debates")
    follow("daily_agenda_en_html,protocol_en_html", "2025-03-04")
    store.sync()
    assert [event.time for event in store.events()] == ["2025-03-05T12:00:00Z"]


def test_a_recent_day_without_a_sitting_is_asked_again(follow, publisher, store, clock):
    clock("2025-03-10T08:00")
    follow("protocol_en_pdf,protocol_en_html", "2025-03-10", "2025-03-10")
    store.sync()
    clock("2025-03-20T08:00")
    assert store.sync().stored == 0
    publisher.sit("2025-03-10")
    clock("2025-03-21T08:00")
    assert store.sync().stored == 1


def test_numbers_are_followed_across_gaps_terms_and_years(follow, publisher, store, clock):
    def table(*identifiers):
        publisher.files |= {f"A-{each}_EN.html": page(each) for each in identifiers}

    clock("2024-07-01T12:00")
    table("9-2024-0051", "9-2024-0102", "9-2024-0154")
    follow("report_en_html", "2024-01-01")
    store.sync()
    assert names(store) == ["A-9-2024-0051_EN.html", "A-9-2024-0102_EN.html"]
    assert len(asked := publisher.asked()) == len(set(asked)) == 153

    table("9-2024-0150", "9-2024-0007", "10-2024-0002")
    clock("2024-07-20T12:00")
    assert store.sync().stored == 4
    table("10-2024-0030", "10-2025-0001")
    clock("2025-01-03T12:00")
    assert store.sync().stored == 2


def test_only_the_next_few_numbers_are_asked_within_the_day(follow, publisher, store, clock):
    publisher.files["TA-10-2025-0003_EN.html"] = page("Adopted")
    follow("adopted_text_en_html", "2025-01-01")
    for moment in "2025-05-01T00:00", "2025-05-03T00:00":
        clock(moment)
        store.sync()
    publisher.asked()
    clock("2025-05-03T01:00")
    store.sync()
    assert publisher.asked() == [f"TA-10-2025-{number:04}_EN.html" for number in range(4, 9)]


@settings(max_examples=15)
@given(st.sets(st.integers(1, 30), max_size=8))
def test_every_number_within_the_gap_is_found_once(publisher, numbers):
    load_rules([], [{"name": "acts", "url": "{number}.txt"}])
    publisher.files = {f"{number}.txt": b"Act %d" % number for number in numbers}
    publisher.asked()
    reachable = [0]
    for number in sorted(numbers):
        reachable += [number] if number - reachable[-1] <= 4 else []
    found = Documents(publisher.url, rules="acts", max_gap=3).fetch()
    assert sorted(item.data["number"] for item in found) == reachable[1:]
    assert len(publisher.asked()) == reachable[-1] + 4


def test_a_numbered_text_outside_the_dates_waits_until_they_take_it_in(follow, publisher, store, sample):
    publisher.files["A-9-2024-0001_EN.html"] = sample("A-9-2024-0163_EN.html")
    follow("report_en_html", "2024-05-01", "2024-05-31", max_gap="1")
    assert store.sync().stored == 0
    follow("report_en_html", "2024-04-01", "2024-05-31", max_gap="1")
    store.sync()
    assert [event.time for event in store.events()] == ["2024-04-04T00:00:00Z"]


def test_a_monthly_address_is_one_document(follow, publisher, store):
    load_rules([], [{"name": "monthly", "url": "{date:%Y-%m}.html"}])
    publisher.files["2025-02.html"] = page("February")
    follow("monthly", "2025-01-01", "2025-03-31")
    store.sync()
    assert (len(publisher.asked()), [event.time[:10] for event in store.events()]) == (3, ["2025-02-01"])


class OpenDataService:
    """Pages by offset and limit, and answers 204 where it has nothing, or 404 for a day without a sitting."""

    def __init__(self, site):
        self.site, self.works, self.sittings = site, {}, set()
        site.routes["*"] = self._answer

    def add(self, collection, identifier, body):
        path = f"distribution/{identifier}_en.pdf"
        translation = {"id": f"eli/dl/doc/{identifier}/en", "is_embodied_by": [{"is_exemplified_by": path}]}
        self.works[f"{collection}/{identifier}"] = {"id": f"eli/dl/doc/{identifier}", "is_realized_by": [translation]}
        self.site.routes[f"/{path}"] = body

    def _answer(self, request):
        if not request.path.startswith("/api/v2/"):
            return (404, {}, "") if request.path == "/robots.txt" else (202, {"x-amzn-waf-action": "challenge"}, "")
        assert request.query["format"] == "application/ld+json"
        path = request.path.removeprefix("/api/v2/")
        if path.startswith("meetings/"):
            return {"data": [{"id": path}]} if path[-10:] in self.sittings else (404, {}, "")
        found = [self.works[path]] if path in self.works else []
        if year := request.query.get("year"):
            found = [{"id": work["id"]} for name, work in self.works.items() if name.startswith(path) and year in name]
            found = found[int(request.query["offset"]) :][: int(request.query["limit"])]
        return {"data": found} if found else (204, {}, "")


def test_the_open_data_api_stands_in_for_a_blocked_site(site, store, monkeypatch):
    monkeypatch.setattr(open_data, "PAGE_SIZE", 2)
    service = OpenDataService(site)
    service.sittings.add("2025-03-10")
    service.add("plenary-session-documents", "PV-10-2025-03-10", pdf("Minutes"))
    for identifier in "A-10-2025-0001", "A-10-2025-0001-AM-001-005", "B-10-2025-0002", "A-10-2025-0400":
        service.add("plenary-documents", identifier, pdf(identifier))
    settings = {
        "rules": "protocol_en_pdf,protocol_de_pdf,report_en_pdf",
        "from_date": "2025-03-09",
        "to_date": "2025-03-11",
    }
    store.add(f"{site.url}/doceo/document/", "documents", **settings)
    assert "blocked by a bot check" in store.poll().message

    store.add(f"{site.url}/doceo/document/", "documents", open_data="true")
    site.requests.clear()
    store.sync()
    assert names(store) == ["A-10-2025-0001_EN.pdf", "A-10-2025-0400_EN.pdf", "PV-10-2025-03-10_EN.pdf"]
    assert max(Counter(request.target for request in site.requests).values()) == 1


def test_a_real_answer_of_the_api_is_understood(site, store, sample):
    service = OpenDataService(site)
    service.works["plenary-documents/A-9-2024-0163"] = json.loads(sample("opendata-v2-A-9-2024-0163.json"))["data"][0]
    site.routes["/distribution/reds_iPlRp/A-9-2024-0163/A-9-2024-0163_de.pdf"] = pdf("Bericht")
    store.add(site.url, "documents", rules="report_de_pdf", from_date="2024-04-01", to_date="2024-04-30", open_data="1")
    store.sync()
    assert [(event.content, event.time[:10]) for event in store.events()] == [("Bericht", "2024-04-04")]
