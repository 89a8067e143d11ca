"""A stand-in for Confluence, Cloud or Data Center, that pages and fails as its REST API is documented to."""

import re
from base64 import b64encode
from urllib.parse import urlencode

from tests.support.trackers.jira import EMAIL, TOKEN
from tidings.times import epoch, iso


class Confluence:
    largest_page = 200
    zone = 11 * 3600
    """How far the zone in which it reads a query's date is behind UTC."""

    def __init__(self, site, cloud):
        self.front, self.cloud, self.context = site, cloud, "/wiki" if cloud else ""
        self.url = site.url + self.context
        self.settings = {"token": TOKEN} | ({"username": EMAIL} if cloud else {})
        self.contents, self.hidden = {}, set()
        self.time, self.step = 1_700_000_000, 100
        site.routes["*"] = self.answer

    def create(self, title, body="<p>Text</p>", user="ines", type="page", space="DEV", parent=None):
        number = str(len(self.contents) + 1)
        self.contents[number] = {"type": type, "space": space, "parent": parent, "status": "current", "versions": {}}
        self.edit(number, body, user, title)
        return number

    def edit(self, number, body=None, user="omar", title=None, message=""):
        self.time += self.step
        versions = self.contents[number]["versions"]
        last = versions.get(max(versions, default=0), {})
        version = {"title": title or last["title"], "body": body or last["body"], "user": user, "message": message}
        versions[max(versions, default=0) + 1] = version | {"time": self.time}

    def grow(self, count):
        return [self.create(f"Page {len(self.contents)}") for _ in range(count)]

    def user(self, login):
        if not login:
            return {"type": "anonymous", "displayName": "Anonymous"}
        return {"type": "known", "displayName": login.title(), "accountId" if self.cloud else "username": login}

    def answer(self, request):
        right = f"Basic {b64encode(f'{EMAIL}:{TOKEN}'.encode()).decode()}" if self.cloud else f"Bearer {TOKEN}"
        if request.headers.get("Authorization") not in (None, right):
            return 401, {}, {"statusCode": 401, "message": "Not permitted to use Confluence"}
        query = request.query
        match request.path.removeprefix(self.context).split("/")[1:]:
            case ["rest", "api", "content", "search"]:
                return self._search(request)
            case ["rest", "api", "space"]:
                return self._page(
                    request, [{"key": key} for key in ("DEV", "OPS") if query.get("spaceKey", key) == key]
                )
            case ["rest", "api", "user", "current"]:
                return self.user("ines")
            case ["rest", "api", "user", "bulk"] if self.cloud:
                return {"results": [self.user(account) for account in query["accountId"].split(",")]}
            case ["rest", "api", "content"] if not self.cloud:
                return self._trash(request, query["type"])
            case ["api", "v2", "spaces"] if self.cloud:
                return {"results": [{"key": "DEV"}], "_links": {}}
            case ["api", "v2", collection] if self.cloud:
                return self._trash(request, collection[:-1])
            case ["rest", "api", "content", number] if not self.cloud and number in self._visible():
                if int(query["version"]) in self.contents[number]["versions"]:
                    return self._shown(number, int(query["version"]), body=True)
            case ["api", "v2", _, number, "versions"] if self.cloud and number in self._visible():
                return self._versions(request, number)
        return 404, {}, {"statusCode": 404, "message": "No content found"}

    def _visible(self):
        return {number for number, each in self.contents.items() if each["status"] == "current"} - self.hidden

    def _search(self, request):
        cql = r"""(?:space in \((.*)\) and )?lastModified ?>= ?["'](.*)["'] order by lastModified( desc)?"""
        spaces, since, newest_first = re.fullmatch(cql, request.query["cql"]).groups()
        latest = [
            (each["versions"][max(each["versions"])]["time"], int(number))
            for number in self._visible()
            for each in [self.contents[number]]
            if not spaces or each["space"] in re.findall(r"\w+", spaces)
        ]
        found = sorted((each for each in latest if each[0] >= epoch(since) + self.zone), reverse=bool(newest_first))
        return self._page(request, [str(number) for _, number in found], self._listed)

    def _trash(self, request, kind):
        assert request.query["status"] == "trashed"
        found = [
            number for number, each in self.contents.items() if (each["status"], each["type"]) == ("trashed", kind)
        ]
        return self._page(request, found, self._listed)

    def _versions(self, request, number):
        content = self.contents[number]
        versions = [
            {"number": count, "createdAt": iso(each["time"]), "message": each["message"], "minorEdit": False}
            | {"authorId": each["user"], content["type"]: {"id": number, "title": each["title"], "body": _body(each)}}
            for count, each in sorted(content["versions"].items(), reverse=True)
        ]
        return self._page(request, versions)

    def _page(self, request, members, show=lambda member: member):
        position = "cursor" if self.cloud else "start"
        start = int(request.query.get(position, 0))
        end = start + min(int(request.query.get("limit", 25)), self.largest_page)
        links = {"base": self.url}
        if members[end:]:
            path = request.path if "/v2/" in request.path else request.path.removeprefix(self.context)
            links["next"] = f"{path}?{urlencode(request.query | {position: end})}"
        return {"results": [show(member) for member in members[start:end]], "_links": links}

    def _listed(self, number):
        content = self.contents[number]
        parent = content["parent"] and {"id": content["parent"], "title": self._listed(content["parent"])["title"]}
        place = {"ancestors": [parent] if parent else [], "space": {"id": content["space"], "key": content["space"]}}
        return self._shown(number, max(content["versions"]), body=False) | place

    def _shown(self, number, count, body):
        content = self.contents[number]
        version = content["versions"][count]
        made = {"by": self.user(version["user"]), "when": iso(version["time"]), "message": version["message"]}
        return {
            "id": number,
            "type": content["type"],
            "title": version["title"],
            "version": made | {"number": count},
            "history": {"latest": count == max(content["versions"])},
            "_links": {"webui": f"/spaces/{content['space']}/pages/{number}"},
        } | ({"body": _body(version)} if body else {})


def _body(version):
    return {"storage": {"value": version["body"], "representation": "storage"}}
