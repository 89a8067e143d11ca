"""A stand-in for GitLab, with one project that has issues or merge requests."""

import json
from itertools import count
from urllib.parse import unquote, urlencode

from graphql import build_schema, graphql_sync

from tests.support.standin import StandIn, moment, seconds

TOKEN = "glpat-t0ken-for-tests"
PROJECT_ID = 7

_SCHEMA = build_schema("""
    type Query { project(fullPath: ID!): Project }
    type Project { issues(iids: [String!], first: Int): Issues, mergeRequests(iids: [String!], first: Int): Merges }
    type Issues { nodes: [Issue] }
    type Merges { nodes: [Merge] }
    type Issue { iid: String!, notes(first: Int, after: String): Notes!, awardEmoji(first: Int): Emojis }
    type Merge {
        iid: String!, notes(first: Int, after: String): Notes!, awardEmoji(first: Int): Emojis, diffStats: [Stat!]
    }
    type Stat { path: String! }
    type Notes { nodes: [Note], pageInfo: PageInfo! }
    type PageInfo { hasNextPage: Boolean!, endCursor: String }
    type Note {
        id: ID!, body: String!, system: Boolean!, internal: Boolean, createdAt: String!, updatedAt: String!
        author: User, position: Position, awardEmoji(first: Int): Emojis
    }
    type Position { newPath: String }
    type User { id: ID!, username: String!, name: String! }
    type Emojis { nodes: [Emoji] }
    type Emoji { name: String! }
""")
_TICKET = r"/api/v4/projects/([^/]+)/(?:issues|merge_requests)/(\d+)"


def stamp(time):
    return moment(time).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def user(login):
    return {"id": sum(login.encode()), "username": login, "name": login.title(), "state": "active"}


