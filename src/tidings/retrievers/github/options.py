"""What a GitHub source is told: by its options, its address or the command line."""

import argparse
import re
from collections.abc import Iterator
from typing import Annotated, Literal
from urllib.parse import urlsplit

from tidings.credentials import resolve
from tidings.errors import UsageError
from tidings.fetching import Command, Context, WebOptions, about
from tidings.fetching.addresses import host_and_path, is_web
from tidings.model import Item, Json

PUBLIC_SITE = "https://github.com"
EVERY_REPOSITORY = "*"
NAME = r"(?!\.\.?(?:/|$))[A-Za-z0-9_.-]+"

_OWNER = re.compile(rf"orgs/({NAME})(?:/repositories)?|({NAME})")
_REPOSITORY = re.compile(rf"({NAME})/({NAME})(?:/(issues|pulls?|releases|discussions|tree)(?:/.*)?)?")
_CATEGORY_OF_TAB = {"pull": "pull_request", "pulls": "pull_request", "releases": "release", "discussions": "discussion"}


class _Repository(WebOptions, frozen=True):
    owner: Annotated[str, about("The organisation or user")]
    repository: Annotated[str, about("The repository's name")]


class GitHubOptions(_Repository, kw_only=True, frozen=True):
    token: Annotated[
        str | None,
        about(
            "An access token, or several with commas", flags=("-t", "--api-token"), aliases=("api_token",), secret=True
        ),
    ] = None
    base_url: Annotated[
        str | None,
        about("The address of GitHub Enterprise", flags=("--enterprise-url",), aliases=("enterprise_url",), route=True),
    ] = None
    github_app_id: Annotated[int | None, about("The id of a GitHub App to sign in as")] = None
    github_app_pk_filepath: Annotated[str | None, about("The App's private key, in PEM format", path=True)] = None
    api: Annotated[
        Literal["graphql", "rest"] | None, about("How to read comments and reviews; graphql if signed in")
    ] = None
    profiles: Annotated[
        bool | None, about("Read people's profiles and who reacted; only a source without credentials does not")
    ] = None
    reviews: Annotated[
        bool | None, about("Read all of each pull request; only a source without credentials does not")
    ] = None
    alone: Annotated[bool, about("Add none of the repository's other sources, as for its page of releases")] = False
    max_items: Annotated[int, about("How many records to ask for at once, at most 100", above=0)] = 100

    @property
    def site(self) -> str:
        return (self.base_url or PUBLIC_SITE).strip("/").removesuffix("/api/v3")

    @property
    def tokens(self) -> list[str]:
        return [] if self.github_app_id else (self.token or self.password or "").replace(",", " ").split()

    @property
    def signs_in(self) -> bool:
        return bool(self.tokens or self.github_app_id)

    @property
    def page_size(self) -> int:
        return min(self.max_items, 100)


def is_public_site(url: str) -> bool:
    return is_web(url) and host_and_path(url)[0] in ("github.com", "www.github.com")


def options_at(url: str) -> Json:
    """The options for a page of a repository, an organisation or a user."""
    host, path = host_and_path(url)
    path = path.strip("/")
    site = {} if is_public_site(url) or not is_web(url) else {"base_url": f"{urlsplit(url).scheme}://{host}"}
    if is_web(url) and (match := _OWNER.fullmatch(path)):
        return site | {"owner": match[1] or match[2], "repository": EVERY_REPOSITORY}
    if is_web(url) and (match := _REPOSITORY.fullmatch(path)):
        category = {"category": _CATEGORY_OF_TAB[match[3]], "alone": True} if match[3] in _CATEGORY_OF_TAB else {}
        return site | category | {"owner": match[1], "repository": match[2].removesuffix(".git")}
    raise UsageError(f"{url} is not like {PUBLIC_SITE}/OWNER/REPOSITORY or {PUBLIC_SITE}/OWNER")


class GitHubCommand(Command):
    """`-t` takes several tokens, and may come just before the owner and the repository."""

    def setup_cmd_parser(self) -> argparse.ArgumentParser:
        parser = super().setup_cmd_parser()
        for action in parser._actions:
            action.required = False
            if action.dest == "token":
                action.nargs = "+"
        return parser

    def items(self, parsed: argparse.Namespace, context: Context) -> Iterator[Item]:
        tokens = parsed.token or []
        if parsed.owner is None and len(tokens) > 2:
            *tokens, parsed.owner, parsed.repository = tokens
        parsed.token = ",".join(map(resolve, tokens)) or None
        return super().items(parsed, context)
