"""What a Jenkins source is told."""

import re
from typing import Annotated

from tidings.errors import UsageError
from tidings.fetching import WebOptions, about

_ADDRESS = re.compile(
    r"(?P<site>https?://[^/?#]+(?:/(?!job/|view/)[^/?#]+){0,2})(?P<within>(?:/(?:job|view)/[^/?#]+)*)"
    r"(?P<page>(?<=[^/])/(?:\d+|last\w*Build)(?:/[^?#]*)?)?/?(?:[?#].*)?",
    re.IGNORECASE,
)


class JenkinsOptions(WebOptions, frozen=True):
    url: Annotated[str, about("The address of the server, or of a folder, view or job on it")]
    detail_depth: Annotated[int, about("How much detail a job's first reading asks for", above=0)] = 1
    blacklist_ids: Annotated[list[str] | None, about("Leave out the jobs and folders with these names")] = None
    blacklist_builds: Annotated[list[str] | None, about("Leave out these builds, written JOB:NUMBER")] = None

    def __post_init__(self) -> None:
        if self.token and not self.username:
            raise UsageError("Jenkins takes a token only together with its user's username")


def parse_address(url: str) -> re.Match[str]:
    """Its `site`, and the folders, view or job `within` it."""
    if not (match := _ADDRESS.fullmatch(url)):
        raise UsageError(f"{url} is not the address of a Jenkins server, or of a folder, view or job on one")
    return match