class GitLab(StandIn):
    missing = (404, {}, {"message": "404 Not found"})
    routes = (
        ("/api/graphql", "graphql"),
        (r"/(.+)/-/(?:issues|merge_requests)/(\d+)/discussions.json", "activity"),
        ("/api/v4/groups/([^/]+)(/projects)?", "group"),
        ("/api/v4/projects/([^/]+)", "project"),
        ("/api/v4/projects/([^/]+)/(issues|merge_requests)", "listing"),
        (_TICKET, "single"),
        (_TICKET + "/(notes|award_emoji|versions|resource_state_events)", "nested"),
        (_TICKET + r"/notes/(\d+)/award_emoji", "note_reactions"),
        (_TICKET + r"/versions/(\d+)", "version"),
    )

    def __init__(self, site, kind="issues", path="team/tools/app"):
        super().__init__(site)
        self.kind, self.path, self.url = kind, path, f"{site.url}/{path}"
        self.projects = {path: PROJECT_ID}
        self.former_paths = set()
        self.role = None
        """The access level of the token's account."""
        self._ids = count(1000)

    def new_ticket(self, number, time):
        fields = {"id": number + 500, "iid": number, "project_id": PROJECT_ID, "state": "opened", "closed_at": None}
        fields |= {"title": f"Ticket {number}", "description": "What is wrong", "author": user("ines")}
        fields |= {"created_at": stamp(time - 1), "updated_at": stamp(time), "user_notes_count": 0}
        if self.kind == "merge_requests":
            fields |= {"target_branch": "main", "source_branch": f"work{number}", "merged_by": None}
        versions = [{"id": next(self._ids), "state": "collected", "created_at": stamp(time)}]
        return {"fields": fields, "notes": [], "award_emoji": [], "resource_state_events": [], "versions": versions}

    def add_comment(self, number, text, time, login, **more):
        fields = self.tickets[number]["fields"]
        note = {"id": next(self._ids), "body": text, "author": user(login), "system": False, "internal": False}
        note |= {"created_at": stamp(time), "updated_at": stamp(time), "noteable_iid": number, "reactions": []}
        self.tickets[number]["notes"].append(note | more)
        fields["user_notes_count"] += 1
        if time - seconds(fields["updated_at"]) > 60:  # GitLab spares itself the write otherwise
            fields["updated_at"] = stamp(time)

    def edit_comment(self, number, text):
        self.tickets[number]["notes"][0]["body"] = text

    def delete_user(self, number):
        self.tickets[number]["notes"][0]["author"] = user("ghost")

    def react(self, number):
        ticket = self.tickets[number]
        for reactions in ticket["award_emoji"], *(note["reactions"] for note in ticket["notes"][:1]):
            reactions.append({"id": next(self._ids), "name": "tada", "user": user("omar")})

    def set_state(self, number, state, login="omar"):
        ticket, time = self.tickets[number], stamp(self.now())
        ticket["fields"] |= {"state": state.replace("reopened", "opened"), "updated_at": time, "closed_at": None}
        if state != "reopened":
            ticket["fields"] |= {f"{state}_at": time, f"{state}_by": user(login)}
        change = {"id": next(self._ids), "state": state, "created_at": time, "user": user(login)}
        ticket["resource_state_events"].append(change)

    def rename(self, path):
        self.former_paths.add(self.path)
        self.projects[path], self.path = self.projects.pop(self.path), path

    def is_listing(self, request):
        return request.path.endswith(("/issues", "/merge_requests"))

    def refusal(self, request):
        token = request.headers["Private-Token"] or request.headers.get("Authorization", "").removeprefix("Bearer ")
        needs_one = request.path.endswith(("/notes", "/versions", "/resource_state_events"))
        if token != TOKEN and (token or needs_one):
            return 401, {}, {"message": "401 Unauthorized"}
        for former in self.former_paths - set(self.projects):
            if (spelled := f"/projects/{former.replace('/', '%2F')}") in request.path:
                return 301, {"Location": request.target.replace(spelled, f"/projects/{PROJECT_ID}")}, ""
        return None

    def project(self, request, name):
        path = self.path if name == str(PROJECT_ID) else unquote(name)
        names = {"path": path.rpartition("/")[2], "path_with_namespace": path, "web_url": f"{self.site.url}/{path}"}
        access = {"project_access": None, "group_access": self.role and {"access_level": self.role}}
        return {"id": self.projects[path], **names} | ({} if self.role is None else {"permissions": access})

    def activity(self, request, path, number):
        """What a ticket's page loads. Changes of state are dressed as notes."""
        ticket = self._tickets(path)[int(number)]
        notes = [each | {"id": str(each["id"]), "note": each["body"]} for each in ticket["notes"] if each["system"]]
        notes += [
            {"id": f"{each['id']:040x}", "note": each["state"], "system": True}
            | {"author": each["user"], "created_at": each["created_at"]}
            for each in ticket["resource_state_events"]
        ]
        return [{"notes": [note]} for note in notes]

    def group(self, request, name, wants_projects):
        name = unquote(name)
        inside = [path for path in self.projects if path.startswith(f"{name}/")]
        if not inside:
            return self.missing
        if not wants_projects:
            return {"id": 1, "path": name.rpartition("/")[2], "full_path": name, "web_url": f"{self.site.url}/{name}"}
        if request.query.get("include_subgroups") != "true":
            inside = [path for path in inside if path.rpartition("/")[0] == name]
        return self._page(request, [self.project(request, path) for path in inside])

    def _tickets(self, name):
        return self.tickets if self.project(None, name)["id"] == PROJECT_ID else {}

    def listing(self, request, name, kind):
        since = seconds(request.query.get("updated_after", "1970-01-01"))
        found = [self.single(request, name, number) for number in list(self._tickets(name)) if kind == self.kind]
        return self._page(request, [each for each in found if seconds(each.get("updated_at", "9999-01-01")) >= since])

    def single(self, request, name, number):
        return self._tickets(name)[int(number)]["fields"] | {
            "web_url": f"{self.site.url}/{self.path}/-/{self.kind}/{number}",
            "references": {"full": f"{self.path}{'#' if self.kind == 'issues' else '!'}{number}"},
        }

    def nested(self, request, name, number, what):
        found = self._tickets(name)[int(number)][what]
        return self._page(request, [{key: each[key] for key in each if key != "reactions"} for each in found])

    def note_reactions(self, request, name, number, note_id):
        notes = {str(note["id"]): note for note in self.tickets[int(number)]["notes"]}
        return self._page(request, notes[note_id]["reactions"])

    def version(self, request, name, number, version_id):
        return self.tickets[int(number)]["versions"][0] | {"commits": [{"id": "a" * 40}], "diffs": [{"diff": "+x"}]}

    def _page(self, request, found):
        query = request.query
        size, page = min(int(query.get("per_page", 20)), 100), int(query.get("page", 1))
        order = query.get("order_by", "created_at")
        found = sorted(found, key=lambda each: (each.get(order, "9"), each["id"]), reverse=query.get("sort") != "asc")
        headers = {"X-Page": page, "X-Next-Page": ""}
        if page * size < len(found):
            following, last = (
                f"{self.site.url}{request.path}?{urlencode(query | {'page': each})}"
                for each in (page + 1, -(-len(found) // size))
            )
            headers |= {"X-Next-Page": page + 1, "Link": f'<{following}>; rel="next", <{last}>; rel="last"'}
        return 200, headers, found[(page - 1) * size : page * size]

    def graphql(self, request):
        def tickets(_, iids, first):
            found = [self._node(int(iid)) for iid in iids if int(iid) in self.tickets]
            return {"nodes": found[: min(first, 100)]}

        def project(_, **arguments):
            return {"issues": tickets, "mergeRequests": tickets} if arguments["fullPath"] == self.path else None

        question = json.loads(request.body)
        return graphql_sync(_SCHEMA, question["query"], {"project": project}, None, question["variables"]).formatted

    def _node(self, number):
        ticket = self.tickets[number]

        def notes(_, first, after=None):
            start = int(after or 0)
            end = start + min(first, 100)
            nodes = [
                note
                | {"id": f"gid://gitlab/Note/{note['id']}", "awardEmoji": {"nodes": note["reactions"]}}
                | {"createdAt": note["created_at"][:19] + "Z", "updatedAt": note["updated_at"][:19] + "Z"}
                | {"author": note["author"] | {"id": f"gid://gitlab/User/{note['author']['id']}"}}
                | {"position": {"newPath": note["position"]["new_path"]} if "position" in note else None}
                for note in ticket["notes"][start:end]
            ]
            return {"nodes": nodes, "pageInfo": {"hasNextPage": end < len(ticket["notes"]), "endCursor": str(end)}}

        reactions = {"nodes": ticket["award_emoji"]}
        return {"iid": str(number), "notes": notes, "awardEmoji": reactions, "diffStats": [{"path": "src/app.py"}]}
