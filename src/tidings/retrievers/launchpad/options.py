"""What a Launchpad source is told."""

from typing import Annotated

from tidings.fetching import WebOptions, about


class LaunchpadOptions(WebOptions, frozen=True):
    distribution: Annotated[str, about("The project or the distribution")]
    package: Annotated[str | None, about("Read only this source package of the distribution")] = None
    items_per_page: Annotated[int, about("Bugs in one request", above=0)] = 75
    api_url: Annotated[str, about("The API's address", route=True)] = "https://api.launchpad.net/1.0"
