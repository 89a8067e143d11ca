"""What a Jira source is told."""

from typing import Annotated

from tidings.fetching import WebOptions, about
from tidings.fetching.options import IGNORED


class JiraOptions(WebOptions, frozen=True):
    url: Annotated[str, about("The site's address")]
    project: Annotated[str | None, about("Read only the project with this key")] = None
    max_results: Annotated[int, about("Issues in one listing", above=0)] = 100
    cert: Annotated[str | None, IGNORED] = None
