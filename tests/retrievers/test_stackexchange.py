import json
import subprocess
import time

import pytest

from tests.support.comparing import by_uuid, fetched
from tests.support.forums import StackExchange
from tests.support.servers import PEERS, require, shared_data
from tidings.errors import Denied, SourceError
from tidings.fetching import Context
from tidings.jobs import run
from tidings.retrievers import stackexchange
from tidings.testing import Conformance, Subject

TAG = "https://stackoverflow.com/questions/tagged/flask"


class TestStackExchange(Conformance):
    @pytest.fixture
    def subject(self, site):
        api = StackExchange(site)
        settings = {"api_url": api.url, "token": api.KEY, "access_token": "t0ken-of-a-user", "max_questions": "10"}
        return Subject("stackexchange", TAG, api.grow, settings, large=40)


@pytest.fixture
def api(site, store):
    api = StackExchange(site, start=int(time.time()) - 3600)
    store.add(TAG, api_url=api.url)
    return api


@pytest.mark.parametrize(
    ("url", "site", "tagged"),
    [
        (f"{TAG}?tab=Newest", "stackoverflow.com", "flask"),
        ("https://stackoverflow.com/questions/tagged/c%2b%2b+qt", "stackoverflow.com", "c++;qt"),
        ("https://stackoverflow.com/questions/tagged/c++", "stackoverflow.com", "c++"),
        ("https://unix.stackexchange.com/", "unix.stackexchange.com", ""),
    ],
)
def test_addresses(url, site, tagged):
    assert stackexchange.StackExchange.claims(url)
    assert stackexchange.StackExchange.options_for(url) == {"site": site, "tagged": tagged}


def test_a_tags_feed_is_left_to_rss():
    assert not stackexchange.StackExchange.claims("https://stackoverflow.com/feeds/tag/flask")


def test_questions_answers_and_comments_are_events(api, store):
    answer = api.answer(api.grow(1))
    answer["owner"] = {"user_type": "does_not_exist", "display_name": "user9"}
    api.comment(answer)
    store.sync()
    question, answer, comment = store.events()
    assert (question.type, question.title, question.content) == ("FORUM_TOPIC", "Q&A 1", 'Why "this"?')
    assert (question.author.name, question.link) == ("Inés", "https://stackoverflow.com/q/1")
    assert (answer.type, answer.author, answer.link) == ("FORUM_POST", None, "https://stackoverflow.com/a/2")
    assert (comment.content, comment.thread) == ("Thanks.", question.thread)


def test_one_request_finds_a_comment_and_votes_make_no_version(api, store, site):
    api.grow(3)
    store.sync()
    api.comment(api.questions[1])
    api.questions[2]["score"] = 5
    site.requests.clear()
    assert (store.sync().stored, len(site.requests)) == (1, 1)


def test_a_comment_on_a_quiet_question_is_found_within_a_day(site, store, monkeypatch):
    api = StackExchange(site, start=int(time.time()) - 20 * 86400)
    store.add(TAG, "stackexchange", api_url=api.url)
    api.grow(2)
    api.questions[2]["last_activity_date"] = int(time.time())
    store.sync()
    api.comment(api.questions[1])
    monkeypatch.setattr(run, "Context", lambda **given: Context(**given, now=time.time() + 90000))
    assert store.sync().stored == 1
    assert store.sync().read == 0


def test_a_full_pass_withdraws_what_is_deleted_but_not_what_is_retagged(api, store):
    api.grow(3)
    store.sync()
    api.questions[1]["tags"] = ["django"]
    del api.questions[2]
    store.sync(full=True)
    assert [event.title for event in store.events()] == ["Q&A 1", "Q&A 3"]


def test_a_backoff_holds_the_next_request_back(api, store, site):
    api.grow(1)
    api.extras = {"backoff": 30}
    assert store.sync().stored == 1
    site.requests.clear()
    assert (store.poll().status, site.requests) == ("deferred", [])


def test_a_spent_quota_defers_the_poll(api, store, site):
    site.routes["*"] = api.error(502, "throttle_violation", "too many requests, more available in 7200 seconds")
    assert store.poll().resume_at == pytest.approx(time.time() + 7200, abs=600)


def test_errors_name_their_cause(api, site):
    with pytest.raises(Denied, match="known application"):
        fetched("stackexchange", "--site", "stackoverflow", "--api-url", api.url, "-t", "revoked-k3y")
    with pytest.raises(SourceError, match="No site found"):
        fetched("stackexchange", "--site", "nowhere", "--api-url", api.url)
    site.routes["*"] = api.error(503, "temporarily_unavailable", "Down for repair")[2]
    with pytest.raises(SourceError, match="Down for repair"):
        fetched("stackexchange", "--site", "stackoverflow", "--api-url", api.url)


def test_recorded_questions_read_as_in_perceval(api, store, site):
    """Perceval has no option for the API's address, so its requests are turned to the stand-in."""
    recorded = json.loads(shared_data("recorded/stackexchange/stackexchange_question").read_text())
    api.questions = {question["question_id"]: question for question in recorded["items"]}
    script = (
        "import json, requests; from perceval.backends.core.stackexchange import StackExchange\n"
        "send = requests.Session.send\n"
        "def turned(self, request, **settings):\n"
        f"    request.url = {api.url!r} + request.path_url\n"
        "    return send(self, request, **settings)\n"
        "requests.Session.send = turned\n"
        "print(json.dumps(list(StackExchange('stackoverflow', tagged='python').fetch())))"
    )
    python = require(PEERS / "perceval" / "bin" / "python", "Perceval", "peers")
    theirs = json.loads(subprocess.run([python, "-c", script], capture_output=True, check=True).stdout)
    flags = ("--site", "stackoverflow", "--tagged", "python", "--api-url", api.url)
    assert len(theirs) == 1
    assert by_uuid(fetched("stackexchange", *flags)) == by_uuid(theirs)
    store.add("https://stackoverflow.com/questions/tagged/python", api_url=api.url)
    assert store.sync().events == 3
