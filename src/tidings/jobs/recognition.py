"""Working out which retriever an address is for."""

import re
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cache
from typing import Any

from tidings.credentials import resolve
from tidings.errors import MALFORMED, Blocked, Denied, PageInstead, SourceError, Unreachable, UsageError
from tidings.fetching import Backend, Context, registry
from tidings.fetching.addresses import is_web, local_path, same_server
from tidings.fetching.options import by_proper_name, declared
from tidings.fetching.parallel import in_order
from tidings.jobs.confinement import Confinement
from tidings.model import Json
lazy from tidings.fetching.client import Client

Candidates = dict[str, Backend[Any, Any]]

# A forge answers to git too, and a forum advertises a feed, so these must wait until all others have said no.
_PARTS_OF_OTHERS = ("svn", "git", "rss")
_FEED = re.compile(rb"[^<]*(?:<[?!][^<>]*>\s*)*<(?:rss|feed|rdf:RDF)\b")
_WORD = re.compile("[a-z]+")
_ASKED_AT_ONCE = 3
_GLANCED_BYTES = 1 << 18


def recognise(
    url: str, settings: Mapping[str, object], context: Context, confinement: Confinement | None = None
) -> str:
    """The type of source at `url`: by its look where that is enough, and otherwise by asking its server."""
    retrievers = list(registry.most_specific_first())
    for name, retriever in retrievers:
        if retriever.claims(url):
            return name
    if (path := local_path(url)) and path.is_dir():
        raise UsageError(
            f"{url} is no repository or mail folder; for those in it, add {url}/*, or name a type with --type"
        )
    candidates = {} if path else _candidates(url, retrievers, settings, context, confinement)
    ask = cache(lambda name: _ask(candidates[name]))
    for name in _likely(url, candidates):
        if ask(name) is True:
            return name

    trouble: SourceError | None = None
    with (
        ThreadPoolExecutor(_ASKED_AT_ONCE) as pool,
        closing(in_order(ask, list(candidates), pool, _ASKED_AT_ONCE)) as answers,
    ):
        for name, answer in zip(candidates, answers, strict=True):
            if answer is True:
                return name
            if isinstance(answer, Blocked | Unreachable):
                raise answer
            if answer:
                trouble = answer  # the last retriever is the most general, and so is its complaint
            elif not isinstance(trouble, Denied):
                trouble = None  # something is there, only not for us
    raise trouble or UsageError(
        f"cannot tell what kind of source {url} is; name it with --type (`tidings fetch --list` shows the types)"
    )


def _candidates(
    url: str,
    retrievers: Iterable[tuple[str, type[Backend[Any, Any]]]],
    settings: Mapping[str, object],
    context: Context,
    confinement: Confinement | None,
) -> Candidates:
    """Each retriever that could read such an address, with those of the settings that it takes."""
    candidates = {}
    for name, retriever in retrievers:
        given: Json = {}
        for option, value in settings.items():
            with suppress(UsageError):  # it is meant for another type
                given |= by_proper_name(retriever.options_type, {option: value})
        if confinement:
            confinement.admit_options(retriever.options_type, given)
        options = declared(retriever.options_type)
        given = {
            option: resolve(value) if options[option].secret and isinstance(value, str) else value
            for option, value in given.items()
            if not options[option].fetch_only
        }
        with suppress(UsageError):
            candidates[name] = retriever(**retriever.options_for(url) | given).changed(context)
    return candidates


def _likely(url: str, candidates: Candidates) -> list[str]:
    """The types to ask first, going by the address's own page: most services name themselves in it."""
    if not (is_web(url) and (plain := candidates.get("rss"))):
        return []

    class Glance(Client):
        accept = "text/html, */*"

        def admit(self, other: str) -> None:
            if not same_server(url, other):
                raise SourceError("it leads to another server, as to one for signing in")

    try:
        page = Glance(url, plain.options, plain.context).get(url)
    except Unreachable:
        raise
    except SourceError:
        return []
    if _FEED.match(page.body):
        return ["rss"]
    words = set(_WORD.findall(f"{page.headers} {page.body[:_GLANCED_BYTES].decode('latin-1')}".lower()))
    return [name for name in candidates if name in words and name not in _PARTS_OF_OTHERS]


def _ask(candidate: Backend[Any, Any]) -> bool | SourceError:
    try:
        return candidate.answers()
    except PageInstead:  # as another kind of site would send
        return False
    except SourceError as error:
        return error
    except MALFORMED:  # another service's answer, in another shape
        return False
