"""A store that a release wrote with its own code opens whole in the present code, and polling continues on it."""

import json
import re
from collections import Counter
from contextlib import closing, contextmanager, nullcontext
from types import SimpleNamespace

import pytest

from tests.releases.comparison import assert_preserved, find_differences
from tests.releases.installation import Installation, copy_store
from tests.releases.readers import COMMAND_READERS, HTTP_READERS, AuthenticatedApi, replay_feed
from tests.releases.scenario import write_store
from tests.releases.services import MINUTES_VERSIONS, PAGE_SIZE, PARTIAL_RECORD_COUNT, REPORT, Services
from tests.support.api import Api, feed_task

PARTIAL_SOURCE_NAMES = ("partial-chat", "partial-tracker")


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def released(request, release, tmp_path_factory):
    """The release's store and its own output. `open_copy()` gives the present code a copy of that store."""
    python, directory = release.require_python(), tmp_path_factory.mktemp("released")
    postgres = request.getfixturevalue("postgres") if request.param == "postgresql" else None

    def open_copy(**settings):
        return copy_store(installation, tmp_path_factory.mktemp("copy") / "data", postgres, **settings)

    @contextmanager
    def serve(installation):
        """`up` retries the partial sources. They fail again, so the store's content stays the same."""
        with services.fail_later_pages(), installation.up() as server:
            yield AuthenticatedApi(server.url, tokens["admin"])

    with closing(Services(directory)) as services, postgres.database() if postgres else nullcontext() as database_url:
        installation = Installation(directory / "data", database_url, python)
        tokens = write_store(installation, services)
        output = {name: read(installation) for name, read in COMMAND_READERS.items()}
        if not postgres:
            output["replayed_items"] = replay_feed(installation, services.feeds["feed"].url)
        # On a copy, because a third consecutive failure of a partial source would publish SOURCE_FAILING.
        with open_copy(python=python) as copy, serve(copy) as api:
            output |= {name: read(api) for name, read in HTTP_READERS.items()}
        yield SimpleNamespace(services=services, tokens=tokens, output=output, open_copy=open_copy, serve=serve)


@pytest.fixture(scope="module")
def upgraded(released):
    """The present code on a copy that no test modifies."""
    with released.open_copy() as installation:
        yield installation


@pytest.fixture(scope="module")
def polled(released):
    """The present code's results after a plain `sync`, and then after a `sync --full`, of changed services."""
    released.services.publish_changes_after_upgrade()
    with released.open_copy() as installation:
        released.services.drain_requests()
        installation("sync")
        result = SimpleNamespace(requests=released.services.drain_requests())
        with installation.up() as server:
            api = AuthenticatedApi(server.url, released.tokens["admin"])
            result.event_log, result.item_log = api.read_log("events"), api.read_log("items")
            result.jobs = {name: api.task(name)["jobs"] for name in ("git", "mailbox")}
            result.people = COMMAND_READERS["people"](installation)
            result.statuses = installation.get_statuses()
            installation("sync", "--full")
            result.event_log_after_full_sync = api.read_log("events")
        yield result


def select_events(events, source_name):
    return [event for event in events if event["source"] == source_name]


def split_log(records, old_records):
    """Return the `records` up to the last position of `old_records`, and those past it."""
    last_position = old_records[-1]["position"]
    return (
        [record for record in records if record["position"] <= last_position],
        [record for record in records if record["position"] > last_position],
    )


class TestReleasedStore:
    """The comparisons are only as strong as the content of the store."""

    def test_has_tombstones_edits_and_merges(self, released):
        events = released.output["event_log"]
        assert Counter(event["source"] for event in events if event["withdrawn"]) == {"git": 1, "chat": 1, "purged": 2}
        assert {event["source"] for event in events if "edited before" in event["content"]} == {"feed", "chat"}
        assert len(released.output["item_versions"]) > len(released.output["items"])
        authors = {event["title"]: event["author"] for event in select_events(events, "git")}
        assert authors["Add café prices"]["username"] == authors["Merge prices"]["username"] == "vale"
        assert authors["Raise the timeout"]["username"].startswith("forgotten-")

    def test_has_paused_removed_and_partial_sources(self, released):
        statuses = {status["source"]["name"]: status for status in released.output["sources"]}
        assert statuses["paused"]["health"] == "paused"
        assert "removed" not in statuses
        assert len(select_events(released.output["events"], "removed")) == 2
        for name in PARTIAL_SOURCE_NAMES:
            assert PAGE_SIZE < statuses[name]["events"] < PARTIAL_RECORD_COUNT - PAGE_SIZE

    def test_has_a_match_for_every_filter(self, released):
        for query, events in released.output["filtered_events"].items():
            assert 0 < sum(not event["withdrawn"] for event in events) < len(released.output["events"]), query

    def test_has_document_originals_and_a_diff(self, released):
        contents = {bytes.fromhex(content) for _, content in released.output["document_files"]}
        assert contents >= {*MINUTES_VERSIONS[:2], REPORT}
        assert "-Motion 12 was tabled.\n+Motion 12 was carried.\n" in released.output["document_diff"]


