import subprocess
import sys
from contextlib import suppress
from datetime import date, timedelta
from urllib.parse import urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.documents import docx, page, pdf
from tidings import NumberedRule, Rule, rule_registry
from tidings.errors import UsageError
from tidings.retrievers.documents import parliament, rule, rules
from tidings.retrievers.documents.rules import Rulebook, load_rules
from tidings.retrievers.documents.templates import from_template

EXAMPLES = {
    "html": page("Some words"),
    "pdf": pdf("Some words"),
    "xml": b"<a>Some words</a>",
    "docx": docx("Some words"),
}


def name_of(rule_name, *arguments):
    return Rulebook()[rule_name].rule.url(*arguments).removeprefix(parliament.BASE_URL)


def test_every_registered_rule_is_complete_and_reads_its_format(tmp_path):
    rulebook, addresses = Rulebook(), set()
    for format, body in EXAMPLES.items():
        (tmp_path / format).write_bytes(body)
    for name, (each, *_) in rulebook.items():
        rule.check(each)
        first, second = (rule.address(each, date(year, 3, 12)) for year in (2024, 2025))
        assert name == each.name.lower()
        assert first != second
        assert urlsplit(first).path.endswith(f"_{each.language}.{rule.extension(each)}")
        assert each.extract_data(tmp_path / rule.extension(each))["content"] == "Some words"
        addresses.add(first)
    assert not rulebook.problems
    assert len(addresses) == len(rulebook) - 1 == 24 * 31  # session_day shares the English minutes' address


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "session_day": "PV-9-2024-04-24_EN.pdf",
        "protocol_de_html": "PV-9-2024-04-24_DE.html",
        "word_protocol_en_pdf": "CRE-9-2024-04-24_EN.pdf",
        "agenda_en_html": "OJ-9-2024-04-24-SYN_EN.html",
        "daily_agenda_de_pdf": "OJQ-9-2024-04-24_DE.pdf",
        "voting_overview_de_Html": "PV-9-2024-04-24-VOT_DE.html",
        "named_voting_fr_xml": "PV-9-2024-04-24-RCV_FR.xml",
        "named_voting_fr_pdf": "PV-9-2024-04-24-RCV_FR.pdf",
        "adopted_text_ga_docx": "TA-9-2024-0001_GA.docx",
    }.items(),
)
def test_the_crawlers_names_lead_to_the_parliaments_addresses(name, expected):
    assert name_of(name, date(2024, 4, 24)) == expected


@pytest.mark.parametrize(
    ("term", "first_day"),
    list(
        enumerate(["1994-07-19", "1999-07-20", "2004-07-20", "2009-07-14", "2014-07-01", "2019-07-02", "2024-07-16"], 4)
    ),
)
def test_a_term_begins_with_its_first_sitting(term, first_day):
    day = date.fromisoformat(first_day)
    assert (parliament.term_of(day - timedelta(1)), parliament.term_of(day)) == (term - 1, term)


def test_help_does_not_import_the_rules():
    code = "import sys, tidings.cli; assert 'msgspec' not in sys.modules; from tidings import Rule, rule_registry"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_in_python_a_faulty_rule_raises():
    class Complete(Rule):
        name, language, format = "mine", "en", "html"
        url = classmethod(lambda cls, date: "a.html")

    assert rule_registry(Complete) is Rulebook()["MINE"].rule
    for attributes, complaint in (
        ({}, "two rules have the name mine"),
        ({"name": "Protocol_EN_html"}, "built in"),
        ({"name": "../up"}, "needs a name"),
        ({"name": "other", "format": None}, "needs a format"),
        ({"name": "other", "first_date": "2020-01-01"}, "first_date"),
    ):
        with pytest.raises(UsageError, match=complaint):
            rule_registry(type("Other", (Complete,), attributes))
    with pytest.raises(UsageError, match=r"url\(date\)"):
        rule_registry(type("Other", (Rule,), {"name": "other", "language": "en", "format": "pdf"}))


