"""Asking for one address and reading what comes. Many threads do it at once, so it leaves the poll's memory alone."""

import hashlib
from email.message import Message
from typing import NamedTuple

from msgspec import structs

from tidings.errors import NotFound
from tidings.fetching import Context
from tidings.fetching.client import Validators
from tidings.model import Reply
from tidings.retrievers.documents import impostors, open_data
from tidings.retrievers.documents.client import Disallowed, SiteClient
from tidings.retrievers.documents.extraction import Extracted, extract
from tidings.retrievers.documents.formats import Reading, Unreadable, html
from tidings.retrievers.documents.options import DocumentsOptions
from tidings.retrievers.documents.parliament import ParliamentRule
from tidings.retrievers.documents.places import is_the_parliaments
from tidings.retrievers.documents.planning import Task
from tidings.retrievers.documents.schedule import Visit


class File(NamedTuple):
    """A download whose bytes are new."""

    reply: Reply
    sha256: str
    charset: str | None
    extracted: Extracted
    published: str | None


class Present(NamedTuple):
    """The address has a document, and nothing new."""

    validators: Validators = Validators()


Answer = File | Present | None  # None where there is no such document


class Asker:
    def __init__(self, options: DocumentsOptions, context: Context) -> None:
        hosts = [open_data.ROOT] if is_the_parliaments(options.url) else []
        if options.open_data:
            options = structs.replace(options, timeout=max(options.timeout, open_data.TIMEOUT_SECONDS))
        self._context = context
        self._client = SiteClient(options.url, options, context, hosts)
        self.open_data = open_data.OpenData(self._client) if options.open_data else None

    def ask(self, task: Task) -> Answer:
        try:
            return self._probe(task) if task.is_probe else self._fetch(task)
        except NotFound:
            return None

    def _probe(self, task: Task) -> Present | None:
        if self.open_data:
            return Present() if self.open_data.sat(task.place.first) else None
        try:
            reply = self._client.beginning(task.place.url)
        except Disallowed:  # the documents themselves may be allowed
            return Present()
        if html.is_page(reply.body):
            page = html.read(reply.body, Reading("html"))
            if impostors.is_error_page(page.get("title", ""), page["content"]):
                raise Unreadable(f"it is an error page ({html.headline(reply.body)!r})")
        return Present()

    def _fetch(self, task: Task) -> Answer:
        place, rule, known = task.place, task.place.entry.rule, task.visit or Visit(checked=0)
        if self.open_data and issubclass(rule, ParliamentRule):
            url, published = self.open_data.copy(rule, rule.identifier(place.first, place.number or 1))
            reply = self._client.get(url, unless=known.validators)
        else:
            published, reply = None, self._client.document(place.url, known.validators)
        if reply.status == 304:
            return Present(known.validators) if known.found else None
        sha256 = hashlib.sha256(reply.body).hexdigest()
        if sha256 == known.digest:
            return Present(Validators.of(reply))
        charset = _charset(reply)
        extracted = extract(place.entry, reply.body, charset, self._context)
        return File(reply, sha256, charset, extracted, published or extracted.standard.get("published"))


def _charset(reply: Reply) -> str | None:
    headers = Message()
    headers["content-type"] = reply.headers.get("content-type", "")
    return headers.get_content_charset()
