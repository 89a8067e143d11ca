"""The loopback servers and files that a released store polls, and their content at each stage."""

from contextlib import contextmanager
from datetime import timedelta
from functools import partial

from tests.support.chat import DAY, Mattermost
from tests.support.documents import Publisher, page, pdf
from tests.support.feeds import LiveFeed, entry
from tests.support.git_http import git_over_http
from tests.support.mail_archives import START, Pipermail, letter
from tests.support.repository import AUTHOR, Repository
from tests.support.site import Site
from tests.support.trackers.jira import Jira

ALIAS_AUTHOR = "Night Owl <owl@home.example>"
FORGOTTEN_AUTHOR = "Zelda Quorn <zquorn@private.example>"
REMOTE_SOURCE_NAMES = (
    *("git", "list", "feed", "tracker", "chat", "documents"),
    *("paused", "removed", "purged", "partial-tracker", "partial-chat"),
)
PAGE_SIZE = 10
PARTIAL_RECORD_COUNT = 45
MINUTES_PATH, REPORT_PATH = "minutes/2025-03-04.html", "reports/2025-03-05.pdf"
MINUTES_VERSIONS = [page("The session opened.", f"Motion 12 was {result}.") for result in ("tabled", "carried", "lost")]
REPORT = pdf("Parking report")


def create_mail(subject, day_offset, author=AUTHOR, **settings):
    return letter(subject, START + timedelta(days=day_offset), **settings).replace(AUTHOR.encode(), author.encode())


class Services:
    """`sites` has one server for each remote source, so that its requests can be checked separately."""

    def __init__(self, directory):
        self.sites = sites = {name: Site() for name in REMOTE_SOURCE_NAMES}
        self.repository = Repository(directory / "shop")
        sites["git"].routes["*"] = partial(git_over_http, directory)
        self.mailbox_path = directory / "dev.mbox"
        self.mailing_list = Pipermail(sites["list"])
        self.feeds = {name: LiveFeed(sites[name]) for name in ("feed", "paused", "removed", "purged")}
        self.tracker, self.chat = Jira(sites["tracker"], cloud=False), Mattermost(sites["chat"])
        self.partial_tracker = Jira(sites["partial-tracker"], cloud=False)
        self.partial_chat = Mattermost(sites["partial-chat"])
        self.publisher = Publisher(sites["documents"])
        self.tracker.step = self.partial_tracker.step = 3600

    def close(self):
        for site in self.sites.values():
            site.close()

    def drain_requests(self):
        """Return the requests since the last call, by source name."""
        requests = {name: list(site.requests) for name, site in self.sites.items()}
        for site in self.sites.values():
            site.requests.clear()
        return requests

    def publish_initial_records(self):
        repository = self.repository
        repository.commit("Add the cart", {"cart.py": "TIMEOUT = 5\n"})
        repository.git("switch", "-qc", "prices")
        repository.commit("Add café prices", {"prices.py": "VAT = 0.2\n"}, ALIAS_AUTHOR)
        repository.git("switch", "-q", "main")
        repository.commit("Raise the timeout", {"cart.py": "TIMEOUT = 30\n"}, FORGOTTEN_AUTHOR)
        repository.git("merge", "--no-ff", "-m", "Merge prices", "prices")
        repository.commit("Rename the cart", {"cart.py": None, "basket.py": "TIMEOUT = 30\n"})
        repository.commit("Commit withdrawn before the upgrade")

        self.mailing_list.add(
            create_mail("Welcome", 0, body="The connection reset after a timeout."),
            create_mail("Reply", 1, FORGOTTEN_AUTHOR, headers="In-Reply-To: <Welcome@example.org>\n"),
            create_mail("Agenda", 70, body="Ask Zelda Quorn."),
        )
        self._append_mail("Draft", 0)
        self._append_mail("Review", 1)
        self._append_mail("Summary", 2)

        for name, feed in self.feeds.items():
            feed.entries = [entry(f"{name}-{index}") for index in range(2)]

        self.issue_id = self.tracker.open("Checkout timeout")
        self.tracker.comment(self.issue_id, "Confirmed")
        self.tracker.grow(3)
        self.messages = [self.chat.say(f"Message {index} for {{2}}", ago=(9 - index) * DAY) for index in range(5)]
        self.chat.say("Thread reply", user=2, ago=DAY, parent=self.messages[4])

        self.publisher.files |= {MINUTES_PATH: MINUTES_VERSIONS[0], REPORT_PATH: REPORT}
        self.partial_tracker.grow(PARTIAL_RECORD_COUNT)
        self.partial_chat.grow(PARTIAL_RECORD_COUNT)

    def publish_changes_before_upgrade(self):
        self.repository.git("reset", "--hard", "HEAD~")
        self.repository.commit("Commit withdrawn after the upgrade")
        self._edit_feed_entry(0, "Entry edited before the upgrade")
        self.tracker.change(self.issue_id, status=("1", "5"))
        self.tracker.open("Last issue before the upgrade")
        self.chat.edit(self.messages[0], "Message edited before the upgrade")
        self.chat.delete(self.messages[1])
        self.publisher.files[MINUTES_PATH] = MINUTES_VERSIONS[1]

    def publish_changes_after_upgrade(self):
        self.repository.git("reset", "--hard", "HEAD~")
        self.repository.commit("New commit by the alias", author=ALIAS_AUTHOR)
        self.repository.commit("New commit by the forgotten person", author=FORGOTTEN_AUTHOR)
        self.mailing_list.add(create_mail("New-list-mail", 71, FORGOTTEN_AUTHOR, body="Regards, Zelda Quorn"))
        self._append_mail("New-mailbox-mail", 3)
        self._edit_feed_entry(1, "Entry edited after the upgrade")
        for feed in self.feeds.values():
            feed.entries.insert(0, entry("New-entry"))
        self.tracker.comment(self.issue_id, "New comment")
        self.chat.edit(self.messages[2], "Message edited after the upgrade")
        self.chat.delete(self.messages[3])
        self.chat.say("New message")
        self.publisher.files[MINUTES_PATH] = MINUTES_VERSIONS[2]

    @contextmanager
    def fail_later_pages(self):
        """Make the two partial sources respond with 503 for the second half of their records."""
        unavailable, tracker = (503, {}, "Service Unavailable"), self.partial_tracker
        halfway = PARTIAL_RECORD_COUNT // 2

        def respond_as_tracker(request):
            response = tracker.answer(request)
            is_late = "jql" in request.query and any(int(issue["id"]) > halfway for issue in response["issues"])
            return unavailable if is_late else response

        def intercept_chat_request(request):
            return unavailable if int(request.query.get("before", "p999")[1:]) < halfway else None

        tracker.front.routes["*"], self.partial_chat.meddle = respond_as_tracker, intercept_chat_request
        try:
            yield
        finally:
            tracker.front.routes["*"], self.partial_chat.meddle = tracker.answer, lambda request: None

    def _append_mail(self, subject, day_offset):
        with self.mailbox_path.open("ab") as file:
            file.write(b"From ines@example.org Mon Jan  1 12:00:00 2024\n" + create_mail(subject, day_offset) + b"\n")

    def _edit_feed_entry(self, index, text):
        self.feeds["feed"].entries[index] = entry(f"feed-{index}", more=f"<description>{text}</description>")