class TestOpening:
    @pytest.fixture(scope="class")
    @staticmethod
    def api(released):
        with released.open_copy() as installation, released.serve(installation) as api:
            yield api

    @pytest.mark.parametrize("name", COMMAND_READERS)
    def test_command_output_is_preserved(self, released, upgraded, name):
        assert_preserved(released.output[name], COMMAND_READERS[name](upgraded))

    @pytest.mark.parametrize("name", HTTP_READERS)
    def test_http_output_is_preserved(self, released, api, name):
        assert_preserved(released.output[name], HTTP_READERS[name](api))

    def test_tokens_keep_their_access(self, released, api):
        reader_api = AuthenticatedApi(api.url, released.tokens["reader"])
        assert len(reader_api.read_log("events")) == len(released.output["event_log"])
        reader_api.edit("paused", status=403, paused=True)
        api.edit("paused", status=200, paused=True)
        AuthenticatedApi(api.url, released.tokens["revoked"]).get("/events", status=401)
        Api(api.url).get("/events", status=401)


class TestRecordings:
    # The documented `Store(folder)` takes no database URL, so it opens SQLite stores only.
    @pytest.mark.parametrize("released", ["sqlite"], indirect=True)
    def test_fetch_from_cache_replays_offline(self, released, upgraded):
        released.services.drain_requests()
        items = replay_feed(upgraded, released.services.feeds["feed"].url)
        assert released.services.drain_requests()["feed"] == []
        assert "Entry edited before the upgrade" in [item["data"].get("summary") for item in items]
        # `perceval_version` is the version of the code that replays.
        expected_items = released.output["replayed_items"]
        assert_preserved(
            *([item | {"perceval_version": None} for item in records] for records in (expected_items, items))
        )

    def test_an_archive_task_replays_offline(self, released):
        released.services.drain_requests()
        task = feed_task("replay", released.services.feeds["feed"].url, archive={"fetch_from_archive": True})
        with released.open_copy() as installation, released.serve(installation) as api:
            api.add(task)
            api.until("replay", "COMPLETED")
            events = select_events(api.read_log("events"), "replay")
        assert released.services.drain_requests()["feed"] == []
        expected_contents = {"feed-0": "Entry edited before the upgrade", "feed-1": ""}
        assert {event["title"]: event["content"] for event in events} == expected_contents


