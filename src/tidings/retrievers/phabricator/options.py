"""What a Phabricator source is told."""

from typing import Annotated

from tidings.fetching import WebOptions, about


class PhabricatorOptions(WebOptions, frozen=True):
    url: Annotated[str, about("The server's address")]
    blacklist_ids: Annotated[list[str] | None, about("Leave out the tasks with these numbers")] = None
