"""King Arthur's routes and the sources' own, on a server that runs no jobs."""

import hashlib
import hmac
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
import urllib3

from tests.support.api import Api, feed_task
from tests.support.command import eventually
from tests.support.feeds import LiveFeed
from tests.support.gitea import real_gitea
from tests.support.scripted import happening
from tests.support.servers import PEERS, require
from tidings.errors import Refused
from tidings.fetching import registry
from tidings.fetching.options import by_proper_name
from tidings.jobs.confinement import Confinement
from tidings.store import sources
from tidings.web.visit import Surroundings

FEED = "http://127.0.0.1:9/feed.xml"  # never asked
GIT = {
    "task_id": "x.git",
    "backend": "git",
    "backend_args": {"gitpath": "/tmp/git/x.git/", "uri": "http://127.0.0.1:9/x.git", "from_date": "2015-03-01"},
    "archive": {},
    "category": "commit",
    "scheduler": {"delay": 10, "max_retries": 5},
}


@pytest.fixture
def allowed(tmp_path):
    (tmp_path / "allowed").mkdir()
    return tmp_path / "allowed"


@pytest.fixture
def api(server, allowed):
    server._server.site.surroundings = Surroundings([allowed])
    return Api(server.url)


def git_task(**arguments):
    return GIT | {"backend_args": GIT["backend_args"] | arguments}


def test_a_bare_task_is_added_shown_and_removed(any_store, api):
    assert api.send("POST", "/add", GIT) == "Tasks added"
    (task,) = api.get("/tasks")["tasks"]
    assert task.pop("created_on") == pytest.approx(time.time(), abs=300)
    assert task == {
        "task_id": "x.git",
        "status": "ENQUEUED",
        "age": 1,
        "num_failures": 0,
        "jobs": [],
        "backend": "git",
        "backend_args": GIT["backend_args"] | {"from_date": "2015-03-01T00:00:00Z"},
        "category": "commit",
        "archiving_cfg": None,
        "scheduling_cfg": {"delay": 10, "max_retries": 5, "max_age": None, "queue": None},
    }
    with any_store.reading() as db:
        assert "gitpath" not in sources.named(db, "x.git").options
    assert api.send("POST", "/remove", {"task_id": "x.git"}) == {"tasks": {"x.git": True}}
    both = {"tasks": [{"task_id": "x.git"}, {"task_id": "never"}]}
    assert api.send("POST", "/remove", both) == {"tasks": {"x.git": False, "never": False}}
    assert api.get("/tasks") == {"tasks": []}
    api.get("/task/x.git", 404)
    api.get("/job/00000000-0000-4000-8000-000000000000", 404)


@pytest.mark.parametrize("name", ["org/repo", "https://example.org/a/b/", "naïve task?#%41", "a//b"])
def test_an_id_may_hold_anything(api, name):
    api.add(feed_task(name, FEED))
    assert api.task(name)["task_id"] == api.edit(name, paused=True)["source"]["name"] == name


def test_jobs_show_their_results_and_logs(any_store, api, site):
    feed = LiveFeed(site)
    api.add(feed_task("news", feed.url))
    any_store.sync("news")
    feed.grow(2)
    any_store.sync("news")
    site.routes.clear()
    any_store.poll("news")
    task = api.task("news")
    empty, full, failed = task["jobs"]
    assert (task["status"], task["age"], task["num_failures"]) == ("SCHEDULED", 3, 1)
    assert (empty["result"]["fetched"], empty["result"]["max_updated_on"]) == (0, None)
    assert (full["job_number"], full["job_status"], full["result"]["fetched"]) == (2, "finished", 2)
    assert full["result"]["min_updated_on"] == 1704189600.0
    assert full["result"]["last_uuid"] in [item["uuid"] for item in any_store.items()]
    job = api.get(f"/job/{failed['job_id']}")
    assert (job["job_status"], job["result"], job["origin"]) == ("failed", None, "update")
    assert job["created_at"] <= job["started_at"] <= job["ended_at"]
    assert (job["log"][-1]["level"], "404" in job["log"][-1]["msg"]) == (40, True)


def test_an_old_king_arthurs_tasks_move_over_with_their_schedules(api):
    old = {
        "task_id": "old",
        "status": "SCHEDULED",
        "age": 7,
        "num_failures": 0,
        "jobs": [{"job_id": "3f0c", "job_number": 1}],
        "created_on": 1570000000.0,
        "backend": "git",
        "backend_args": GIT["backend_args"] | {"next_from_date": "2020-01-01T00:00:00+00:00", "latest_items": True},
        "category": "commit",
        "archiving_cfg": {"archive_path": "/var/arthur", "fetch_from_archive": False, "archived_after": None},
        "scheduling_cfg": {"delay": 600, "max_retries": 3, "max_age": 9, "queue": "slow"},
    }
    api.add(old)
    ours = api.get("/tasks")
    assert {key: ours["tasks"][0][key] for key in ("scheduling_cfg", "archiving_cfg")}.items() <= old.items()
    api.send("POST", "/remove", ours)
    api.send("POST", "/add", ours)
    assert api.task("old")["backend_args"] == ours["tasks"][0]["backend_args"]


