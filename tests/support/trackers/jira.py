"""A stand-in for Jira, Cloud or Data Center, that pages, cuts short and fails as its REST API is documented to."""

import re
from base64 import b64encode
from datetime import datetime, timedelta, timezone

TOKEN = "t0ken-for-tests"
EMAIL = "ines@example.org"
STATUSES = {"1": ("Open", "new"), "3": ("In Progress", "indeterminate"), "5": ("Done", "done")}


def stamp(time):
    return datetime.fromtimestamp(time, timezone(timedelta(hours=2))).strftime("%Y-%m-%dT%H:%M:%S.000%z")


def account_of(login):
    return f"{login}".encode().hex().rjust(24, "0")


class Jira:
    largest_page = 100

    def __init__(self, site, cloud):
        self.front, self.url, self.cloud = site, site.url, cloud
        self.settings = {"token": TOKEN} | ({"username": EMAIL} if cloud else {})
        self.projects = {"CORE": "100", "DOCS": "101"}
        self.issues, self.unindexed, self.hidden = {}, set(), {}
        self.time, self.step, self.ids = 1_700_000_000, 100, 0
        site.routes["*"] = self.answer

    def _tick(self):
        self.time += self.step
        self.ids += 1
        return str(self.ids)

    def user(self, login):
        who = (
            {"accountId": account_of(login)} if self.cloud else {"name": login, "emailAddress": f"{login}@example.org"}
        )
        return login and who | {"displayName": login.title(), "active": True}

    def open(self, summary, user="ines", project="CORE"):
        number = self._tick()
        self.issues[number] = {"summary": summary, "user": user, "project": project, "comments": [], "histories": []}
        self.issues[number] |= {"created": self.time, "updated": self.time}
        return number

    def comment(self, number, text, user="omar"):
        comment = {"id": self._tick(), "body": text, "created": stamp(self.time), "updated": stamp(self.time)}
        self.issues[number]["comments"].append(comment | ({"author": self.user(user)} if user else {}))
        self.issues[number]["updated"] = self.time

    def change(self, number, **fields):
        """Each field is its old and its new value; a status is given by id."""
        items = [
            {"field": name, "from": old, "to": new}
            | {f"{side}String": STATUSES.get(value, [value])[0] for side, value in (("from", old), ("to", new))}
            for name, (old, new) in fields.items()
        ]
        history = {"id": self._tick(), "author": self.user("omar"), "created": stamp(self.time), "items": items}
        self.issues[number]["histories"].append(history)
        self.issues[number]["updated"] = self.time

    def delete(self, number):
        del self.issues[number]

    def hide(self, number):
        self.hidden[number] = self.issues.pop(number)

    def grow(self, count):
        return [self.open(f"Issue {len(self.issues)}") for _ in range(count)]

    def answer(self, request):
        given = request.headers.get("Authorization")
        right = f"Basic {b64encode(f'{EMAIL}:{TOKEN}'.encode()).decode()}" if self.cloud else f"Bearer {TOKEN}"
        path, query = request.path.removeprefix("/rest/api/2/"), request.query
        if given not in (None, right):
            if self.cloud and path != "myself":  # it goes on as for a stranger
                body = {"issues": [], "isLast": True}
                return 200, {"X-Seraph-LoginReason": "AUTHENTICATED_FAILED"}, body
            return 401, {}, "Client must be authenticated to access this resource."
        match path.split("/"):
            case ["serverInfo"]:
                kind = "Cloud" if self.cloud else "Server"
                return {"baseUrl": self.url, "version": "9.12.0", "deploymentType": kind}
            case ["myself"]:
                return self.user("ines")
            case ["field"]:
                return [{"id": "customfield_10001", "name": "Team", "custom": True}]
            case ["status"]:
                return [
                    {"id": id, "name": name, "statusCategory": {"key": key}} for id, (name, key) in STATUSES.items()
                ]
            case ["project", key] if key in (*self.projects, *self.projects.values()):
                return {"key": key}
            case ["project", key]:
                return _error(404, f"No project could be found with key '{key}'.")
            case ["search"]:
                return _error(410, "The requested API has been removed.") if self.cloud else self._search(query)
            case ["search", "jql"] if self.cloud:
                return self._search(query)
            case ["issue", number] if not self.cloud and number in self.hidden:
                return _error(403, "You do not have the permission to see the specified issue.")
            case ["issue", number] if not self.cloud and number not in self.issues:
                return _error(404, "Issue Does Not Exist")
            case ["issue", number, *rest] if self.issues.get(number, {}).get("project") in self.projects:
                if rest == ["comment"]:
                    return _part("comments", self.issues[number]["comments"], int(query.get("startAt", 0)), 50)
                if rest == ["changelog"] and self.cloud:
                    return _part("values", self.issues[number]["histories"], int(query["startAt"]), 50)
                return self._shown(number, "")
        return _error(404, "Issue does not exist or you do not have permission to see it.")

    def _search(self, query):
        asked = re.fullmatch(
            r'(?:project = "?(\w+)"? AND )?updated >=? (\d+) order by updated asc.*', query["jql"], re.IGNORECASE
        )
        if asked[1] and asked[1] not in self.projects and not self.cloud:
            return _error(400, f"The value '{asked[1]}' does not exist for the field 'project'.")
        found = sorted(
            (issue["updated"], int(number))
            for number, issue in self.issues.items()
            if issue["updated"] >= int(asked[2]) // 60_000 * 60 and number not in self.unindexed
            if issue["project"] in self.projects and asked[1] in (None, issue["project"])
        )
        start = int(query.get("nextPageToken", "at-0")[3:] if self.cloud else query["startAt"])
        end = start + min(int(query["maxResults"]), self.largest_page)
        issues = [self._shown(str(number), query.get("fields", "")) for _, number in found[start:end]]
        if not self.cloud:
            return {"startAt": start, "maxResults": end - start, "total": len(found), "issues": issues}
        issues = issues if "fields" in query else [{"id": issue["id"]} for issue in issues]
        return {"issues": issues, "isLast": end >= len(found)} | ({"nextPageToken": f"at-{end}"} if found[end:] else {})

    def _shown(self, number, wanted):
        issue = self.issues[number]
        fields = {
            "summary": issue["summary"],
            "description": f"About {issue['summary']}",
            "project": {
                "id": self.projects[issue["project"]],
                "key": issue["project"],
                "name": issue["project"].title(),
            },
            "reporter": self.user(issue["user"]),
            "created": stamp(issue["created"]),
            "updated": issue.get("odd_time") or stamp(issue["updated"]),
            "customfield_10001": "Platform",
        }
        if "*all" in wanted or "comment" in wanted:
            fields["comment"] = _part("comments", issue["comments"], 0, 20 if self.cloud else 10_000)
        changelog = _part("histories", issue["histories"][:: -1 if self.cloud else 1], 0, 40 if self.cloud else 10_000)
        return {"id": number, "key": f"{issue['project']}-{number}", "fields": fields, "changelog": changelog}


def _part(name, members, start, size):
    return {name: members[start : start + size], "startAt": start, "maxResults": size, "total": len(members)}


def _error(status, message):
    return status, {}, {"errorMessages": [message], "errors": {}}
