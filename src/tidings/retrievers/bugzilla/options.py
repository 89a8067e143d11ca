"""What a Bugzilla source is told."""

from typing import Annotated

from tidings.fetching import WebOptions, about
from tidings.fetching.options import IGNORED


class BugzillaOptions(WebOptions, frozen=True):
    url: Annotated[str, about("The site's address")]
    product: Annotated[str | None, about("Read only this product")] = None
    component: Annotated[str | None, about("Read only this component")] = None
    api_key: Annotated[str | None, about("An API key; the option token takes one too", secret=True)] = None
    max_bugs: Annotated[int, about("Bugs in one listing", above=0)] = 500
    max_bugs_csv: Annotated[int | None, IGNORED] = None