def test_every_argument_that_perceval_knows_is_accepted():
    python = require(PEERS / "perceval" / "bin" / "python", "Perceval", "peers")
    ask = """import inspect, json, perceval.backend, perceval.backends
found = perceval.backend.find_backends(perceval.backends)[0].items()
print(json.dumps({n: [p for f in (c.__init__, c.fetch) for p in inspect.signature(f).parameters] for n, c in found}))"""
    known = json.loads(subprocess.check_output([python, "-c", ask]))
    unknown = []
    for name in known.keys() & set(registry.names()):
        for argument in set(known[name]) - {"self", "archive"}:
            try:
                by_proper_name(registry.load(name).options_type, {argument: None})
            except Exception:
                unknown.append((name, argument))
    assert ("git" in known, sorted(unknown)) == (True, [])


@pytest.mark.parametrize(
    ("change", "status", "named"),
    [
        ({"task_id": " "}, 400, "task_id"),
        ({"task_id": "first"}, 409, "task_id"),
        ({"task_id": "there"}, 409, "task_id"),
        ({"task_id": "a\0b"}, 400, "name"),
        ({"backend": "cvs"}, 400, "backend"),
        ({"backend": "twitter"}, 400, "no longer"),
        ({"category": "issue"}, 400, "category"),
        ({"backend_args": {}}, 400, "uri"),
        ({"backend_args": []}, 400, "backend_args"),
        (git_task(brnches=["main"]), 400, "brnches"),
        (git_task(from_date="02/03/2024"), 400, "from_date"),
        (git_task(timeout="inf"), 400, "timeout"),
        (git_task(uri="http://[::1"), 400, "address"),
        (git_task(uri="file://[x/a"), 403, "uri"),
        ({"scheduler": {"delay": -1}}, 400, "delay"),
        ({"scheduler": {"dealy": 1}}, 400, "dealy"),
        ({"scheduler": {"max_age": 0}}, 400, "max_age"),
        ({"scheduler": {"queue": "a b"}}, 400, "queue"),
        ({"scheduler": {"start_after": "soon"}}, 400, "start_after"),
        ({"archive": {"archived_after": "2020-01-01"}}, 400, "fetch_from_archive"),
        ({"colour": "red"}, 400, "colour"),
    ],
)
def test_a_bad_task_is_named_and_its_whole_batch_refused(api, change, status, named):
    api.add(feed_task("there", FEED))
    assert named in api.add(feed_task("first", FEED), GIT | change, status=status)["error"]
    assert [task["task_id"] for task in api.get("/tasks")["tasks"]] == ["there"]


@pytest.mark.parametrize(
    ("body", "kind", "status"),
    [
        (b"{", "json", 400),
        (b"[" * 100_000, "json", 400),
        (b"\xff", "json", 400),
        (b"[]", "json", 400),
        (b"{}", "xml", 415),
    ],
    ids=["cut", "deep", "bytes", "list", "type"],
)
def test_a_bad_body_is_refused(server, body, kind, status):
    assert server.request("/add", {"Content-Type": f"application/{kind}"}, "POST", body).status == status


def test_an_oversized_body_is_refused_unread(server):
    headers = {"Content-Type": "application/json", "Content-Length": str(33 << 20)}
    assert server.request("/add", headers, "POST", b"").status == 413


def test_secrets_are_never_shown(api, store):
    url = FEED.replace("//", "//ines:pass-w0rd-1@") + "?token=t0ken-in-query"
    api.add(feed_task("a", url), feed_task("b", FEED) | {"backend_args": {"url": FEED, "api_token": "t0ken-given"}})
    shown = json.dumps([api.get(path) for path in ("/tasks", "/task/a", "/sources", "/sources/b", "/metrics")])
    assert [secret for secret in ("pass-w0rd", "t0ken", "sealed") if secret in shown] == []
    with store.reading() as db:
        assert store.vault.open(sources.stored_secrets(db, "b")) == {"token": "t0ken-given"}


