"""A stand-in for Bugzilla 5 that pages, hides and fails as its REST API is documented to."""

from urllib.parse import parse_qs, urlsplit

from tidings.times import iso

KEY = "k3y" * 13 + "k"
PASSWORD = "testpw-12345"


class Bugzilla:
    largest_page = 10_000
    wants_bearer = False

    def __init__(self, site):
        self.front, self.url = site, site.url
        self.settings = {"token": KEY}
        self.bugs, self.private = {}, set()
        self.time, self.step, self.ids = 1_700_000_000, 100, 0
        site.routes["*"] = self.answer

    def _tick(self):
        self.time += self.step
        self.ids += 1
        return self.ids

    def open(self, summary, user="ines@example.org", product="Engine"):
        number = self._tick()
        bug = {"id": number, "summary": summary, "product": product, "component": "General", "creator": user}
        bug |= {"creator_detail": {"name": user, "real_name": "Ines Vale"}, "creation_time": iso(self.time)}
        self.bugs[number] = bug | {"comments": [], "history": []}
        self._say(number, f"About {summary}", user)
        return number

    def comment(self, number, text, user="omar@example.org"):
        self._tick()
        self._say(number, text, user)

    def _say(self, number, text, user):
        bug = self.bugs[number]
        comment = {"id": self.ids, "bug_id": number, "count": len(bug["comments"]), "text": text, "creator": user}
        bug["comments"].append(comment | {"creation_time": iso(self.time), "time": iso(self.time)})
        bug["last_change_time"] = iso(self.time)

    def change(self, number, **fields):
        self._tick()
        changes = [{"field_name": name, "removed": old, "added": new} for name, (old, new) in fields.items()]
        self.bugs[number]["history"].append({"when": iso(self.time), "who": "omar@example.org", "changes": changes})
        self.bugs[number]["last_change_time"] = iso(self.time)

    def delete(self, number):
        del self.bugs[number]

    def grow(self, count):
        return [self.open(f"Issue {len(self.bugs)}") for _ in range(count)]

    def answer(self, request):
        query = request.query
        if self.wants_bearer and ("api_key" in query or request.headers["Authorization"] != f"Bearer {KEY}"):
            return _error(400, 32000, "You must use the 'Authorization' header to authenticate to the API.")
        if query.get("api_key", KEY) != KEY:
            return _error(400, 306, "The API key you specified is invalid.")
        if query.get("password", PASSWORD) != PASSWORD:
            return _error(401, 300, "The login or password you entered is not valid.")
        match request.path.split("/")[1:]:
            case ["rest", "version"]:
                return {"version": "5.2"}
            case ["rest", "product"]:
                return {"products": [{"name": "Engine"}] if query["names"] == "Engine" else []}
            case ["rest", "bug"]:
                return self._search(query)
            case ["rest", "bug", first, *part]:
                return self._parts([first, *parse_qs(urlsplit(request.target).query).get("ids", ())], part)
        return 404, {}, ""

    def _search(self, query):
        found = [
            bug
            for bug in self.bugs.values()
            if bug["last_change_time"] >= query["last_change_time"] and bug["id"] not in self.private
            if query.get("product") in (None, bug["product"])
        ]
        found.sort(key=lambda bug: (bug["last_change_time"], bug["id"]))
        page = found[int(query.get("offset", 0)) :][: min(int(query["limit"]), self.largest_page)]
        return {"bugs": [_own(bug) for bug in page]}

    def _parts(self, ids, part):
        for number in map(int, ids):
            if number not in self.bugs:
                return _error(404, 101, f"Bug #{number} does not exist.")
            if number in self.private:
                return _error(401, 102, f"You are not authorized to access bug #{number}.")
        bugs = {number: self.bugs[int(number)] for number in ids}
        if part == ["comment"]:
            return {"bugs": {number: {"comments": bug["comments"]} for number, bug in bugs.items()}, "comments": {}}
        if part == ["history"]:
            return {"bugs": [{"id": bug["id"], "history": bug["history"]} for bug in bugs.values()]}
        return {"bugs": {number: [] for number in bugs} if part else [_own(bug) for bug in bugs.values()]}


def _own(bug):
    return {name: value for name, value in bug.items() if name not in ("comments", "history")}


def _error(status, code, message):
    return status, {}, {"error": True, "code": code, "message": message}
