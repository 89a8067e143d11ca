"""What a GitLab source is told, and how an address says it."""

import re
from typing import Annotated

from tidings.errors import UsageError
from tidings.fetching import IGNORED, WebOptions, about
from tidings.fetching.addresses import host_and_path, is_web
from tidings.model import Json

EVERY_PROJECT = "*"

_ADDRESS = re.compile(
    r"(?P<group>groups/)?(?P<owner>\w[\w.+-]*)(?P<rest>(?:/\w[\w.+-]*)*?)"
    r"(?:/-/(?P<page>issues|merge_requests)(?:/.*)?|/-/.*)?/?"
)


class GitLabOptions(WebOptions, frozen=True):
    owner: Annotated[str, about("The user or the top group")]
    repository: Annotated[str, about("The project, after any subgroups; * for all of a group's")]
    base_url: Annotated[str, about("The server's address", flags=("--url", "--enterprise-url"), route=True)] = (
        "https://gitlab.com"
    )
    details: Annotated[
        bool, about("Read reactions and merge requests' versions; off for a source added by address")
    ] = True
    blacklist_ids: Annotated[list[int] | None, about("Leave out the items with these numbers")] = None
    is_oauth_token: Annotated[bool, IGNORED] = False
    extra_retry_after_status: Annotated[
        list[int] | None, about("", flags=("--extra-retry-status",), fetch_only=True)
    ] = None


def options_at(url: str) -> Json:
    host, path = host_and_path(url)
    path = re.sub(r"^([^/]+/[^/]+)(?=/(issues|merge_requests)(/\d+)?/?$)", r"\1/-", path)  # as old versions spell it
    if not is_web(url) or not (match := _ADDRESS.fullmatch(path)):
        raise UsageError(f"{url} is not like https://gitlab.com/group/project")
    names = match["rest"].strip("/").removesuffix(".git")
    return {
        "base_url": f"{url.partition(':')[0].lower()}://{host}",
        "owner": match["owner"],
        "repository": f"{names}/{EVERY_PROJECT}".lstrip("/") if match["group"] or not names else names,
        "details": False,
    } | ({"category": "merge_request"} if match["page"] == "merge_requests" and not match["group"] else {})
