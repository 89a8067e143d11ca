"""What a Trac source is told."""

from typing import Annotated

from tidings.fetching import WebOptions, about


class TracOptions(WebOptions, frozen=True):
    url: Annotated[str, about("The project's address")]