def test_in_a_file_a_faulty_rule_costs_no_other(rule_file, caplog):
    path = rule_file()
    path.write_text(
        path.read_text()
        + "rule_registry(type('Twin', (Bulletin,), {}))\n"
        + "rule_registry(type('Odd', (Bulletin,), {'name': 'odd', 'language': 3}))\n"
        + "rule_registry(type('Good', (Bulletin,), {'name': 'good'}))\n"
        + "1 / 0\n"
    )
    load_rules([path], [])
    assert len(Rulebook().matching("good")) == 1
    with pytest.raises(UsageError, match="two rules have the name bulletin"):
        Rulebook().matching("bulletin")
    assert "the rule odd needs a language" in caplog.text
    assert f"{path}, line {len(path.read_text().splitlines())}: ZeroDivisionError" in caplog.text


def test_a_file_is_run_again_when_it_changes_and_only_then(rule_file):
    load_rules([rule_file(), rule_file()], [])
    before = Rulebook()["bulletin"]
    assert Rulebook([str(rule_file())])["bulletin"].rule is before.rule
    rule_file("language = 'de'")
    after = Rulebook()["bulletin"]
    assert (after.rule.language, after.fingerprint != before.fingerprint, Rulebook().problems) == ("de", True, [])


def test_a_file_named_now_wins_over_the_one_a_source_remembers(rule_file):
    load_rules([rule_file("language = 'de'", "new.py")], [])
    assert Rulebook([str(rule_file())]).matching("bulletin")[0].rule.language == "de"


def test_rules_come_from_entry_points(rule_file, tmp_path, monkeypatch, request):
    rule_file(name="some_plug_in.py")
    (info := tmp_path / "some_plug_in-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: some-plug-in\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[tidings.rules]\na = some_plug_in:Bulletin\nb = no_such_module\n")
    monkeypatch.syspath_prepend(tmp_path)
    rules._plug_ins.cache_clear()
    request.addfinalizer(rules._plug_ins.cache_clear)
    assert Rulebook().matching("bulletin")[0].place == "some_plug_in"
    assert ["no_such_module" in problem for problem in Rulebook().problems] == [True]


def test_templates():
    load_rules(
        [],
        [
            {"name": "daily", "url": "https://example.org/{year}/{month}/{day:d}/{date:%y%m%d}.PDF"},
            {"Name": "acts", "url": "/{date.year}/{number:03}", "first-date": date(2020, 1, 1), "language": "de"},
        ],
    )
    daily, acts = (Rulebook()[name].rule for name in ("daily", "acts"))
    assert (daily.url(date(2025, 3, 4)), rule.extension(daily)) == ("https://example.org/2025/03/4/250304.PDF", "pdf")
    assert (acts.url(date(2025, 3, 4), 7), acts.format, issubclass(acts, NumberedRule)) == ("/2025/007", "html", True)


@pytest.mark.parametrize("typed", ["14.03.2024", "3/14/2024", "14 March 2024", "2024/03/14", "2024-03-14T09:00:00"])
def test_a_templates_values_as_people_type_them(typed):
    made = from_template({"name": "a", "url": "/{date}", "first_date": typed, "days_ahead": "3"})
    assert (made.first_date, made.days_ahead) == (date(2024, 3, 14), 3)


@given(st.lists(st.sampled_from([*"{}[].:!/%0rd", "{date", "{number", "{month", "year"]), max_size=7).map("".join))
def test_any_template_gives_an_address_or_is_refused(url):
    with suppress(UsageError):
        assert isinstance(from_template({"name": "a", "url": url}).url(date(2024, 3, 14)), str)


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ({"name": "a", "url": "/{datum}"}, "its url has {datum}"),
        ({"name": "a", "url": "/{date"}, "expected '}'"),
        ({"name": "a", "url": "/", "colour": "red"}, "unknown field `colour`"),
        ({"name": "a", "url": "/", "first_date": "01/02/2024"}, "01/02/2024"),
        ({"url": "/"}, "missing required field `name`"),
        ({"name": "agenda_en_pdf", "url": "/"}, "two rules have the name"),
    ],
)
def test_a_faulty_template_is_explained(table, complaint):
    load_rules([], [table, {"name": "good", "url": "/{date}"}])
    (problem,) = Rulebook().problems
    assert complaint in problem
    assert "good" in Rulebook()
