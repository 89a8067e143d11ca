from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.comparing import by_uuid, fetched
from tests.support.mail_archives import START, Pipermail, letter
from tests.support.servers import shared_data
from tidings.errors import Denied, SourceError
from tidings.fetching import Context
from tidings.model import Reply
from tidings.retrievers import pipermail
from tidings.retrievers.pipermail.index import volumes
from tidings.testing import Conformance, Subject

SIGN_IN = '<html><form method="POST"><INPUT TYPE="password" NAME="password"></form></html>'


class TestPipermail(Conformance):
    @pytest.fixture
    def subject(self, site):
        archive = Pipermail(site)
        settings = {"username": "ines", "password": "passw0rd-of-the-list"}
        return Subject("pipermail", archive.url, archive.grow, settings, large=90, window=10)


@pytest.fixture
def archive(site, store):
    """Thirty months, read once."""
    archive = Pipermail(site)
    archive.grow(225)
    archive.night()
    store.add(archive.url)
    store.sync()
    site.requests.clear()
    return archive


def titles(store):
    return {event.title for event in store.events()}


def downloads(site):
    return [request.path.rpartition("/")[2] for request in site.requests if getattr(request, "is_download", False)]


def test_a_mail_links_to_its_month(archive, store):
    first = store.events()[0]
    assert (first.type, first.title, first.author.email) == ("MAIL_MESSAGE", "m0", "ines@example.org")
    assert first.link == f"{archive.url}2024-January/thread.html"


def test_progress_has_a_total_after_the_first_volume(archive):
    context = Context()
    steps = pipermail.Pipermail(archive.url).steps(context)
    first_total = next(context.counts.expected for _ in steps if context.counts.expected)
    list(steps)
    assert first_total == pytest.approx(context.counts.read, rel=0.3)


def test_an_unchanged_archive_costs_three_requests(archive, store, site):
    assert store.sync().read == 0
    assert (len(site.requests), downloads(site)) == (3, [])


def test_new_mail_is_read_before_it_is_packed(archive, store, site):
    archive.grow(1)
    assert store.sync().stored == 1
    assert downloads(site) == ["2026-June.txt"]


@pytest.mark.parametrize("is_packed", [True, False])
def test_late_mail_with_an_old_date_is_found(archive, store, site, is_packed):
    if not is_packed:
        archive.packed = {}
        store.sync(full=True)
        site.requests.clear()
    archive.add(letter("late", START + timedelta(days=40)))
    if is_packed:
        archive.night()
    assert store.sync().stored == 1
    assert [name.partition(".")[0] for name in downloads(site)] == ["2024-February"]


def test_new_mail_hides_no_late_mail(archive, store, site):
    archive.add(letter("late"))
    archive.grow(1)
    archive.night()
    assert store.sync().stored == 2
    assert sorted(downloads(site)) == ["2024-January.txt.gz", "2026-June.txt"]


def test_late_mail_is_found_before_its_volume_is_packed_again(archive, store, site):
    archive.add(letter("late"))
    assert store.sync().stored == 1
    assert downloads(site) == ["2024-January.txt"]


def test_late_mail_that_the_front_page_does_not_show_is_found_within_a_day(archive, store, site, monkeypatch):
    archive.add(letter("late"))
    archive.writes -= 1
    archive.night()
    store.sync()
    monkeypatch.setattr(pipermail.backend, "_SECONDS_BETWEEN_SWEEPS", 0)
    store.sync()
    assert "late" in titles(store)


def test_a_server_without_validators_is_not_read_twice(site, store):
    archive = Pipermail(site, validators=False)
    archive.grow(40)
    store.add(archive.url)
    assert (store.sync().read, store.sync().read) == (40, 0)


