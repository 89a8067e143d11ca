"""The README, the tutorial and the how-to pages work as written. Each test sets up what the reader would have."""

import secrets
from datetime import UTC, datetime

import pytest

from tests.support.cluster import running_redis
from tests.support.gitea import PASSWORD, real_gitea
from tests.support.guides import (
    create_shop_repository,
    prepare_research_guide,
    prepare_retrievers_guide,
    prepare_workers_guide,
    serve_blog,
    serve_repository,
)
from tests.support.mail_archives import Pipermail, letter
from tests.support.manual import GUIDES, ROOT, Reader, blocks_of
from tests.support.servers import program

DOCS = ROOT / "docs"


@pytest.fixture
def reader(tmp_path):
    program("curl"), program("jq")
    (tmp_path / "home").mkdir()
    return Reader(tmp_path / "home")


@pytest.fixture(scope="module")
def gitea():
    with real_gitea() as server:
        account = {"username": "oreyes", "full_name": "Omar Reyes", "email": "omar@example.org", "password": PASSWORD}
        server.api("POST", "admin/users", **account, must_change_password=False)
        server.api("POST", "orgs", username="team")
        server.repository("team", name="api", auto_init=True, private=True)
        shop = server.repository("team", name="shop", auto_init=True, private=True)
        shop.api("PUT", "collaborators/oreyes", permission="write")
        shop.issue("Checkout times out", "oreyes")
        yield server


@pytest.fixture
def forge(reader, gitea):
    reader.addresses["https://git.example.org"] = gitea.url
    (reader.home / ".forge-token").write_text(f"{gitea.token}\n")


@pytest.fixture
def blog(reader, site):
    serve_blog(reader, site)
    return site


def mailbox_at(path):
    path.parent.mkdir()
    path.write_bytes(b"From ines@example.org Mon Jan  1 12:00:00 2024\n" + letter("Welcome"))
    return path


def test_every_guide_has_a_test():
    with_commands = [page for page in GUIDES if any(block.language == "sh" for block in blocks_of(page))]
    assert [page.name for page in with_commands if f"test_{page.stem.lower().replace('-', '_')}" not in globals()] == []


def test_readme(reader, forge, blog):
    create_shop_repository(reader.home / "src" / "shop")
    mailbox_at(reader.home / "mail" / "dev.mbox")
    reader.follow(ROOT / "README.md")


def test_tutorial(reader):
    reader.follow(DOCS / "tutorial.md")


def test_team(reader, forge, site):
    Pipermail(site).add(letter("Welcome", datetime.now(UTC)))
    reader.addresses["https://lists.example.org"] = site.url
    reader.follow(DOCS / "team.md")


def test_research(reader, site, tmp_path):
    prepare_research_guide(reader, site, tmp_path)
    reader.follow(DOCS / "research.md")


def test_king_arthur(reader, site, tmp_path):
    reader.addresses["https://example.org/shop.git"] = serve_repository(
        create_shop_repository(tmp_path / "remote"), site
    )
    reader.addresses["http://arthur.example.org:8080"] = site.url
    arguments = {"uri": "dev", "dirpath": str(mailbox_at(reader.home / "archives" / "dev.mbox"))}
    task = {"task_id": "dev", "backend": "mbox", "category": "message", "backend_args": arguments}
    task |= {"status": "SCHEDULED", "age": 1, "num_failures": 0, "jobs": [], "created_on": 1.0, "archiving_cfg": None}
    task["scheduling_cfg"] = {"delay": 60, "max_age": None, "max_retries": 3, "queue": None}
    site.routes["/tasks"] = {"tasks": [task]}
    reader.follow(DOCS / "king-arthur.md")


def test_cluster(reader, postgres, store, repo):
    repo.commit("First")
    store.add(str(repo))
    store.sync()
    reader.environment["TIDINGS_DATA"] = str(store.folder)
    (reader.home / "secret.key").write_text(secrets.token_hex(32))
    with postgres.database() as database, running_redis() as redis:
        reader.addresses["postgresql://tidings@db.example.org/tidings"] = database
        reader.addresses["redis://queue.example.org/0"] = redis.url
        reader.follow(DOCS / "cluster.md")


def test_workers(reader, site):
    prepare_workers_guide(reader, site)
    reader.follow(DOCS / "workers.md")


def test_retrievers(reader, site, tmp_path):
    prepare_retrievers_guide(reader, site, tmp_path)
    reader.follow(DOCS / "retrievers.md")
