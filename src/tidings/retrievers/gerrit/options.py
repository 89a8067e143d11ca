"""What a Gerrit source is told."""

from typing import Annotated

from tidings.fetching import IGNORED, WebOptions, about


class GerritOptions(WebOptions, frozen=True):
    hostname: Annotated[str, about("The server's name, or its address")]
    url: Annotated[str | None, about("The server's address, if it is not https://hostname", route=True)] = None
    project: Annotated[str | None, about("Read only this project's changes")] = None
    max_reviews: Annotated[int, about("Changes in one request", above=0)] = 100
    blacklist_ids: Annotated[list[int] | None, about("Leave out the items with these numbers")] = None
    port: Annotated[int | None, about("", flags=("--ssh-port",), fetch_only=True)] = None
    id_filepath: Annotated[str | None, about("", flags=("--ssh-id-filepath",), fetch_only=True)] = None
    disable_host_key_check: Annotated[bool, IGNORED] = False
