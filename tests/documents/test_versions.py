"""Revisits, revisions, and what must not become one."""

from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select

from tests.support.documents import page, pdf
from tidings.retrievers.documents import asking, extraction
from tidings.store import bodies, tables

MINUTES = "PV-10-2025-03-10_EN.html"
LONG = [f"Paragraph {number} of the minutes of the sitting." for number in range(50)]


@pytest.fixture
def minutes(follow, publisher, store):
    """A stored document."""
    publisher.files[MINUTES] = page(*LONG)
    follow("protocol_en_html", "2025-03-10", "2025-03-10")
    store.sync()
    publisher.asked()


def originals(store):
    with store.reading() as db:
        return db.scalars(select(tables.memory.c.name).where(tables.memory.c.name.startswith("original/"))).all()


def test_an_item_has_the_crawlers_fields(minutes, store, publisher):
    (item,) = store.items()
    expected = {
        "content": "\n".join(LONG),
        "filesize": len(publisher.files[MINUTES]),
        "filepath": "2025-03-10/protocol_en_html.html",
        "filetype": ".html",
        "language": "EN",
        "rulename": "protocol_en_html",
        "url": publisher.url + MINUTES,
        "session_date": "2025-03-10",
    }
    assert item["data"] | expected == item["data"]
    with store.reading() as db:
        assert not db.execute(select(tables.replies)).all()


def test_each_change_of_text_is_a_version_and_one_new_event(minutes, store, publisher):
    for paragraphs in ["Amended.", *LONG[1:]], LONG:
        head, publisher.files[MINUTES] = store.head(), page(*paragraphs)
        store.sync(full=True)
        assert store.head() == head + 1
    published, amended, restored = store.events()
    assert (published.type, amended.type, restored.type) == ("DOCUMENT_PUBLISHED", *["DOCUMENT_REVISED"] * 2)
    assert f"-{LONG[0]}\n+Amended.\n" in amended.content
    assert f"-Amended.\n+{LONG[0]}\n" in restored.content
    assert [item["data"]["version"] for item in store.items(all_versions=True)] == [1, 2, 3]
    assert len(originals(store)) == 2


def test_a_version_does_not_carry_the_earlier_ones(minutes, store, publisher):
    for word in "Alpha", "Bravo", "Charlie":
        publisher.files[MINUTES] = page(word)
        store.sync(full=True)
    with store.reading() as db:
        versions = list(bodies.get(db, db.scalars(select(tables.item_versions.c.body_id).order_by("position")).all()))
    assert [b"Alpha" in body for body in versions] == [False, True, True, False]
    assert len(store.events()) == 4


def test_a_changed_token_or_stamp_is_no_version(follow, publisher, store):
    follow("protocol_en_html,protocol_en_pdf", "2025-03-10", "2025-03-10")
    for stamp in "1", "2":
        publisher.files = {MINUTES: page("Text", token=stamp), "PV-10-2025-03-10_EN.pdf": pdf("Text", stamp=stamp)}
        store.sync(full=True)
    assert len(store.events()) == len(store.items(all_versions=True)) == len(originals(store)) == 2


def test_a_real_page_is_revised_by_its_text_and_not_by_its_footer(follow, publisher, store, sample):
    name = "CRE-10-2025-03-10_EN.html"
    follow("word_protocol_en_html", "2025-03-10", "2025-03-10")
    for old, new, stored in (b"", b"", 1), (b"updated: 24", b"updated: 25", 0), (b"Order of business", b"Agenda", 1):
        publisher.files[name] = sample(name).replace(old, new)
        assert store.sync(full=True).stored == stored
    assert len(store.events()[1].content) < 3000


def test_a_scan_without_text_is_compared_by_its_bytes(follow, publisher, store):
    follow("protocol_en_pdf", "2025-03-10", "2025-03-10")
    for stamp in "1", "2":
        publisher.files["PV-10-2025-03-10_EN.pdf"] = pdf("", stamp=stamp)
        assert store.sync(full=True).stored == 1