class TestNextPoll:
    def test_only_changed_events_move(self, released, polled):
        old_events = released.output["event_log"]
        unmoved_events, later_events = split_log(polled.event_log, old_events)
        old_titles = {event["id"]: event["title"] for event in old_events}
        moved_events = {event["id"]: event for event in later_events if event["id"] in old_titles}
        assert {old_titles[key]: (event["content"], event["withdrawn"]) for key, event in moved_events.items()} == {
            "Commit withdrawn after the upgrade": ("", True),
            "feed-1": ("Entry edited after the upgrade", False),
            "~dev: Message 2 for @user2": ("Message edited after the upgrade", False),
            "~dev: Message 3 for @user2": ("", True),
        }
        assert_preserved([event for event in old_events if event["id"] not in moved_events], unmoved_events)

    def test_new_records_are_stored_once(self, released, polled):
        old_ids = {event["id"] for event in released.output["event_log"]}
        new_events = [event for event in polled.event_log if event["id"] not in old_ids]
        actual = [(event["source"], event["title"]) for event in new_events]
        assert sorted(pair for pair in actual if pair[0] not in PARTIAL_SOURCE_NAMES) == [
            ("chat", "~dev: New message"),
            ("feed", "New-entry"),
            ("git", "New commit by the alias"),
            ("git", "New commit by the forgotten person"),
            ("list", "New-list-mail"),
            ("mailbox", "New-mailbox-mail"),
            ("tracker", "Checkout timeout"),
        ]

    def test_only_changed_items_get_a_version(self, released, polled):
        old_items, new_items = split_log(polled.item_log, released.output["item_log"])
        assert_preserved(released.output["item_log"], old_items)
        counts = Counter(item["source"] for item in new_items if item["source"] not in PARTIAL_SOURCE_NAMES)
        assert counts == {"chat": 2, "feed": 2, "git": 2, "list": 1, "mailbox": 1, "tracker": 1}

    @pytest.mark.parametrize(("name", "title"), [("partial-chat", "~dev: Note"), ("partial-tracker", "Issue")])
    def test_a_partial_first_read_is_completed(self, polled, name, title):
        expected_titles = [f"{title} {index}" for index in range(PARTIAL_RECORD_COUNT)]
        assert sorted(event["title"] for event in select_events(polled.event_log, name)) == sorted(expected_titles)
        assert polled.statuses[name]["health"] == "ok"

    def test_chats_resume_from_their_checkpoints(self, released, polled):
        assert any(int(request.query.get("since", 0)) > 1 for request in polled.requests["chat"])
        assert [request.target for request in polled.requests["chat"] if "before" in request.query] == []
        # The history is read newest first, so the resumed read asks only for pages behind the stored posts.
        unread_count = PARTIAL_RECORD_COUNT - len(select_events(released.output["events"], "partial-chat"))
        cursors = [request.query["before"] for request in polled.requests["partial-chat"] if "before" in request.query]
        assert unread_count < max(int(cursor.removeprefix("p")) for cursor in cursors) < unread_count + PAGE_SIZE

    @pytest.mark.parametrize("name", ["tracker", "partial-tracker"])
    def test_trackers_resume_from_their_checkpoints(self, released, polled, name):
        last_update = max(item["updated_on"] for item in released.output["items"] if item["source"] == name)
        queries = [request.query["jql"] for request in polled.requests[name] if "jql" in request.query]
        lower_bound = min(int(re.search(r"updated >= (\d+)", query)[1]) for query in queries) / 1000
        assert last_update - released.services.tracker.step < lower_bound <= last_update

    def test_downloads_resume_from_their_checkpoints(self, polled):
        downloads = [request for request in polled.requests["list"] if request.path.endswith(".txt")]
        downloads += polled.requests["feed"]
        assert len(downloads) >= 2
        assert [request.path for request in downloads if not request.headers["If-None-Match"]] == []
        assert [request.path for request in polled.requests["documents"]] == [], "no document is due"

    def test_git_and_mailbox_resume_from_their_checkpoints(self, polled):
        """Their requests do not show what is read, but their jobs' results do."""
        last_jobs = {name: max(jobs, key=lambda job: job["job_number"]) for name, jobs in polled.jobs.items()}
        assert last_jobs["git"]["result"]["fetched"] == 2
        assert last_jobs["mailbox"]["result"]["fetched"] in (1, 2), "the last stored mail may be read again"

    @pytest.mark.parametrize("name", ["tracker", "chat", *PARTIAL_SOURCE_NAMES])
    def test_encrypted_credentials_reach_the_server(self, released, polled, name):
        token = getattr(released.services, name.replace("-", "_")).settings["token"]
        assert {request.headers["Authorization"] for request in polled.requests[name]} == {f"Bearer {token}"}

    def test_paused_and_removed_sources_are_not_polled(self, polled):
        assert [name for name in ("paused", "removed", "purged") if polled.requests[name]] == []
        assert polled.statuses["paused"]["health"] == "paused"

    def test_the_forgotten_person_stays_forgotten(self, polled):
        events = {event["title"]: event for event in polled.event_log}
        author = events["Raise the timeout"]["author"]
        assert events["New commit by the forgotten person"]["author"] == author
        assert events["New-list-mail"]["author"]["person"] == author["person"]
        assert events["New-list-mail"]["content"] == f"Regards, {author['username']}"
        assert re.findall("(?i)zelda|quorn", json.dumps([polled.event_log, polled.item_log, polled.people])) == []

    def test_merged_people_stay_merged(self, released, polled):
        authors = {event["title"]: event["author"] for event in polled.event_log}
        assert authors["New commit by the alias"]["person"] == authors["Add the cart"]["person"]
        usernames = {person["id"]: person["username"] for person in polled.people}
        assert_preserved({person["id"]: person["username"] for person in released.output["people"]}, usernames)

    def test_a_full_sync_adds_only_the_revision_of_a_document(self, polled):
        *events, revision = polled.event_log_after_full_sync
        assert find_differences(polled.event_log, events) == []
        assert revision["type"] == "DOCUMENT_REVISED"
        assert revision["content"].endswith("-Motion 12 was carried.\n+Motion 12 was lost.")

    @pytest.mark.usefixtures("polled")
    def test_paused_and_removed_sources_can_be_resumed(self, released):
        with released.open_copy() as installation:
            installation("add", released.services.feeds["removed"].url, "--type", "rss")
            installation("sync", "paused", "removed")
            old_events, new_events = split_log(installation.events(), released.output["event_log"])
        assert_preserved(released.output["events"], old_events)
        actual = sorted((event["source"], event["title"]) for event in new_events)
        assert actual == [("paused", "New-entry"), ("removed", "New-entry")]


class TestRebuild:
    def test_changes_no_event_and_no_position(self, released):
        with released.open_copy() as installation:
            released.services.drain_requests()
            installation("rebuild")
            assert [name for name, requests in released.services.drain_requests().items() if requests] == []
            with released.serve(installation) as api:
                assert_preserved(released.output["event_log"], api.read_log("events"))
                assert_preserved(released.output["item_log"], api.read_log("items"))
                assert_preserved(released.output["filtered_events"], HTTP_READERS["filtered_events"](api))
