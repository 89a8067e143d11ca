"""The REST API's routes."""

import re
from functools import partial
from urllib.parse import unquote, urlencode

from tidings.times import epoch


class Refusal(Exception):
    def __init__(self, status, message="Not Found", **headers):
        self.answer = status, headers, {"message": message, "documentation_url": "https://docs.github.com/rest"}


def found(things, condition):
    for thing in things:
        if condition(thing):
            return thing
    raise Refusal(404)


class Rest:
    """One request."""

    def __init__(self, hub, request):
        self.hub, self.request, self.query, self.records = hub, request, request.query, hub.records

    def answer(self):
        path = unquote(self.request.path).removeprefix("/api/v3/")
        repositories = self.hub.world.repositories
        match path.split("/"):
            case ["repositories", number, *rest]:
                return self.of_repository(found(repositories, lambda each: str(each.id) == number), rest)
            case ["repos", owner, name, *rest]:
                wanted = f"{owner}/{name}".lower()
                if current := [each for each in repositories if each.full_name.lower() == wanted]:
                    return self.of_repository(current[0], rest)
                renamed = found(repositories, lambda each: wanted in each.former_names)
                target = "/".join((self.records.api, "repositories", str(renamed.id), *rest))
                raise Refusal(301, "Moved Permanently", Location=f"{target}?{urlencode(self.query)}".rstrip("?"))
            case ["orgs" | "users" as kind, owner, "repos"] if kind == "users" or owner not in self.hub.world.users:
                found(repositories, lambda each: each.owner == owner)
                return self.paged([each for each in repositories if each.owner == owner], self.records.repository)
            case ["users", login, *rest]:
                user = found(self.hub.world.users.values(), lambda each: each.login == login and not each.hidden)
                return (
                    ([self.records.organisation()] if user.kind == "User" else [])
                    if rest
                    else self.records.profile(user)
                )
        raise Refusal(404)

    def of_repository(self, repository, path):
        records, issues = self.records, repository.issues.values()
        match path:
            case []:
                return records.repository(repository)
            case ["issues"]:
                state = self.query.get("state", "open")
                listed = [each for each in issues if state in ("all", "closed" if each.closing else "open")]
                listed = [each for each in listed if each.pull or not self.hub.hides_issues]
                return self.paged(self.sorted(listed, "desc"), records.issue, cursors=True)
            case ["issues", "events"]:
                events = sorted((event for each in issues for event in each.events), key=lambda each: -each.id)
                return self.paged(events, lambda event: records.event(event) | {"issue": records.issue(event.parent)})
            case ["issues" | "pulls" as kind, "comments", *rest]:
                holders = issues if kind == "issues" else [each.pull for each in issues if each.pull]
                comments = [comment for each in holders for comment in each.comments]
                if rest:
                    return self.paged(found(comments, lambda each: str(each.id) == rest[0]).reactions, records.reaction)
                if self.size > self.hub.heaviest_page:
                    raise Refusal(502, "Server Error")
                write = records.comment if kind == "issues" else records.review_comment
                return self.paged(self.sorted(comments, "asc"), write)
            case ["issues", number, *rest]:
                return self.of_issue(self.issue(repository, int(number)), rest)
            case ["pulls", number, *rest]:
                return self.of_pull_request(found([self.issue(repository, int(number))], lambda each: each.pull), rest)
            case ["releases"]:
                return self.paged(repository.releases[::-1], partial(records.release, repository))
            case ["releases", number]:
                return records.release(repository, found(repository.releases, lambda each: str(each.id) == number))
        raise Refusal(404)

    def issue(self, repository, number):
        if number in repository.gone:
            if moved := repository.gone[number]:
                raise Refusal(301, "Moved Permanently", Location=self.records.issue(moved)["url"])
            raise Refusal(410, "This issue was deleted")
        issue = repository.issues.get(number)
        if not issue or (self.hub.hides_issues and not issue.pull):
            raise Refusal(*self.hub.hides_issues or [404])
        return issue

    def of_issue(self, issue, path):
        records = self.records
        writers = {"comments": records.comment, "reactions": records.reaction, "events": records.event}
        return self.paged(getattr(issue, path[0]), writers[path[0]]) if path else records.issue(issue)

    def of_pull_request(self, issue, path):
        records, pull = self.records, issue.pull
        match path:
            case []:
                return records.pull_request(issue)
            case ["comments"]:
                return self.paged(self.sorted(pull.comments, "asc"), records.review_comment)
            case ["reviews"]:
                return self.paged(pull.reviews, records.review)
            case ["commits"]:
                return self.paged(pull.commits[:250], lambda sha: {"sha": sha})
            case ["files"]:
                change = {"status": "modified", "additions": 3, "deletions": 1, "patch": "@@ -1 +1 @@"}
                return self.paged(pull.files[:3000], lambda name: {"filename": name} | change)
            case ["requested_reviewers"]:
                return {"users": [records.user(each) for each in pull.reviewers], "teams": []}
        raise Refusal(404)

    @property
    def size(self):
        return min(int(self.query.get("per_page", 30)), 100)

    def place(self, thing):
        return getattr(thing, self.query.get("sort", "created")), thing.id

    def sorted(self, things, direction):
        if since := self.query.get("since"):
            if not re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(Z|\+00:00)", since):
                raise Refusal(422, "The since parameter needs to be in ISO 8601 format")
            first = epoch(since) + self.hub.since_excludes
            things = [thing for thing in things if thing.updated >= first]
        return sorted(things, key=self.place, reverse=self.query.get("direction", direction) == "desc")

    def paged(self, things, write, cursors=False):
        page = int(self.query.get("page", 1))
        if after := self.query.get("after"):
            things = [thing for thing in things if self.place(thing) > tuple(map(int, after.split("-")))]
        elif page > self.hub.deepest_page:
            raise Refusal(422, "In order to keep the API fast for everyone, pagination is limited for this resource.")
        else:
            things = things[(page - 1) * self.size :]
        shown, headers = things[: self.size], {}
        if things[self.size :]:
            cursor = {"after": "-".join(map(str, self.place(shown[-1])))} if cursors and self.hub.gives_cursors else {}
            link = f"{self.hub.url}{self.request.path}?{urlencode(self.query | cursor | {'page': page + 1})}"
            headers["Link"] = f'<{link}>; rel="next"'
        return 200, headers, [write(thing) for thing in shown]