@pytest.mark.parametrize(
    "arguments",
    [
        {"uri": "/etc"},
        {"uri": "file:///etc"},
        {"uri": "."},
        {"uri": "~"},
        {"uri": "{allowed}/../data"},
        {"uri": "{allowed}/way-out"},
        {"uri": "{allowed}-too"},
        {"ca_file": "/etc/passwd"},
        {"token": "env:HOME"},
        {"password": "file:/etc/passwd"},
        {"uri": "ext::sh -c true"},
        {"uri": "--upload-pack=true"},
        {"uri": "-oProxyCommand=true:x"},
        {"uri": "ssh://-oProxyCommand=true/x"},
        {"branches": ["--output=x"]},
        {"branches": "main,--output=x"},
        {"archive_path": "/tmp/elsewhere"},
    ],
    ids=str,
)
def test_a_source_added_over_http_is_confined(api, allowed, arguments):
    (allowed / "way-out").symlink_to(allowed.parent)
    arguments = json.loads(json.dumps(arguments).replace("{allowed}", str(allowed)))
    assert next(iter(arguments)) in api.add(git_task(**arguments), status=403)["error"]
    options = {name: value for name, value in arguments.items() if name != "uri"}
    for kind in {"type": "git"}, {}:
        api.send("POST", "/sources", {"url": arguments.get("uri", FEED), "options": options, **kind}, 403)
    assert api.get("/tasks") == {"tasks": []}


def test_a_reference_hidden_in_an_address_stays_a_value(api, store):
    url = FEED.replace("//", "//ines:env%3AHOME@")
    api.add(feed_task("a", url) | {"backend_args": {"url": url, "password": ""}})
    api.send("POST", "/sources", {"url": url, "type": "rss", "name": "b", "options": {"password": ""}}, 201)
    with store.reading() as db:
        assert store.vault.open(sources.stored_secrets(db, "a"))["password"] == "env:HOME"
        assert store.vault.open(sources.stored_secrets(db, "b")).get("password") in (None, "env:HOME")


def test_a_removed_tasks_id_cannot_overwrite_its_events(api, store, publish):
    publish("notes", happening("kept"))
    api.send("POST", "/remove", {"task_id": "notes"})
    assert "purge" in api.add(feed_task("notes", FEED), status=409)["error"]
    api.send("DELETE", "/sources/notes?purge=true", status=204)
    api.add(feed_task("notes", FEED))


def test_a_new_schedule_leaves_a_delayed_start_alone(api):
    api.add(feed_task("later", FEED, scheduler={"start_after": 86400, "delay": 600}))
    assert api.edit("later", max_retries=4, every="1m")["waits_in"] is None


def test_an_allowed_path_is_read(api, store, allowed):
    (allowed / "dev.mbox").write_text("From a Mon Jan  1 10:00:00 2024\nSubject: Hello\n\nHi\n")
    mail = {"task_id": "m", "backend": "mbox", "category": "message"}
    api.add(mail | {"backend_args": {"uri": "dev", "dirpath": str(allowed.parent)}}, status=403)
    api.add(mail | {"backend_args": {"uri": "dev", "dirpath": str(allowed)}})
    assert store.sync("m").events == 1


@pytest.mark.parametrize(
    "address",
    [
        "http://169.254.0.9/",
        "http://[fe80::1]:81/",
        "http://[::ffff:169.254.0.9]/",
        "http://2851995657/",
        "a@169.254.0.9:x",
    ],
)
def test_the_check_of_an_address_refuses_link_local_ones(address):
    with pytest.raises(Refused, match="link-local"):
        Confinement([]).admit_address("url", address)  # nothing is sent


def test_the_check_of_options_refuses_a_link_local_proxy():
    with pytest.raises(Refused, match="link-local"):
        Confinement([]).admit_options(registry.load("rss").options_type, {"proxy": "169.254.0.9:3128"})


def test_a_source_is_edited_paused_and_resumed_without_losing_its_place(any_store, api, site):
    feed = LiveFeed(site)
    feed.grow(2)
    assert api.send("POST", "/sources", {"url": feed.url, "name": "news"}, 201)["sources"][0]["type"] == "rss"
    any_store.sync("news")
    assert api.edit("news", paused=True)["health"] == "paused"
    assert api.task("news")["status"] == "PAUSED"
    source = api.edit("news", paused=False, every="2h", project="p", max_retries=4, options={"token": "new-t0ken"})[
        "source"
    ]
    assert (source["every"], source["project"], source["schedule"]) == (7200, "p", {"max_retries": 4})
    assert (any_store.sync("news").read, site.requests[-1].headers["Authorization"]) == (0, "Bearer new-t0ken")
    assert api.edit("news", project=None, poll_now=True)["waits_in"] == "update"
    assert len(api.get("/sources/news")["jobs"]) == 2
    api.send("DELETE", "/sources/news?purge=true", status=204)
    assert any_store.events() == []


