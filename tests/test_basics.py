"""Credentials and text."""

from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tidings.credentials import conceal, redact, split_credentials
from tidings.errors import TooLarge
from tidings.text import html_to_text


@pytest.mark.parametrize(
    ("url", "public", "found"),
    [
        ("https://ines:p@ss@example.org/a@b", "https://example.org/a@b", {"username": "ines", "password": "p@ss"}),
        ("https://ines:a#b?c@example.org/", "https://example.org/", {"username": "ines", "password": "a#b?c"}),
        ("https://ines:a/b@example.org/x", "https://example.org/x", {"username": "ines", "password": "a/b"}),
        ("https://example.org:8443/@ines.rss", "https://example.org:8443/@ines.rss", {}),
        ("https://example.org?to=a@example.org", "https://example.org?to=a@example.org", {}),
        (
            "https://example.org/f?a=1&Private_Token=x&b=2",
            "https://example.org/f?a=1&b=2",
            {"secret_query": "Private_Token=x"},
        ),
        ("https://example.org/f?keyword=x&author=y", "https://example.org/f?keyword=x&author=y", {}),
        ("https://example.org/f?key=CORE", "https://example.org/f?key=CORE", {}),
        (
            "https://example.org/f?key=0a1b2c3d4e&passkey=x",
            "https://example.org/f",
            {"secret_query": "key=0a1b2c3d4e&passkey=x"},
        ),
        ("https://ines:a/b@c@example.org/@x", "https://example.org/@x", {"username": "ines", "password": "a/b@c"}),
        ("https://example.org/?os_password=x&pwd=y", "https://example.org/", {"secret_query": "os_password=x&pwd=y"}),
        ("ssh://git@example.org/r.git", "ssh://git@example.org/r.git", {}),
        ("svn://ines:pw@example.org/r", "svn://example.org/r", {"username": "ines", "password": "pw"}),
    ],
)
def test_credentials_leave_an_address(url, public, found):
    assert split_credentials(url) == (public, found)


@given(st.text(min_size=1), st.text(min_size=1))
def test_any_escaped_credentials_read_back(username, password):
    url = f"https://{quote(username, '')}:{quote(password, '')}@example.org/"
    assert split_credentials(url) == ("https://example.org/", {"username": username, "password": password})


def test_secrets_leave_a_message_in_any_spelling():
    conceal(["two w0rds/"])
    assert redact("two w0rds/ two+w0rds%2F http://u:unseen@host/") == "REDACTED REDACTED http://u:REDACTED@host/"


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<p>One\n <b>b</b>old</p><p>Two<br>lines</p>", "One bold\n\nTwo\nlines"),
        ("<style>a{}</style><script>x()</script><!-- c -->a &lt; b", "a < b"),
        ("<ul><li>a</li><li>b</li></ul><pre>  x\n  y</pre>", "a\nb\n\n  x\n  y"),
        ("<table><tr><td>a</td><td>b</td></tr></table>", "a b"),
        ("<span>" * 20_000 + "deep", "deep"),
        ("", ""),
    ],
    ids=range(6),
)
def test_markup_as_text(html, text):
    assert html_to_text(html) == text


def test_markup_that_nests_without_end_is_refused():
    assert html_to_text("<div><p>word<br></div>" * 15_000).count("word") == 15_000
    assert html_to_text(f"<svg>{'<path/>' * 60_000}</svg>word") == "word"
    for nesting in "<div></span>", "<div/>", "<li><dd>", "<a-x>":
        with pytest.raises(TooLarge, match="20,000 elements open"):
            html_to_text(nesting * 60_000)
