"""What a Subversion source is told."""

from typing import Annotated

from tidings.fetching import RemoteOptions, about


class SubversionOptions(RemoteOptions, frozen=True):
    url: Annotated[str, about("The address of a repository or of a folder in it, or a working copy")]
    revision_page: Annotated[str | None, about("The address of a revision's page, with {revision} in it")] = None
    full_every: Annotated[str | None, about("How often to read everything again, such as 30d")] = None
