import csv
import io
import time
from datetime import UTC, date, datetime

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.scripted import happening
from tidings import people
from tidings.api import Tidings
from tidings.errors import StoreError, UsageError
from tidings.model import Artifact, Filter, Identity
from tidings.outputs import tables
from tidings.outputs.digest import digest
from tidings.people.cells import guarded, unguarded

INES, OMAR = Identity("git", "Ines Vale", "ines@example.org"), Identity("forge.example", "Omar Reyes", None, "oreyes")
FILE = Artifact("shop", "file", "src/__init__.py")
TRAILERS = (
    "Ask Omar Reyes or @oreyes.\n\nReviewed-by: Yuki Sato <yuki@example.net>\nAcked-by: Ines Vale <ines@example.org>"
)


@pytest.fixture
def week(publish):
    publish(
        "shop",
        happening(
            "=SUM(A1)", type="GIT_COMMIT", author=INES, artifacts=(FILE,), content=TRAILERS, participants=(OMAR,)
        ),
        happening("<b>[x](y)</b>", type="GIT_COMMIT", author=INES, artifacts=(FILE,), link="javascript:alert(1)"),
        happening("Slow", type="ISSUE_CLOSED", author=OMAR, link="https://forge.example/a (b)", content='a\0,"\r\nb'),
        happening("Bump", type="GIT_COMMIT", author=Identity("git", "renovate[bot]")),
        happening("Undated", time=-1e11),
    )


def test_csv_keeps_text_as_text(week, store):
    tables.write_csv(store.events(), out := io.BytesIO())
    _, first, _, third, _ = csv.DictReader(io.StringIO(out.getvalue().decode(), newline=""))
    assert (first["title"], first["username"], first["participants"]) == ("'=SUM(A1)", "ines", "oreyes")
    assert (first["artifacts"], third["content"]) == (FILE.name, 'a\ufffd,"\r\nb')


@given(st.text("'=+-@ \ta"))
def test_a_guarded_cell_is_no_formula_and_reads_back(text):
    assert not guarded(text).lstrip().startswith(("=", "+", "-", "@"))
    assert unguarded(guarded(text)) == text


def test_parquet_has_types(week, store):
    parquet = pytest.importorskip("pyarrow.parquet")
    tables.write_parquet(store.events(), out := io.BytesIO())
    row = parquet.read_table(out).slice(1).to_pylist()[0]
    assert (row["title"], row["time"]) == ("=SUM(A1)", datetime(2024, 1, 2, 10, tzinfo=UTC))
    assert (row["artifacts"], row["participants"][0]["username"]) == ([{"kind": "file", "name": FILE.name}], "oreyes")
    tables.write_parquet([], out := io.BytesIO())
    assert parquet.read_table(out).column_names == list(row)


def test_pseudonyms_hide_everyone_for_one_export(week, store, tidings):
    before = store.events()
    printed = tidings("events", "--format", "jsonl", "--pseudonymize").stdout.lower()
    for private in "ines", "vale", "omar", "reyes", "yuki", "sato", before[1].author.person:
        assert private not in printed
    _, first, second, third, _ = map(msgspec.json.decode, printed.splitlines())
    assert first["author"] == second["author"] != third["author"] == first["participants"][0]
    assert first["content"].startswith(f"ask {third['author']['username']} or")
    assert store.events() == before


def test_a_digest(week, store):
    with store.reading() as db:
        assert digest(db, Filter(since=1704067200), listed=1).split("\n\n") == [
            "# Digest from 2024-01-01",
            "3 events by 2 people in 1 source. 1 event by bots left out.",
            "## shop",
            r"Busiest: src/\_\_init\_\_.py (2)",
            "### Ines Vale (ines): 2 commits",
            "- 2024-01-02 \\<b\\>\\[x\\](y)\\</b\\>\n- and 1 earlier",
            "### Omar Reyes (oreyes): 1 issue closed",
            "- 2024-01-02 issue closed: [Slow](https://forge.example/a%20%28b%29)\n",
        ]


def test_a_digest_of_a_teams_last_days(week, publish, store, tidings):
    now = time.time()
    publish("blog", happening("New", author=INES, time=now - 3600), happening("Theirs", author=OMAR, time=now))
    people.describe(store, "ines", team="core")
    assert "1 event by 1 person in 1 source." in tidings("digest", "--since", "7d", "--team", "core").stdout


def test_the_api(any_store, week, store, database):
    with Tidings(store.folder, database) as api:
        assert [each.title for each in api.events(person="oreyes", until=date(2024, 1, 2))] == ["Slow"]
        assert len(list(api.events(type=["GIT_COMMIT", "ISSUE_CLOSED"], pseudonymize=True))) == 4
        assert api.changes(api.changes(limit=3).next).next == 5
        assert [each.username for each in api.people(bot=False)] == ["ines", "oreyes"]
        assert api.person("ines").identities[0].email == INES.email
        with pytest.raises(UsageError, match="no filter 'author'"):
            api.events(author="ines")
    with pytest.raises(StoreError, match="no store"):
        Tidings(store.folder / "typo")