@pytest.mark.parametrize("validators", [True, False])
def test_an_unchanged_document_costs_one_request_and_no_extraction(follow, store, publisher, monkeypatch, validators):
    publisher.validators, publisher.files[MINUTES] = validators, page("Text")
    follow("protocol_en_html", "2025-03-10", "2025-03-10")
    store.sync()
    publisher.asked()
    monkeypatch.setattr(asking, "extract", None)
    store.sync(full=True)
    assert bool(publisher.site.requests[-1].headers["If-None-Match"]) == validators
    assert publisher.asked() == [MINUTES]


def days_of_visits(store, publisher, clock, days):
    visited = []
    for day in days:
        clock(datetime(2025, 3, 10, 6, tzinfo=UTC) + timedelta(day))
        store.sync()
        visited += [day] * len(publisher.asked())
    return visited


def test_visits_are_daily_then_weekly_then_yearly(follow, publisher, store, clock):
    publisher.files[MINUTES] = page("Text")
    follow("protocol_en_html", "2025-03-10", "2025-03-10")
    days = [0, *range(45), 358, 364, 365, 366, 372, 729, 730]
    assert days_of_visits(store, publisher, clock, days) == [*range(31), 37, 44, 358, 365, 730]


def test_the_schedule_is_adjustable_and_starts_again_after_a_revision(follow, publisher, store, clock):
    publisher.files[MINUTES] = page("Text")
    follow("protocol_en_html", "2025-03-10", "2025-03-10", recent_for="2d", older_every="3d")
    assert days_of_visits(store, publisher, clock, range(7)) == [0, 1, 2, 5]
    publisher.files[MINUTES] = page("Other text")
    assert days_of_visits(store, publisher, clock, range(7, 14)) == [8, 9, 10, 13]


def test_a_document_that_goes_missing_stays(minutes, store, publisher):
    del publisher.files[MINUTES]
    store.sync(full=True)
    assert len(store.events()) == 1


CHALLENGE = b"<html><script>window.gokuProps = {}</script><body>Verifying</body></html>"
IMPOSTORS = {
    "truncated": ((200, {"Content-Length": 9999}, page("New")), "cut short"),
    "ends early": (page(*LONG)[:-300], "cut short"),
    "error page": (page("Please go to the home page", title="Page not found"), "error page"),
    "apology": (page("We are sorry. Come back tomorrow.", title="Parliament"), "error page"),
    "blank": (page(), "no text"),
    "server error": ((500, {}, ""), "answered 500"),
    "challenge": ((202, {"x-amzn-waf-action": "challenge"}, CHALLENGE), "blocked"),
    "quiet challenge": (CHALLENGE, "blocked"),
}


@pytest.mark.parametrize("case", IMPOSTORS)
def test_no_impostor_replaces_a_good_version(minutes, follow, store, publisher, set_aside, case):
    publisher.files[MINUTES], reason = IMPOSTORS[case]
    publisher.files["PV-10-2025-03-09_EN.html"] = page("Another")
    follow("protocol_en_html", "2025-03-09", "2025-03-10")
    store.poll(full=True)
    assert reason in set_aside()[MINUTES]
    assert [event.type for event in store.events()] == ["DOCUMENT_PUBLISHED"] * 2
    assert len(originals(store)) == 2

    publisher.files[MINUTES] = page(*LONG)
    assert (store.sync().stored, set_aside()) == (0, {})


def test_a_rules_fields_go_into_the_item_and_win(rule_file, follow, publisher, store, monkeypatch):
    monkeypatch.setenv("OFFICE", "press")
    code = """
        @classmethod
        def extract_data(cls, path):
            import os
            from datetime import date
            words = super().extract_data(path)["content"].split()
            return {"words": words, "version": "b", "url": None, "office": os.environ["OFFICE"], "on": date.min}
        """
    follow("bulletin", "2025-03-10", "2025-03-10", rule_files=str(rule_file(code)))
    for text in "One two", "One three":
        publisher.files["2025-03-10.html"] = page(text)
        store.sync(full=True)
    (item,) = store.items()
    assert [item["data"][name] for name in ("words", "version", "url", "office", "on")] == [
        *(["One", "three"], "b", None, "press", "0001-01-01")
    ]
    assert store.events()[1].content.endswith("-One two\n+One three")


