"""A stand-in for Conduit. As in Phorge, errors come with status 200 and a cursor is the id of a task."""

import json
from itertools import count
from urllib.parse import parse_qsl


class Phabricator:
    TOKEN = "api-t0kenofphabricator"

    def __init__(self, site, page_size=100):
        self.url, self.page_size, self.tasks, self.transactions, self.deleted_users = site.url, page_size, {}, {}, set()
        self._ids, self.clock = count(1), count(1_700_000_000, 60)
        site.routes["*"] = self._answer

    def grow(self, more):
        for _ in range(more):
            number, now = len(self.tasks) + 1, next(self.clock)
            fields = {"name": f"Task {number}", "description": {"raw": "It breaks."}, "dateCreated": now}
            fields |= {"authorPHID": f"PHID-USER-u{number}", "ownerPHID": None, "status": {"value": "open"}}
            projects = {"projects": {"projectPHIDs": ["PHID-PROJ-core"]}}
            self.tasks[number] = {"id": number, "type": "TASK", "fields": fields, "attachments": projects}
            self.change(number, "status", None, "open", at=now)
        return number

    def change(self, number, kind, old=None, new=None, comment=None, author="PHID-USER-u1", at=None):
        now = self.tasks[number]["fields"]["dateModified"] = at or next(self.clock)
        change = {"taskID": str(number), "transactionID": str(next(self._ids)), "transactionType": kind}
        change |= {"oldValue": old, "newValue": new, "comments": comment, "authorPHID": author, "dateCreated": str(now)}
        self.transactions.setdefault(str(number), []).insert(0, change)

    def _answer(self, request):
        if request.method != "POST" or not request.path.startswith("/api/"):
            return 404, {}, ""
        method, asked = (
            request.path.removeprefix("/api/"),
            json.loads(dict(parse_qsl(request.body.decode())).get("params", "{}")),
        )
        if method != "conduit.ping" and asked.get("__conduit__", {}).get("token") != self.TOKEN:
            return {"result": None, "error_code": "ERR-INVALID-AUTH", "error_info": "API token is not valid."}
        return {"result": self._result(method, asked), "error_code": None, "error_info": None}

    def _result(self, method, asked):
        if method == "maniphest.search":
            return self._search(asked)
        if method == "maniphest.gettasktransactions":
            return {str(number): self.transactions[str(number)] for number in asked["ids"]}
        if method == "user.search":
            phids = [phid for phid in asked["constraints"]["phids"][:100] if phid not in self.deleted_users]
            return {
                "data": [{"phid": phid, "fields": {"username": phid[10:], "realName": "Ines Vale"}} for phid in phids]
            }
        if method == "phid.query":
            return {phid: {"phid": phid, "name": phid[10:], "fullName": phid[10:]} for phid in asked["phids"]} or []
        return "phorge"

    def _search(self, asked):
        def place(task):
            return task["fields"]["dateModified"], task["id"]

        after = (
            place(self.tasks[int(asked["after"])]) if asked.get("after") else (asked["constraints"]["modifiedStart"], 0)
        )
        found = sorted((task for task in self.tasks.values() if place(task) > after), key=place)
        page = found[: self.page_size]
        return {"data": page, "cursor": {"after": str(page[-1]["id"]) if len(found) > len(page) else None}}
