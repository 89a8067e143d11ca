"""One source: its latest jobs with their logs, and for an admin its settings."""

from collections.abc import Sequence
from typing import NamedTuple

from litestar import Response, get
from litestar.exceptions import NotFoundException
from sqlalchemy import Connection

from tidings.errors import TidingsError
from tidings.fetching import registry
from tidings.fetching.options import Option, WebOptions, declared
from tidings.model import SourceStatus
from tidings.store import history, set_aside, sources
from tidings.store.browsing import Origin
from tidings.web.rendering import html, render
from tidings.web.task_views import log_of
from tidings.web.view import Asked, Values, View
from tidings.web.visit import Visit

REASONS_LISTED = 20

_ASKED_FIRST = "username", "password", "token", "from_date", "category"


def statuses_of(db: Connection, origins: Sequence[Origin]) -> list[SourceStatus]:
    """In the order given."""
    names = [each.name for each in origins]
    return sorted(sources.statuses(db, *names), key=lambda each: names.index(each.source.name)) if names else []


class Form(NamedTuple):
    """A retriever's options that can be set over HTTP: its own and the usual ones, then the rest."""

    description: str
    categories: tuple[str, ...]
    usual: list[Option]
    rare: list[Option]

    @classmethod
    def of(cls, type_name: str) -> Form:
        retriever = registry.load(type_name)
        options = [each for each in declared(retriever.options_type).values() if not (each.fetch_only or each.trusted)]
        # The address gives the required ones, so they are asked for only with the rare.
        usual = [each for each in options if not each.required and each.name not in declared(WebOptions)]
        usual = [each for name in _ASKED_FIRST for each in options if each.name == name] + usual
        description = (retriever.__doc__ or "").strip().partition("\n")[0]
        return cls(description, tuple(retriever.categories), usual, [each for each in options if each not in usual])


def _values(db: Connection, asked: Asked) -> Values:
    name = asked.one("id")
    for status in sources.statuses(db, name):
        try:
            form = Form.of(status.source.type) if asked.may_change else None
        except TidingsError:  # its plug-in is gone, and it can still be removed
            form = None
        return {
            "status": status,
            "jobs": [(job, log_of(job)) for job in reversed(history.of_source(db, name))],
            "reasons": set_aside.list_records(db, name, REASONS_LISTED),
            "form": form,
            "secrets": set(sources.stored_secrets(db, name)),
        }
    raise NotFoundException("There is no such source. It may have been removed.")


@get("/page/options", sync_to_thread=True)
def options(request: Visit) -> Response[str]:
    return html(render("options.html", form=Form.of(request.query_params.get("type", "")), values={}, secrets=()))


VIEW = View("source", _values, refresh_seconds=0.5)
ROUTES = [options]
