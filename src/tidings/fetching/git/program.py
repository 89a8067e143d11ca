"""The git program: its environment, and its errors as one line."""

import math
import os
import re
from collections.abc import Mapping

from tidings.errors import Denied, NotFound, SourceError
from tidings.fetching import programs
from tidings.fetching.context import Context

# Set when Tidings runs from a hook or an alias, and they would point git at that repository.
_OF_ANOTHER_REPOSITORY = re.compile(
    "GIT_(DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|NAMESPACE|PREFIX|(GRAFT|SHALLOW)_FILE|QUARANTINE_PATH"
    "|(ALTERNATE_)?OBJECT_DIRECTOR(Y|IES)|TRACE.*|CURL_VERBOSE)"
)
_COMPLAINT = re.compile(
    r"^(?:(?:fatal|error|ssh|remote: error): (.+)|(.*(?:denied|verification failed).*))", re.MULTILINE | re.IGNORECASE
)
_DENIED = re.compile(r"could not read (Username|Password)|Authentication failed|Permission denied \(|error: 40[13]")
_NOT_FOUND = re.compile(
    r"repository .*not found|does not appear to be a git repository|is this a git repo", re.IGNORECASE
)
_DAMAGED = re.compile(
    r"^(?:fatal|error): (?!remote).*"
    r"(?:is empty|corrupt|bad (?:object|ref|tree)|packed-refs|unable to read [0-9a-f]{40}|inflate:)",
    re.MULTILINE,
)


class Damaged(SourceError):
    """A repository on this machine lacks something that it should have."""


def users_environment() -> dict[str, str]:
    """For talking to a server, which takes the user's credentials, keys and proxies."""
    kept = {name: value for name, value in os.environ.items() if not _OF_ANOTHER_REPOSITORY.fullmatch(name)}
    return kept | {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never"}


def sealed_environment() -> dict[str, str]:
    """For reading history, which nothing of the user's may change: no config, attributes or variables."""
    kept = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH", "TMPDIR") if name in os.environ}
    kept["GIT_ALLOW_PROTOCOL"] = "none"  # or a partial clone would fetch what it lacks
    # Or glibc hands memory back after each diff and takes it again, page by page, for the next: a fifth of git's time.
    kept["GLIBC_TUNABLES"] = "glibc.malloc.top_pad=16777216:glibc.malloc.hugetlb=1"
    return kept | {"LC_ALL": "C", "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1", "GIT_FLUSH": "0"}


def git(
    *arguments: str,
    about: str,
    context: Context,
    environment: Mapping[str, str],
    given: bytes = b"",
    patience: float | None = None,
    most_bytes: float = math.inf,
    fine: tuple[int, ...] = (0,),
) -> bytes:
    """Git's output. `about` names the repository in errors, and `fine` are the exit statuses that are none."""
    try:
        status, output, errors = programs.run(
            ["git", *arguments], context, environment=environment, given=given, patience=patience, most_bytes=most_bytes
        )
    except SourceError as error:
        raise type(error)(f"cannot read {about}: {error}") from None
    if status in fine:
        return output
    if _DENIED.search(errors):
        raise Denied(
            f"{about} refused to let git in; check the address and the credentials (token, or username and password)"
        )
    if _NOT_FOUND.search(errors):
        raise NotFound(f"there is no git repository at {about}")
    complaint = _COMPLAINT.search(errors.replace("\r", "\n"))
    cause = (complaint[1] or complaint[2]) if complaint else f"git ended with status {status}"
    kind = Damaged if _DAMAGED.search(errors) else SourceError
    raise kind(f"cannot read {about}: {re.sub(r'^unable to access .*?: (?=[A-Za-z])', '', cause)}")