def test_an_edit_cannot_lead_stored_credentials_elsewhere(api, store):
    store.add(FEED, "rss", "news", token="env:HOME")
    for options in {"url": "http://127.0.0.2:9/"}, {"proxy": "127.0.0.2:9"}, {"ssl_verify": False}:
        api.edit("news", 403, options=options)
    api.edit("news", 400, options={"url": "http://127.0.0.2:9/", "token": "mine"})
    api.edit("news", every="1h", options={"timeout": 5})


def test_a_reading_token_changes_nothing(api, server):
    headers = {"Authorization": f"Bearer {server.token()}"}
    api.send("GET", "/tasks", headers=headers)
    api.send("POST", "/add", GIT, 403, headers=headers)
    api.send("GET", "/metrics", status=401)


def test_health_fails_when_the_scheduler_has_stalled(api, server):
    api.add(feed_task('a "b"\\', FEED))
    assert 'tidings_source_events{source="a \\"b\\"\\\\"} 0.0' in api.get("/metrics")
    assert api.get("/health") == {"status": "ok"}
    server._server.site.surroundings = Surroundings(has_stalled=lambda: True)
    assert "stalled" in api.get("/health", 503)["error"]
    assert "tidings_scheduler_stalled 1.0" in api.get("/metrics")


def due(api):
    return [each["source"]["name"] for each in api.get("/sources")["sources"] if each["waits_in"]]


def test_a_signed_webhook_makes_its_repositorys_sources_due(api, store, server, site):
    site.routes["*"] = LiveFeed(site).answer
    for name in "team/shop", "team/docs", "team":
        store.sync(store.add(f"{site.url}/{name}", "rss", name, webhook_secret="hook-secret"))
    server.token()  # a webhook needs none

    def deliver(repository, status, secret=b"hook-secret"):
        body = json.dumps({"repository": {"html_url": f"https://forge.example/{repository}"}}).encode()
        signature = {"X-Hub-Signature-256": "sha256=" + hmac.new(secret, body, hashlib.sha256).hexdigest()}
        assert server.request("/webhooks", signature if secret else {}, "POST", body).status == status
        with store.reading() as db:
            return [each.source.name for each in sources.statuses(db) if each.waits_in]

    assert deliver("team/shop", 403, b"another") == deliver("team/shop", 403, b"") == []
    assert deliver("Team/Shop", 202) == ["team/shop"]
    assert deliver("team/new", 202) == ["team", "team/shop"]
    for token, status in ("wrong", 403), ("hook-secret", 202):
        body = json.dumps({"project": {"web_url": "https://forge.example/team/docs"}})
        assert server.request("/webhooks", {"X-Gitlab-Token": token}, "POST", body).status == status


def test_a_real_giteas_webhook_makes_the_repositorys_sources_due(api, store):
    with real_gitea() as gitea:
        gitea.api("POST", "user/repos", name="shop", auto_init=True)
        options = {"token": gitea.token, "webhook_secret": "hook-secret"}
        added = api.send("POST", "/sources", {"url": f"{gitea.url}/alice/shop", "options": options}, 201)["sources"]
        for source in added:
            store.sync(source["name"])
        assert ({source["type"] for source in added}, due(api)) == ({"git", "gitea"}, [])
        config = {"url": f"{api.url}/webhooks", "content_type": "json", "secret": "hook-secret"}
        gitea.api("POST", "repos/alice/shop/hooks", type="gitea", config=config, events=["issues"], active=True)
        gitea.api("POST", "repos/alice/shop/issues", title="It broke")
        assert len(eventually(lambda: due(api))) == len(added)


def test_no_generated_request_gets_a_server_error(server, tmp_path):
    """Each body that it makes up names a type that does not exist, so nothing is contacted or looked up."""
    description = server.json("/openapi.json")
    adding = description["paths"]["/sources"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    assert "url" in adding["anyOf"][0]["required"]
    del description["paths"]["/sources"]["post"], description["paths"]["/events/stream"]
    for operation in (each for path in description["paths"].values() for each in path.values()):
        operation["parameters"] = [each for each in operation.get("parameters", ()) if each["name"] != "wait"]
    (tmp_path / "api.json").write_text(json.dumps(description))
    urllib3.request("POST", f"{server.url}/add", json=feed_task("0", FEED))
    command = [Path(sys.executable).with_name("schemathesis"), "run", "api.json", "--url", server.url, "--seed", "1"]
    command += ["--suppress-health-check", "all"]
    command += [
        "--checks",
        "not_a_server_error",
        "--phases",
        "coverage,fuzzing",
        "--max-examples",
        os.environ.get("EXAMPLES", "15"),
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-5000:]
