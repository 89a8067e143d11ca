"""Which source a rule belongs to when it is switched on."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from urllib.parse import urljoin

from tidings.errors import UsageError
from tidings.fetching.addresses import host_and_path, is_web
from tidings.model import Source
from tidings.retrievers.documents import parliament, rule
from tidings.retrievers.documents.parliament import ParliamentRule
from tidings.retrievers.documents.rules import Entry, Rulebook


def active_in(source: Source, rulebook: Rulebook) -> list[str]:
    """A source's rules, with patterns spelt out. A name that nobody knows stays, since its file may come back."""
    names: list[str] = []
    for pattern in source.options.get("rules", ()):
        try:
            names += [entry.rule.name for entry in rulebook.matching(pattern)]
        except UsageError:
            names.append(pattern)
    return list(dict.fromkeys(names))


def home_of(entry: Entry, sources: Sequence[Source], rulebook: Rulebook, today: date) -> Source:
    """The one source that reads the rule's site or a mirror of it, or else a new one without a name."""
    site = _site_of(entry, today)
    fitting = [source for source in sources if entry.rule.name in active_in(source, rulebook)][:1]
    if issubclass(entry.rule, ParliamentRule):
        fitting = fitting or [source for source in sources if _may_mirror(source, rulebook)]
    else:
        fitting = fitting or [
            each for each in sources if not site or host_and_path(each.url)[0] == host_and_path(site)[0]
        ]
    if len(fitting) > 1:
        names = ", ".join(source.name for source in fitting)
        raise UsageError(f"{entry.rule.name} could belong to any of {names}; choose one with --source")
    if fitting:
        return fitting[0]
    if not site:
        raise UsageError(f"{entry.rule.name} names no site; add one with: tidings add URL --type documents")
    return Source(name="", type="documents", url=site)


def _site_of(entry: Entry, today: date) -> str | None:
    if issubclass(entry.rule, ParliamentRule):
        return parliament.BASE_URL
    for day in range(today.toordinal(), today.toordinal() - 366, -1):
        with suppress(UsageError):
            if url := rule.address(entry.rule, date.fromordinal(day)):
                return urljoin(url, "/") if is_web(url) else None
    return None


def _may_mirror(source: Source, rulebook: Rulebook) -> bool:
    names = active_in(source, rulebook)
    return not names or any(name in rulebook and issubclass(rulebook[name].rule, ParliamentRule) for name in names)
