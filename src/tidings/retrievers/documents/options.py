"""What a source of documents can be told."""

from typing import Annotated, Any

from msgspec import field

from tidings.fetching import WebOptions, about
from tidings.retrievers.documents.parliament import SITTING_PROBE

_NONE: Any = field(default_factory=list)


class DocumentsOptions(WebOptions, frozen=True):
    url: Annotated[str, about("The site's base address; the built-in rules use it in place of the Parliament's")]
    rules: Annotated[list[str], about("The active rules, by name or by a pattern such as protocol_*_html")] = _NONE
    rule_files: Annotated[list[str], about("Python files that define rules", trusted=True)] = _NONE
    recent_every: Annotated[str, about("How often to look at a recent document again")] = "1d"
    recent_for: Annotated[str, about("How long a document counts as recent")] = "30d"
    older_every: Annotated[str, about("How often to look at it after that")] = "7d"
    older_for: Annotated[str, about("Up to which age")] = "365d"
    oldest_every: Annotated[str, about("How often to look at it from then on")] = "365d"
    max_gap: Annotated[int, about("How many running numbers in a row may be missing", above=0)] = 50
    not_there: Annotated[list[int], about("HTTP statuses beside 404 and 410 that mean no such document")] = _NONE
    hosts: Annotated[list[str], about("Other hosts to which a redirect may lead", route=True)] = _NONE
    probe: Annotated[str, about("The built-in rule whose document shows that the Parliament sat")] = SITTING_PROBE
    ask_every_day: Annotated[bool, about("Ask for each rule's document on every day, with no probe")] = False
    open_data: Annotated[bool, about("Find and download the Parliament's documents through its Open Data API")] = False
