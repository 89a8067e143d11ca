"""What a Gitea source is told, and how an address says it."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from tidings.errors import UsageError
from tidings.fetching import WebOptions, about
from tidings.fetching.addresses import host_and_path, is_web

PAGES = {"issues": "issue", "pulls": "pull_request", "releases": "release"}
_OTHER_PAGES = {"actions", "activity", "branches", "commit", "commits", "projects", "src", "tags", "wiki"}


class GiteaOptions(WebOptions, frozen=True):
    url: Annotated[str, about("The address of a repository, an organisation or a user")]
    base_url: Annotated[str | None, about("The server's address, if it has a path", route=True)] = None


def parse_address(url: str, base_url: str | None) -> tuple[str, str, str]:
    """The server, the owner with the repository if there is one, and which of its pages the address shows."""
    host, path = host_and_path(url)
    server = (base_url or f"{url.partition(':')[0].lower()}://{host}").rstrip("/")
    names = [name for name in path.split("/") if name][len(urlsplit(server).path.split("/")) - 1 :]
    end = next((at for at, name in enumerate(names) if at > 1 and (name in PAGES or name in _OTHER_PAGES)), len(names))
    if not is_web(url) or not names or not all(re.fullmatch(r"(?!\.+$)[\w.-]+", name) for name in names[:end]):
        raise UsageError(f"{url} is not like https://codeberg.org/owner/repository")
    start = max(end - 2, 0)
    return "/".join([server, *names[:start]]), "/".join(names[start:end]).removesuffix(".git"), "".join(names[end:][:1])
