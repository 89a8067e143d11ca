"""The sources that a repository stands for, and the repositories of an organisation or a user."""

from collections.abc import Iterator
from itertools import chain

from tidings.errors import NotFound
from tidings.fetching.options import split_secrets
from tidings.model import Found, Json, Reply
from tidings.retrievers.forges import Repository, sources_of
from tidings.retrievers.github.client import GitHubClient
from tidings.retrievers.github.options import GitHubOptions
from tidings.retrievers.records import members

_HANDED_ON = ("base_url", "github_app_id", "github_app_pk_filepath", "api", "profiles", "reviews", "max_items")


def parts(options: GitHubOptions) -> list[Found]:
    return _repository(options, {"name": options.repository}).sources("github", _handed_on(options))


def pages(client: GitHubClient) -> Iterator[Reply]:
    owner, wanted = client.options.owner, {"sort": "created", "direction": "asc", "per_page": client.options.page_size}
    try:
        replies = client.pages(f"orgs/{owner}/repos", wanted)
        return chain([next(replies)], replies)
    except NotFound:
        return client.pages(f"users/{owner}/repos", wanted)


def sources(client: GitHubClient) -> Iterator[Found]:
    listed = (_repository(client.options, each) for reply in pages(client) for each in members(client, reply))
    return sources_of(listed, client.context.memory, "github", _handed_on(client.options))


def _repository(options: GitHubOptions, record: Json) -> Repository:
    issues = {"issue": "issues"} if record.get("has_issues", True) else {}
    url = f"{options.site}/{options.owner}/{record['name']}"
    return Repository(record.get("id"), url, record["name"], "/commit/{commit}", issues | {"pull_request": "pulls"})


def _handed_on(options: GitHubOptions) -> Json:
    return {name: value for name, value in split_secrets(options)[0].items() if name in _HANDED_ON}
