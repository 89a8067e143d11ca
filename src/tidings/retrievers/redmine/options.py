"""What a Redmine source is told."""

from typing import Annotated

from tidings.fetching import WebOptions, about


class RedmineOptions(WebOptions, frozen=True):
    url: Annotated[str, about("The site's address")]
    project: Annotated[str | None, about("Read only the project with this identifier, and its subprojects")] = None
    max_issues: Annotated[int, about("Issues in one listing; Redmine gives 100 at most", above=0)] = 100
