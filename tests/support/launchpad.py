"""A stand-in for Launchpad's API, with one project, and the real Perceval pointed at it."""

from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.support.servers import PEERS
from tests.support.standin import StandIn, moment, seconds

_STATUSES = {"New", "Incomplete", "Opinion", "Invalid", "Won't Fix", "Expired", "Confirmed", "Triaged", "In Progress"}
_STATUSES |= {"Fix Committed", "Fix Released", "Incomplete (with response)", "Incomplete (without response)"}

# Perceval has no flag for the API's address.
_PERCEVAL = """import sys
from perceval.backends.core import launchpad
launchpad.LAUNCHPAD_API_URL = sys.argv[1]
launchpad.LaunchpadCommand(*sys.argv[2:], "--no-archive", "--json-line").run()
"""


def perceval_command(api_url, *arguments):
    """Its proxy is the stand-in too, so that it can reach nothing else."""
    proxy = f"https_proxy={api_url.removesuffix('/1.0')}"
    return ["env", proxy, "no_proxy=", PEERS / "perceval" / "bin" / "python", "-c", _PERCEVAL, api_url, *arguments]


def stamp(time):
    return moment(time).isoformat(timespec="microseconds")


class Launchpad(StandIn):
    url = "https://bugs.launchpad.net/app"
    routes = (
        ("/1.0/app", "listing"),
        (r"/1.0/bugs/(\d+)", "single"),
        (r"/1.0/bugs/(\d+)/(messages|activity|attachments|bug_tasks)", "nested"),
        (r"/1.0/~(\w+)", "person"),
    )

    def __init__(self, site):
        super().__init__(site)
        self.api = f"{site.url}/1.0"
        self.statuses = _STATUSES | {"Deferred", "Does Not Exist"}

    def new_ticket(self, number, time):
        link, owner = f"{self.api}/bugs/{number}", f"{self.api}/~ines"
        bug = {"id": number, "title": f"Ticket {number}", "description": "What is wrong", "owner_link": owner}
        bug |= {"date_created": stamp(time), "web_link": f"https://bugs.launchpad.net/bugs/{number}", "heat": 6}
        task = {"bug_link": link, "self_link": f"{self.api}/app/+bug/{number}", "target_link": f"{self.api}/app"}
        task |= {"status": "New", "owner_link": owner, "assignee_link": None}
        self.tickets[number] = {"bug": bug, "bug_tasks": [task], "messages": [], "activity": [], "attachments": []}
        self.add_comment(number, bug["description"], time, "ines")
        self.change(number, "bug", None, None, time)
        return self.tickets[number]

    def add_comment(self, number, text, time, login):
        ticket = self.tickets[number]
        link = f"{self.api}/app/+bug/{number}/comments/{len(ticket['messages'])}"
        message = {"self_link": link, "content": text, "date_created": stamp(time)}
        ticket["messages"].append(message | {"owner_link": f"{self.api}/~{login}"})
        ticket["bug"]["date_last_updated"] = stamp(time)

    def change(self, number, what, old, new, time):
        change = {"whatchanged": what, "oldvalue": old, "newvalue": new, "datechanged": stamp(time), "message": None}
        self.tickets[number]["activity"].append(change | {"person_link": f"{self.api}/~omar"})
        self.tickets[number]["bug"]["date_last_updated"] = stamp(time)

    def edit_comment(self, number, text):
        self.tickets[number]["messages"][1]["content"] = text

    def delete_user(self, number):
        self.tickets[number]["messages"][1]["owner_link"] = f"{self.api}/~gone"

    def remove(self, number):
        """Bugs are not deleted, only given to another project."""
        self.tickets[number]["bug_tasks"][0]["target_link"] = f"{self.api}/other"

    def is_listing(self, request):
        return "ws.op" in request.query

    def listing(self, request):
        statuses = {value for name, value in parse_qsl(urlsplit(request.target).query) if name == "status"}
        if unknown := statuses - self.statuses:
            return 400, {}, f'status: Invalid value "{unknown.pop()}".'
        since = seconds(request.query["modified_since"])
        found = [
            (time, number, task)
            for number, ticket in self.tickets.items()
            if (time := seconds(ticket["bug"]["date_last_updated"])) > since
            for task in ticket["bug_tasks"]
            if task["status"] in statuses and task["target_link"].startswith(f"{self.api}/app")
        ]
        return self._page(request, [task for *_, task in sorted(found, key=lambda each: each[:2])])

    def single(self, request, number):
        return self.tickets[int(number)]["bug"]

    def nested(self, request, number, what):
        return self._page(request, self.tickets[int(number)][what])

    def person(self, request, name):
        return (410, {}, "Gone") if name == "gone" else {"name": name, "display_name": name.title(), "karma": 1}

    def _page(self, request, found):
        start, size = int(request.query.get("ws.start", 0)), int(request.query.get("ws.size", 75))
        if size > 300:
            return 400, {}, 'Maximum for "ws.size" parameter is 300.'
        page = {"start": start, "total_size": len(found), "entries": found[start : start + size]}
        if start + size < len(found):
            query = [each for each in parse_qsl(urlsplit(request.target).query) if each[0] not in ("ws.start", "memo")]
            query += [("memo", start + size), ("ws.start", start + size)]
            page["next_collection_link"] = f"{self.site.url}{request.path}?{urlencode(query)}"
        return page