def test_a_rule_written_in_a_script_works(publisher):
    from tidings import Rule, rule_registry
    from tidings.retrievers.documents import Documents

    @rule_registry
    class Local(Rule):
        name, language, format = "local", "en", "html"
        url = classmethod(lambda cls, date: f"{date}.html")
        extract_data = classmethod(lambda cls, path: {"content": "Mine"})

    publisher.files["2025-03-10.html"] = page("Text")
    (item,) = Documents(publisher.url, rules="local").fetch(from_date="2025-03-10", to_date="2025-03-10")
    assert item.data["content"] == "Mine"


def test_a_changed_rule_is_not_taken_for_a_revision(rule_file, follow, publisher, store):
    for token, code in ("1", ""), ("2", "ignore = 'p:first-of-type'"):
        publisher.files["2025-03-10.html"] = page("Menu", "Text", token=token)
        follow("bulletin", "2025-03-10", "2025-03-10", rule_files=str(rule_file(code)))
        store.sync(full=True)
    assert len(store.events()) == 1


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("raise KeyError('x')", "bulletin.extract_data raised KeyError: 'x'"),
        ("return ['a']", "returned a list; it must return a dictionary"),
        ("return {'content': 3}", "as content, not text"),
        ("return {'a': object()}", "what JSON cannot hold"),
        ("import os; os._exit(3)", "crashed"),
        ("bytearray(3 << 30)", "memory"),
        ("import time; time.sleep(600)", "takes more than"),
    ],
)
def test_a_rule_that_fails_on_one_file_costs_no_other(
    rule_file, follow, publisher, store, set_aside, monkeypatch, statement, reason
):
    monkeypatch.setattr(extraction, "MAX_SECONDS", 5 if "sleep" in statement else 60)
    code = f"""
        @classmethod
        def extract_data(cls, path):
            if b"Odd" in path.read_bytes():
                {statement}
            return {{}}
        """
    publisher.files = {"2025-03-10.html": page("Odd"), "2025-03-11.html": page("Fine")}
    follow("bulletin", "2025-03-10", "2025-03-11", rule_files=str(rule_file(code)))
    store.sync()
    assert reason in set_aside()["2025-03-10.html"]
    assert [event.content for event in store.events()] == ["Fine"] or "sleep" in statement

    rule_file()
    store.sync()
    assert (len(store.events()), set_aside()) == (2, {})


@pytest.mark.parametrize(
    "code",
    [
        "url = classmethod(lambda cls, date: undefined_name)",
        "extract_data = classmethod(lambda cls, path: undefined_name)",
    ],
)
def test_bug_in_a_rule_fails_polls_until_it_is_fixed(rule_file, follow, publisher, store, set_aside, code):
    publisher.files |= {MINUTES: page("Text"), "2025-03-10.html": page("Bulletin")}
    follow("bulletin,protocol_en_html", "2025-03-10", "2025-03-11", rule_files=str(rule_file(code)))
    for _ in range(2):
        assert "points to a bug" in store.poll().message
    assert len(store.events()) == 1
    rule_file()
    store.sync()
    assert (len(store.events()), set_aside()) == (2, {})


@pytest.mark.parametrize(("value", "reason"), [("1 / 0", "raised ZeroDivisionError"), ("date", "a date; it must")])
def test_a_rule_that_gives_no_address_costs_no_other(rule_file, follow, publisher, store, set_aside, value, reason):
    publisher.files[MINUTES] = page("Text")
    file = rule_file(f"url = classmethod(lambda cls, date: {value})")
    follow("bulletin,protocol_en_html", "2025-03-10", "2025-03-11", rule_files=str(file))
    assert store.sync().stored == 1
    assert reason in set_aside()["rule bulletin"]
    rule_file()
    store.sync()
    assert set_aside() == {}


def test_a_rule_whose_file_is_gone_fails_the_poll_after_the_others(rule_file, follow, publisher, store):
    publisher.files[MINUTES] = page("Text")
    follow("bulletin,protocol_en_html", "2025-03-10", "2025-03-10", rule_files=str(rule_file()))
    rule_file().unlink()
    outcome = store.poll()
    assert (outcome.status, outcome.counts.stored) == ("failed", 1)
    assert "no rule named 'bulletin'; cannot read the rules in" in outcome.message
