"""What the stand-in holds, and what people can do to it."""

from dataclasses import dataclass, field
from itertools import count
from types import SimpleNamespace as Thing

START = 1_600_000_000


class World:
    def __init__(self):
        self.time = START
        self.tick = 100
        """The seconds between two deeds."""
        self.users = {}
        self.repositories = []
        self._ids = count(3_000_000_000)  # past 32 bits, as today's are
        self._small_ids = count(1000)

    def now(self):
        self.time += self.tick
        return self.time

    def new(self, kind, **fields):
        big = kind in ("Issue", "IssueComment", "PullRequestReview", "PullRequestReviewComment")
        return Thing(kind=kind, id=next(self._ids if big else self._small_ids), **fields)

    def user(self, login):
        """None is a deleted account, and a name that ends in [bot] is an App."""
        if login and login not in self.users:
            self.users[login] = self.new("Bot" if login.endswith("[bot]") else "User", login=login, hidden=False)
        return self.users.get(login)

    def repository(self, owner="acme", name="rocket"):
        self.repositories.append(Repository(self, next(self._small_ids), owner, name))
        return self.repositories[-1]


@dataclass
class Repository:
    world: World
    id: int
    owner: str
    name: str
    former_names: list = field(default_factory=list)
    issues: dict = field(default_factory=dict)
    gone: dict = field(default_factory=dict)
    """By number: None for a deleted issue, and the new issue for a transferred one."""
    releases: list = field(default_factory=list)
    discussions: dict = field(default_factory=dict)
    stars: int = 0
    numbers: count = field(default_factory=lambda: count(1))

    @property
    def full_name(self):
        return f"{self.owner}/{self.name}"

    def _writing(self, kind, body, by, parent=None, **fields):
        time = self.world.now()
        if parent:
            parent.updated = time
        author = self.world.user(by)
        return self.world.new(
            kind, body=body, user=author, created=time, updated=time, reactions=[], parent=parent, **fields
        )

    def issue(self, title="It crashes", body="On start", by="ines", assignees=()):
        issue = self._writing("Issue", body, by, title=title, number=next(self.numbers), repository=self)
        issue.comments, issue.events, issue.pull, issue.closing = [], [], None, None
        issue.assignees = [self.world.user(each) for each in assignees]
        self.issues[issue.number] = issue
        return issue

    def pull_request(self, title="Fix the crash", body="See above", by="ines", files=("src/loader.py",), commits=1):
        issue = self.issue(title, body, by)
        shas = [f"{issue.number:020x}{index:020x}" for index in range(commits)]
        issue.pull = self.world.new("PullRequest", files=list(files), commits=shas, merge=None)
        issue.pull.reviews, issue.pull.comments, issue.pull.reviewers = [], [], []
        return issue

    def comment(self, issue, body="Same here", by="omar"):
        issue.comments.append(self._writing("IssueComment", body, by, issue))
        return issue.comments[-1]

    def review(self, issue, state="APPROVED", body="", by="omar"):
        issue.pull.reviews.append(self._writing("PullRequestReview", body, by, issue, state=state))
        return issue.pull.reviews[-1]

    def review_comment(self, issue, body="Rename this", by="omar", reply_to=None):
        review = self.review(issue, "COMMENTED", "", by)
        comment = self._writing("PullRequestReviewComment", body, by, issue, review=review, reply_to=reply_to)
        issue.pull.comments.append(comment)
        return comment

    def react(self, writing, content="+1", by="omar"):
        reaction = self.world.new("Reaction", content=content, user=self.world.user(by), created=self.world.now())
        writing.reactions.append(reaction)

    def edit(self, writing, body):
        """Editing a comment does not count as a change of its issue."""
        writing.body, writing.updated = body, self.world.now()

    def event(self, issue, what, by="omar", time=None):
        issue.updated = time or self.world.now()
        event = self.world.new(f"{what.title()}Event", what=what, user=self.world.user(by), created=issue.updated)
        event.parent = issue
        issue.events.append(event)
        issue.closing = event if what == "closed" else None if what == "reopened" else issue.closing
        return event

    def merge(self, issue, by="omar"):
        issue.pull.merge = self.event(issue, "merged", by)
        self.event(issue, "closed", by, issue.updated)

    def delete(self, issue):
        self.gone[self.issues.pop(issue.number).number] = None

    def transfer(self, issue, other):
        self.gone[self.issues.pop(issue.number).number] = other.issue(issue.title, issue.body)

    def rename(self, name):
        self.former_names.append(self.full_name)
        self.name = name

    def release(self, tag="v1.0", body="Notes", by="ines", draft=False):
        self.releases.append(self._writing("Release", body, by, tag=tag, draft=draft, downloads=0))
        return self.releases[-1]

    def discussion(self, title="How do I?", body="Tell me", by="ines"):
        topic = self._writing("Discussion", body, by, title=title, number=next(self.numbers), comments=[])
        self.discussions[topic.number] = topic
        return topic

    def post(self, topic, body="Like so", by="omar", reply_to=None):
        post = self._writing("DiscussionComment", body, by, topic, comments=[])
        (reply_to or topic).comments.append(post)
        return post

    def busy(self, issues=0, pull_requests=0, comments=5, people=20):
        """A history in which some people react, half the tickets are closed, and every pull request is reviewed."""
        names = (f"user{index % people}" for index in count())
        for index in range(issues + pull_requests):
            make = self.issue if index < issues else self.pull_request
            issue = make(f"Ticket {index}", "Some words. " * 20, next(names))
            for place in range(comments):
                comment = self.comment(issue, f"Comment {place}. " * 10, next(names))
                if (index * comments + place) % 10 == 0:
                    self.react(comment, "heart", next(names))
            if index % 3 == 0:
                self.react(issue, "+1", next(names))
            if issue.pull:
                self.review_comment(issue, by=next(names))
                self.review(issue, by=next(names))
            if index % 2:
                self.merge(issue, next(names)) if issue.pull else self.event(issue, "closed", next(names))
