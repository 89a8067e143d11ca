"""Reading a project's issues, or its merge requests, with all that belongs to them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from itertools import batched
from typing import Any
from urllib.parse import unquote

from tidings.errors import MALFORMED, NotFound
from tidings.fetching import Backend
from tidings.fetching.listing import LAG, settled
from tidings.model import Json, Seen, Step
from tidings.retrievers.backlog import Backlog
from tidings.retrievers.gitlab.client import TICKETS_PER_QUERY, GitLabClient, Outline, id_for
from tidings.retrievers.gitlab.events import shown_state_changes, unlisted_state_change
from tidings.retrievers.gitlab.options import GitLabOptions
from tidings.retrievers.sight import Fate, withdrawals
from tidings.retrievers.walks import Progress, changes_in_window, record_by_record

_REPORTER = 20  # from this role up, an account sees confidential issues


class Tickets:
    """Those of the backend's category. `followed_from` is when the source was first polled."""

    def __init__(
        self,
        backend: Backend[GitLabOptions, Any],
        client: GitLabClient,
        names: str,
        project_id: int | None,
        followed_from: float,
    ) -> None:
        self._backend, self._client, self._names, self._followed_from = backend, client, names, followed_from
        self._options, self._category = backend.options, backend.category
        self._project = f"projects/{project_id or id_for(names)}"
        self._listing = f"{self._project}/{self._category}s"

    def changed(self, start: Progress) -> Iterator[Step]:
        backend, ask = self._backend, partial(self._client.tickets, self._listing)
        # A note within a minute of another change leaves the ticket's time as it is.
        walk = changes_in_window(backend, start.since, ask, backend.metadata_updated_on, lag=2 * LAG)
        pages = ((each, settled(since, backend.context.now)) for each, since in walk)
        backlog = Backlog(backend, self._identified)
        try:
            yield from record_by_record(start, pages, backlog.guarding(self._read))
        except NotFound:
            self._confirm_access()
            raise
        yield from backlog.retried(self._read)
        yield from withdrawals(backend, self._fate)

    def _identified(self, ticket: Json) -> tuple[str, Seen]:
        return f"{self._category.replace('_', ' ')} {ticket.get('iid')}", Seen(self._category, str(ticket.get("id")))

    def _read(self, tickets: list[Json]) -> Iterator[list[Step]]:
        left_out = self._options.blacklist_ids or ()
        wanted = [each for each in tickets if "iid" in each and each["iid"] not in left_out]
        answers = self._client.each(self._outlines, [*map(list, batched(wanted, TICKETS_PER_QUERY))])
        outlines = {iid: each for answer in answers for iid, each in answer.items()}
        read = self._client.each(lambda ticket: self._whole(ticket, outlines.get(ticket["iid"])), wanted)
        for ticket in tickets:
            if "iid" not in ticket:
                yield list(self._backend.items([ticket]))
            elif ticket["iid"] in left_out or not (whole := next(read)):
                yield []
            else:
                yield self._steps(*whole, outlines.get(ticket["iid"]))

    def _present_names(self, ticket: Json) -> str:
        """The project's path, for all that does not follow a rename."""
        return re.split("[#!]", (ticket.get("references") or {}).get("full", unquote(self._names)))[0]

    def _outlines(self, tickets: list[Json]) -> dict[int, Outline]:
        project = self._present_names(tickets[0])
        return self._client.outlines(project, self._category, tickets, reactions=self._options.details)

    def _whole(self, ticket: Json, outline: Outline | None) -> tuple[Json, list[Json]] | None:
        """The ticket with its notes, and those changes of its state that can be read. None if it has just gone."""
        client, path = self._client, f"{self._listing}/{ticket['iid']}"
        try:
            # REST says more of a note than GraphQL, but only to those with a token.
            notes = outline.notes if outline and not (self._options.details and client.token) else client.notes(path)
            states = self._state_changes(ticket, path, notes)
            whole = self._detailed(ticket, path, notes, outline) if self._options.details else ticket
        except NotFound:
            if self._is_missing(ticket):
                return None
            raise
        return whole | {"notes_data": notes}, states

    def _state_changes(self, ticket: Json, path: str, notes: list[Json]) -> list[Json]:
        if ticket.get("updated_at") == ticket.get("created_at") and ticket.get("state") == "opened":
            return []
        if self._client.token:
            return self._client.state_changes(path)
        if self._backend.metadata_updated_on(ticket) < self._followed_from - LAG:
            return []  # a visitor may not make a request for each ticket of a long history
        return shown_state_changes(
            self._client.activity(self._present_names(ticket), self._category, ticket["iid"]), notes
        )

    def _detailed(self, ticket: Json, path: str, notes: list[Json], outline: Outline | None) -> Json:
        client = self._client

        def reactions(note_id: int | None) -> list[Json]:
            if outline and note_id not in outline.reacted_to:
                return []
            return client.whole(f"{path}/notes/{note_id}/award_emoji" if note_id else f"{path}/award_emoji")

        for note in notes:
            note["award_emoji_data"] = reactions(note["id"])
        if self._category == "merge_request":
            ticket = client.get_json(path) | {"versions_data": client.versions(path) if client.token else []}
        return ticket | {"award_emoji_data": reactions(None)}

    def _steps(self, data: Json, states: list[Json], outline: Outline | None) -> list[Step]:
        """What could not be read this time is taken over from the stored version."""
        memory = self._backend.context.memory
        stored = None if states and outline else memory.item(self._category, str(data.get("id")))
        earlier = stored.hints if stored else {"states": [], "files": []}
        states = states or earlier["states"]
        with suppress(*MALFORMED):  # an odd record is about to be set aside
            states = [*states, *unlisted_state_change(data, states)]
        return list(self._backend.items([data], states=states, files=outline.files if outline else earlier["files"]))

    def _fate(self, ticket: Json) -> Fate:
        """A confidential issue is not found either, by an account whose role does not show it."""
        if not self._is_missing(ticket):
            return "kept"
        if self._role is not None and self._role >= _REPORTER:
            return "gone"
        may_be_hidden = ticket.get("confidential") or (self._category == "issue" and self._role is not None)
        return "kept" if may_be_hidden else "missing"

    @cached_property
    def _role(self) -> int | None:
        """The account's access level in the project. A visitor has none."""
        if not (permissions := self._confirm_access().get("permissions")):
            return None
        return max(int((access or {}).get("access_level", 0)) for access in permissions.values())

    def _is_missing(self, ticket: Json) -> bool:
        try:
            self._client.get(f"{self._listing}/{ticket['iid']}")
        except NotFound:
            return bool(self._confirm_access()["id"] == ticket["project_id"])
        return False

    def _confirm_access(self) -> Json:
        try:
            return dict(self._client.get_json(self._project))
        except NotFound:
            raise self._client.missing("project", self._names) from None
