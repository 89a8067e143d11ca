"""The commands with which a release writes its store."""

from tests.releases.services import PAGE_SIZE
from tests.support.api import Api
from tests.support.command import eventually

CONFIG = """
[[rule]]
name = "minutes"
url = "{url}minutes/{{date}}.html"
language = "EN"

[[rule]]
name = "reports"
url = "{url}reports/{{date}}.pdf"
language = "EN"
"""
# With this interval, `tidings up` finds no successfully polled source due, and only the tests start polls.
POLL_INTERVAL = "1d"


def add_source(installation, name, source_type, url, **options):
    flags = [f"--set={key}={value}" for key, value in options.items()]
    installation("add", url, "--type", source_type, "--name", name, "--every", POLL_INTERVAL, *flags)


def add_documents_source(installation, publisher, **options):
    installation.data.mkdir(exist_ok=True)
    (installation.data / "tidings.toml").write_text(CONFIG.format(url=publisher.url))
    options |= {"rules": "minutes,reports", "from_date": "2025-03-03", "to_date": "2025-03-06"}
    add_source(installation, "documents", "documents", publisher.url, **options)


def poll_initial_records(installation, services):
    """Add the sources over HTTP, which takes one process instead of one for each, and pause the source `paused`."""
    sources = [
        ("git", "git", f"{services.sites['git'].url}/shop/.git", {}),
        ("list", "pipermail", services.mailing_list.url, {}),
        ("mailbox", "mbox", str(services.mailbox_path), {}),
        ("tracker", "jira", services.tracker.url, services.tracker.settings),
        ("chat", "mattermost", services.chat.url, services.chat.settings),
        *((name, "rss", feed.url, {}) for name, feed in services.feeds.items()),
    ]
    with installation.up("--allow-path", services.mailbox_path.parent) as server:
        api = Api(server.url)
        for name, source_type, url, options in sources:
            body = {"name": name, "type": source_type, "url": url, "options": options}
            api.send("POST", "/sources", body | {"project": "shop", "every": POLL_INTERVAL}, status=201)
        eventually(lambda: {status["health"] for status in api.get("/sources")["sources"]} == {"ok"}, 60)
        api.edit("paused", paused=True)


def write_store(installation, services):
    """Return the access tokens by name."""
    services.publish_initial_records()
    add_documents_source(installation, services.publisher)
    poll_initial_records(installation, services)

    services.publish_changes_before_upgrade()
    installation("sync", "--full", "documents")
    installation("sync")

    installation("people", "merge", "ines@example.org", "owl@home.example")
    installation("people", "set", "ines@example.org", "--username", "vale", "--team", "core")
    installation("people", "forget", "zquorn@private.example")
    installation("remove", "removed")
    installation("remove", "purged", "--purge")

    tracker, chat = services.partial_tracker, services.partial_chat
    add_source(installation, "partial-tracker", "jira", tracker.url, max_results=PAGE_SIZE, **tracker.settings)
    add_source(installation, "partial-chat", "mattermost", chat.url, max_items=PAGE_SIZE, **chat.settings)
    with services.fail_later_pages():
        installation("sync", "partial-tracker", "partial-chat", status=1)

    token_flags = {"reader": (), "admin": ("--role", "admin"), "revoked": ()}
    tokens = {name: installation("tokens", "add", name, *flags).stdout.strip() for name, flags in token_flags.items()}
    installation("tokens", "revoke", "revoked")
    return tokens
