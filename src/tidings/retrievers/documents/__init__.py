"""Documents at addresses that follow from a date or a running number, with every revision."""

import logging
from collections.abc import Iterable, Iterator
from datetime import date

from tidings.errors import SourceError, UsageError
from tidings.fetching import Backend, Context
from tidings.fetching.addresses import host_and_path, is_web
from tidings.model import Checkpoint, Event, Item, Json, Step
from tidings.retrievers.documents import versions
from tidings.retrievers.documents.options import DocumentsOptions
from tidings.times import epoch
lazy from tidings.retrievers.documents.crawl import Crawl
lazy from tidings.retrievers.documents.extraction import require_libraries
lazy from tidings.retrievers.documents.rules import Entry, Rulebook
lazy from tidings.retrievers.documents.schedule import Schedule

log = logging.getLogger(__name__)


class Round(Checkpoint, frozen=True):
    """What was seen at each address is in the poll's memory. A new round makes every address due."""

    began: float
    number: int = 0
    faulty: tuple[str, ...] = ()
    """The rules that are set aside."""


class Documents(Backend[DocumentsOptions, Round]):
    """The documents that rules find on a site, such as the European Parliament's plenary texts."""

    categories = (versions.CATEGORY,)
    keeps_earlier_events = True
    rereads_set_aside_records = False  # the crawl retries them, see `Entry.code_version`
    rereads_when_changed = False  # a new rule or date has no visits yet, so it is due anyway

    @classmethod
    def claims(cls, url: str) -> bool:
        host, path = host_and_path(url)
        return host.removeprefix("www.") == "europarl.europa.eu" and path.rstrip("/") == "doceo/document"

    @classmethod
    def options_for(cls, url: str) -> Json:
        if not is_web(url):
            raise UsageError(f"{url} is not an http or https address")
        return {"url": url}

    @classmethod
    def has_caching(cls) -> bool:
        return False

    def recording(self, context: Context, checkpoint: Json | None) -> None:
        """The originals are kept for good, so the raw cache would hold them twice."""

    def validate(self) -> None:
        Schedule.of(self.options)
        (rulebook := self.rulebook()).matching(self.options.probe)
        if problems := self._chosen(rulebook)[1]:
            raise UsageError(problems[0])

    def rulebook(self) -> Rulebook:
        return Rulebook(self.options.rule_files)

    def poll(self, checkpoint: Round | None) -> Iterator[Step]:
        require_libraries()
        if not self.options.rules:
            log.info("No rule is active for %s; `tidings rules` lists them", self.origin)
        rulebook = self.rulebook()
        entries, problems = self._chosen(rulebook)
        yield (checkpoint := checkpoint or Round(self.context.now))
        yield from Crawl(self, entries, rulebook.matching(self.options.probe)[0], checkpoint).steps()
        if problems:
            raise SourceError("; ".join(problems))

    def rewind(self, checkpoint: Round) -> Round:
        return Round(checkpoint.began, checkpoint.number + 1)

    def wants(self, updated_on: float) -> bool:
        """The dates asked for are those of documents, which the crawl keeps to. A revision may come at any time."""
        return True

    def stable(self, item: Item) -> object:
        """The crawl has already compared the texts, and yields only what is new."""
        return item.data, item.hints

    def events(self, item: Item, previous: Item | None) -> Iterable[Event]:
        return [versions.event(item)]

    @staticmethod
    def metadata_id(data: Json) -> str:
        return versions.key_of(data["rulename"], data["requested_url"])

    @staticmethod
    def metadata_updated_on(data: Json) -> float:
        return versions.time_of(data["version"], date.fromisoformat(data["session_date"]), epoch(data["downloaded_at"]))

    def _chosen(self, rulebook: Rulebook) -> tuple[list[Entry], list[str]]:
        """The active rules, and why any others cannot be used."""
        entries: dict[str, Entry] = {}
        problems = []
        for pattern in self.options.rules:
            try:
                entries |= {entry.rule.name: entry for entry in rulebook.matching(pattern)}
            except UsageError as error:
                problems.append(str(error))
        return list(entries.values()), problems
