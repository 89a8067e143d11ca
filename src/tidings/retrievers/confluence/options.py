"""What a Confluence source is told."""

from typing import Annotated

from tidings.fetching import WebOptions, about


class ConfluenceOptions(WebOptions, frozen=True):
    url: Annotated[str, about("The site's address; on Cloud it ends in /wiki")]
    spaces: Annotated[list[str] | None, about("Read only the spaces with these keys")] = None
    max_contents: Annotated[int, about("Pages in one listing", above=0)] = 200