def test_a_cut_off_volume_keeps_its_whole_mail_and_is_read_again(site, store):
    archive = Pipermail(site)
    archive.add(*(letter(f"a{n}", body=f"{n**99}") for n in range(40)), letter("b", START + timedelta(days=40)))
    archive.night()
    whole = archive.packed["2024-January"]
    archive.packed["2024-January"] = whole[: len(whole) // 2]
    store.add(archive.url)
    outcome = store.poll()
    assert (outcome.status, outcome.counts.set_aside) == ("failed", 1)
    assert "2024-January.txt.gz: the archive is cut off" in outcome.message
    assert {"a0", "b"} <= titles(store)
    assert store.sync().stored == 0  # lasting damage does not keep the source failing
    archive.packed["2024-January"] = whole
    store.sync()
    assert len(store.events()) == 41


def test_a_missing_volume_costs_no_other(archive, store, site):
    site.routes["/pipermail/dev/2024-March.txt.gz"] = (404, {}, "")
    assert "it is not there" in store.poll(full=True).message
    del site.routes["/pipermail/dev/2024-March.txt.gz"]
    assert store.sync().read == 8


@pytest.mark.parametrize(
    ("path", "page", "error", "words"),
    [
        ("", SIGN_IN, Denied, "page to sign in"),
        ("2024-January.txt", SIGN_IN, Denied, "page to sign in"),
        ("", "<html>Welcome</html>", SourceError, "not the front page"),
        ("2024-January.txt", "<html>Down for repair</html>", SourceError, "it is a web page"),
    ],
    ids=["private", "private volume", "other page", "error page"],
)
def test_a_web_page_is_never_taken_for_mail(site, path, page, error, words):
    archive = Pipermail(site)
    archive.grow(1)
    site.routes[f"/pipermail/dev/{path}"] = page
    with pytest.raises(error, match=words):
        fetched("pipermail", archive.url)


def test_earlier_volumes_are_not_downloaded(archive, site):
    items = fetched("pipermail", archive.url, "--from-date", "2026-05-10")
    assert len(items) == 10
    assert sorted(downloads(site)) == ["2026-June.txt", "2026-May.txt.gz"]


@pytest.mark.parametrize("page", ["pipermail/dev/2024-May/000123.html", "pipermail/dev/index.html"])
def test_any_page_of_an_archive_stands_for_it(site, store, page):
    Pipermail(site).grow(2)
    store.add(f"{site.url}/{page}")
    assert store.sync().stored == 2


def test_an_archive_at_another_path_is_recognised(site, store):
    site.routes["/dev/"] = '<a href="2024q1/thread.html">Thread</a> <a href="2024q1.txt">Text</a>'
    site.routes["/dev/2024q1.txt"] = b"From ines Mon Jan  1 12:00:00 2024\n" + letter("one")
    store.add(f"{site.url}/dev/")
    assert store.sync().stored == 1


@pytest.mark.parametrize(
    ("name", "last_day"),
    [("2016-April", (4, 30)), ("2016q3", (9, 30)), ("2016", (12, 31)), ("Week-of-Mon-20160404", (4, 10))],
    ids=["month", "quarter", "year", "week"],
)
def test_a_volume_ends_soon_after_its_period(name, last_day):
    (volume,) = volumes(Reply("http://127.0.0.1/", 200, {}, f'<a href="{name}.txt.gz">x</a>'.encode()))
    assert 1 <= (volume.ends - datetime(2016, *last_day, tzinfo=UTC).timestamp()) / 86400 <= 4


LINK_PARTS = [
    "2016",
    "-April",
    "-Mai",
    "q",
    "0",
    "13",
    "Week-of-Mon-",
    ".txt",
    ".gz",
    ".mbox",
    "/",
    "//[",
    "/thread",
    "?",
]


@given(st.lists(st.lists(st.sampled_from(LINK_PARTS), max_size=5).map("".join), max_size=8))
def test_odd_links_on_a_front_page_hide_no_volume(targets):
    page = "".join(f'<a href="{target}">x</a>' for target in ["1999-May.txt", *targets, "//[/2000-May.txt"])
    found = volumes(Reply("http://127.0.0.1/", 200, {}, page.encode()))
    assert "http://127.0.0.1/1999-May.txt" in [volume.download for volume in found]
    assert len({volume.name for volume in found}) == len(found)


@pytest.mark.parametrize("index", ["index", "apache_index"])
def test_recorded_archives_read_as_in_perceval(site, perceval, tmp_path, index):
    recorded = shared_data("recorded/pipermail")
    site.routes["/dev/"] = (recorded / f"pipermail_{index}.html").read_bytes()
    months = {"2016_april": "2016-April.txt 201604", "2016_march": "2016-March.txt 201603"}
    for month, names in (months | {"2015_november": "2015-November.txt.gz 201511"}).items():
        for name in f"{names}.mbox".split():
            site.routes[f"/dev/{name}"] = (recorded / f"pipermail_{month}.mbox").read_bytes()
    arguments = ("pipermail", f"{site.url}/dev/", "--mboxes-path", tmp_path / "boxes", "--tag", "dev")
    theirs = by_uuid(perceval(*arguments))
    assert theirs
    assert by_uuid(fetched(*arguments)) == theirs
