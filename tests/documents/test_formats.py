from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.documents import docx, page, pdf
from tidings.retrievers.documents import impostors
from tidings.retrievers.documents.formats import Reading, Unreadable, read
from tidings.retrievers.documents.parliament import ParliamentRule

PARLIAMENT = Reading("html", ignore=ParliamentRule.ignore)
LAUGHS = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(9))

words = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=8)
texts = st.lists(st.lists(words, min_size=1, max_size=4).map(" ".join), min_size=1, max_size=4)


def text(body, format, **settings):
    return read(body, Reading(format, **settings))["content"]


@given(texts)
def test_paragraphs_come_out_as_they_went_in(paragraphs):
    xml = "<a>" + "\n ".join(f"<b><c>{escape(each)}</c></b>" for each in paragraphs) + "</a>"
    found = text(page(*paragraphs), "html"), text(docx(*paragraphs), "docx"), text(xml.encode(), "xml")
    assert set(found) == {"\n".join(paragraphs)}


@given(st.sampled_from(["pdf", "docx", "xml"]), st.floats(0, 0.95))
def test_a_file_that_is_cut_anywhere_is_refused(format, share):
    whole = {"pdf": pdf("One", "Two"), "docx": docx("One", "Two"), "xml": b"<a><b>One</b><b>Two</b></a>"}[format]
    with pytest.raises(Unreadable):
        text(whole[: int(len(whole) * share)], format)


def test_a_page_reads_as_it_shows():
    markup = b"""<h1>Head<b>line</b></h1><style>p {}</style><p>One
        &amp; <i>two</i><br>three<p hidden>no</p>
        <table><tr><td>a<td>b<tr><td>c</table><pre>x\ny</pre><p class=clock>12:00"""
    assert text(markup, "html", ignore=".clock") == "Headline\nOne & two\nthree\na b\nc\nx\ny"
    assert text(markup, "html", select="table, tr, h1") == "Headline\na b\nc"
    assert text(markup, "html", select="pre, body > pre", ignore="style, [hidden]") == "x\ny"
    for settings, complaint in ({"select": "main"}, "no text in 'main'"), ({"ignore": "[["}, "not a CSS selector"):
        with pytest.raises(Unreadable, match=complaint):
            text(markup, "html", **settings)


def test_a_charset_comes_from_the_header_or_the_page():
    assert text("<p>Straße".encode("latin-1"), "html", charset="iso-8859-1") == "Straße"
    assert text('<meta charset="windows-1251"><p>Привет'.encode("cp1251"), "html") == "Привет"
    assert text("<p>Straße".encode(), "html", charset="nonsense") == "Straße"


def test_a_pdf_gives_its_lines_and_pages():
    assert read(pdf("One\nTwo", "Three"), Reading("pdf")) == {"content": "One\nTwo\nThree", "pages": 2}


def test_other_formats_give_their_text_if_they_are_text():
    assert (text(b"\xef\xbb\xbfa,b\r\n1,2\r\n", "csv"), text(b"PK\0\xff", "xlsx")) == ("a,b\n1,2", "")


BAD = {
    "encrypted": ("pdf", lambda: pdf("Secret", encrypted=True), "encrypted"),
    "corrupt": ("pdf", lambda: b"%PDF-1.4 noise %%EOF", "corrupt"),
    "page": ("pdf", lambda: page("Sorry", title="Oops"), r"a web page \('Oops'\), not PDF"),
    "laughs": ("xml", lambda: b'<!DOCTYPE a [<!ENTITY e0 "ha">%b]><a>&e9;</a>' % LAUGHS.encode(), "entit"),
    "external": ("xml", lambda: b'<!DOCTYPE a [<!ENTITY e SYSTEM "other.txt">]><a>&e;</a>', "entities"),
    "deep": ("xml", lambda: b"<a>" * 5000 + b"</a>" * 5000, "limit"),
    "zip bomb": ("docx", lambda: docx("Hi", padding=257), "unpacks to more than 256 MB"),
    "empty": ("html", lambda: b" \n", "empty"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_file_is_refused_with_its_reason(case):
    format, make, reason = BAD[case]
    with pytest.raises(Unreadable, match=reason):
        text(make(), format)


@pytest.mark.parametrize(
    ("title", "content", "is_error"),
    [
        ("404 - Page not found | European Parliament", "Menu\n" * 200, True),
        ("Error", "Try later", True),
        ("", "The service is temporarily unavailable.", True),
        ("Council", "Service Unavailable\n" + "Menu\n" * 200, True),
        ("Error correction in the 2024 budget", "An error in table 3 is corrected.", False),
        ("Bulletin 404", "The bridge is closed for maintenance.", False),
        ("Minutes", "Mr President, access denied to the press is a scandal.\n" * 10, False),
        ("Maintenance | Works department", "The bridge on the river is being painted.\n" * 30, False),
        ("503 - Regulation on fisheries", "Quotas are set.", False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_error_pages_are_told_from_documents(title, content, is_error):
    assert impostors.is_error_page(title, content) == is_error


def test_roll_calls_become_votes(sample):
    first, second = read(sample("PV-9-2024-04-24-RCV_FR.excerpt.xml"), Reading("xml"))["votes"]
    assert first.pop("title").startswith("Amendments to Parliament")
    assert first == {
        "id": "168834",
        "time": "2024-04-24T12:24:12",
        "description": "A9-0163/2024 - Gabriele Bischoff - Article 10, § 6, alinéa 2 - Am 1",
        "for": 1,
        "against": 0,
        "abstention": 0,
        "corrections": [],
        "members": [{"name": "Adamowicz", "mep_id": "6883", "person_id": "197490", "group": "PPE", "position": "for"}],
    }
    assert second["against"] == 1
    older = text(sample("PV-9-2020-07-23-RCV_FR.excerpt.xml"), "xml").splitlines()
    assert older[:3] == ["B9-0229/2020 - § 1/1", "1 for, 1 against, 1 abstaining", "For (ECR): Aguilar"]


def test_a_corrected_vote_changes_the_text():
    member = '<Member.Name MepId="1">Doe</Member.Name>'
    correction = f"<Intentions><Intentions.Result.For>{member}</Intentions.Result.For></Intentions>"
    xml = f"<PV.RollCallVoteResults><RollCallVote.Result>{correction}</RollCallVote.Result></PV.RollCallVoteResults>"
    assert text(xml.encode(), "xml").endswith("\nCorrection: For: Doe")


def test_the_results_of_votes_are_in_their_text(sample):
    assert "53, 608, 24\nREJECTED" in text(sample("PV-10-2024-11-27-VOT_EN.xml"), "xml")


@pytest.mark.parametrize(
    ("name", "published", "phrase"),
    [
        ("A-9-2024-0163_EN.html", "2024-04-04", "Rapporteur: Gabriele Bischoff"),
        ("RC-10-2025-0249_EN.html", "2025-05-07", "9. Instructs its President to forward"),
        ("CRE-10-2025-03-10_EN.html", "2025-03-10", "23. Closure of the session"),
    ],
)
def test_the_parliaments_pages_lose_their_menus_and_dates_of_update(sample, name, published, phrase):
    fields = read(sample(name), PARLIAMENT)
    assert (fields["published"], phrase in fields["content"]) == (published, True)
    assert not [each for each in ("Last updated", "Privacy policy", "suomi") if each in fields["content"]]
    assert impostors.is_cut_short(sample(name)[:30000])
